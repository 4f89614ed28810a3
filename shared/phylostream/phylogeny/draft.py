"""An update of a tree while it is being worked out. It is dropped if anything goes wrong."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from phylostream.geometry import Array, Member
from phylostream.phylogeny.comparisons import Comparisons
from phylostream.phylogeny.describe.changes import describe
from phylostream.phylogeny.placement import ALONE, ASSERTED, Placement, rounded
from phylostream.phylogeny.score import model
from phylostream.phylogeny.solve.windows import NO_PARENT, WINDOW, Solution, solve, window_round

JITTER = 0.03  # a probability that moves by less is not worth an event
MOST_WHEN_HAMPERED = 0.5  # the confidence of an edge that was made without sight of all that bears on it
BROOD = 6  # an arrival with this many children in one shortlist probably has more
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
        self._asserted = [
            place
            for place, member in enumerate(comparisons.members)
            if standing[member.image_id].confidence == ASSERTED
        ]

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
            self.settle([])
            return
        disturbed = self._obey_pins()
        solution = self.solution([arrival, *disturbed])
        if arrival >= WINDOW and solution.root != standing_root:
            # In a large group, a challenger may seem to have no ancestor only because it was compared with none.
            self.comparisons = self.comparisons.revisited(solution.root, standing_root, model.shipped().pair)
            solution = self.solution([arrival, *disturbed, solution.root])
        self._adopt(solution)

    def gather_children(self, place: int, known: int) -> None:
        """Go on seeking the children of an arrival, whose pairs follow the `known` ones, while it finds many.

        An original that comes after hundreds of its copies has more of them than one shortlist or window holds.
        """
        while len(self.parents) > WINDOW and len(children := self.comparisons.likely_children(place, known)) >= BROOD:
            known = len(self.comparisons.pairs)
            self.settle(children.tolist())
            self.comparisons = self.comparisons.revisited(place, int(children[0]), model.shipped().pair)
            self.settle(self.comparisons.likely_children(place, known).tolist()[:BROOD])

    def rehouse(self, orphans: Mapping[int, int | None]) -> None:
        """Find parents for members that lost theirs, given the nearest ancestor that each has left, if any."""
        tops = [place for place in np.flatnonzero(self.parents == NO_PARENT).tolist() if orphans.get(place) is None]
        for place, ancestor in orphans.items():
            if place != tops[0]:
                self._hang(place, tops[0] if ancestor is None else ancestor)
        self.settle([])
        for seeds in self._batches(list(orphans)):
            for place in seeds:
                ancestor = orphans[place]
                relative = next(other for other in (ancestor, self.root, 0, 1) if other not in (None, place))
                self.comparisons = self.comparisons.revisited(place, int(relative or 0), model.shipped().pair)
            self._adopt(self.solution(seeds))
        if not orphans:
            self.settle([self.root])

    def settle(self, places: Sequence[int]) -> None:
        """Solve again round these members, and round any whose pins have changed."""
        for seeds in self._batches([*self._obey_pins(), *places]):
            self._adopt(self.solution(seeds))

    def solution(self, seeds: Sequence[int]) -> Solution:
        self._on_progress()
        window = window_round(self.comparisons, self.parents, self._confidence, seeds)
        return solve(self.comparisons, self.parents, window, model.shipped().cell)

    def changes(self) -> dict[str, Placement]:
        """The placements that really differ from the standing ones. New edges have no edits yet."""
        members, changes = self.comparisons.members, {}
        for place, odds in self._odds.items():
            image_id, parent = members[place].image_id, self.parents[place]
            parent_id = None if parent == NO_PARENT else members[parent].image_id
            old, confidence = self._standing.get(image_id, ALONE), odds.confidence
            is_new = old.parent != parent_id or old.confidence is None
            is_hampered = self.comparisons.nodes[place].hampered or (is_new and self.comparisons.images.unreadable)
            if is_hampered and confidence != ASSERTED:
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
                    alignment = self.comparisons.exact_alignment(
                        places[placed.parent], places[image_id], (parent, child)
                    )
                    explained[image_id] = replace(placed, edits=describe(parent, child, alignment))
        return explained

    def _batches(self, places: Sequence[int]) -> list[Sequence[int]]:
        count = WINDOW if len(self.parents) <= WINDOW else SEEDS
        return [places[start : start + count] for start in range(0, len(places), count)]

    def _obey_pins(self) -> list[int]:
        """Put the pinned members under their parents, and give the members that must be solved again for it."""
        pins, disturbed = self.comparisons.pins, []
        for place, parent in pins.items():
            if parent not in (place, self.parents[place]):
                disturbed += [parent, *self._open_loop(place, parent)]
                self.parents[place] = parent
            if self._confidence(place) != ASSERTED or (parent == place and self.parents[place] != NO_PARENT):
                disturbed.append(place)
            self._odds[place] = _Odds(ASSERTED, float(parent == place))
        for place in self._asserted:
            if place not in pins:
                self._odds[place] = _Odds(0.0, None)
                disturbed.append(place)
        self._asserted = list(pins)
        return disturbed

    def _open_loop(self, place: int, parent: int) -> list[int]:
        """If a member is to go under its own descendant, put that one's line where the member was."""
        line = [parent]
        while line[-1] not in (place, NO_PARENT):
            line.append(int(self.parents[line[-1]]))
        if line.pop() == NO_PARENT:
            return []
        loose = next(other for other in line if self.comparisons.pins.get(other, other) != self.parents[other])
        self.parents[loose], self._odds[loose] = self.parents[place], _Odds(0.0, None)
        return [loose]

    def _hang(self, place: int, parent: int) -> None:
        """Give a member a parent for which there is no evidence."""
        self.parents[place], self._odds[place] = parent, _Odds(0.0, None)
        if len(self.parents) == 2:
            self._odds[parent] = _Odds(0.0, None)

    def _adopt(self, solution: Solution) -> None:
        self.parents[solution.window] = solution.parents
        for slot, place in enumerate(solution.window.tolist()):
            confidence = _origin_confidence(solution) if place == solution.root else solution.confidences[slot]
            if place not in self.comparisons.pins:
                self._odds[place] = _Odds(rounded(confidence), rounded(solution.orphaned[slot]))

    def _confidence(self, place: int) -> float:
        if place in self._odds:
            return self._odds[place].confidence
        return self._standing.get(self.comparisons.members[place].image_id, ALONE).confidence or 0


def _moved(old: float | None, new: float | None) -> bool:
    return old != new if old is None or new is None or ASSERTED in (old, new) else abs(new - old) > JITTER


def _origin_confidence(solution: Solution) -> float:
    if not len(solution.candidates):
        return 0.0
    logit = model.limited(model.shipped().origin(solution.origin[None]))[0, 0]
    # However complete the family looks, the root is no surer than the direction of the edges beside it.
    return float(min(1 / (1 + np.exp(-logit)), solution.first))
