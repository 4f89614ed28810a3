"""The few 8×8 blocks on an image's own coding grid that stand for it as a child."""

import functools
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from phylostream.geometry import Array

COUNT = 128  # more blocks tell finer differences apart, at a proportional cost for every pair
CANDIDATES = 640
DRAWN = 6000  # blocks, from which the candidates are the first that are not blank
MARGIN = 2  # pixels kept round a block, so that it can be filtered
SIDE = 8 + 2 * MARGIN
# The best blocks have about this standard deviation: flatter ones quantize to nothing, and in busier ones
# the unknown resampling kernel hides the coding noise.
IDEAL_CONTRAST = 11.0

_COSINES = np.cos(np.pi * np.outer(np.arange(8), np.arange(8) + 0.5) / 8) * np.sqrt([[1 / 8]] + [[1 / 4]] * 7)
_PROBES = np.array([[0, 7], [7, 0], [7, 7], [3, 4], [4, 1]])  # pixels of a block that show whether it is blank
FREQUENCY = np.add.outer(np.arange(8), np.arange(8)).ravel()  # of each DCT term, from 0 to 14


def filtered_dct(across: tuple[float, ...] = (1,), down: tuple[float, ...] = (1,)) -> Array:
    """The (SIDE², 64) matrix that applies a separable filter to a flattened patch and takes its block's DCT."""

    def along(taps: tuple[float, ...]) -> Array:
        return _COSINES @ sum(tap * np.eye(8, SIDE, MARGIN + at - len(taps) // 2) for at, tap in enumerate(taps))

    return np.kron(along(down), along(across)).T.astype(np.float32)


DCT = filtered_dct()


def _jumps(starts: tuple[int, ...]) -> Array:
    """The matrix that measures a jump between two columns, or two rows, of a patch, in strips two pixels wide."""
    across = np.array([np.roll([-1, 3, -3, 1, *[0] * (SIDE - 4)], start) for start in starts])
    along = np.eye(SIDE)[MARGIN:-MARGIN].reshape(4, 2, SIDE).mean(axis=1)
    return np.vstack([np.kron(along, across), np.kron(across, along)]).T.astype(np.float32)


JUMPS = np.hstack([_jumps((0, 8)), _jumps((2, 6))])  # at the block's edges, and inside it for comparison


@dataclass(frozen=True, eq=False)
class Blocks:
    corners: Array  # (COUNT, 2): the top left pixel of each patch, which is a block with its margin
    jumps: Array  # (COUNT, 32)
    terms: Array  # (COUNT, 64) DCT terms
    chroma: Array  # (COUNT, 2) mean Cr and Cb, about zero
    distinct: int  # a small image has fewer than COUNT blocks, and repeats them


@functools.lru_cache(maxsize=256)
def _shuffled(count: int) -> Array:
    return np.random.default_rng(0).choice(count, min(DRAWN, count), replace=False).astype(np.int32)


def choose(luma: Array, rgb: Array, origin: tuple[int, int]) -> Blocks:
    """Pick textured, unclipped blocks from all over an image whose grid has a corner at `origin`."""
    xs, ys = (np.arange(start + 8, side - 7 - MARGIN, 8) for start, side in zip(origin, luma.shape[::-1], strict=True))
    count = min(CANDIDATES, len(xs) * len(ys))
    drawn = _shuffled(len(xs) * len(ys))
    x, y = xs[drawn % len(xs)], ys[drawn // len(xs)]
    # A drawing is mostly blank, and a blank block says nothing.
    starts = y * luma.shape[1] + x
    is_blank = (luma.take(starts + (_PROBES @ [luma.shape[1], 1])[:, None]) == luma.take(starts)).all(axis=0)
    candidates = np.argsort(is_blank, kind="stable")[:count]
    x, y = x[candidates], y[candidates]
    colours = sliding_window_view(rgb.reshape(len(rgb), -1), (8, 24))[y, 3 * x].reshape(count, 192)
    clipped = np.count_nonzero(colours + np.uint8(2) < 4, axis=1) / 192  # wraps round: 254, 255, 0 and 1
    contrast = sliding_window_view(luma, (8, 8))[y, x].reshape(count, 64).std(axis=1, dtype=np.float32)
    # The rising term is a random one, as the candidates are shuffled; it keeps the choice from clustering.
    fault = np.abs(np.log((contrast + 0.3) / IDEAL_CONTRAST)) + 6 * clipped + np.linspace(0, 0.8, count)
    chosen = np.resize(np.argsort(fault, kind="stable")[:COUNT], COUNT)
    corners = np.column_stack([x[chosen], y[chosen]]) - MARGIN
    patches = sliding_window_view(luma, (SIDE, SIDE))[corners[:, 1], corners[:, 0]].reshape(COUNT, -1) - np.float32(128)
    means = cv2.resize(colours[chosen].reshape(COUNT, 64, 3), (1, COUNT), interpolation=cv2.INTER_AREA)
    chroma = cv2.cvtColor(means, cv2.COLOR_RGB2YCrCb)[:, 0, 1:] - np.float32(128)
    return Blocks(corners.astype(np.float32), patches @ JUMPS, patches @ DCT, chroma, min(count, COUNT))
