"""Compact descriptors and their FAISS codes. It ships trained, so that the very first image is searchable."""

import functools
from dataclasses import dataclass
from pathlib import Path
from typing import cast

import faiss
import numpy as np

from phylostream.features.descriptors import MIRRORED, NEGATED
from phylostream.geometry import Array

SHIPPED = Path(__file__).with_name("quantizer.npz")
DIMENSIONS = 48
# 2^18 cells, so that a probe reads few codes even among 14 million.
LAYOUT = "IMI2x9,SQ4"
CENTRES = 2**9  # of each half
CODE_SIZE = 27  # bytes
WHITENING = 0.25  # the power of its variance that a component is divided by; 0.5 would amplify noise
TYPICAL_LENGTH = 200  # of a compact descriptor, so that its components fill an int8


@dataclass(frozen=True, eq=False)
class Quantizer:
    handedness: Array  # (128,); its product with a descriptor changes sign when the patch is mirrored
    mean: Array  # (128,)
    projection: Array  # (128, DIMENSIONS)
    empty_index: Array  # a trained FAISS index, serialized

    def compact(self, descriptors: Array) -> tuple[Array, Array]:
        """int8 descriptors that a mirror does not change, and which of them were flipped to get there.

        Every descriptor is turned to the same handedness, so one probe finds plain and mirrored copies alike.
        """
        upright, flipped = _same_handed(descriptors, self.handedness)
        return np.rint((upright - self.mean) @ self.projection).clip(-127, 127).astype(np.int8), flipped

    def negated(self, compact: Array) -> Array:
        """Roughly the descriptors that the same blobs have in a negative."""
        descriptors = compact @ self._inverse + self.mean
        return self.compact(descriptors.take(NEGATED, axis=1))[0]

    def encode(self, compact: Array, cells: int = 1) -> bytes:
        """Index entries: a code for each compact descriptor, in each of its nearest `cells`."""
        faiss.omp_set_num_threads(1)  # a setting of each thread; a team costs more than this little work
        nearest = self.nearest_cells(compact, cells)
        vectors, codes = compact.astype(np.float32).repeat(cells, axis=0), np.empty((nearest.size, CODE_SIZE), np.uint8)
        self._encoder.encode_vectors(len(codes), *map(faiss.swig_ptr, (vectors, nearest, codes)), True)  # type: ignore[call-arg]
        return codes.tobytes()

    def nearest_cells(self, compact: Array, count: int) -> Array:
        """Shape (descriptors, count): up to four cells, from the two nearest centres of each half.

        FAISS sorts all the centres to find any number, which takes several times as long.
        """
        ranked = np.zeros((2, 2, len(compact)), np.int64)  # by half, and by rank
        padded = np.ones((len(compact), DIMENSIONS // 2 + 1), np.float32)
        for half, centres in enumerate(self._centres):
            padded[:, :-1] = compact.reshape(-1, 2, DIMENSIONS // 2)[:, half]
            distances = padded @ centres
            ranked[half, 0] = distances.argmin(axis=1)
            if count > 1:
                distances[np.arange(len(compact)), ranked[half, 0]] = np.inf
                ranked[half, 1] = distances.argmin(axis=1)
        return np.ascontiguousarray((ranked[0] + CENTRES * ranked[1][:, None]).reshape(4, len(compact))[:count].T)

    def new_index(self) -> faiss.IndexIVF:
        return cast(faiss.IndexIVF, faiss.deserialize_index(self.empty_index))

    @functools.cached_property
    def _centres(self) -> Array:
        """Each half's, scaled and padded so that a product with them ranks them by distance."""
        halves = cast(faiss.MultiIndexQuantizer, faiss.downcast_index(self._encoder.quantizer)).pq
        centres = faiss.vector_to_array(halves.centroids).reshape(2, CENTRES, -1).transpose(0, 2, 1)
        return np.ascontiguousarray(np.hstack([-2 * centres, (centres**2).sum(axis=1, keepdims=True)]))

    @functools.cached_property
    def _inverse(self) -> Array:
        return np.linalg.pinv(self.projection)

    @functools.cached_property
    def _encoder(self) -> faiss.IndexIVF:
        return self.new_index()

    def save(self, path: Path) -> None:
        np.savez_compressed(path, **{name: getattr(self, name) for name in self.__dataclass_fields__})


@functools.cache
def shipped_quantizer() -> Quantizer:
    with np.load(SHIPPED) as arrays:
        return Quantizer(**arrays)


def fit_quantizer(descriptors: Array, rng: np.random.Generator) -> Quantizer:
    """Train on RootSIFT descriptors of shape (n, 128); 100,000 are enough."""
    handedness = _principal_components(descriptors - descriptors[:, MIRRORED])[1][:, 0]
    upright, _ = _same_handed(descriptors, handedness)
    variances, components = _principal_components(upright)
    components = components[:, :DIMENSIONS] / variances[:DIMENSIONS] ** WHITENING
    # The multi-index wants two uncorrelated halves of equal weight, and its codes want equal variances within each.
    rotations = np.linalg.qr(rng.normal(size=(2, DIMENSIONS // 2, DIMENSIONS // 2))).Q
    projection = np.hstack([components[:, half::2] @ rotations[half] for half in (0, 1)])
    mean = upright.mean(axis=0)
    projection *= TYPICAL_LENGTH / np.linalg.norm((upright - mean) @ projection, axis=1).mean()

    index = cast(faiss.IndexIVFScalarQuantizer, faiss.index_factory(DIMENSIONS, LAYOUT))
    index.sq.rangestat, index.sq.rangestat_arg = faiss.ScalarQuantizer.RS_meanstd, 2.7
    index.train(((upright - mean) @ projection).astype(np.float32))
    return Quantizer(handedness, mean, projection.astype(np.float32), faiss.serialize_index(index))


def _same_handed(descriptors: Array, handedness: Array) -> tuple[Array, Array]:
    flipped = descriptors @ handedness < 0
    return np.where(flipped[:, None], descriptors.take(MIRRORED, axis=1), descriptors), flipped


def _principal_components(samples: Array) -> tuple[Array, Array]:
    variances, components = np.linalg.eigh(np.cov(samples.T))
    return variances[::-1], components[:, ::-1].astype(np.float32)
