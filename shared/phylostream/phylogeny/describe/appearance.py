"""Compare how two aligned copies look: their tone and colour overall, and the places where they differ."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from phylostream.geometry import Affine, Array, corners, transform
from phylostream.phylogeny import least_squares
from phylostream.phylogeny.align.tracking import scale_of
from phylostream.phylogeny.decode.decoded import DecodedImage
from phylostream.phylogeny.describe.edits import Edits

SAMPLES = 1200  # pixels to which the change of tone and colour is fitted
# The least changes that are reported; anything smaller may be an error of measurement.
LEAST_TONE = 0.025
LEAST_SATURATION = 0.08
LEAST_CAST = 3.0
LEAST_DIFFERENCE = 13  # levels of 255, for a pixel to count as altered
EDGE_SLACK = 0.3  # edges differ with every resampling, so this share of the local contrast is forgiven besides

_CLIPPING_SLACK = np.interp(np.arange(256), [10, 45, 215, 245], [16, 0, 0, 16])  # no cubic follows a clipped curve
_POWERS = np.vander(np.arange(-128, 128) / 128, 4, increasing=True).T


@dataclass(frozen=True, eq=False)
class Appearance:
    """The masks have the shape of the child's overview."""

    edits: Edits  # tone and colour
    covered: Array  # where the parent has something to compare
    changed: Array  # where no change of tone and colour explains the child


def compare(parent: DecodedImage, child: DecodedImage, affine: Affine) -> Appearance:
    """`affine` maps the parent's pixels to the child's."""
    between = child.to_overview @ affine @ np.linalg.inv(parent.to_overview)
    old, new, covered = _overlay(parent.overview, child.overview, between)
    step = max(2, round(math.sqrt(covered.size / SAMPLES)))
    sampled = covered[::step, ::step]
    if sampled.sum() < 16:
        return Appearance({}, covered, np.zeros_like(covered))
    before, after = (image[::step, ::step][sampled].T[:3].astype(np.float32, order="C") - 128 for image in (old, new))
    level, weights = before[0] / 128, 1 / (1 + np.square((after[0] - before[0]) / 40)) ** 2
    columns = np.array([np.ones_like(level), level, level * level, level * level * level, before[1], before[2]])
    for _ in range(3):
        fit, left = least_squares.regress(columns, after, weights)
        errors = np.square(left).sum(axis=0)
        usual = float(np.partition(errors, len(errors) // 2)[len(errors) // 2])
        weights = 1 / (1 + np.square(errors / (6 * usual + 9)))

    luma, red, blue, _ = cv2.split(old)
    # A cubic runs wild beyond the levels that it was fitted to, so there the curve goes on straight.
    seen = np.arange(256).clip(*(np.sort(before[0][weights > 0.5])[[2, -3]] + 128).astype(int))
    curves = (fit[:, :4] @ _POWERS)[:, seen] + np.outer([1, 0, 0], np.arange(256) - seen)
    unexplained = []
    for curve, (of_red, of_blue), channel in zip(curves, fit[:, 4:].tolist(), cv2.split(new), strict=False):
        toned = cv2.LUT(luma, (curve + 128.5).clip(0, 255).astype(np.uint8))
        tint = cv2.addWeighted(red, of_red, blue, of_blue, 128 * (1 - of_red - of_blue))
        unexplained.append(cv2.absdiff(cv2.addWeighted(toned, 1, tint, 1, -128), channel))
    # Strong colours clip in one channel or another, and lose their edges to chroma subsampling.
    push = max(0, np.ptp(curves[0]) / 255 - 1, fit[1, 4] - 1, fit[2, 5] - 1)
    vivid = cv2.add(cv2.absdiff(red, np.full_like(red, 128)), cv2.absdiff(blue, np.full_like(blue, 128)))
    edges = cv2.morphologyEx(luma, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    difference = cv2.addWeighted(unexplained[0], 1, cv2.add(unexplained[1], unexplained[2]), 0.5, 0)
    excess = cv2.subtract(difference, cv2.addWeighted(edges, EDGE_SLACK, vivid, 0.12 + min(float(push), 0.5), 0))
    limits = LEAST_DIFFERENCE + 2.5 * math.sqrt(usual) + _CLIPPING_SLACK + 0.3 * np.abs(np.arange(256) - seen)
    changed = (excess > cv2.LUT(luma, limits.clip(max=255).astype(np.uint8))) & covered
    return Appearance(_tone_and_colour(before, after, weights), covered, changed)


def _overlay(parent: Array, child: Array, affine: Affine) -> tuple[Array, Array, Array]:
    """Both on the child's pixels and about equally blurred, and the mask of where the parent reaches."""
    scale, size = scale_of(affine), (child.shape[1], child.shape[0])
    blur = 1.1 * max(1, scale)  # in the child's pixels, counting the 0.6 or so that each overview has already
    parent_blur, child_blur = (min(8, math.sqrt(wanted**2 - 0.6**2)) for wanted in (blur / scale, blur))
    old = cv2.warpAffine(_blurred(parent, parent_blur), affine[:2], size, borderMode=cv2.BORDER_REPLICATE)
    covered, rim = np.zeros(child.shape[:2], np.uint8), np.ones((2 * round(2 * min(blur, 8)) + 1,) * 2, np.uint8)
    outline = transform(affine, corners((parent.shape[1], parent.shape[0])))
    cv2.fillConvexPoly(covered, np.rint(outline).astype(np.int32), (1,))
    # Near either image's border the blur has mixed in different things.
    inner = cv2.erode(covered, rim, borderType=cv2.BORDER_CONSTANT, borderValue=(0,))
    return old, _blurred(child, child_blur), inner > 0


def _blurred(image: Array, spread: float) -> Array:
    return cv2.GaussianBlur(image, (2 * round(2.2 * spread) + 1,) * 2, spread)


def _tone_and_colour(before: Array, after: Array, weights: Array) -> Edits:
    edits: Edits = {}
    lumas = np.array([before[0], after[0]]) + 128
    means = least_squares.mean(lumas, weights)
    spreads = np.sqrt(least_squares.mean(np.square(lumas - means[:, None]), weights))
    brightness, contrast = (float((new + 0.5) / (old + 0.5)) for old, new in (means, spreads))
    if max(abs(brightness - 1), abs(contrast - 1)) > LEAST_TONE:
        edits["tone"] = {"brightness": round(brightness, 2), "contrast": round(contrast, 2)}
    vividness, shared = (least_squares.mean((before[1:] * other[1:]).sum(axis=0), weights) for other in (before, after))
    gain = max(0.0, float(shared / vividness)) if vividness > 9 else contrast
    cast = math.sqrt(least_squares.mean(np.square(after[1:] - gain * before[1:]).sum(axis=0), weights))
    # More contrast deepens the colours by as much, which is no change of saturation.
    saturation = gain / contrast
    if abs(saturation - 1) > LEAST_SATURATION or cast > LEAST_CAST + 0.08 * math.sqrt(vividness):
        edits["colour"] = {"saturation": round(saturation, 2), "cast": round(cast, 1)}
    return edits
