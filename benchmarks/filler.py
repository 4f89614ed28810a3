"""Index entries for more images than there are photographs, drawn from the neighbourhoods of real descriptors."""

import faiss
import numpy as np

from phylostream.features.extraction import INDEXED_KEYPOINTS, Features
from phylostream.features.quantizer import shipped_quantizer
from phylostream.geometry import Array

NEIGHBOURS = 16
STEPS = 4


class Filler:
    """Each generated image takes one real photo's descriptors, and moves each by random steps along the lines to its
    neighbours in other photos. So it is as clustered as real ones, and as repetitive within an image."""

    def __init__(self, donors: list[Features], rng: np.random.Generator) -> None:
        self.donors = [donor for donor in donors if len(donor.keypoints) >= INDEXED_KEYPOINTS]
        pool = np.concatenate([donor.keypoints["descriptor"][:INDEXED_KEYPOINTS] for donor in self.donors])
        self._pool, self._rng = pool.astype(np.float32), rng
        index = faiss.IndexIVFFlat(faiss.IndexFlatL2(pool.shape[1]), pool.shape[1], 256)
        index.train(self._pool)
        index.add(self._pool)
        index.nprobe = 4
        self._neighbours: Array = index.search(self._pool, NEIGHBOURS + 1)[1][:, 1:]

    def entries(self, number: int) -> bytes:
        rows = number % len(self.donors) * INDEXED_KEYPOINTS + np.arange(INDEXED_KEYPOINTS)
        towards = self._neighbours[rows[:, None], self._rng.integers(NEIGHBOURS, size=(len(rows), STEPS))]
        # On average half way to the neighbours, with a spread that keeps the descriptors' variance.
        lengths = self._rng.normal(0.5 / STEPS, 0.42, (len(rows), 1, STEPS)).astype(np.float32)
        start = self._pool[rows]
        return shipped_quantizer().encode(start + (lengths @ (self._pool[towards] - start[:, None]))[:, 0])
