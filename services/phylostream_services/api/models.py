"""The shapes of HTTP answers."""

import re
from datetime import datetime
from typing import Annotated

from fastapi import Path, Query
from pydantic import AfterValidator, BaseModel, Field

from phylostream.messages import DeadLetter, Group, Image, Message, Sighting, Status
from phylostream.phylogeny.describe.edits import Edits
from phylostream.store.database import NotFoundError


def _id(text: str) -> str:
    if not re.fullmatch("[0-9a-fA-F]{64}", text):
        raise NotFoundError("there is nothing with that id: an id is 64 hexadecimal digits")
    return text.lower()


Id = Annotated[str, AfterValidator(_id)]
PathId = Annotated[Id, Path()]
After = Annotated[int, Query(ge=0, lt=2**63, description="The `next` of the page before")]
Limit = Annotated[int, Query(ge=1, le=1000)]


class ImageStatus(Message):
    id: str
    status: Status
    code: str | None = None
    reason: str | None = Field(default=None, description="Why it was rejected")
    group_id: str | None = None
    parent: str | None = None
    confidence: float | None = None
    edits: Edits | None = None
    width: int | None = None
    height: int | None = None
    format: str | None = None
    length: int | None = Field(default=None, description="In bytes")
    claims: dict[str, str] | None = Field(default=None, description="What its EXIF and IPTC say, unverified")


class HeldImage(Image):
    width: int
    height: int
    sighting_count: int = Field(description="If more than are listed, see /v1/images/{id}/sightings")


class HeldGroup(Group):
    images: list[HeldImage]  # type: ignore[assignment]
    roots: list[str]
    size: int


class GroupSummary(Message):
    id: str
    revision: int
    size: int
    roots: list[str]
    sighting_count: int
    source_count: int
    first_seen_at: datetime | None
    last_seen_at: datetime | None


class Page(Message):
    next: int | None = Field(description="Give it as `after` for the next page; null on the last")


class GroupPage(Page):
    groups: list[GroupSummary]


class SightingPage(Page):
    sightings: list[Sighting]


class NumberedDeadLetter(DeadLetter):
    number: int


class DeadLetterPage(Page):
    dead_letters: list[NumberedDeadLetter]


class Backlog(Message):
    """What has reached the store and is not yet published. Records still in the images topic are not counted."""

    waiting: dict[str, int] = Field(description="By the stage that it waits for")
    events_to_relay: int = Field(description="At most this many have yet to be sent to Kafka, if there is a broker")


class Detachment(BaseModel):
    image_ids: list[Id] = Field(min_length=1, max_length=10_000)


class Detached(Message):
    group_id: str = Field(description="The new group")
