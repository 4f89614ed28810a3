"""All that a service knows of one picture, as it is exported."""

from pydantic import Field

from phylostream.decisions import Decision
from phylostream.imaging.credentials import Credentials
from phylostream.messages import Group


class Dossier(Group):
    """A group, with what files and people have said of it."""

    graphic: bool = False
    credentials: dict[str, Credentials] = Field(default_factory=dict, description="Of the images that carry any")
    verdicts: list[Decision] = Field(default_factory=list, description="The verdicts and notes that stand")
    decisions: list[Decision] = Field(default_factory=list, description="The whole log about it, oldest first")
