"""Run families through the real survey, to get the pairs that a live group would have."""

from collections.abc import Iterator
from dataclasses import dataclass
from random import Random

import numpy as np

from phylostream.geometry import Array, Member
from phylostream.phylogeny.metrics import ancestors, restrict
from phylostream.phylogeny.solving import NO_PARENT
from phylostream.phylogeny.specimens import Specimens
from phylostream.phylogeny.survey import ANCESTOR, CHILD, COUSIN, DESCENDANT, PAIR, PARENT, Survey
from phylostream.phylogeny.training.families import Copy, as_members

ORIGINAL_LAST = 0.3  # the share of families that are seen for a long time without their original


@dataclass(frozen=True, eq=False)
class Case:
    """A family in its order of arrival."""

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

    def moments(self) -> Iterator[tuple[Survey, Array]]:
        """The group at a few times, when some images have yet to come, and each one's nearest ancestor then held."""
        size = len(self.members)
        late_original = [size - 1] if self.parents[size - 1] is None else []
        for held in sorted({size, round(0.8 * size), round(0.55 * size), round(0.25 * size), *late_original} - {0, 1}):
            truth = restrict(self.parents, range(held))
            pairs = self.pairs[self.pairs["ends"][:, 1] < held]
            survey = Survey(Specimens(lambda _: b""), self.members[:held], [], pairs)
            yield survey, np.array([NO_PARENT if parent is None else parent for parent in truth.values()])


def observe(family: list[Copy], rng: Random) -> Case:
    copies = rng.sample(family, len(family))
    if rng.random() < ORIGINAL_LAST:
        copies.sort(key=lambda copy: copy.parent is None)
    elif rng.random() < 0.7:
        copies.remove(family[0])
        copies.insert(rng.randint(0, len(copies) // 2), family[0])
    members, specimens = as_members(copies, rng), Specimens({copy.id: copy.data for copy in copies}.__getitem__)
    survey = Survey(specimens, members[:1], [], np.zeros(0, PAIR))
    for member in members[1:]:
        survey = survey.joined(member, specimens[member.image_id])
    places = {copy.id: place for place, copy in enumerate(copies)}
    return Case(members, {place: places.get(copy.parent or "") for place, copy in enumerate(copies)}, survey.pairs)
