"""The posterior over "a copy of this group", for every group, and "a new picture", as probes come in.

After Bueno, Valle and Torres, "Bayesian approach for near-duplicate image detection", section 3.3. If the image is a
copy of a group, each probe finds that group with some hit rate, at a distance drawn from the correct density. Every
other neighbour is drawn from the incorrect one. The hit rate is unknown, and is summed out.
"""

import math

import numpy as np

from phylostream.detection.densities import Densities
from phylostream.detection.search.index import GROUPS, Hit
from phylostream.geometry import Array

COPY_PRIOR = 0.3  # that an arrival is a copy of something held
RUNNERS_UP = 2  # groups behind the nearest that also get evidence, as a group that was split in two should
RUNNER_UP_SHARE = 0.1  # of the hit rate
# Two chance hits fall on one group far more often than one time in all the groups, since textures repeat.
COINCIDENCE = 100.0
NEGLIGIBLE = 0.005  # a likelihood ratio that is not worth the bookkeeping
HIT_RATES = (np.arange(32) + 0.5) / 32
_HIT_ODDS = HIT_RATES / (1 - HIT_RATES)


def background(hits: list[Hit], far: float) -> float:
    """The distance at which unrelated groups abound, from a probe's nearest hit in each group."""
    return hits[-1].distance if len(hits) == GROUPS else far


class Belief:
    def __init__(self, densities: Densities) -> None:
        self.probes = 0
        self._densities = densities
        hits, misses = densities.hit_rate
        prior = HIT_RATES ** (hits - 1) * (1 - HIT_RATES) ** (misses - 1)
        self._all_missed = prior / prior.sum() * COPY_PRIOR / (1 - COPY_PRIOR)  # odds against "new", by hit rate
        self._gains: dict[str, Array] = {}  # what a group's hits multiply those odds by
        self._votes: dict[str, dict[str, float]] = {}
        self._settled: set[str] = set()

    def observe(self, hits: list[Hit]) -> None:
        """Take in one probe: its nearest hit in each group, nearest first."""
        self.probes += 1
        self._all_missed = self._all_missed * (1 - HIT_RATES)
        far = background(hits, self._densities.far_background)
        open_hits = [hit for hit in hits if hit.group_id not in self._settled]
        for rank, hit in enumerate(open_hits[: 1 + RUNNERS_UP]):
            ratio = self._densities.likelihood_ratio(hit.distance, far) * (RUNNER_UP_SHARE if rank else 1)
            if ratio < NEGLIGIBLE:
                break  # the rest are further still
            gain = self._gains.get(hit.group_id, 1.0) * (1 + _HIT_ODDS * (ratio * COINCIDENCE))
            self._gains[hit.group_id] = gain if gain[-1] < 1e200 else np.minimum(gain, 1e200)
            votes = self._votes.setdefault(hit.group_id, {})
            votes[hit.image_id] = votes.get(hit.image_id, 0) + math.log1p(ratio)

    def posteriors(self) -> tuple[float, list[tuple[str, float]]]:
        """That of "a new picture", and those of the groups that were hit and are not settled, likeliest first."""
        gains = np.array(list(self._gains.values())).reshape(-1, len(HIT_RATES))
        odds = (gains - 1) @ self._all_missed / COINCIDENCE
        total = float(1 + self._all_missed.sum() + odds.sum())
        return 1 / total, sorted(zip(self._gains, (odds / total).tolist(), strict=True), key=lambda pair: -pair[1])

    def settle(self, group_id: str) -> list[str]:
        """Take a group out of the running, for the pixels to decide. Returns its images that were hit, best first."""
        self._settled.add(group_id)
        del self._gains[group_id]
        votes = self._votes[group_id]
        return sorted(votes, key=lambda image_id: -votes[image_id])
