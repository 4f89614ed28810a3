"""Make and undo decisions. Each takes effect and is logged, with who made it and why, in one transaction."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from phylostream.curation import corrections, pinning, verdicts
from phylostream.decisions import Proposal
from phylostream.errors import RejectedError
from phylostream.geometry import Affine
from phylostream.store import decision_log, donors, groups, images, membership, news
from phylostream.store.database import ConflictError, Connection, NotFoundError
from phylostream.store.decision_log import DecisionRow
from phylostream.store.donors import Ruling
from phylostream.store.rows import ImageRow
from phylostream.terms import claim_of

_OWN_EVENTS = ("join", "detach", "takedown", "remove_sighting")  # subscribers hear of these by what they change
_RULINGS = {"confirm_donor": Ruling.CONFIRMED, "reject_donor": Ruling.REJECTED}


@dataclass(frozen=True)
class Bridge:
    """How an image of one group lies on an image of another. Finding it is work on pixels, and so comes first."""

    source_id: str
    target_id: str
    affine: Affine


def group_of(connection: Connection, group_id: str) -> str:
    if not (group := groups.living(connection, group_id)).member_count:
        raise NotFoundError("no version of that picture is left")
    return group.id


def decide(connection: Connection, proposal: Proposal, actor: str | None, bridge: Bridge | None = None) -> DecisionRow:
    """A join needs a `bridge` from the other group to the first."""
    detail, effects = proposal.model_dump(exclude_none=True, exclude={"kind"}), dict[str, Any]()
    if proposal.kind == "takedown":
        return _take_down(connection, proposal, actor, detail)
    subject = proposal.image_id or (proposal.image_ids and not proposal.group_id and proposal.image_ids[0])
    group_id = _grouped(connection, subject).group_id if subject else group_of(connection, proposal.group_id or "")
    detail["group_id"] = group_id = group_id or ""
    match proposal:
        case Proposal(kind="parent", image_id=str(image_id), parent_id=str(parent_id)):
            if _grouped(connection, parent_id).group_id != group_id:
                raise RejectedError("conflict", "the parent is in another group; join the two groups first")
            pinning.check_parent(connection, image_id, parent_id)
        case Proposal(kind="join", other_group_id=str(other_id)):
            detail["other_group_id"] = other_id = group_of(connection, other_id)
            effects = _join(connection, group_id, other_id, bridge)
        case Proposal(kind="detach", image_ids=list(image_ids)):
            detail["other_group_id"] = corrections.detach(connection, group_id, image_ids)
        case Proposal(kind="confirm_donor" | "reject_donor", image_id=str(image_id), donor_id=str(donor_id)):
            detail["other_group_id"] = _grouped(connection, donor_id).group_id
            donors.rule(connection, image_id, donor_id, _RULINGS[proposal.kind])
        case Proposal(caption=str(caption)) if not claim_of(caption):
            raise RejectedError("bad_request", "that caption has no words to give a verdict on")
    added = decision_log.add(connection, proposal.kind, actor, detail, effects)
    return _in_force(connection, added, added)


def undo(
    connection: Connection, number: int, actor: str | None, reason: str | None, bridge: Bridge | None = None
) -> DecisionRow:
    """Undoing a detach needs a `bridge` from the group that it made to the one that it left."""
    undone = undoable(connection, number)
    detail = {"undoes": number, "reason": reason, "group_id": undone.group_id, "other_group_id": undone.other_group_id}
    if undone.kind == "detach" and undone.group_id != undone.other_group_id:
        _join(connection, undone.group_id or "", undone.other_group_id or "", bridge)
        detail["other_group_id"] = None
    elif undone.kind == "join":
        detail["other_group_id"] = _part(connection, undone)
    elif undone.kind == "takedown":
        images.lift_bans(connection, undone.effects["image_ids"])
    added = decision_log.add(connection, "undo", actor, {name: value for name, value in detail.items() if value})
    decision_log.set_undone(connection, number, by=added.number)
    return _in_force(connection, added, undone)


def undoable(connection: Connection, number: int) -> DecisionRow:
    if (row := decision_log.get(connection, number)) is None:
        raise NotFoundError(f"there is no decision {number}")
    if row.undone_by:
        raise RejectedError("conflict", "this decision has been undone already")
    if row.kind in ("undo", "remove_sighting"):
        raise RejectedError("conflict", "this cannot be undone; make a new decision, or publish the image again")
    return row


def remove_sighting(connection: Connection, sighting_id: str, actor: str | None, reason: str | None) -> bool:
    """The log keeps nothing of the sighting, not even its id."""
    if image := corrections.remove_sighting(connection, sighting_id):
        detail = {"group_id": image.group_id, "image_id": image.id, "reason": reason}
        decision_log.add(connection, "remove_sighting", actor, detail)
    return image is not None


def _in_force(connection: Connection, added: DecisionRow, about: DecisionRow) -> DecisionRow:
    """Bring pins, links and verdicts into line with the log, and tell subscribers."""
    for group_id in {groups.living(connection, each).id for each in (added.group_id, added.other_group_id) if each}:
        verdicts.settle(connection, group_id)
        if about.kind in ("parent", "root", "join", "detach"):
            pinning.settle(connection, group_id)
        if about.kind not in _OWN_EVENTS:
            news.announce(
                connection, group_id, news.Decided(added.number), membership.last_position(connection, group_id)
            )
    if added.kind == "undo" and about.kind in _RULINGS:
        _restore_ruling(connection, about)
    return added


def _restore_ruling(connection: Connection, undone: DecisionRow) -> None:
    """The latest that still stands between the two pictures holds, if any does."""
    standing = decision_log.standing(connection, undone.group_id or "", list(_RULINGS))
    rulings = [_RULINGS[row.kind] for row in standing if row.other_group_id == undone.other_group_id]
    for link in donors.between(connection, undone.group_id or "", undone.other_group_id or "")[:1]:
        donors.rule(connection, link.donation.image_id, link.donation.donor_id, rulings[-1] if rulings else None)


def _take_down(connection: Connection, proposal: Proposal, actor: str | None, detail: dict[str, Any]) -> DecisionRow:
    if proposal.image_id:
        image = images.get(connection, proposal.image_id)
        detail["group_id"], image_ids = image and image.group_id, [proposal.image_id]
    else:
        detail["group_id"] = group_of(connection, proposal.group_id or "")
        image_ids = [image.id for image in images.in_group(connection, detail["group_id"])]
    corrections.take_down(connection, *image_ids)
    return decision_log.add(connection, "takedown", actor, detail, {"image_ids": image_ids})


def _join(connection: Connection, group_id: str, other_id: str, bridge: Bridge | None) -> dict[str, Any]:
    """Returns what parting them again needs."""
    if group_id == other_id:
        raise RejectedError("conflict", "these are one group already")
    source, target = (
        (images.get(connection, each) for each in (bridge.source_id, bridge.target_id)) if bridge else (None, None)
    )
    if not (bridge and source and target and (source.group_id, target.group_id) == (other_id, group_id)):
        raise ConflictError("one of the groups changed meanwhile; try again")
    effects = {
        "image_ids": [image.id for image in images.in_group(connection, other_id)],
        "decisions": decision_log.numbers_of(connection, other_id),
        "were_apart": membership.are_kept_apart(connection, group_id, other_id),
    }
    membership.stop_keeping_apart(connection, group_id, other_id)
    to_frame = target.member.to_frame @ bridge.affine @ np.linalg.inv(source.member.to_frame)
    membership.absorb(connection, group_id, other_id, to_frame)
    return effects | {"position": membership.last_position(connection, group_id)}


def _part(connection: Connection, join: DecisionRow) -> str | None:
    """Take out the images that a join brought, and the copies of those that have come since. Returns their group."""
    members, leaving = images.in_group(connection, join.group_id or ""), set(join.effects["image_ids"])
    for image in members:
        if image.position > join.effects["position"] and image.anchor_id in leaving:
            leaving.add(image.id)
    moved = [image for image in members if image.id in leaving]
    if not 0 < len(moved) < len(members):
        return None
    new_id = corrections.split(connection, join.group_id or "", moved)
    decision_log.move(connection, join.effects["decisions"], new_id)
    if join.effects["were_apart"]:
        membership.keep_apart(connection, new_id, [join.group_id or ""])
    return new_id


def _grouped(connection: Connection, image_id: str) -> ImageRow:
    image = images.get(connection, image_id)
    if not (image and image.group_id):
        raise NotFoundError("that picture is not held, or is not in a group yet")
    return image
