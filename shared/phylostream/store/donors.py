"""Which image gave a part to which. Links are kept by image, beside the trees, so merges do not disturb them.

`donations` is the detector's view. The published one is each placement's `donors`, which `republish` brings into line.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from enum import StrEnum
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import Connection, bindparam, select

from phylostream.detection.assignment import Donation
from phylostream.messages import Donor, Use
from phylostream.store import images, news, tables
from phylostream.store.database import NotFoundError, upsert
from phylostream.store.rows import pack_affine, unpack_affine
from phylostream.store.tables import donations, placements, watches

Listed = list[dict[str, Any]]  # an image's `Donor`s, as JSON
AT_ONCE = 500  # ids in one statement


class Ruling(StrEnum):
    """What a person has said of a link."""

    CONFIRMED = "confirmed"
    REJECTED = "rejected"


class LinkRow(NamedTuple):
    donation: Donation
    group_id: str
    donor_group_id: str
    ruling: Ruling | None
    position: int = 0  # of the image that took the part, in the order of joining

    @property
    def stands(self) -> bool:
        return self.group_id != self.donor_group_id and self.ruling != Ruling.REJECTED

    def listed(self) -> Donor:
        confidence = 1.0 if self.ruling == Ruling.CONFIRMED else self.donation.confidence
        return replace(self.donation, confidence=confidence).listed()

    def use(self) -> Use:
        return Use(image_id=self.donation.image_id, group_id=self.group_id, part=self.listed())


_TAKER, _DONOR = tables.images.alias("taker"), tables.images.alias("donor")
_SELECT = (
    select(donations, _TAKER.c.group_id, _DONOR.c.group_id, _TAKER.c.position)
    .join(_TAKER, _TAKER.c.id == donations.c.image_id)
    .join(_DONOR, _DONOR.c.id == donations.c.donor_id)
    .order_by(*donations.primary_key)
)
_AMONG: Any = bindparam("ids", expanding=True)
_TAKEN, _GIVEN = (_SELECT.where(end.in_(_AMONG)) for end in donations.primary_key)
_THIS = (donations.c.image_id == bindparam("image")) & (donations.c.donor_id == bindparam("donor"))
_PLACED = (placements.c.group_id == bindparam("group")) & (placements.c.image_id == bindparam("image"))
_LISTED = select(*placements.c["image_id", "donors"]).where(
    placements.c.group_id == bindparam("group"), placements.c.image_id.in_(_AMONG)
)


def taken_by(connection: Connection, image_ids: Collection[str]) -> list[LinkRow]:
    return [_link(*row) for some in _batches(image_ids) for row in connection.execute(_TAKEN, {"ids": some})]


def touching(connection: Connection, image_ids: Collection[str]) -> list[LinkRow]:
    """The links that these images took or gave, whether or not they stand."""
    given = [_link(*row) for some in _batches(image_ids) for row in connection.execute(_GIVEN, {"ids": some})]
    return taken_by(connection, image_ids) + given


def made_from(connection: Connection, group_id: str) -> list[LinkRow]:
    """The standing links by which a group's images took a part."""
    return [
        link for row in connection.execute(_SELECT.where(_TAKER.c.group_id == group_id)) if (link := _link(*row)).stands
    ]


def used_in(connection: Connection, group_id: str) -> list[LinkRow]:
    """The standing links by which a group's images gave a part."""
    return [
        link for row in connection.execute(_SELECT.where(_DONOR.c.group_id == group_id)) if (link := _link(*row)).stands
    ]


def watched_since(connection: Connection, image_ids: Collection[str]) -> float | None:
    """When the oldest watch began on a picture that gave one of these images a part."""
    if not (groups := {link.donor_group_id for link in taken_by(connection, image_ids) if link.stands}):
        return None
    began = select(watches.c.created_at).join(_DONOR, _DONOR.c.id == watches.c.image_id)
    return min(connection.scalars(began.where(_DONOR.c.group_id.in_(groups))), default=None)


def as_if_stored(
    connection: Connection, found: Sequence[Donation], query_id: str, group_id: str | None
) -> list[LinkRow]:
    """The links that a search found, with their groups and any ruling on those."""

    def group_of(image_id: str) -> str | None:
        if image_id == query_id:
            return group_id or query_id
        return image.group_id if (image := images.get(connection, image_id)) else None

    links = []
    for donation in found:
        if (taker := group_of(donation.image_id)) and (giver := group_of(donation.donor_id)):
            links.append(LinkRow(donation, taker, giver, _ruling_among(between(connection, taker, giver))))
    return links


