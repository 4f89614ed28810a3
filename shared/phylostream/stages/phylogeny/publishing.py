"""Turn an item of news, and what it did to the tree, into events and the group's new totals."""

from collections.abc import Mapping, Sequence
from typing import Any

from phylostream.curation import verdicts
from phylostream.messages import MAX_CHANGES, Change, EventType, Update
from phylostream.phylogeny.lineage import Placement
from phylostream.stages.phylogeny.outcomes import Changes, Outcome
from phylostream.store import decision_log, donors, groups, news, outbox, sightings, trees, watches
from phylostream.store.database import Connection
from phylostream.store.rows import GroupRow

EVENT_TYPES: dict[type, EventType] = {
    news.Sighted: "phylostream.image.sighted.v1",
    news.Unhidden: "phylostream.image.sighted.v1",
    news.Withdrawn: "phylostream.sighting.removed.v1",
    news.Absorbed: "phylostream.group.merged.v1",
    news.Founded: "phylostream.image.detached.v1",
    news.Detached: "phylostream.image.detached.v1",
    news.Removed: "phylostream.image.removed.v1",
    news.Redated: "phylostream.group.rebuilt.v1",
    news.Outdated: "phylostream.group.rebuilt.v1",
    news.Repaired: "phylostream.group.rebuilt.v1",
    news.Linked: "phylostream.group.linked.v1",
    news.Decided: "phylostream.decision.made.v1",
}
# An image that left before it was ever placed is news to nobody, and nor is a tree that came out the same.
_ONLY_IF_CHANGED = news.Departure | news.Rework | news.Linked


def publish(
    connection: Connection, group: GroupRow, what: news.News, asked: Changes, outcome: Outcome | None
) -> GroupRow:
    """Write the events, and store and return the group's new row."""
    watched = bool(watches.of_group(connection, group.id))
    left, placements = (outcome.left, outcome.growth.changes) if outcome else ([], {})
    if isinstance(what, news.Absorbed):
        _close(connection, what.absorbed_id, group.id, watched)
    cause, totals = _cause_and_totals(connection, group, what, left)
    group = group._replace(**totals._asdict())
    if outcome:
        group = _with_tree(group, asked, outcome)
    changes = _entries(connection, group.id, placements, what.image_ids if isinstance(what, news.Linked) else [])
    users = what.user_ids if isinstance(what, news.Linked) and group.size else []
    starts = range(0, max(len(changes), len(left), len(users), not isinstance(what, _ONLY_IF_CHANGED)), MAX_CHANGES)
    concerned = [change.id for change in changes] if isinstance(what, news.Linked) else [cause.get("image_id", "")]
    watched = watched or donors.watched_since(connection, concerned) is not None
    for start in starts:
        group, is_last = group._replace(revision=group.revision + 1), start == starts[-1]
        update = Update(
            group_id=group.id,
            revision=group.revision,
            roots=[group.root_id] if group.root_id else [],
            size=group.size,
            changes=changes[start : start + MAX_CHANGES],
            removed=left[start : start + MAX_CHANGES],
            more=not is_last,
            watched=watched,
            **_use(connection, group.id, users[start : start + MAX_CHANGES]),
            **(cause if is_last else {}),
        )
        outbox.add_event(connection, EVENT_TYPES[type(what)], update)
    groups.save_published(connection, group, sighted=isinstance(what, news.Sighted | news.Absorbed))
    return group


def _entries(
    connection: Connection, group_id: str, placements: Mapping[str, Placement], relinked: Sequence[str]
) -> list[Change]:
    """Those whose place in the tree or whose donors have changed."""
    listed, changed = donors.republish(connection, group_id, {*placements, *relinked})
    if changed - placements.keys():
        held = {
            entry.image_id: entry.placement
            for entry in trees.entries(connection, group_id)
            if entry.image_id in changed
        }
        placements = held | dict(placements)
    return [
        Change.model_validate({"id": image_id, **vars(placed), "donors": listed[image_id]})
        for image_id, placed in placements.items()
    ]


def _use(connection: Connection, group_id: str, user_ids: Sequence[str]) -> dict[str, Any]:
    """Which of these images have a part of the group's picture, as things stand."""
    links = donors.taken_by(connection, user_ids)
    using = {link.donation.image_id for link in links if link.stands and link.donor_group_id == group_id}
    return {"used_in": sorted(using) or None, "no_longer_used_in": sorted(set(user_ids) - using) or None}


def _cause_and_totals(
    connection: Connection, group: GroupRow, what: news.News, left: list[str]
) -> tuple[dict[str, Any], groups.Totals]:
    cause: dict[str, Any] = {"image_id": left[0]} if len(left) == 1 else {}
    match what:
        case news.Sighted(image_id, sighting_id, detection):
            sighting = sightings.publish(connection, sighting_id, group.id)
            cause = {"image_id": image_id, "sighting": sighting and sighting.sighting, "detection": detection}
            if sighting:
                cause["verdicts"] = verdicts.of_copy(connection, group.id, image_id, sighting.text) or None
                return cause, groups.totals_with(connection, group, sighting)
        case news.Withdrawn(image_id, sighting_id) | news.Removed([image_id], str(sighting_id)):
            cause = {"image_id": image_id, "removed_sighting_id": sighting_id}
        case news.Redated(image_id):
            cause = {"image_id": image_id}
        case news.Decided(decision_id):
            made = decision_log.get(connection, decision_id)
            cause = {"decision": made and made.decision}
    return cause, groups.recount(connection, group.id)


def _with_tree(group: GroupRow, asked: Changes, outcome: Outcome) -> GroupRow:
    return group._replace(
        size=outcome.size,
        root_id=outcome.root_id,
        doctored=outcome.doctored,
        model=outcome.model,
        tree_revision=group.tree_revision + 1,
        position=asked.joining[-1].position if asked.joining else group.position,
    )


def _close(connection: Connection, absorbed_id: str, survivor_id: str, watched: bool) -> None:
    """Publish an absorbed group's last event, and drop its tree."""
    if (absorbed := groups.get(connection, absorbed_id)) is None:
        return
    absorbed = absorbed._replace(revision=absorbed.revision + 1, size=0, root_id=None, **groups.Totals()._asdict())
    last = Update(
        group_id=absorbed_id,
        revision=absorbed.revision,
        roots=[],
        size=0,
        changes=[],
        removed=trees.lost_in_merge(connection, absorbed_id, survivor_id),
        merged_into=survivor_id,
        watched=watched,
    )
    outbox.add_event(connection, EVENT_TYPES[news.Absorbed], last)
    trees.delete(connection, absorbed_id)
    groups.save_published(connection, absorbed)
