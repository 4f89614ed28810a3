"""The few-probe search: probe until the posterior is sure of "a copy" or of "a new picture"."""

from collections.abc import Iterator
from typing import NamedTuple

from phylostream.detection.densities import Densities
from phylostream.detection.search.belief import Belief
from phylostream.detection.search.index import Index
from phylostream.geometry import Array

BATCH = 4  # probes to a call; fewer would stop a little sooner, and spend more time in Python
MAX_PROBES = 64
MAX_CANDIDATES = 8  # so that a frame that thousands of pictures share costs a bounded time
# Before "new" is the answer, the likeliest groups get a look anyway: a look costs as much as a few probes.
LAST_LOOKS, MIN_LAST_LOOK = 3, 5e-4


class Candidate(NamedTuple):
    group_id: str
    image_ids: list[str]  # those that were hit, best first
    posterior: float


class Search:
    """Iterate for the groups worth checking. Each is taken to be wrong, and the search goes on, unless `narrow`ed."""

    def __init__(
        self,
        index: Index,
        densities: Densities,
        threshold: float,
        descriptors: Array,
        batch: int = BATCH,
        *,
        apart_from: str | None = None,
    ) -> None:
        self._index, self._threshold, self._batch = index, threshold, batch
        self._apart_from = apart_from
        self._belief = Belief(densities)
        self._waiting = descriptors[:MAX_PROBES] if len(index) else descriptors[:0]

    @property
    def probes(self) -> int:
        return self._belief.probes

    @property
    def new_posterior(self) -> float:
        return self._belief.posteriors()[0]

    def narrow(self, descriptors: Array) -> None:
        """Probe only these from now on: a group was found, and they are what it does not explain."""
        self._waiting = descriptors[: max(0, MAX_PROBES - self.probes)]

    def __iter__(self) -> Iterator[Candidate]:
        last_looks = LAST_LOOKS
        for _ in range(MAX_CANDIDATES):
            groups = self._probe_until_sure()
            if sum(posterior for _, posterior in groups) < self._threshold:
                if not (groups and last_looks and groups[0][1] > MIN_LAST_LOOK):
                    return
                last_looks -= 1
            group_id, posterior = groups[0]
            yield Candidate(group_id, self._belief.settle(group_id), posterior)

    def _probe_until_sure(self) -> list[tuple[str, float]]:
        while True:
            new, groups = self._belief.posteriors()
            # Summed, because two groups that are both right would each stay at a half.
            copy = sum(posterior for _, posterior in groups)
            if (self.probes and max(new, copy) >= self._threshold) or not len(self._waiting):
                return groups
            batch, self._waiting = self._waiting[: self._batch], self._waiting[self._batch :]
            for hits in self._index.probe(batch, self._apart_from):
                self._belief.observe(hits)
