"""The evidence on a pair of images, and the record that keeps it."""

from collections.abc import Sequence

import numpy as np

from phylostream.geometry import Array
from phylostream.phylogeny.decode.decoded import TRAITS, DecodedImage
from phylostream.phylogeny.measure import layout, residuals
from phylostream.phylogeny.measure.prediction import predict

EVIDENCE = residuals.MEASURES + layout.MEASURES + TRAITS
# What one image is to another. Read backwards, it is what the other is to the one.
RELATIONS = PARENT, ANCESTOR, COUSIN, DESCENDANT, CHILD = range(5)

# A pair holds two cells of the dissimilarity matrix.
PAIR = np.dtype(
    [
        ("ends", "<i4", 2),  # their places in the joining order
        ("distance", "<f4"),  # between their signatures
        ("map", "<f8", (3, 3)),  # from the first's pixels to the second's
        ("evidence", "<f2", (2, EVIDENCE)),  # for the first as the parent, and for the second
        ("relation", "<f2", len(RELATIONS)),  # log-probabilities of what the first is to the second
    ]
)


def earlier_first(pairs: Array) -> Array:
    return turned(pairs, pairs["ends"][:, 0] > pairs["ends"][:, 1])


def turned(pairs: Array, backward: Array) -> Array:
    """The same pairs, with the ends of those in the mask `backward` swapped."""
    pairs = pairs.copy()
    for field in ("ends", "evidence", "relation"):
        pairs[field][backward] = pairs[field][backward, ::-1]
    pairs["map"][backward] = np.linalg.inv(pairs["map"][backward])
    return pairs


def gather(kin: Sequence[DecodedImage], image: DecodedImage, maps: Array) -> tuple[Array, Array]:
    """The evidence, shape (n, 2, EVIDENCE), for each of `kin` as the image's parent and as its child.

    `maps` take each of them to the image, and come back corrected.
    """
    pairs = [pair for other in kin for pair in ((other, image), (image, other))]
    maps, unsettled = maps.copy(), np.arange(len(kin))
    fine = np.empty((len(kin), 2, residuals.MEASURES), np.float32)
    for _ in range(3):
        some = [pairs[2 * number + side] for number in unsettled for side in (0, 1)]
        prediction = predict(some, _both_ways(maps[unsettled]))
        fine[unsettled] = residuals.measure([child for _, child in some], prediction).reshape(len(unsettled), 2, -1)
        # The finer image predicts the coarser one better than the other way round, so its correction is taken.
        finer = np.abs(np.linalg.det(maps[unsettled])) < 1
        maps[unsettled] = np.where(finer[:, None, None], np.linalg.inv(prediction.maps[::2]), prediction.maps[1::2])
        unsettled = unsettled[np.where(finer, prediction.unsettled[::2], prediction.unsettled[1::2])]
        if not len(unsettled):
            break
    traits = [child.traits for _, child in pairs]
    evidence = np.hstack([fine.reshape(len(pairs), -1), layout.measure(pairs, _both_ways(maps)), traits])
    return np.nan_to_num(evidence).clip(-50, 50).reshape(len(kin), 2, -1), maps


def _both_ways(maps: Array) -> Array:
    return np.stack([np.linalg.inv(maps), maps], axis=1).reshape(-1, 3, 3)
