"""An update of a tree while it is being worked out. It is dropped if anything goes wrong."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from phylostream.geometry import Array, Member
from phylostream.phylogeny.comparisons import Comparisons
from phylostream.phylogeny.describe.changes import describe
from phylostream.phylogeny.placement import ALONE, Placement, rounded
from phylostream.phylogeny.score import model
from phylostream.phylogeny.solve.windows import NO_PARENT, WINDOW, Solution, solve, window_round

JITTER = 0.03  # a probability that moves by less is not worth an event
MOST_WHEN_HAMPERED = 0.5  # the confidence of an edge that was made without sight of a likely relative
SEEDS = WINDOW // 2  # solved at once; the rest of the window is for their kin


@dataclass(frozen=True)
class _Odds:
    confidence: float
    no_ancestor_held: float | None


class Draft:
    def __init__(
        self,
        comparisons: Comparisons,
        parents: Array,
        standing: Mapping[str, Placement],
        on_progress: Callable[[], None],
    ) -> None:
        self.comparisons = replace(comparisons, images=comparisons.images.for_one_task(on_progress))
        self.parents = parents.copy()
        self._standing, self._on_progress = standing, on_progress
        self._odds: dict[int, _Odds] = {}

    @property
    def root(self) -> int:
        return int(self.parents.argmin())

    def join(self, member: Member) -> None:
        arrival, standing_root = len(self.parents), self.root
        known = len(self.comparisons.pairs)
        self.comparisons = self.comparisons.joined(member, model.shipped().pair)
        self.parents = np.append(self.parents, NO_PARENT)
        if len(self.comparisons.pairs) == known:
            self._hang(arrival, standing_root)
            return
        solution = self.solution([arrival])
        if arrival >= WINDOW and solution.root != standing_root:
            # In a large group, a challenger may seem to have no ancestor only because it was compared with none.
            self.comparisons = self.comparisons.revisited(solution.root, standing_root, model.shipped().pair)
            solution = self.solution([arrival, solution.root])
        self._adopt(solution)

    def rehouse(self, orphans: Mapping[int, int | None]) -> None:
        """Find parents for members that lost theirs, given the nearest ancestor that each has left, if any."""
        tops = [place for place in np.flatnonzero(self.parents == NO_PARENT).tolist() if orphans.get(place) is None]
        for place, ancestor in orphans.items():
            if place != tops[0]:
                self._hang(place, tops[0] if ancestor is None else ancestor)
        for seeds in self._batches(list(orphans)):
            for place in seeds:
                ancestor = orphans[place]
                relative = next(other for other in (ancestor, self.root, 0, 1) if other not in (None, place))
                self.comparisons = self.comparisons.revisited(place, int(relative or 0), model.shipped().pair)
            self._adopt(self.solution(seeds))
        if not orphans:
            self.settle([self.root])

    def settle(self, places: Sequence[int]) -> None:
        """Solve again round these members."""
        for seeds in self._batches(places):
            self._adopt(self.solution(seeds))

    def solution(self, seeds: Sequence[int]) -> Solution:
        self._on_progress()
        window = window_round(self.comparisons, self.parents, self._confidence, seeds)
        return solve(self.comparisons, self.parents, window, model.shipped().cell)

    def orphaned(self) -> Array:
        """For each member, the probability that it descends from none of the others."""
        size = len(self.parents)
        chances, compared = np.ones(size), np.flatnonzero(self.comparisons.compared)
        for places in np.array_split(compared, -(-size // WINDOW)):
            self._on_progress()
            window = np.union1d(places, [self.root])
            chances[window] = solve(self.comparisons, self.parents, window, model.shipped().cell).orphaned
        return chances

    def changes(self) -> dict[str, Placement]:
        """The placements that really differ from the standing ones. New edges have no edits yet."""
        members, changes = self.comparisons.members, {}
        for place, odds in self._odds.items():
            image_id, parent = members[place].image_id, self.parents[place]
            parent_id = None if parent == NO_PARENT else members[parent].image_id
            old, confidence = self._standing.get(image_id, ALONE), odds.confidence
            is_new = old.parent != parent_id or old.confidence is None
            if self.comparisons.nodes[place].hampered or (is_new and self.comparisons.images.unreadable):
                confidence = min(confidence, MOST_WHEN_HAMPERED)
            if is_new:
                changes[image_id] = Placement(parent_id, confidence, None, odds.no_ancestor_held)
            elif _moved(old.confidence, confidence) or _moved(old.no_ancestor_held, odds.no_ancestor_held):
                changes[image_id] = replace(old, confidence=confidence, no_ancestor_held=odds.no_ancestor_held)
        return changes

    def explained(self, placements: Mapping[str, Placement], places: Mapping[str, int]) -> dict[str, Placement]:
        """The placements, with edits on each edge that has none yet and whose ends can be read."""
        explained, images = dict(placements), self.comparisons.images
        for image_id, placed in placements.items():
            if placed.parent and placed.edits is None:
                parent, child = images.get(placed.parent), images.get(image_id)
                if parent and child:
                    alignment = self.comparisons.alignment(places[placed.parent], places[image_id])
                    explained[image_id] = replace(placed, edits=describe(parent, child, alignment))
        return explained

    def _batches(self, places: Sequence[int]) -> list[Sequence[int]]:
        count = WINDOW if len(self.parents) <= WINDOW else SEEDS
        return [places[start : start + count] for start in range(0, len(places), count)]

    def _hang(self, place: int, parent: int) -> None:
        """Give a member a parent for which there is no evidence."""
        self.parents[place], self._odds[place] = parent, _Odds(0.0, None)
        if len(self.parents) == 2:
            self._odds[parent] = _Odds(0.0, None)

    def _adopt(self, solution: Solution) -> None:
        self.parents[solution.window] = solution.parents
        for slot, place in enumerate(solution.window.tolist()):
            confidence = _origin_confidence(solution) if place == solution.root else solution.confidences[slot]
            self._odds[place] = _Odds(rounded(confidence), None)

    def _confidence(self, place: int) -> float:
        if place in self._odds:
            return self._odds[place].confidence
        return self._standing[self.comparisons.members[place].image_id].confidence or 0


def _moved(old: float | None, new: float | None) -> bool:
    return old != new if old is None or new is None else abs(new - old) > JITTER


def _origin_confidence(solution: Solution) -> float:
    if not len(solution.candidates):
        return 0.0
    logit = model.limited(model.shipped().origin(solution.origin[None]))[0, 0]
    # However complete the family looks, the root is no surer than the direction of the edges beside it.
    return float(min(1 / (1 + np.exp(-logit)), solution.first))
