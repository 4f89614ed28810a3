"""The documents that cross the project's boundary. `schemas/` is generated from them."""

from datetime import datetime
from typing import Annotated, Any, Literal, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from phylostream.dates import parse_date
from phylostream.decisions import Decision
from phylostream.phylogeny.describe.edits import Box, Edits, Patch
from phylostream.plain_text import storable

SURE = 0.9  # below this confidence, an edge is shown as uncertain
MAX_CHANGES = 200  # in one event, which keeps it well under a broker's usual limit of 1 MB

Status = Literal["pending", "placed", "rejected", "removed"]
StageName = Literal["inbox", "feature", "detector", "phylogeny", "store"]
EventType = Literal[
    "phylostream.image.sighted.v1",
    "phylostream.image.removed.v1",
    "phylostream.image.detached.v1",
    "phylostream.sighting.removed.v1",
    "phylostream.group.merged.v1",
    "phylostream.group.rebuilt.v1",
    "phylostream.group.linked.v1",
    "phylostream.decision.made.v1",
]


def _text(value: Any) -> Any:
    return storable(value) or None if isinstance(value, str) else value


def _date(value: Any) -> datetime | None:
    return None if value is None or not str(value).strip() else parse_date(value)


def _flag(value: Any) -> Any:
    """Only a flag that is set is kept."""
    return None if str(value).strip().lower() in ("none", "", "false", "0", "no") else value


def _unless_unset(description: str) -> Any:
    return Field(default=None, description=description, exclude_if=lambda value: value is None)


Flag = Annotated[bool | None, BeforeValidator(_flag)]
Text = Annotated[str | None, BeforeValidator(_text)]
Date = Annotated[datetime | None, BeforeValidator(_date)]


_OPEN = ConfigDict(extra="allow")  # a client hands on the fields that a later release has added


class Message(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, defer_build=True)


class Sighting(Message):
    """An image seen somewhere. The same bytes seen elsewhere are a new sighting, not a new image."""

    sighting_id: Text = Field(default=None, description="A repeated id is the same sighting, so retries are safe")
    source: Text = Field(default=None, description="The outlet, account or file path")
    page_url: Text = None
    image_url: Text = None
    text: Text = Field(default=None, description="The caption")
    published_at: Date = Field(default=None, description="As the publisher states it; null if unknown")
    observed_at: Date = Field(default=None, description="When it reached the service; publishers cannot set it")
    claimed_at: Date = _unless_unset("A date that the post gives itself, and that decides nothing")
    graphic: Flag = _unless_unset("It is labelled adult or graphic, so the page blurs the picture")
    archived: Flag = _unless_unset("It is imported from an archive, so it alerts nobody")


class Donor(Message):
    """An image of another group that gave a part: a panel, an inset, a cut-out, or a frame of a clip."""

    model_config = _OPEN

    id: str
    confidence: float = Field(description="The probability that the part came from it, and did not go the other way")
    box: Box = Field(description="Where the part is in the image that took it")
    donor_box: Box = Field(description="Where it is in the donor")
    seconds: float | None = _unless_unset("When it appears in whichever of the two is a clip")


class Use(Message):
    """An image of another group that has a part of this picture."""

    image_id: str
    group_id: str
    part: Donor


class Change(Message):
    """An image's entry in its group's tree."""

    model_config = _OPEN

    id: str = Field(description="The SHA-256 of the image's bytes, in hex")
    parent: str | None
    confidence: float | None = Field(
        description="The probability that `parent` is right; for a root, that it is the ancestor of all the rest; "
        "null for an image that is alone"
    )
    edits: Edits | None = Field(description="What turns the parent into this image")
    no_ancestor_held: float | None = Field(
        default=None, description="The probability that it descends from none of the images held"
    )
    donors: list[Donor] = Field(default_factory=list, description="The images of other groups that gave it a part")


class Image(Change):
    """An image in a tree, with where it was seen."""

    sightings: list[Sighting]


class Group(Message):
    """The images that are copies of one picture, in the order in which they joined."""

    id: str
    revision: int
    images: list[Image]
    cleanest: str | None = Field(default=None, description="The version with the fewest marks and most of the scene")
    doctored: dict[str, list[Patch]] = Field(
        default_factory=dict, description="The versions with something put in, taken out or hidden, and where"
    )
    used_in: list[Use] = Field(default_factory=list, description="The images of other groups that have a part of it")


