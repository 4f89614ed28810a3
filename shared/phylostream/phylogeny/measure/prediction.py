"""Predict a child's blocks from a candidate parent.

The parent is sampled under each block, and one linear least-squares fit finds what an editor may have done
besides: a resampling or sharpening kernel, a tone curve, and the last fraction of a pixel of alignment.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from phylostream.geometry import Array
from phylostream.phylogeny import least_squares
from phylostream.phylogeny.decode.blocks import COUNT, DCT, FREQUENCY, filtered_dct
from phylostream.phylogeny.decode.decoded import DecodedImage
from phylostream.phylogeny.measure.sampling import CENTRE, sample, snapped

# In pixels of the coarser image: the fit cannot absorb more than the first, and has failed beyond the second.
MISALIGNED, LOST = 0.35, 4
LEAST_GAIN, FEWEST_BLOCKS = 0.2, 8  # for the fit to be allowed to correct the alignment
BUSY = 40_000  # the energy at which a block counts half, since the unknown kernel hides its noise
ROUGH_STRIDE = 3  # every third block is enough for a first fit, which only finds the blocks to trust
NOISE_FLOOR = 2  # in quantization noises: a block within this is trusted, however well the others fit

_SLOPE, _BEND, _RIPPLE = (1 / 12, -2 / 3, 0, 2 / 3, -1 / 12), (1, -2, 1), (1, -4, 6, -4, 1)
_KERNELS = np.array(
    [
        DCT,
        filtered_dct(across=_BEND),
        filtered_dct(down=_BEND),
        filtered_dct(_SLOPE, _SLOPE),
        filtered_dct(across=_RIPPLE),
        filtered_dct(down=_RIPPLE),
        filtered_dct(_BEND, _BEND),
        filtered_dct(across=_SLOPE),
        filtered_dct(down=_SLOPE),
    ]
)
# The unknowns of the fit. The first nine weigh the kernels above.
GAIN, BLUR, SHIFT = 0, slice(1, 7), slice(7, 9)
SHIFT_BY_X, SHIFT_BY_Y = slice(9, 11), slice(11, 13)
GAIN_BY = slice(13, 17)  # the block's level, that squared, its vividness, and its distance from the middle squared
CURVATURE, UNKNOWNS = 17, 18
FILTERS, MOVES, TONE = slice(len(_KERNELS)), slice(SHIFT.start, SHIFT_BY_Y.stop), slice(13, 15)

_FITTED = np.flatnonzero((FREQUENCY > 0) & (FREQUENCY <= 5))  # the terms that survive most encoders
_FITTED_KERNELS = np.ascontiguousarray(_KERNELS[..., _FITTED])


@dataclass(frozen=True, eq=False)
class Prediction:
    """For each of c pairs and each of the child's COUNT blocks."""

    samples: Array  # (c, COUNT, SIDE²): the parent's luma, less 128
    terms: Array  # (c, COUNT, 64): the DCT terms that the child should have; the mean is not fitted
    valid: Array  # (c, COUNT): whether the parent covers the block
    weights: Array  # (c, COUNT): near 0 for a block that was painted over
    gain: Array  # (c,)
    blur: Array  # (c, 6): the weights of the bends across and down, the twist, the two ripples, and both bends
    tone: Array  # (c, 2): how the gain varies with brightness
    maps: Array  # (c, 3, 3): child to parent in full-size pixels, as corrected by the fit
    unsettled: Array  # (c,): whether the pair should be sampled again, by that map
    whole_pixels: Array  # (c,): whether the parent needed no resampling


