"""What a picture was made from, and what it was used in."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from fastapi import APIRouter
from pydantic import Field

from phylostream.messages import Message
from phylostream.phylogeny.describe.edits import Box
from phylostream.stages.lookup import SearchResult
from phylostream.store import donors, groups, images, sightings
from phylostream.store.database import Connection
from phylostream.store.donors import LinkRow, Ruling
from phylostream_services.api.briefs import brief
from phylostream_services.api.context import Context
from phylostream_services.api.models import PathId

MAX_LISTED = 60  # other pictures, each way

router = APIRouter()  # a part of the groups' router


class End(Message):
    """One of the two images that have a part in common."""

    id: str
    group_id: str | None = Field(description="Null for an image that is only being checked")
    width: int
    height: int
    box: Box
    earliest: dict[str, Any] | None = Field(description="The earliest sighting of the image")


class Link(Message):
    composite: End
    donor: End
    confidence: float
    confirmed: bool = Field(default=False, description="By a person")
    seconds: float | None
    copies: int = Field(default=1, description="Of the composite, that have the part; the first to arrive is shown")


class Links(Message):
    made_from: list[Link] = Field(description="One for each picture that gave a part")
    used_in: list[Link] = Field(description="One for each picture that took a part")
    more: int = Field(default=0, description="Further pictures, which are not listed")


@router.get("/groups/{group_id}/links")
def get_links(group_id: PathId, context: Context) -> Links:
    """The pictures that gave a part to any version of this one, and those that took a part of it."""
    with context.store.database.read() as connection:
        group_id = groups.published(connection, group_id).id
        taken, given = (_by_groups(read(connection, group_id)) for read in (donors.made_from, donors.used_in))
        made_from, used_in = ([_link(connection, rows) for rows in each[:MAX_LISTED]] for each in (taken, given))
    return Links(made_from=made_from, used_in=used_in, more=len(taken) + len(given) - len(made_from) - len(used_in))


def searched_links(connection: Connection, result: SearchResult) -> Links:
    """Those of an image that was searched for."""

    def end(image_id: str, box: Box) -> End | None:
        if image_id != result.image_id or result.known:
            return _end(connection, image_id, box)
        return End(id=image_id, group_id=None, width=result.width, height=result.height, box=box, earliest=None)

    uses = {use.group_id: (use.image_id, use.part) for use in reversed(result.used_in)}
    made_from, used_in = (
        [
            Link(composite=composite, donor=donor, confidence=part.confidence, seconds=part.seconds)
            for image_id, part in parts[:MAX_LISTED]
            if (composite := end(image_id, part.box)) and (donor := end(part.id, part.donor_box))
        ]
        for parts in ([(result.image_id, part) for part in result.donors], list(uses.values()))
    )
    return Links(made_from=made_from, used_in=used_in)


def _by_groups(links: Sequence[LinkRow]) -> list[list[LinkRow]]:
    """The links between each two groups, those with the most copies first."""
    found = defaultdict[tuple[str, str], list[LinkRow]](list)
    for link in links:
        found[link.group_id, link.donor_group_id].append(link)
    return sorted(found.values(), key=len, reverse=True)


def _link(connection: Connection, rows: list[LinkRow]) -> Link:
    first = min(rows, key=lambda row: row.position)
    part = first.listed()
    composite, donor = _end(connection, first.donation.image_id, part.box), _end(connection, part.id, part.donor_box)
    assert composite and donor  # a link is deleted with either of its images
    known = {"confirmed": first.ruling == Ruling.CONFIRMED, "copies": len({row.donation.image_id for row in rows})}
    return Link(composite=composite, donor=donor, confidence=part.confidence, seconds=part.seconds, **known)


def _end(connection: Connection, image_id: str, box: Box) -> End | None:
    if not (image := images.get(connection, image_id)) or not image.group_id:
        return None
    earliest = brief(sightings.earliest_of_image(connection, image_id))
    return End(id=image_id, group_id=image.group_id, width=image.width, height=image.height, box=box, earliest=earliest)