class FoundSighting(Sighting):
    """A sighting in the archive."""

    image_id: str
    seen_at: datetime = Field(description="The earlier of `published_at` and `observed_at`")


class GroupSummary(Message):
    """A group in the archive."""

    model_config = _OPEN

    id: str
    revision: int
    size: int
    roots: list[str]
    sighting_count: int
    source_count: int
    first_seen_at: datetime | None
    last_seen_at: datetime | None
    returned_at: datetime | None = Field(description="When it was last seen again after 30 days of silence")
    doctored: bool = Field(description="Some version seems to have had something put in, taken out or hidden")
    sighting: FoundSighting | None = Field(description="Its earliest that matches the search")
    verdicts: list[Decision] = Field(description="Those that stand on any part of it")


class Rejection(Message):
    """A file that could not be used."""

    source: Text
    code: str
    reason: str


class Analysis(Message):
    """What `analyze --json` prints. Every accepted image is in exactly one group."""

    groups: list[Group]
    rejected: list[Rejection]


class Detection(Message):
    """How the detector reached its answer."""

    probes: int = Field(description="Nearest-neighbour look-ups used")
    posterior: float = Field(description="The probability of the answer, whether that was a copy or a new picture")


class Update(Message):
    """One revision of a group. Applying them in order, skipping repeats, gives the group's tree."""

    model_config = _OPEN

    group_id: str
    revision: int = Field(description="Counts from 1 without gaps")
    image_id: str | None = Field(default=None, description="The image that caused the event, if one did")
    sighting: Sighting | None = Field(default=None, description="Its sighting; null in a replay if since removed")
    detection: Detection | None = Field(default=None, description="Set on an image's first sighting")
    roots: list[str] = Field(description="The least-edited copies held, as the group now stands")
    size: int
    changes: list[Change] = Field(max_length=MAX_CHANGES, description="Entries that are new or really changed")
    removed: list[str] = Field(description="Images that left the group")
    removed_sighting_id: str | None = None
    merged_into: str | None = Field(default=None, description="Set on an absorbed group's last event")
    more: bool = Field(default=False, description="The update goes on in the next revision")
    watched: bool = False
    used_in: list[str] | None = _unless_unset(
        "Images of other groups that are now known to have a part of this picture"
    )
    no_longer_used_in: list[str] | None = _unless_unset("Those whose link to it has gone")
    decision: Decision | None = _unless_unset("What a person has just decided, or undone")
    verdicts: list[Decision] | None = _unless_unset("Those that stood on the picture, this version or this caption")


class Event(Message):
    """A provenance event: CloudEvents 1.0 in structured JSON."""

    model_config = _OPEN

    specversion: Literal["1.0"] = "1.0"
    id: str = Field(description="The group's id and the revision")
    source: str = "/phylostream"
    type: str = Field(description="Later releases add types", examples=list(get_args(EventType)))
    subject: str = Field(description="The group's id")
    time: datetime
    datacontenttype: Literal["application/json"] = "application/json"
    data: Update

    @model_validator(mode="before")
    @classmethod
    def _allow_unknown_types(cls, fields: Any) -> Any:
        """What an event of an unknown type leaves out reads as an update that changes nothing."""
        if not isinstance(fields, dict) or fields.get("type") in get_args(EventType):
            return fields
        nothing: dict[str, Any] = {
            "group_id": fields.get("subject"),
            "revision": 0,
            "size": 0,
            "roots": [],
            "changes": [],
            "removed": [],
        }
        return fields | {"data": nothing | (fields.get("data") or {})}


class Position(Message):
    """Where a Kafka record was."""

    topic: str
    partition: int
    offset: int


class DeadLetter(Message):
    """Something that could not be used."""

    stage: StageName
    code: str
    reason: str
    image_id: str | None = None
    sighting: Sighting | None = None
    record: Position | None = Field(default=None, description="Null if it did not come through Kafka")
    time: datetime


class Receipt(Message):
    """Says that a sighting can no longer be lost."""

    image_id: str | None = Field(description="Null while its `image_url` is still to be fetched")
    sighting_id: str


class Withdrawal(Message):
    """A record for the removals topic. It removes a sighting, as when its post is deleted."""

    remove_sighting: str = Field(description="The sighting's id")


class Hiding(Message):
    """A record for the removals topic. It hides a sighting for a while, as when its account is deactivated."""

    hide_sighting: str = Field(description="The sighting's id")
    hidden: bool = Field(default=True, description="False shows it again")
