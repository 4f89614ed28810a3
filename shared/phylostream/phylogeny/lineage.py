"""One group's tree, kept up to date as images come and go."""

from collections import ChainMap
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from types import MappingProxyType
from typing import Literal

import numpy as np

from phylostream.geometry import Affine, Array, Member
from phylostream.phylogeny.comparisons import Comparisons, Node
from phylostream.phylogeny.decode.decoded import DecodedImages
from phylostream.phylogeny.describe.changes import describe
from phylostream.phylogeny.describe.edits import Edits
from phylostream.phylogeny.measure.pairs import PAIR
from phylostream.phylogeny.score import model
from phylostream.phylogeny.shortlist.signatures import POINTS
from phylostream.phylogeny.solve.windows import NO_PARENT, WINDOW, Solution, solve, window_round

__all__ = ["MODEL", "DecodedImages", "Growth", "Lineage", "Placement"]

MODEL = f"lineage-1-{model.fingerprint()}"  # the number is the version of the stored nodes and cells
JITTER = 0.03  # a confidence that moves by less is not worth an event
EXPLAINED_TOGETHER = 64  # images; with many more, their pixels would have left the cache
MOST_CONFIDENT = 0.999


@dataclass(frozen=True)
class Placement:
    """`confidence` is the probability that `parent` is the nearest ancestor held.

    For a root it is the probability that the root is the ancestor of all the rest, or None if there are none.
    """

    parent: str | None
    confidence: float | None
    edits: Edits | None
    no_ancestor_held: float | None = None


ALONE = Placement(None, None, None)


@dataclass(frozen=True)
class Growth:
    """What an update changed, for the caller to store and announce."""

    changes: dict[str, Placement]
    nodes: dict[str, bytes]
    cells: dict[tuple[str, str], bytes]  # a record holds a pair's two cells, and names the earlier member first