def record(connection: Connection, found: Sequence[Donation], retracted: Sequence[Donation]) -> None:
    """Store what the detector found. A person's ruling outlasts it, and covers later copies of the two pictures."""
    if not (found or retracted):
        return
    takers = {donation.image_id for donation in (*found, *retracted)}
    before = taken_by(connection, takers)
    for donation in retracted:
        connection.execute(donations.delete().where(_THIS, donations.c.ruling.is_(None)), _key(donation))
    upsert(connection, donations, [_columns(donation) for donation in found])
    after = taken_by(connection, takers)
    for groups in {(link.group_id, link.donor_group_id) for link in after}:
        links = between(connection, *groups)
        if ruling := _ruling_among(links):
            _set_ruling(connection, links, ruling)
    keys = {(donation.image_id, donation.donor_id) for donation in (*found, *retracted)}
    changed = [
        link
        for link in before + taken_by(connection, takers)
        if (link.donation.image_id, link.donation.donor_id) in keys
    ]
    announce(connection, [link for link in changed if link.stands])


def rule(connection: Connection, image_id: str, donor_id: str, ruling: Ruling | None) -> Ruling | None:
    """Confirm or reject a link for all copies of both pictures, or with None take that back. Returns the old one."""
    link = next((link for link in taken_by(connection, [image_id]) if link.donation.donor_id == donor_id), None)
    if link is None:
        raise NotFoundError(f"image {image_id} has no part from image {donor_id}")
    links = between(connection, link.group_id, link.donor_group_id)
    _set_ruling(connection, links, ruling)
    announce(connection, links)
    return link.ruling


def delete(connection: Connection, image_ids: Collection[str]) -> None:
    """Call it while the images are still in their groups. A donor's links pass to another copy that has the part."""
    links, leaving = touching(connection, image_ids), set(image_ids)
    announce(connection, [link for link in links if link.stands])
    orphans = [link for link in links if link.donation.image_id not in leaving]
    for group_id in {link.donor_group_id for link in orphans}:
        members = {image.id: image.member for image in images.in_group(connection, group_id)}
        heirs = [member for image_id, member in members.items() if image_id not in leaving]
        for link in (link for link in orphans if link.donor_group_id == group_id):
            if passed := link.donation.bequeathed(members[link.donation.donor_id], heirs):
                upsert(connection, donations, [_columns(passed) | {"ruling": link.ruling}])
    for some in _batches(image_ids):
        for end in donations.primary_key:
            connection.execute(donations.delete().where(end.in_(some)))


def announce(connection: Connection, links: Sequence[LinkRow]) -> None:
    """Tell the groups at both ends that these links may have changed."""
    takers, givers = defaultdict[str, set[str]](set), defaultdict[str, set[str]](set)
    for link in links:
        takers[link.group_id].add(link.donation.image_id)
        if link.donor_group_id != link.group_id:
            givers[link.donor_group_id].add(link.donation.image_id)
    for group_id in sorted(takers.keys() | givers.keys()):
        news.announce(connection, group_id, news.Linked(sorted(takers[group_id]), sorted(givers[group_id])))


def republish(connection: Connection, group_id: str, image_ids: Collection[str]) -> tuple[dict[str, Listed], set[str]]:
    """Bring these entries of a tree up to date. Returns the donors of each, and the images for which they changed."""
    current = defaultdict[str, Listed](list)
    for link in taken_by(connection, image_ids):
        if link.stands:
            current[link.donation.image_id].append(link.listed().model_dump())
    rows = (
        row for some in _batches(image_ids) for row in connection.execute(_LISTED, {"group": group_id, "ids": some})
    )
    changed = {image_id for image_id, listed in rows if (listed or []) != current[image_id]}
    for image_id in changed:
        values = {"group": group_id, "image": image_id, "donors": current[image_id] or None}
        connection.execute(placements.update().where(_PLACED), values)
    return current, changed


def between(connection: Connection, group_id: str, donor_group_id: str) -> list[LinkRow]:
    rows = connection.execute(_SELECT.where(_TAKER.c.group_id == group_id, _DONOR.c.group_id == donor_group_id))
    return [_link(*row) for row in rows]


def _ruling_among(links: Sequence[LinkRow]) -> Ruling | None:
    return next((link.ruling for link in links if link.ruling), None)


def _set_ruling(connection: Connection, links: Sequence[LinkRow], ruling: Ruling | None) -> None:
    if rows := [_key(link.donation) | {"ruling": ruling} for link in links if link.ruling != ruling]:
        connection.execute(donations.update().where(_THIS), rows)


def _batches(image_ids: Collection[str]) -> list[list[str]]:
    ids = sorted(image_ids)
    return [ids[start : start + AT_ONCE] for start in range(0, len(ids), AT_ONCE)]


def _key(donation: Donation) -> dict[str, Any]:
    return {"image": donation.image_id, "donor": donation.donor_id}


def _columns(donation: Donation) -> dict[str, Any]:
    boxes = {"box": donation.box.tolist(), "donor_box": donation.donor_box.tolist()}
    return vars(donation) | boxes | {"to_donor": pack_affine(donation.to_donor)}


def _link(*row: Any) -> LinkRow:
    image_id, donor_id, confidence, box, donor_box, to_donor, seconds, ruling, group_id, donor_group_id, position = row
    places = np.array(box), np.array(donor_box), unpack_affine(to_donor)
    donation = Donation(image_id, donor_id, confidence, *places, seconds)
    return LinkRow(donation, group_id, donor_group_id, Ruling(ruling) if ruling else None, position)
