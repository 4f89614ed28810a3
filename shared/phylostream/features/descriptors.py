"""SIFT's orientation and descriptor (Lowe 2004, sections 5 and 6), for all blobs at once.

Each blob's surroundings are resampled to one small patch, so that its histograms are matrix products. The result is
RootSIFT (Arandjelović and Zisserman 2012).
"""

import functools
from typing import Any

import cv2
import numpy as np

from phylostream.features.scale_space import LAYERS, Blobs
from phylostream.geometry import Array

ANGLE_BINS = 36
ANGLE_SAMPLES, ANGLE_SPACING = 9, 1.1  # a patch's side, and its step in units of the blob's scale
CELLS, DIRECTIONS = 4, 8
SAMPLES, SPACING = 12, 1.05  # a wider patch is more distinctive, but is spoilt sooner by a crop or a caption
REACH = SAMPLES * SPACING / 2

# The descriptor of the mirrored patch is this permutation of the descriptor.
MIRRORED = np.arange(CELLS * CELLS * DIRECTIONS).reshape(DIRECTIONS, CELLS, CELLS)[-np.arange(DIRECTIONS), ::-1].ravel()
# And of the patch in a negative, whose axis points the other way.
NEGATED = np.arange(CELLS * CELLS * DIRECTIONS).reshape(DIRECTIONS, CELLS, CELLS)[:, ::-1, ::-1].ravel()


@functools.cache
def _grid(side: int) -> Array:
    steps = np.arange(side) - (side - 1) / 2
    return (steps + 1j * steps[:, None]).astype(np.complex64).ravel()


def _pooling() -> Array:
    """Each sample's share in each cell: bilinear, and fading towards the patch's edge."""
    offsets = _grid(SAMPLES)[:, None] * CELLS / SAMPLES - _grid(CELLS)
    shares = np.maximum(1 - np.abs(offsets.real), 0) * np.maximum(1 - np.abs(offsets.imag), 0)
    return (shares * np.exp(-2 * np.abs(_grid(SAMPLES) / SAMPLES) ** 2)[:, None]).astype(np.float32)


_NO_MAP: Any = None  # OpenCV wants None for its second map, though its type hints do not say so
_POOLING = _pooling()
# For each direction, its share of a gradient at each of 256 angles.
_TURNS = np.linspace(0, DIRECTIONS, 256, dtype=np.float32)
_DIRECTION_SHARES = [
    np.maximum(np.abs((_TURNS - each) % DIRECTIONS - DIRECTIONS / 2) - (DIRECTIONS / 2 - 1), 0)
    for each in range(DIRECTIONS)
]
_ANGLE_WINDOW = np.exp(-(np.abs(_grid(ANGLE_SAMPLES) * ANGLE_SPACING) ** 2) / (2 * 2.0**2))
_BIN_ANGLES = np.arange(ANGLE_BINS) * 2 * np.pi / ANGLE_BINS
_ANGLE_SMOOTHING = np.exp(12 * (np.cos(_BIN_ANGLES - _BIN_ANGLES[:, None]) - 1))


def orient(pyramid: list[Array], blobs: Blobs) -> tuple[Array, Array]:
    """Each blob's axis (its scale and dominant gradient direction, as one complex number), and how clearly that
    direction beat the next one, from 0 to 1."""
    magnitude, angle = _gradients(pyramid, blobs, blobs.scale * ANGLE_SPACING, ANGLE_SAMPLES)
    rows = np.arange(len(angle))
    bins = (angle * (ANGLE_BINS / (2 * np.pi)) + 0.5).astype(np.int32) % ANGLE_BINS + rows[:, None] * ANGLE_BINS
    votes = np.bincount(bins.ravel(), (magnitude * _ANGLE_WINDOW).ravel(), len(rows) * ANGLE_BINS)
    votes = votes.reshape(-1, ANGLE_BINS) @ _ANGLE_SMOOTHING + 1e-9
    before, after, best = np.roll(votes, 1, axis=1), np.roll(votes, -1, axis=1), votes.argmax(axis=1)
    left, top, right = before[rows, best], votes[rows, best], after[rows, best]
    direction = (best + (right - left) / (2 * (2 * top - left - right) + 1e-9)) * 2 * np.pi / ANGLE_BINS
    rivals = np.where((votes > before) & (votes > after), votes, 0)
    rivals[rows, best] = 0
    return blobs.scale * np.exp(1j * direction), 1 - rivals.max(axis=1) / top


def describe(pyramid: list[Array], blobs: Blobs, axes: Array) -> Array:
    """Descriptors of shape (blobs, 128), of unit length."""
    magnitude, angle = _gradients(pyramid, blobs, axes * SPACING, SAMPLES)
    turn = cv2.convertScaleAbs(angle, alpha=255 / (2 * np.pi))
    histograms = np.hstack([(cv2.LUT(turn, shares) * magnitude) @ _POOLING for shares in _DIRECTION_SHARES])
    histograms = np.minimum(histograms, 0.2 * np.linalg.norm(histograms, axis=1, keepdims=True))
    return np.sqrt(histograms / (histograms.sum(axis=1, keepdims=True) + 1e-9))


def _gradients(pyramid: list[Array], blobs: Blobs, steps: Array, side: int) -> tuple[Array, Array]:
    """Magnitude and angle, of shape (blobs, side²), on a grid round each blob whose x step is the complex `steps`."""
    shrink = 0.5**blobs.octave
    points = (steps * shrink).astype(np.complex64)[:, None] * _grid(side + 2)
    points += (blobs.position * shrink).astype(np.complex64)[:, None]
    patches = np.empty(points.shape, np.float32)
    levels = blobs.octave * LAYERS + blobs.layer - 1
    for level in set(levels.tolist()):
        chosen, image = levels == level, pyramid[level // LAYERS][level % LAYERS + 1]
        places = points[chosen].view(np.float32).reshape(-1, points.shape[1], 2)
        patches[chosen] = cv2.remap(image, places, _NO_MAP, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    square = patches.reshape(-1, side + 2, side + 2)
    across, down = square[:, 1:-1, 2:] - square[:, 1:-1, :-2], square[:, 2:, 1:-1] - square[:, :-2, 1:-1]
    return cv2.cartToPolar(across.reshape(-1, side**2), down.reshape(-1, side**2))
