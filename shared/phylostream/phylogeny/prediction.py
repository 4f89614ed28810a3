"""Predict a child's blocks from a candidate parent.

The parent is sampled under each block, and one linear least-squares fit finds what an editor may have done
besides: a resampling or sharpening kernel, a tone curve, and the last fraction of a pixel of alignment.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from phylostream.geometry import Affine, Array, corners, transform
from phylostream.phylogeny import fitting
from phylostream.phylogeny.blocks import COUNT, DCT, FREQUENCY, MARGIN, SIDE, filtered_dct
from phylostream.phylogeny.registration import scale_of
from phylostream.phylogeny.specimens import Specimen

SNAP = 0.25  # a map within this many pixels of moving whole pixels is taken to do just that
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
_PATCH = np.mgrid[:SIDE, :SIDE][::-1].reshape(2, -1)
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
    error: Array  # (c,): the size of that correction, in pixels of the coarser image
    whole_pixels: Array  # (c,): whether the parent needed no resampling


def predict(pairs: Sequence[tuple[Specimen, Specimen]], maps: Array) -> Prediction:
    """Fit each (parent, child), starting from its map from child to parent."""
    count, children = len(pairs), [child for _, child in pairs]
    snapped = [_snap(affine, child) for child, affine in zip(children, maps, strict=True)]
    maps = np.array([affine for affine, _ in snapped])
    sampled = [_sample(*pair, affine) for pair, affine in zip(pairs, maps, strict=True)]
    samples, valid = np.array([patches for patches, _ in sampled], np.float32), np.array([ok for _, ok in sampled])
    samples -= 128
    extent = np.array([child.pyramid[0].shape[::-1] for child in children], np.float32)
    places = (np.array([child.blocks.corners for child in children]) + np.float32(_CENTRE)) / extent[:, None] - 0.5
    x, y, level = places[..., :1], places[..., 1:], samples @ DCT[:, :1] / 1024
    vividness = np.square([child.blocks.chroma for child in children]).sum(axis=2, keepdims=True) / 4096
    gains = np.stack([level, level**2, vividness, x**2 + y**2], axis=1)
    squares = np.square(samples - 128 * level) @ (DCT / 128)

    columns = np.empty((count, 18, COUNT, len(_FITTED)), np.float32)
    np.matmul(samples[:, None], _FITTED_KERNELS, out=columns[:, :9])
    np.multiply(columns[:, 7:9], x[:, None], out=columns[:, 9:11])
    np.multiply(columns[:, 7:9], y[:, None], out=columns[:, 11:13])
    np.multiply(columns[:, :1], gains, out=columns[:, 13:17])
    columns[:, 17] = squares[..., _FITTED]
    targets = np.array([child.blocks.terms[:, _FITTED] for child in children])
    precision = 1 / (np.square([child.steps[_FITTED] for child in children])[:, None] / 12 + 1)

    plain = columns[:, 0]
    likeness = np.vecdot(plain, targets) / np.sqrt(np.vecdot(plain, plain) * np.vecdot(targets, targets) + 1)
    weights = valid * likeness.clip(0.05) ** 4 / (1 + np.vecdot(plain, plain) / 40_000)
    flat_columns, flat_targets = columns.reshape(count, 18, -1), targets.reshape(count, 1, -1)
    for _ in range(2):
        fit, left = fitting.regress(flat_columns, flat_targets, (weights[..., None] * precision).reshape(count, -1))
        weights = fitting.trust(np.vecdot(np.square(left).reshape(targets.shape), precision), valid, floor=2)
    fit = fit[:, 0]

    terms = samples @ (fit[:, :9] @ _KERNELS.reshape(9, -1)).reshape(count, -1, 64)
    terms[..., _FITTED] = targets - left.reshape(targets.shape)
    corrected, error = zip(*map(_correct, children, maps, fit, valid), strict=True)
    whole_pixels = np.array([whole for _, whole in snapped])
    return Prediction(
        samples, terms, valid, weights, fit[:, :7], fit[:, 13:15], np.array(corrected), np.array(error), whole_pixels
    )


def _snap(affine: Affine, child: Specimen) -> tuple[Affine, bool]:
    whole, outline = np.rint(affine), corners(child.size)
    whole[:2, 2] = np.rint((transform(affine, outline) - outline @ whole[:2, :2].T).mean(axis=0))
    near = np.abs(transform(whole - affine, outline)).max() < SNAP and scale_of(whole) == 1
    return (whole, True) if near else (affine, False)


def _sample(parent: Specimen, child: Specimen, affine: Affine) -> tuple[Array, Array]:
    from_luma = affine @ np.linalg.inv(child.to_level(0))
    level = parent.level_for(scale_of(from_luma) / 1.5)
    to_source, source = parent.to_level(level) @ from_luma, parent.pyramid[level]
    strides = np.linalg.norm(to_source[:2, :2], axis=1)
    if strides.max() > ALIASING:
        source = cv2.sepFilter2D(source, -1, _low_pass(strides[0]), _low_pass(strides[1]))
    starts, offsets = transform(to_source, child.blocks.corners), to_source[:2, :2] @ _PATCH
    x, y = starts.T.astype(np.float32)[..., None] + offsets.astype(np.float32)[:, None]
    centres, reach = starts + offsets.mean(axis=1), np.ptp(offsets, axis=1) / 2 * (SIDE - MARGIN) / SIDE
    valid = ((centres >= reach) & (centres <= np.subtract(source.shape[::-1], 1) - reach)).all(axis=1)
    return cv2.remap(source, x, y, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE), valid


def _low_pass(stride: float) -> Array:
    """A Lanczos kernel for taking every `stride`th pixel."""
    stride = min(max(stride, 1), 8)
    taps = np.arange(-int(3 * stride), int(3 * stride) + 1) / stride
    kernel = np.sinc(taps) * np.sinc(taps / 3)
    return (kernel / kernel.sum()).astype(np.float32)


def _correct(child: Specimen, affine: Affine, fit: Array, valid: Array) -> tuple[Affine, float]:
    """Turn the fitted weights of the gradients back into a move of the sampling points."""
    if fit[0] < 0.2 or valid.sum() < 8:
        return affine, 0.0
    shift, slopes = fit[7:9] / fit[0], fit[9:13].reshape(2, 2).T / fit[0]
    correction = np.eye(3)
    correction[:2, :2] += slopes / child.pyramid[0].shape[::-1]
    correction[:2, 2] = shift - slopes.sum(axis=1) / 2
    moved = np.abs(transform(correction - np.eye(3), child.blocks.corners[valid])).max()
    to_luma, error = child.to_level(0), float(moved) * min(1, scale_of(affine))
    return (affine @ np.linalg.inv(to_luma) @ correction @ to_luma, error) if error < 4 else (affine, 0.0)
