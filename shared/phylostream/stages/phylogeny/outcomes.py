"""Three ways to bring a tree up to date: grow its matrix, measure it all afresh, or make do with no pixels."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from phylostream.curation.rebuilds import FAILED
from phylostream.geometry import Member
from phylostream.phylogeny.appraisal import DOCTORING, appraise
from phylostream.phylogeny.draft import JITTER
from phylostream.phylogeny.lineage import MODEL, Growth, Lineage, Placement
from phylostream.phylogeny.placement import ALONE
from phylostream.store.rows import ImageRow, PlacementRow

Add = Callable[[Lineage, Member], Growth]


@dataclass(frozen=True)
class Changes:
    """What an item of news asks of a tree."""

    joining: list[ImageRow] = field(default_factory=list)
    departed: set[str] = field(default_factory=set)
    redated: ImageRow | None = None


@dataclass(frozen=True)
class Outcome:
    growth: Growth
    left: list[str]  # images that are no longer in the tree
    size: int
    root_id: str | None
    doctored: bool
    model: str
    lineage: Lineage | None  # to go on from; None if the stored matrix is replaced by that of `growth`


def alone(image_id: str) -> Outcome:
    return Outcome(Growth({image_id: ALONE}, {}, {}), [], 1, image_id, False, MODEL, None)


def grown(lineage: Lineage, changes: Changes, model: str | None, add: Add) -> Outcome:
    before = dict(lineage.placements)
    left = sorted(changes.departed & before.keys())
    growths = [lineage.remove(left)] if left else []
    if model != MODEL and len(lineage.placements) > 1:
        growths.append(lineage.rescore())
    if changes.redated and changes.redated.id in lineage.placements:
        growths.append(lineage.redate(changes.redated.member))
    growths += [add(lineage, image.member) for image in changes.joining]
    after = lineage.placements
    touched = {image_id: after[image_id] for growth in growths for image_id in growth.changes}
    changed = {image_id: placed for image_id, placed in touched.items() if placed != before.get(image_id)}
    return Outcome(_joined(growths, changed), left, len(after), _root(after), _is_doctored(after), MODEL, lineage)


def rebuilt(lineage: Lineage, entries: Sequence[PlacementRow], changes: Changes, add: Add) -> Outcome:
    """`lineage` starts empty. Subscribers hear only of real differences from the published `entries`."""
    before = {entry.image_id: entry.placement for entry in entries}
    members = {entry.image_id: entry.member for entry in entries if entry.image_id not in changes.departed}
    if (redated := changes.redated) and redated.id in members:
        members[redated.id] = replace(members[redated.id], stated_at=redated.stated_at, pinned=redated.pinned)
    growths = [add(lineage, member) for member in [*members.values(), *(image.member for image in changes.joining)]]
    after = lineage.placements
    changed = {image_id: placed for image_id, placed in after.items() if _differs(placed, before.get(image_id))}
    left = sorted(changes.departed & before.keys())
    return Outcome(_joined(growths, changed), left, len(after), _root(after), _is_doctored(after), MODEL, None)


def guessed(entries: Sequence[PlacementRow], changes: Changes) -> Outcome:
    """The last resort, which cannot fail. Edges that still stand are kept, and each new one has no confidence."""
    before = {entry.image_id: entry.placement for entry in entries}
    after = {image_id: placed for image_id, placed in before.items() if image_id not in changes.departed}
    orphans = [image_id for image_id, placed in after.items() if placed.parent in changes.departed]
    homes = {image_id: _nearest_staying_ancestor(before, image_id, changes.departed) for image_id in orphans}
    homes |= dict.fromkeys(image.id for image in changes.joining)
    root_id = _root(after) or next((image_id for image_id, home in homes.items() if home is None), None)
    after |= {image_id: Placement(home or root_id, 0.0, None) for image_id, home in homes.items()}
    if root_id and (homes or len(after) == 1):
        after[root_id] = Placement(None, 0.0 if len(after) > 1 else None, None)
    changed = {image_id: placed for image_id, placed in after.items() if placed != before.get(image_id)}
    left = sorted(changes.departed & before.keys())
    return Outcome(Growth(changed, {}, {}), left, len(after), root_id, _is_doctored(after), FAILED, None)


def _nearest_staying_ancestor(tree: Mapping[str, Placement], image_id: str, departed: set[str]) -> str | None:
    above = tree[image_id].parent
    while above is not None and above in departed:
        above = tree[above].parent
    return above


def _differs(new: Placement, old: Placement | None) -> bool:
    def moved(one: float | None, other: float | None) -> bool:
        return one != other if one is None or other is None else abs(one - other) > JITTER

    if old is None or (new.parent, new.edits) != (old.parent, old.edits):
        return True
    return moved(new.confidence, old.confidence) or moved(new.no_ancestor_held, old.no_ancestor_held)


def _joined(growths: Sequence[Growth], changes: dict[str, Placement]) -> Growth:
    nodes = {image_id: data for growth in growths for image_id, data in growth.nodes.items()}
    return Growth(changes, nodes, {pair: data for growth in growths for pair, data in growth.cells.items()})


def _is_doctored(tree: Mapping[str, Placement]) -> bool:
    kinds = (patch.get("kind") for placed in tree.values() if placed.edits for patch in placed.edits.get("altered", []))
    return any(kind in DOCTORING for kind in kinds) and bool(appraise(tree).doctored)


def _root(tree: Mapping[str, Placement]) -> str | None:
    return next((image_id for image_id, placed in tree.items() if placed.parent is None), None)
