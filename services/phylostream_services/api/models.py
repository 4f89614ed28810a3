"""The shapes of HTTP answers."""

import re
from typing import Annotated, Any

from fastapi import Path, Query
from pydantic import AfterValidator, BaseModel, Field

from phylostream.decisions import MAX_IMAGES, MAX_NOTE, Decision, Words
from phylostream.imaging.credentials import Credentials
from phylostream.messages import DeadLetter, Donor, FoundSighting, Group, GroupSummary, Image, Message, Sighting, Status
from phylostream.phylogeny.describe.edits import Edits
from phylostream.plain_text import storable
from phylostream.store.database import NotFoundError
from phylostream.store.reading import PublishedImage

_FILE_FIELDS = ("code", "reason", "width", "height", "format", "length", "claims", "credentials")


def _id(text: str) -> str:
    if not re.fullmatch("[0-9a-fA-F]{64}", text):
        raise NotFoundError("there is nothing with that id: an id is 64 hexadecimal digits")
    return text.lower()


Id = Annotated[str, AfterValidator(_id)]
PathId = Annotated[Id, Path()]
After = Annotated[int, Query(ge=0, lt=2**63, description="The `next` of the page before")]
Reason = Annotated[
    Annotated[str, AfterValidator(storable)] | None, Query(max_length=MAX_NOTE, description="Why, for the log")
]
Limit = Annotated[int, Query(ge=1, le=1000)]


class ImageStatus(Message):
    id: str
    status: Status
    code: str | None = None
    reason: str | None = Field(default=None, description="Why it was rejected or, if it is held, why it cannot be read")
    group_id: str | None = None
    parent: str | None = None
    confidence: float | None = None
    edits: Edits | None = None
    no_ancestor_held: float | None = None
    donors: list[Donor] = Field(default_factory=list)
    width: int | None = None
    height: int | None = None
    format: str | None = None
    length: int | None = Field(default=None, description="In bytes")
    claims: dict[str, str] | None = Field(default=None, description="What its EXIF, XMP and IPTC say, unverified")
    credentials: Credentials | None = None

    @classmethod
    def of(cls, image: PublishedImage) -> "ImageStatus":
        fields: dict[str, Any] = {}
        if image.row and (image.status != "pending" or image.row.has_file):
            fields = {name: getattr(image.row, name) for name in _FILE_FIELDS}
        if image.entry:
            fields |= vars(image.entry.placement) | {
                "group_id": image.entry.group_id,
                "donors": image.entry.donors or [],
            }
        return cls(id=image.id, status=image.status, **fields)


class HeldImage(Image):
    width: int
    height: int
    sighting_count: int = Field(description="If more than are listed, see /v1/images/{id}/sightings")


class HeldGroup(Group):
    images: list[HeldImage]  # type: ignore[assignment]
    roots: list[str]
    size: int
    credentials: dict[str, Credentials] = Field(description="The Content Credentials of those images that carry any")
    graphic: bool = Field(description="A sighting of it is labelled adult or graphic, or a person has marked it so")
    verdicts: list[Decision] = Field(description="The verdicts and notes that stand, oldest first")


class Page(Message):
    next: int | None = Field(description="Give it as `after` for the next page; null on the last")


class GroupPage(Message):
    groups: list[GroupSummary]
    next: int | str | None = Field(description="Give it as `after` for the next page; null on the last")


class FoundSightings(Page):
    sightings: list[FoundSighting]
    total: int


class DecisionPage(Page):
    decisions: list[Decision]


class SightingPage(Page):
    sightings: list[Sighting]


class NumberedDeadLetter(DeadLetter):
    number: int


class DeadLetterPage(Page):
    dead_letters: list[NumberedDeadLetter]


class Rebuild(Message):
    """What earlier models made, and is still to be recomputed. An upgrade is complete when the first two are 0."""

    features: int = Field(description="Images")
    trees: int = Field(description="Groups")
    failed_trees: int = Field(description="Groups whose new edges are only guesses; each has a dead letter")


class Backlog(Message):
    """What has reached the store and is not yet published. Records still in the images topic are not counted."""

    waiting: dict[str, int] = Field(description="By the stage that it waits for")
    oldest_seconds: dict[str, float] = Field(description="For how long the oldest of those has waited")
    events_to_relay: int = Field(description="At most this many have yet to be sent to Kafka, if there is a broker")
    rebuild: Rebuild
    unreadable_images: int = Field(description="Held, but damaged, missing or unusable; each has a dead letter")


class Detachment(BaseModel):
    image_ids: list[Id] = Field(min_length=1, max_length=MAX_IMAGES)
    reason: Words = None


class Detached(Message):
    group_id: str = Field(description="The new group")
    decision_id: int = Field(description="By which it can be undone")
