"""Measure a family once, and replay it as the many live groups that it could have been."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from random import Random

import numpy as np

from phylostream.geometry import Array, Member
from phylostream.phylogeny.accuracy import ancestors, restrict
from phylostream.phylogeny.comparisons import Comparisons
from phylostream.phylogeny.decode.decoded import DecodedImages
from phylostream.phylogeny.measure.pairs import ANCESTOR, CHILD, COUSIN, DESCENDANT, PAIR, PARENT, earlier_first
from phylostream.phylogeny.shortlist import selection
from phylostream.phylogeny.solve.windows import NO_PARENT
from phylostream.synthetic.families import Copy, as_members, random_family

ORIGINAL_LAST = 0.25  # the share of replays that go on for a long time without the original

# A group at one time, and each member's nearest ancestor among those then held.
Moment = tuple[Comparisons, Array]


@dataclass(frozen=True, eq=False)
class Case:
    """A family in which every pair was compared."""

    members: list[Member]
    parents: dict[int, int | None]
    pairs: Array

    def relations(self) -> Array:
        """The true relation of each pair."""

        def relation(first: int, second: int) -> int:
            if first in ancestors(self.parents, second):
                return PARENT if self.parents[second] == first else ANCESTOR
            if second in ancestors(self.parents, first):
                return CHILD if self.parents[first] == second else DESCENDANT
            return COUSIN

        return np.array([relation(*ends) for ends in self.pairs["ends"].tolist()])

    def replay(self, rng: np.random.Generator) -> Iterator[Moment]:
        """Let the images arrive in a random order, keeping only the pairs that the shortlist asks for."""
        size, late = len(self.members), rng.random() < ORIGINAL_LAST
        order = [place for place in rng.permutation(size).tolist() if self.parents[place] is not None]
        original = next(place for place, parent in self.parents.items() if parent is None)
        order.insert(size if late else int(size * rng.random() ** 3), original)
        every = self.pairs.copy()
        every["ends"] = np.argsort(order)[every["ends"]]
        every = earlier_first(every)
        every, kept = every[np.lexsort(every["ends"].T)], every[:0]
        for place in range(1, size):
            own = every[every["ends"][:, 1] == place]
            kept = np.concatenate([kept, selection.search(np.arange(place), own["distance"], kept, own.__getitem__)])
        for held in sorted({size, size - late, round(0.6 * size), round(size * rng.uniform(0.15, 0.9))} - {0, 1}):
            truth = restrict(self.parents, order[:held]).values()
            members, pairs = [self.members[place] for place in order[:held]], kept[kept["ends"][:, 1] < held]
            parents = np.array([NO_PARENT if parent is None else order.index(parent) for parent in truth])
            yield Comparisons(DecodedImages(lambda _: b""), members, [], pairs), parents


def observe(family: list[Copy], rng: Random) -> Case:
    copies = rng.sample(family, len(family))
    members, images = as_members(copies, rng), DecodedImages({copy.id: copy.data for copy in copies}.__getitem__)
    comparisons = Comparisons(images, members[:1], [], np.zeros(0, PAIR))
    for member in members[1:]:
        comparisons = comparisons.joined(member, network=None)
    places = {copy.id: place for place, copy in enumerate(copies)}
    return Case(members, {place: places.get(copy.parent or "") for place, copy in enumerate(copies)}, comparisons.pairs)


def study(photo: Path, seed: int) -> Case:
    """Grow a random family from a photo, and measure it."""
    rng = Random(seed)
    return observe(random_family(photo, rng), rng)
