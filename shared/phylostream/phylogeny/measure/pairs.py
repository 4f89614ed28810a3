"""The evidence on a pair of images, and the record that keeps it."""

from collections.abc import Sequence

import numpy as np

from phylostream.geometry import Array
from phylostream.phylogeny.decode.decoded import TRAITS, DecodedImage
from phylostream.phylogeny.differences.recognition import ALIGNED_BELOW
from phylostream.phylogeny.measure import layout, residuals, traces
from phylostream.phylogeny.measure.prediction import predict

EVIDENCE = (*residuals.COLUMNS, *layout.COLUMNS, *TRAITS, *traces.COLUMNS)
TRACES = slice(-len(traces.COLUMNS), None)  # these stay 0 in a pair that was not examined for them
# What one image is to another. Read backwards, it is what the other is to the one.
RELATION_NAMES = ("parent", "ancestor", "cousin", "descendant", "child")
PARENT, ANCESTOR, COUSIN, DESCENDANT, CHILD = range(len(RELATION_NAMES))
COVERED, CHANGED = range(2)
REALIGNMENTS = 3
CLEARLY_MARKED = 0.9
MOST_ENLARGED = 10
SETTLED = 0.85  # a pair whose coding makes one relation this likely is not worth the search for marks
MARKED = (
    0.5  # unless one seems to descend from the other, and this much of the column "altered" shows that there are some
)

# A pair holds two cells of the dissimilarity matrix.
PAIR = np.dtype(
    [
        ("ends", "<i4", 2),  # their places in the joining order
        ("distance", "<f4"),  # between their signatures
        ("map", "<f8", (3, 3)),  # from the first's pixels to the second's
        ("evidence", "<f2", (2, len(EVIDENCE))),  # for the first as the parent, and for the second
        ("maps", "<u8", (2, 2, traces.WORDS)),  # likewise: the cells of the child that are COVERED, and CHANGED
        ("relation", "<f2", len(RELATION_NAMES)),  # log-probabilities of what the first is to the second
    ]
)


def earlier_first(pairs: Array) -> Array:
    return turned(pairs, pairs["ends"][:, 0] > pairs["ends"][:, 1])


def turned(pairs: Array, backward: Array) -> Array:
    """The same pairs, with the ends of those in the mask `backward` swapped."""
    pairs = pairs.copy()
    for field in ("ends", "evidence", "maps", "relation"):
        pairs[field][backward] = pairs[field][backward, ::-1]
    pairs["map"][backward] = np.linalg.inv(pairs["map"][backward])
    return pairs


def gather(couples: Sequence[tuple[DecodedImage, DecodedImage]], maps: Array) -> tuple[Array, Array]:
    """The evidence but for its TRACES, shape (n, 2, EVIDENCE), for each couple's first as the parent and as the child.

    `maps` take each first to its second, and come back corrected.
    """
    count, pairs = len(couples), [pair for couple in couples for pair in (couple, couple[::-1])]
    maps, unsettled = maps.copy(), np.arange(count)
    fine = np.empty((count, 2, len(residuals.COLUMNS)), np.float32)
    for _ in range(REALIGNMENTS):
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
    untraced = np.zeros((len(pairs), len(traces.COLUMNS)))
    evidence = np.hstack([fine.reshape(len(pairs), -1), layout.measure(pairs, _both_ways(maps)), traits, untraced])
    return np.nan_to_num(evidence).clip(-50, 50).reshape(count, 2, -1), maps


def worth_examining(pairs: Array) -> Array:
    """Which pairs to search for marks, given their relations by the rest of the evidence."""
    chances = np.exp(pairs["relation"].astype(np.float32))
    whole_pixels, altered = (
        pairs["evidence"][..., EVIDENCE.index(name)].max(axis=1) for name in ("whole_pixels", "altered")
    )
    is_marked = (chances[:, COUSIN] < SETTLED) & (altered > MARKED)
    return (whole_pixels > 0) | (chances.max(axis=1) < SETTLED) | is_marked


def is_aligned(evidence: Array) -> Array:
    """Whether each row of evidence is of two images that overlap, and could be laid over each other."""
    covered, examined, slip = (evidence[:, EVIDENCE.index(name)] for name in ("covered", "examined", "slip"))
    return (covered > 0) & ((examined == 0) | (slip < np.log(ALIGNED_BELOW)))


def is_written_on(evidence: Array) -> Array:
    """Whether the child in each row of evidence clearly has lettering or a hidden part that the other lacks."""
    overlay, hidden = (evidence[:, EVIDENCE.index(name)] for name in ("gained_overlay", "gained_hidden"))
    return np.maximum(overlay, hidden) > CLEARLY_MARKED


def is_blown_up(evidence: Array) -> Array:
    """Whether the child in each row of evidence is enlarged beyond belief, and beyond any that was fitted on."""
    return np.sinh(-evidence[:, EVIDENCE.index("scale")].astype(float)) / layout.SCALE_GAIN > np.log(MOST_ENLARGED)


def examine(pairs: Array, number: int, first: DecodedImage, second: DecodedImage) -> None:
    """Fill in the TRACES and the maps of one of the pairs."""
    evidence, affine = pairs["evidence"][number], pairs["map"][number]
    whole_pixels = bool(evidence[:, EVIDENCE.index("whole_pixels")].any())
    evidence[:, TRACES], pairs["maps"][number] = traces.measure(first, second, affine, whole_pixels=whole_pixels)


def _both_ways(maps: Array) -> Array:
    return np.stack([np.linalg.inv(maps), maps], axis=1).reshape(-1, 3, 3)
