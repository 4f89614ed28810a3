"""Predict a child's blocks from a candidate parent.

The parent is sampled under each block, and one linear least-squares fit finds what an editor may have done
besides: a resampling or sharpening kernel, a tone curve, and the last fraction of a pixel of alignment.
"""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from phylostream.geometry import Array
from phylostream.phylogeny import least_squares
from phylostream.phylogeny.align.tracking import scale_of
from phylostream.phylogeny.decode.blocks import COUNT, DCT, FREQUENCY, SIDE, filtered_dct
from phylostream.phylogeny.decode.decoded import DecodedImage

SNAP = 0.25  # a map within this many pixels of moving whole pixels is taken to do just that
MISALIGNED = 0.35  # in pixels of the coarser image: the linear fit cannot absorb more
ALIASING = 1.15  # a parent this much finer than the child is low-passed before it is sampled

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
_FITTED = np.flatnonzero((FREQUENCY > 0) & (FREQUENCY <= 5))  # the terms that survive most encoders
_FITTED_KERNELS = np.ascontiguousarray(_KERNELS[..., _FITTED])
_PATCH = np.mgrid[:SIDE, :SIDE][::-1].reshape(2, -1).astype(np.float32)
_CENTRE = (SIDE - 1) / 2


@dataclass(frozen=True, eq=False)
class Prediction:
    """For each of c pairs and each of the child's COUNT blocks."""

    samples: Array  # (c, COUNT, SIDE²): the parent's luma, less 128
    terms: Array  # (c, COUNT, 64): the DCT terms that the child should have; the mean is not fitted
    valid: Array  # (c, COUNT): whether the parent covers the block
    weights: Array  # (c, COUNT): near 0 for a block that was painted over
    kernel: Array  # (c, 7): gain, then the weights of the second and fourth differences
    tone: Array  # (c, 2): how the gain varies with brightness
    maps: Array  # (c, 3, 3): child to parent in full-size pixels, as corrected by the fit
    unsettled: Array  # (c,): whether the pair should be sampled again, by that map
    whole_pixels: Array  # (c,): whether the parent needed no resampling


def predict(pairs: Sequence[tuple[DecodedImage, DecodedImage]], maps: Array) -> Prediction:
    """Fit each (parent, child), starting from its map from child to parent."""
    count, children = len(pairs), [child for _, child in pairs]
    to_luma = np.array([child.to_level(0) for child in children])
    extent = np.array([child.pyramid[0].shape[::-1] for child in children], np.float32)
    starts = np.array([child.blocks.corners for child in children])
    sizes = np.array([child.size for child in children])
    maps, whole_pixels = _snap(maps, sizes)
    samples, valid = _sample([parent for parent, _ in pairs], starts, maps @ np.linalg.inv(to_luma))
    places = (starts + np.float32(_CENTRE)) / extent[:, None] - 0.5
    x, y, level = places[..., :1], places[..., 1:], samples @ DCT[:, :1] / 1024
    vividness = np.square([child.blocks.chroma for child in children]).sum(axis=2, keepdims=True) / 4096
    gains = np.stack([level, level**2, vividness, x**2 + y**2], axis=1)

    columns = np.empty((count, 18, COUNT, len(_FITTED)), np.float32)
    np.matmul(samples[:, None], _FITTED_KERNELS, out=columns[:, :9])
    np.multiply(columns[:, 7:9], x[:, None], out=columns[:, 9:11])
    np.multiply(columns[:, 7:9], y[:, None], out=columns[:, 11:13])
    np.multiply(columns[:, :1], gains, out=columns[:, 13:17])
    np.matmul(np.square(samples - 128 * level), _FITTED_KERNELS[0] / 128, out=columns[:, 17])
    targets = np.array([child.blocks.terms[:, _FITTED] for child in children])
    precision = 1 / (np.square([child.steps[_FITTED] for child in children])[:, None] / 12 + 1)

    plain = columns[:, 0]
    likeness = np.vecdot(plain, targets) / np.sqrt(np.vecdot(plain, plain) * np.vecdot(targets, targets) + 1)
    weights = valid * likeness.clip(0.05) ** 4 / (1 + np.vecdot(plain, plain) / 40_000)
    flat_columns, flat_targets = columns.reshape(count, 18, -1), targets.reshape(count, 1, -1)
    # Every third block is enough for a first fit, which only finds the blocks to trust.
    some = (weights[:, ::3, None] * precision).reshape(count, -1)
    rough, _ = least_squares.regress(
        columns[:, :, ::3].reshape(count, 18, -1), targets[:, ::3].reshape(count, 1, -1), some
    )
    weights = _trust(flat_targets - rough @ flat_columns, precision, valid)
    fit, left = least_squares.regress(flat_columns, flat_targets, (weights[..., None] * precision).reshape(count, -1))
    weights = _trust(left, precision, valid)
    fit = fit[:, 0]

    terms = samples @ (fit[:, :9] @ _KERNELS.reshape(9, -1)).reshape(count, -1, 64)
    terms[..., _FITTED] = targets - left.reshape(targets.shape)

    # The fitted weights of the gradients are a move of the sampling points.
    moves, corrections = (
        fit[:, 7:13].reshape(count, 3, 2).mT / fit[:, :1, None].clip(0.2),
        np.tile(np.eye(3), (count, 1, 1)),
    )
    moved = np.abs(moves[:, None, :, 0] + places @ moves[..., 1:].mT).max(
        axis=(1, 2), where=valid[..., None], initial=0
    )
    error = moved * np.sqrt(np.abs(np.linalg.det(maps))).clip(max=1)
    sound = (fit[:, 0] > 0.2) & (valid.sum(axis=1) >= 8) & (error < 4)
    corrections[sound, :2, :2] += (moves[..., 1:] / extent[:, None])[sound]
    corrections[sound, :2, 2] = (moves[..., 0] - moves[..., 1:].sum(axis=2) / 2)[sound]
    maps = maps @ np.linalg.inv(to_luma) @ corrections @ to_luma
    unsettled = sound & ((error > MISALIGNED) | (_snap(maps, sizes)[1] & ~whole_pixels))
    return Prediction(samples, terms, valid, weights, fit[:, :7], fit[:, 13:15], maps, unsettled, whole_pixels)