class Lineage:
    """The tree depends only on the members and their order, not on what was cached or restored on the way.

    An update that raises leaves it as it was. It is not thread-safe.
    """

    def __init__(
        self,
        images: DecodedImages,
        members: Sequence[Member] = (),
        nodes: Mapping[str, bytes] = MappingProxyType({}),
        cells: Mapping[tuple[str, str], bytes] = MappingProxyType({}),
        placements: Mapping[str, Placement] = MappingProxyType({}),
    ) -> None:
        """Start empty, or from the members in joining order and what their `Growth`s held, under this MODEL."""
        ids = [member.image_id for member in members]
        self._places = {image_id: place for place, image_id in enumerate(ids)}
        pairs = np.frombuffer(b"".join(cells.values()), PAIR).copy()
        pairs["ends"] = np.reshape([self._places[image_id] for key in cells for image_id in key], (-1, 2))
        restored = [Node.from_bytes(nodes[image_id]) for image_id in ids] if nodes or len(ids) > 1 else []
        self._comparisons = Comparisons(images, list(members), restored, pairs)
        self._placements = {image_id: placements.get(image_id, ALONE) for image_id in ids}
        self._parents = self._parent_places(self._places)

    @property
    def placements(self) -> Mapping[str, Placement]:
        return self._placements

    @property
    def nbytes(self) -> int:
        return self._comparisons.pairs.nbytes + len(self._places) * (2 * POINTS + 2000)

    def add(self, member: Member) -> Growth:
        """Place an arrival. It may take over children, or the root."""
        return self._add(member, explain=True)

    def extend(self, members: Sequence[Member]) -> None:
        """End as `add` of each would. It is quicker, because half of all edges are replaced before they need edits."""
        for start in range(0, len(members), EXPLAINED_TOGETHER):
            for member in members[start : start + EXPLAINED_TOGETHER]:
                self._add(member, explain=False)
            self._placements = _explained(self._comparisons, self._places, self._placements)

    def _add(self, member: Member, *, explain: bool) -> Growth:
        before, image_id = self._comparisons, member.image_id
        if image_id in self._places:
            return Growth({}, {}, {})
        if not self._places:
            self._comparisons, self._parents = replace(before, members=[member], nodes=[]), np.array([NO_PARENT])
            self._places[image_id], self._placements[image_id] = 0, ALONE
            return Growth({image_id: ALONE}, {}, {})
        comparisons, parents, solution = self._try(before, member)
        changes = self._changes(comparisons, solution)
        if explain:
            changes = _explained(comparisons, ChainMap({image_id: len(self._places)}, self._places), changes)
        parents[solution.window] = solution.parents
        self._comparisons, self._parents, self._places[image_id] = comparisons, parents, len(self._places)
        self._placements.update(changes)
        fresh = range(len(before.nodes), len(comparisons.nodes))
        nodes = {comparisons.members[place].image_id: comparisons.nodes[place].to_bytes() for place in fresh}
        return Growth(changes, nodes, _records(comparisons, len(before.pairs)))

    def remove(self, image_ids: Iterable[str]) -> Growth:
        """Find new parents for the children of these images, which are not loaded."""
        gone = [self._places[image_id] for image_id in image_ids if image_id in self._places]
        if not gone:
            return Growth({}, {}, {})
        for place in gone:
            self._comparisons.images.forget(self._comparisons.members[place].image_id)
        comparisons = self._comparisons.without(gone)
        places = {member.image_id: place for place, member in enumerate(comparisons.members)}
        parents, known = self._parent_places(places), len(comparisons.pairs)
        changes = {image_id: ALONE for image_id in places if len(places) == 1 and self._placements[image_id] != ALONE}
        if len(places) > 1:
            orphans = np.flatnonzero(parents == NO_PARENT).tolist()
            for place in orphans:
                above = self._placements[comparisons.members[place].image_id].parent
                while above is not None and above not in places:
                    above = self._placements[above].parent
                relative = places[above] if above else next(other for other in (*orphans, 0, 1) if other != place)
                comparisons = comparisons.revisited(place, relative, model.shipped().pair)
            solution = self._solve(comparisons, parents, orphans)
            changes = _explained(comparisons, places, self._changes(comparisons, solution))
            parents[solution.window] = solution.parents
        self._comparisons, self._parents, self._places = comparisons, parents, places
        self._placements = {image_id: self._placements[image_id] for image_id in places} | changes
        return Growth(changes, {}, _records(comparisons, known))

    def preview(self, member: Member, data: bytes) -> Placement:
        """Where an image would sit, if it were added."""
        if member.image_id in self._places or not self._places:
            return self._placements.get(member.image_id, ALONE)
        images = self._comparisons.images.including(member.image_id, data)
        comparisons, _, solution = self._try(replace(self._comparisons, images=images), member)
        parent, place = int(solution.parents[-1]), len(self._places)
        if parent == NO_PARENT:
            return Placement(None, _origin_confidence(solution), None)
        parent_id = comparisons.members[parent].image_id
        edits = describe(images[parent_id], images[member.image_id], comparisons.alignment(parent, place))
        return Placement(parent_id, _rounded(solution.confidences[-1]), edits)

    def forest(self, trees: int | Literal["auto"]) -> dict[str, Placement]:
        """The tree, cut above the images least likely to have any ancestor here; "auto" cuts where that is likely."""
        if trees != "auto" and trees < 1:
            raise ValueError(f"a forest has at least one tree, not {trees}")
        if trees == 1 or len(self._places) < 2:
            return dict(self._placements)
        size, ids = len(self._places), list(self._places)
        orphaned, root = np.zeros(size), self._parents.argmin()
        for places in np.array_split(np.arange(size), -(-size // WINDOW)):
            window = np.union1d(places, [root])
            orphaned[window] = solve(self._comparisons, self._parents, window, model.shipped().cell).orphaned
        children = np.flatnonzero(self._parents != NO_PARENT)
        count = 1 + int(np.count_nonzero(orphaned[children] > 0.5)) if trees == "auto" else trees
        if count == 1:
            return dict(self._placements)
        # As when Oriented Kruskal stops early, the weakest joins go. Doubt between two ancestors is not weakness.
        cut = [root, *children[np.argsort(-orphaned[children], kind="stable")[: count - 1]]]
        forest = dict(self._placements)
        for place in cut:
            below = np.setdiff1d(np.flatnonzero(self._parents == place), cut)
            confidence = _rounded(orphaned[place] * np.prod(1 - orphaned[below]))
            forest[ids[place]] = Placement(None, confidence, None)
        return forest

    def alternatives(self, image_id: str, count: int = 3) -> list[tuple[str, float]]:
        """The next likeliest parents, each with its probability."""
        place = self._places[image_id]
        if len(self._places) < 2:
            return []
        solution = self._solve(self._comparisons, self._parents, [place])
        parents, children = solution.candidates.T
        others = np.flatnonzero((children == place) & (parents != self._parents[place]))
        likeliest = others[np.argsort(-solution.chances[others], kind="stable")[:count]]
        return [
            (self._comparisons.members[parents[cell]].image_id, _rounded(solution.chances[cell])) for cell in likeliest
        ]

    def alignment(self, parent_id: str, child_id: str) -> Affine:
        """The map from one member's pixels to another's."""
        return self._comparisons.alignment(self._places[parent_id], self._places[child_id])

    def _try(self, before: Comparisons, member: Member) -> tuple[Comparisons, Array, Solution]:
        comparisons, parents = before.joined(member, model.shipped().pair), np.append(self._parents, NO_PARENT)
        arrival, standing_root = len(self._parents), int(self._parents.argmin())
        solution = self._solve(comparisons, parents, [arrival])
        if arrival >= WINDOW and solution.root != standing_root:
            # In a large group, a challenger may seem to have no ancestor only because it was compared with none.
            comparisons = comparisons.revisited(solution.root, standing_root, model.shipped().pair)
            solution = self._solve(comparisons, parents, [arrival, solution.root])
        return comparisons, parents, solution

    def _solve(self, comparisons: Comparisons, parents: Array, seeds: Sequence[int]) -> Solution:
        def confidence(place: int) -> float:
            return self._placements[comparisons.members[place].image_id].confidence or 0

        return solve(comparisons, parents, window_round(comparisons, parents, confidence, seeds), model.shipped().cell)

    def _changes(self, comparisons: Comparisons, solution: Solution) -> dict[str, Placement]:
        changes = {}
        for place, parent, chance in zip(
            solution.window.tolist(), solution.parents.tolist(), solution.confidences.tolist(), strict=True
        ):
            image_id = comparisons.members[place].image_id
            parent_id = None if parent == NO_PARENT else comparisons.members[parent].image_id
            confidence = _origin_confidence(solution) if parent_id is None else _rounded(chance)
            old = self._placements.get(image_id, ALONE)
            if old.parent != parent_id or old.confidence is None:
                changes[image_id] = Placement(parent_id, confidence, None)
            elif abs(confidence - old.confidence) > JITTER:
                changes[image_id] = replace(old, confidence=confidence)
        return changes

    def _parent_places(self, places: Mapping[str, int]) -> Array:
        return np.array([places.get(self._placements[image_id].parent or "", NO_PARENT) for image_id in places], int)


def _explained(
    comparisons: Comparisons, places: Mapping[str, int], placements: Mapping[str, Placement]
) -> dict[str, Placement]:
    """The placements, with edits on each edge that has none yet."""
    explained = dict(placements)
    for image_id, placed in placements.items():
        if placed.parent and placed.edits is None:
            alignment = comparisons.alignment(places[placed.parent], places[image_id])
            edits = describe(comparisons.images[placed.parent], comparisons.images[image_id], alignment)
            explained[image_id] = replace(placed, edits=edits)
    return explained


def _records(comparisons: Comparisons, start: int) -> dict[tuple[str, str], bytes]:
    members, pairs = comparisons.members, comparisons.pairs[start:]
    return {(members[pair["ends"][0]].image_id, members[pair["ends"][1]].image_id): pair.tobytes() for pair in pairs}


def _origin_confidence(solution: Solution) -> float:
    logit = model.limited(model.shipped().origin(solution.origin[None]))[0, 0]
    # However complete the family looks, the root is no surer than the direction of the edges beside it.
    return _rounded(min(1 / (1 + np.exp(-logit)), solution.first))


def _rounded(chance: float) -> float:
    return min(round(float(chance), 3), MOST_CONFIDENT)