def predict(pairs: Sequence[tuple[DecodedImage, DecodedImage]], maps: Array) -> Prediction:
    """Fit each (parent, child), starting from its map from child to parent."""
    parents, children = zip(*pairs, strict=True)
    to_luma = np.array([child.to_level(0) for child in children])
    extent = np.array([child.pyramid[0].shape[::-1] for child in children], np.float32)
    corners = np.array([child.blocks.corners for child in children])
    sizes = np.array([child.size for child in children])
    places = (corners + np.float32(CENTRE)) / extent[:, None] - 0.5

    maps, whole_pixels = snapped(maps, sizes)
    samples, valid = sample(parents, corners, maps @ np.linalg.inv(to_luma))
    targets = np.array([child.blocks.terms[:, _FITTED] for child in children])
    precision = 1 / (np.square([child.steps[_FITTED] for child in children])[:, None] / 12 + 1)
    fit, left, weights = _robust_fit(_design(samples, places, children), targets, precision, valid)

    terms = samples @ (fit[:, FILTERS] @ _KERNELS.reshape(len(_KERNELS), -1)).reshape(len(pairs), -1, 64)
    terms[..., _FITTED] = targets - left

    corrections, moved = _realignment(fit, places, extent, valid)
    error = moved * np.sqrt(np.abs(np.linalg.det(maps))).clip(max=1)
    sound = (fit[:, GAIN] > LEAST_GAIN) & (valid.sum(axis=1) >= FEWEST_BLOCKS) & (error < LOST)
    maps = np.where(sound[:, None, None], maps @ np.linalg.inv(to_luma) @ corrections @ to_luma, maps)
    unsettled = sound & ((error > MISALIGNED) | (snapped(maps, sizes)[1] & ~whole_pixels))
    return Prediction(
        samples, terms, valid, weights, fit[:, GAIN], fit[:, BLUR], fit[:, TONE], maps, unsettled, whole_pixels
    )


def _design(samples: Array, places: Array, children: Sequence[DecodedImage]) -> Array:
    """What each unknown adds to the fitted terms, shape (c, UNKNOWNS, COUNT, terms). `places` run from -½ to ½."""
    x, y, level = places[..., :1], places[..., 1:], samples @ DCT[:, :1] / (8 * 128)
    vividness = np.square([child.blocks.chroma for child in children]).sum(axis=2, keepdims=True) / 64**2
    design = np.empty((len(samples), UNKNOWNS, COUNT, len(_FITTED)), np.float32)
    np.matmul(samples[:, None], _FITTED_KERNELS, out=design[:, FILTERS])
    np.multiply(design[:, SHIFT], x[:, None], out=design[:, SHIFT_BY_X])
    np.multiply(design[:, SHIFT], y[:, None], out=design[:, SHIFT_BY_Y])
    gains = np.stack([level, level**2, vividness, x**2 + y**2], axis=1)
    np.multiply(design[:, GAIN, None], gains, out=design[:, GAIN_BY])
    np.matmul(np.square(samples - 128 * level), _FITTED_KERNELS[GAIN] / 128, out=design[:, CURVATURE])
    return design


def _robust_fit(design: Array, targets: Array, precision: Array, valid: Array) -> tuple[Array, Array, Array]:
    """The unknowns (c, UNKNOWNS), the residuals in the shape of `targets`, and the trust in each block."""
    count, plain = len(design), design[:, GAIN]
    flat_design, flat_targets = design.reshape(count, UNKNOWNS, -1), targets.reshape(count, 1, -1)

    def trust(left: Array) -> Array:
        errors = np.vecdot(np.square(left).reshape(targets.shape), precision)
        return least_squares.trust(errors, valid, floor=NOISE_FLOOR)

    likeness = np.vecdot(plain, targets) / np.sqrt(np.vecdot(plain, plain) * np.vecdot(targets, targets) + 1)
    guessed = valid * likeness.clip(0.05) ** 4 / (1 + np.vecdot(plain, plain) / BUSY)
    rough, _ = least_squares.regress(
        design[:, :, ::ROUGH_STRIDE].reshape(count, UNKNOWNS, -1),
        targets[:, ::ROUGH_STRIDE].reshape(count, 1, -1),
        (guessed[:, ::ROUGH_STRIDE, None] * precision).reshape(count, -1),
    )
    weights = trust(flat_targets - rough @ flat_design)
    fit, left = least_squares.regress(flat_design, flat_targets, (weights[..., None] * precision).reshape(count, -1))
    return fit[:, 0], left.reshape(targets.shape), trust(left)


def _realignment(fit: Array, places: Array, extent: Array, valid: Array) -> tuple[Array, Array]:
    """The fitted weights of the gradients are a move of the sampling points: its map, and its furthest in pixels."""
    moves = fit[:, MOVES].reshape(-1, 3, 2).mT / fit[:, GAIN, None, None].clip(LEAST_GAIN)
    shift, by_place = moves[..., 0], moves[..., 1:]
    corrections = np.tile(np.eye(3), (len(fit), 1, 1))
    corrections[:, :2, :2] += by_place / extent[:, None]
    corrections[:, :2, 2] = shift - by_place.sum(axis=2) / 2
    furthest = np.abs(shift[:, None] + places @ by_place.mT).max(axis=(1, 2), where=valid[..., None], initial=0)
    return corrections, furthest
