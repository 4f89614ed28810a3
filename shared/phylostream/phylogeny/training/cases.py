"""Measure a family once, and replay it as the many live groups that it could have been."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from random import Random
from typing import NamedTuple

import numpy as np

from phylostream.geometry import Array, Member
from phylostream.phylogeny.accuracy import ancestors, restrict
from phylostream.phylogeny.comparisons import Comparisons
from phylostream.phylogeny.decode.decoded import DecodedImages
from phylostream.phylogeny.measure import layout
from phylostream.phylogeny.measure.pairs import (
    ANCESTOR,
    CHILD,
    COUSIN,
    DESCENDANT,
    EVIDENCE,
    PAIR,
    PARENT,
    TRACES,
    earlier_first,
    turned,
    worth_examining,
)
from phylostream.phylogeny.network import Network
from phylostream.phylogeny.score.model import relate
from phylostream.phylogeny.shortlist import selection
from phylostream.phylogeny.solve.windows import NO_PARENT
from phylostream.synthetic.families import Copy, as_members

ORIGINAL_LAST = 0.25  # the share of replays that go on for a long time without the original


class Moment(NamedTuple):
    """A group at one time."""

    comparisons: Comparisons
    parents: Array  # each member's nearest ancestor among those then held
    best_root: int  # of the members with none, the one that is most like the original


@dataclass(frozen=True, eq=False)
class Case:
    """A family in which every pair was compared."""

    members: list[Member]
    parents: dict[int, int | None]
    pairs: Array

    def unexamined(self) -> Array:
        """The pairs as they are before the search for marks."""
        pairs = self.pairs.copy()
        pairs["evidence"][..., TRACES] = pairs["maps"] = 0
        return pairs

    def as_measured(self, network: Network) -> Array:
        """The pairs as a network relates them, with marks only where it would have had them sought."""
        pairs = self.unexamined()
        pairs["relation"] = relate(network, pairs["evidence"])
        examined = worth_examining(pairs)
        pairs[examined] = self.pairs[examined]
        pairs["relation"] = relate(network, pairs["evidence"])
        return pairs

    def relations(self) -> Array:
        """The true relation of each pair."""

        def relation(first: int, second: int) -> int:
            if first in ancestors(self.parents, second):
                return PARENT if self.parents[second] == first else ANCESTOR
            if second in ancestors(self.parents, first):
                return CHILD if self.parents[first] == second else DESCENDANT
            return COUSIN

        return np.array([relation(*ends) for ends in self.pairs["ends"].tolist()])

    @cached_property
    def wear(self) -> Array:
        """How far each member is from the original: in marks above all, and then in scene, colour and size."""
        original = next(place for place, parent in self.parents.items() if parent is None)
        pairs = self.pairs[(self.pairs["ends"] == original).any(axis=1)]
        pairs = turned(pairs, pairs["ends"][:, 1] == original)
        copy, source = (dict(zip(EVIDENCE, pairs["evidence"][:, side].T.astype(float), strict=True)) for side in (0, 1))
        wear = np.zeros(len(self.members))
        wear[pairs["ends"][:, 1]] = (
            copy["gained_area"] / 2
            + copy["gained_frame"].clip(max=1) / 2
            - np.log(1 - (np.sinh(source["outside"]) / layout.GRID**2).clip(max=0.95))
            + (copy["colour_change"].clip(0) + (copy["tone_change"] + 2).clip(0)) / 3
            + copy["scale"].clip(0) / 8
        )
        return wear + [len(list(ancestors(self.parents, place))) / 20 for place in range(len(wear))]

    def replay(self, pairs: Array, rng: np.random.Generator) -> Iterator[Moment]:
        """Let the images arrive in a random order, keeping only those of the `pairs` that the shortlist asks for."""
        size, late = len(self.members), rng.random() < ORIGINAL_LAST
        order = [place for place in rng.permutation(size).tolist() if self.parents[place] is not None]
        original = next(place for place, parent in self.parents.items() if parent is None)
        order.insert(size if late else int(size * rng.random() ** 3), original)
        every = pairs.copy()
        every["ends"] = np.argsort(order)[every["ends"]]
        every = earlier_first(every)
        every, kept = every[np.lexsort(every["ends"].T)], every[:0]
        for place in range(1, size):
            own = every[every["ends"][:, 1] == place]
            kept = np.concatenate([kept, selection.search(np.arange(place), own["distance"], kept, own.__getitem__)])
        for held in sorted({size, size - late, round(0.6 * size), round(size * rng.uniform(0.15, 0.9))} - {0, 1}):
            truth = restrict(self.parents, order[:held]).values()
            members, known = [self.members[place] for place in order[:held]], kept[kept["ends"][:, 1] < held]
            parents = np.array([NO_PARENT if parent is None else order.index(parent) for parent in truth])
            best_root = int(np.where(parents == NO_PARENT, self.wear[order[:held]], np.inf).argmin())
            yield Moment(Comparisons(DecodedImages(lambda _: b""), members, [], known), parents, best_root)


def observe(family: list[Copy], rng: Random) -> Case:
    copies = rng.sample(family, len(family))
    members, images = as_members(copies, rng), DecodedImages({copy.id: copy.data for copy in copies}.__getitem__)
    comparisons = Comparisons(images, members[:1], [], np.zeros(0, PAIR))
    for member in members[1:]:
        comparisons = comparisons.joined(member, network=None)
    places = {copy.id: place for place, copy in enumerate(copies)}
    return Case(members, {place: places.get(copy.parent or "") for place, copy in enumerate(copies)}, comparisons.pairs)