def _trust(left: Array, precision: Array, valid: Array) -> Array:
    return least_squares.trust(np.vecdot(np.square(left).reshape(*valid.shape, -1), precision), valid, floor=2)


def _snap(maps: Array, sizes: Array) -> tuple[Array, Array]:
    """The maps, made exact where they move whole pixels, and which those are."""
    whole = np.rint(maps)
    slack = (maps - whole)[:, :2, :2] * sizes[:, None] / 2
    shift = maps[:, :2, 2] + slack.sum(axis=2)
    whole[:, :2, 2] = np.rint(shift)
    near = (np.abs(shift - whole[:, :2, 2]) + np.abs(slack).sum(axis=2) < SNAP).all(axis=1)
    near &= np.abs(whole[:, :2, :2]).sum(axis=(1, 2)) == 2
    return np.where(near[:, None, None], whole, maps), near


def _sample(parents: Sequence[DecodedImage], starts: Array, maps: Array) -> tuple[Array, Array]:
    """Each parent's luma under the patches at `starts`, and whether it covers them."""
    levels = [parent.level_for(scale_of(affine) / 1.5) for parent, affine in zip(parents, maps, strict=True)]
    sources = [parent.pyramid[level] for parent, level in zip(parents, levels, strict=True)]
    maps = (np.array([parent.to_level(level) for parent, level in zip(parents, levels, strict=True)]) @ maps).astype(
        np.float32
    )
    linear = maps[:, :2, :2]
    starts, offsets = linear @ starts.mT + maps[:, :2, 2:], linear @ _PATCH
    samples = np.empty((len(parents), COUNT, SIDE**2), np.float32)
    for number, (source, strides) in enumerate(zip(sources, np.linalg.norm(linear, axis=2).tolist(), strict=True)):
        if max(strides) > ALIASING:
            across, down = (_low_pass(round(stride, 2)) for stride in strides)
            source = cv2.sepFilter2D(source, -1, across, down)
        x, y = starts[number, ..., None] + offsets[number, :, None]
        samples[number] = cv2.remap(source, x, y, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
    samples -= 128
    centres, reach = (
        starts + _CENTRE * linear.sum(axis=2, keepdims=True),
        4.5 * np.abs(linear).sum(axis=2, keepdims=True),
    )
    limits = np.array([source.shape[::-1] for source in sources])[..., None] - 1
    return samples, ((centres >= reach) & (centres <= limits - reach)).all(axis=1)


@functools.lru_cache(maxsize=256)
def _low_pass(stride: float) -> Array:
    """A Lanczos kernel for taking every `stride`th pixel."""
    stride = min(max(stride, 1), 8)
    taps = np.arange(-int(3 * stride), int(3 * stride) + 1) / stride
    kernel = np.sinc(taps) * np.sinc(taps / 3)
    return (kernel / kernel.sum()).astype(np.float32)
