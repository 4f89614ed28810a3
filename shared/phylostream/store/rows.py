"""The typed rows that the store hands out. A field has its column's name, and times are epoch seconds."""

import hashlib
from datetime import UTC, datetime
from enum import StrEnum
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import Select, Table, select

from phylostream.geometry import Affine, Member
from phylostream.messages import FoundSighting, Sighting
from phylostream.phylogeny.describe.edits import Edits
from phylostream.phylogeny.lineage import Placement


class State(StrEnum):
    """How far an image has come."""

    RECEIVED = "received"
    EXTRACTED = "extracted"
    GROUPED = "grouped"
    REJECTED = "rejected"
    REMOVED = "removed"  # taken down; the row stays as the ban


class ImageRow(NamedTuple):
    """The fields from `position` on mean something only once it is grouped."""

    id: str
    state: str
    attempts: int
    code: str | None  # why it was rejected or, if it is held, why its pixels cannot be had
    reason: str | None
    format: str | None
    length: int | None
    claims: dict[str, Any] | None
    credentials: dict[str, Any] | None
    codebook: str | None
    group_id: str | None
    indexed: bool
    position: int
    width: int
    height: int
    to_frame: bytes
    anchor_id: str | None
    stated_at: float | None
    observed_at: float | None
    pinned: str | None

    @property
    def has_file(self) -> bool:
        return self.state in (State.EXTRACTED, State.GROUPED)

    @property
    def member(self) -> Member:
        return _member(self.id, self)


class PlacementRow(NamedTuple):
    """An image's entry in a published tree."""

    image_id: str
    group_id: str
    width: int
    height: int
    to_frame: bytes
    anchor_id: str | None
    stated_at: float | None
    observed_at: float | None
    pinned: str | None
    parent_id: str | None
    confidence: float | None
    edits: Edits | None
    no_ancestor_held: float | None
    donors: list[dict[str, Any]] | None

    @property
    def member(self) -> Member:
        return _member(self.image_id, self)

    @property
    def placement(self) -> Placement:
        return Placement(self.parent_id, self.confidence, self.edits, self.no_ancestor_held)

    @property
    def fields(self) -> dict[str, Any]:
        """Those of a `Change`."""
        return {"id": self.image_id, **vars(self.placement), "donors": self.donors or []}


class GroupRow(NamedTuple):
    number: int
    id: str
    member_count: int
    revision: int
    tree_revision: int
    position: int
    size: int
    root_id: str | None
    merged_into: str | None
    sighting_count: int
    source_count: int
    first_seen_at: float | None
    last_seen_at: float | None
    returned_at: float | None
    doctored: bool
    model: str | None


class SightingRow(NamedTuple):
    number: int
    sighting_id: str
    image_id: str
    group_id: str | None
    attempts: int
    seen_at: float
    observed_at: float
    published_at: float | None
    source: str | None
    page_url: str | None
    image_url: str | None
    text: str | None
    claimed_at: float | None
    graphic: bool | None
    archived: bool | None

    @property
    def fields(self) -> dict[str, Any]:
        """Those of a `Sighting`. A group can have thousands, and a model is slow to make."""
        seldom = {"claimed_at": moment(self.claimed_at), "graphic": self.graphic, "archived": self.archived}
        return {
            "sighting_id": self.sighting_id,
            "source": self.source,
            "page_url": self.page_url,
            "image_url": self.image_url,
            "text": self.text,
            "published_at": moment(self.published_at),
            "observed_at": moment(self.observed_at),
        } | {name: value for name, value in seldom.items() if value}

    @property
    def sighting(self) -> Sighting:
        return Sighting.model_construct(**self.fields)

    @property
    def found(self) -> FoundSighting:
        return FoundSighting(**self.fields, image_id=self.image_id, seen_at=datetime.fromtimestamp(self.seen_at, UTC))


def select_row(kind: Any, table: Table) -> Select[Any]:
    """The columns of a typed row, in its order."""
    return select(*table.c[kind._fields])


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def moment(seconds: float | None) -> datetime | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC)


def pack_affine(affine: Affine) -> bytes:
    return affine.astype("<f8").tobytes()


def unpack_affine(data: bytes) -> Affine:
    return np.frombuffer(data, "<f8").reshape(3, 3).copy()


def _member(image_id: str, row: ImageRow | PlacementRow) -> Member:
    size, to_frame = (row.width, row.height), unpack_affine(row.to_frame)
    return Member(image_id, size, to_frame, row.anchor_id, row.stated_at, row.observed_at, row.pinned)
