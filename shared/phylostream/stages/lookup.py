"""Find the group of an image, and where it would sit in the tree, without storing it."""

import contextlib
from datetime import datetime

from pydantic import Field
from sqlalchemy import func, select

from phylostream.features.extraction import extract
from phylostream.geometry import Member
from phylostream.imaging import decoding
from phylostream.messages import Change, Detection, Message
from phylostream.stages.detector.stored_index import Index
from phylostream.stages.phylogeny.lineages import Lineages
from phylostream.store.database import NotFoundError
from phylostream.store.rows import moment
from phylostream.store.store import Store
from phylostream.store.tables import State, images, sightings


class Hit(Message):
    """A stored image that the query is a copy of."""

    image_id: str
    group_id: str
    agreement: float = Field(description="How well their pixels agree once aligned, up to 1")


class Searched(Message):
    """What the query was compared with."""

    images: int
    first_seen_at: datetime | None
    last_seen_at: datetime | None


class SearchResult(Message):
    image_id: str = Field(description="The query's")
    known: bool = Field(description="These very bytes are held")
    group_id: str | None
    matches: list[Hit]
    placement: Change | None = Field(description="Where it sits in the group's tree, or would sit")
    detection: Detection
    searched: Searched


def search(store: Store, index: Index, lineages: Lineages, data: bytes) -> SearchResult:
    image_id, query = decoding.image_id(data), extract(data)
    decision, _ = index.decide(query)
    with store.database.read() as connection:
        held_in = connection.scalar(select(images.c.group_id).where(images.c.id == image_id))
        count = connection.scalar(select(func.count()).where(images.c.state == State.GROUPED))
        first, last = (connection.scalar(select(end(sightings.c.seen_at))) for end in (func.min, func.max))
    group_id, placement = held_in or decision.group_id, None
    hits = [Hit(image_id=image_id, group_id=held_in, agreement=1)] if held_in else []
    hits += [
        Hit(image_id=match.image_id, group_id=match.group_id, agreement=match.agreement)
        for match in decision.matches
        if match.image_id != image_id
    ]
    if group_id:
        with contextlib.suppress(NotFoundError), lineages.open(group_id) as lineage:  # its tree may be a moment behind
            member = Member(image_id, query.size, decision.to_frame, decision.anchor_id)
            placed = lineage.placements.get(image_id) if held_in else lineage.preview(member, data)
            if placed:
                placement = Change(id=image_id, parent=placed.parent, confidence=placed.confidence, edits=placed.edits)
    return SearchResult(
        image_id=image_id,
        known=bool(held_in),
        group_id=group_id,
        matches=hits,
        placement=placement,
        detection=Detection(probes=decision.probes, posterior=decision.posterior),
        searched=Searched(images=count or 0, first_seen_at=moment(first), last_seen_at=moment(last)),
    )
