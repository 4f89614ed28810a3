"""Find the group of an image, and where it would sit in the tree, without storing it."""

import contextlib
from datetime import datetime

from pydantic import Field

from phylostream import decisions
from phylostream.curation import verdicts
from phylostream.detection.assignment import Assignment
from phylostream.features.extraction import extract
from phylostream.geometry import Member
from phylostream.imaging import decoding
from phylostream.messages import Change, Detection, Donor, Message, Use
from phylostream.phylogeny.narration import is_sure
from phylostream.stages.detector.stored_index import StoredIndex
from phylostream.stages.phylogeny.lineages import Lineages, RebuildingError
from phylostream.store import donors, images, sightings, stored_features, trees
from phylostream.store.database import Connection, NotFoundError
from phylostream.store.rows import moment
from phylostream.store.store import Store

MAX_USES = 200  # that are listed


class Hit(Message):
    """A stored image that the query is a copy of."""

    image_id: str
    group_id: str
    agreement: float = Field(description="How well their pixels agree once aligned, up to 1")


class Searched(Message):
    """What the query was compared with."""

    images: int
    not_yet_searchable: int = Field(default=0, description="Held too, but still to be recomputed after an upgrade")
    first_seen_at: datetime | None
    last_seen_at: datetime | None


class SearchResult(Message):
    image_id: str = Field(description="The query's")
    width: int
    height: int
    known: bool = Field(description="These very bytes are held")
    group_id: str | None
    matches: list[Hit]
    placement: Change | None = Field(description="Where it sits in the group's tree, or would sit")
    donors: list[Donor] = Field(default_factory=list, description="The held images that gave it a part")
    used_in: list[Use] = Field(default_factory=list, description="The held images that have a part of its picture")
    verdicts: list[decisions.Decision] = Field(
        default_factory=list, description="Those that stand on the picture, on any of its captions, or on this version"
    )
    detection: Detection
    searched: Searched


def search(store: Store, index: StoredIndex, lineages: Lineages, data: bytes) -> SearchResult:
    image_id, query = decoding.image_id(data), extract(data)
    decision, _ = index.decide(query, closely=True)
    with store.database.read() as connection:
        held_in = held.group_id if (held := images.get(connection, image_id)) else None
        entry = trees.entry_of(connection, image_id) if held_in else None
        count, unsearched = stored_features.count_searchable(connection)
        first, last = sightings.span(connection)
        taken, used_in = _links(connection, image_id, held_in or decision.group_id, decision)
    group_id, placed = held_in or decision.group_id, entry.placement if entry else None
    hits = [Hit(image_id=image_id, group_id=held_in, agreement=1)] if held_in else []
    hits += [
        Hit(image_id=match.image_id, group_id=match.group_id, agreement=match.agreement)
        for match in decision.matches
        if match.image_id != image_id
    ]
    if group_id and not held_in:
        # Its tree may be a moment behind, or waiting to be recomputed.
        with contextlib.suppress(NotFoundError, RebuildingError), lineages.open(group_id) as lineage:
            placed = lineage.preview(Member(image_id, query.size, decision.to_frame, decision.anchor_id), data)
    nearest = image_id if held_in else placed.parent if placed and is_sure(placed) else None
    with store.database.read() as connection:
        judged = verdicts.of_version(connection, group_id, nearest) if group_id else []
    return SearchResult(
        image_id=image_id,
        width=query.size[0],
        height=query.size[1],
        known=bool(held_in),
        group_id=group_id,
        matches=hits,
        placement=Change(id=image_id, **vars(placed), donors=taken) if placed else None,
        donors=taken,
        used_in=used_in,
        verdicts=judged,
        detection=Detection(probes=decision.probes, posterior=decision.posterior),
        searched=Searched(
            images=count, not_yet_searchable=unsearched, first_seen_at=moment(first), last_seen_at=moment(last)
        ),
    )


def _links(
    connection: Connection, image_id: str, group_id: str | None, decision: Assignment
) -> tuple[list[Donor], list[Use]]:
    """The stored links of the query's picture, and those that the search found, unless someone has rejected them."""
    found = donors.as_if_stored(connection, [each.named(image_id) for each in decision.donations], image_id, group_id)
    links = [
        *found,
        *donors.taken_by(connection, [image_id]),
        *(donors.used_in(connection, group_id) if group_id else []),
    ]
    taken, given = {}, {}
    for link in (link for link in links if link.stands):
        donation = link.donation
        if donation.image_id == image_id:
            taken[link.donor_group_id] = link.listed()
        elif donation.donor_id == image_id or link.donor_group_id == group_id:
            given[donation.image_id] = link.use()
    return list(taken.values()), list(given.values())[:MAX_USES]
