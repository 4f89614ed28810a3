"""Read a candidate parent's luma under a child's blocks."""

import functools
from collections.abc import Sequence

import cv2
import numpy as np

from phylostream.geometry import Array
from phylostream.phylogeny.align.tracking import scale_of
from phylostream.phylogeny.decode.blocks import COUNT, SIDE
from phylostream.phylogeny.decode.decoded import DecodedImage

SNAP = 0.25  # a map within this many pixels of moving whole pixels is taken to do just that
ALIASING = 1.15  # a parent this much finer than the child is low-passed before it is sampled
HEADROOM = 1.5  # the level of the parent that is read is at least this much finer than the child, if any is
CENTRE = (SIDE - 1) / 2
REACH = 4.5  # pixels from a patch's centre that the parent must cover

_PATCH = np.mgrid[:SIDE, :SIDE][::-1].reshape(2, -1).astype(np.float32)


def snapped(maps: Array, sizes: Array) -> tuple[Array, Array]:
    """The maps from images of these sizes, made exact where they move whole pixels, and which those are."""
    whole = np.rint(maps)
    slack = (maps - whole)[:, :2, :2] * sizes[:, None] / 2
    shift = maps[:, :2, 2] + slack.sum(axis=2)
    whole[:, :2, 2] = np.rint(shift)
    near = (np.abs(shift - whole[:, :2, 2]) + np.abs(slack).sum(axis=2) < SNAP).all(axis=1)
    near &= np.abs(whole[:, :2, :2]).sum(axis=(1, 2)) == 2
    return np.where(near[:, None, None], whole, maps), near


def sample(parents: Sequence[DecodedImage], corners: Array, maps: Array) -> tuple[Array, Array]:
    """Each parent's luma, less 128, under the patches at `corners` (c, COUNT, 2); and whether it covers them."""
    levels = [parent.level_for(scale_of(affine) / HEADROOM) for parent, affine in zip(parents, maps, strict=True)]
    sources = [parent.pyramid[level] for parent, level in zip(parents, levels, strict=True)]
    to_levels = np.array([parent.to_level(level) for parent, level in zip(parents, levels, strict=True)])
    to_sources = (to_levels @ maps).astype(np.float32)
    linear = to_sources[:, :2, :2]
    starts, offsets = linear @ corners.mT + to_sources[:, :2, 2:], linear @ _PATCH

    samples = np.empty((len(parents), COUNT, SIDE**2), np.float32)
    for number, (source, strides) in enumerate(zip(sources, np.linalg.norm(linear, axis=2).tolist(), strict=True)):
        if max(strides) > ALIASING:
            across, down = (_low_pass(round(stride, 2)) for stride in strides)
            source = cv2.sepFilter2D(source, -1, across, down)
        x, y = starts[number, ..., None] + offsets[number, :, None]
        samples[number] = cv2.remap(source, x, y, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
    samples -= 128

    centres = starts + CENTRE * linear.sum(axis=2, keepdims=True)
    reach = REACH * np.abs(linear).sum(axis=2, keepdims=True)
    limits = np.array([source.shape[::-1] for source in sources])[..., None] - 1
    return samples, ((centres >= reach) & (centres <= limits - reach)).all(axis=1)


@functools.lru_cache(maxsize=256)
def _low_pass(stride: float) -> Array:
    """A Lanczos kernel for taking every `stride`th pixel."""
    stride = min(max(stride, 1), 8)
    taps = np.arange(-int(3 * stride), int(3 * stride) + 1) / stride
    kernel = np.sinc(taps) * np.sinc(taps / 3)
    return (kernel / kernel.sum()).astype(np.float32)
