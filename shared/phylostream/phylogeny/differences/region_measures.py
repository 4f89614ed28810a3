"""Measure a region for the network that says what it is."""

import math
from collections.abc import Sequence
from itertools import pairwise

import cv2
import numpy as np

from phylostream.geometry import Affine, Array, transform
from phylostream.phylogeny.align.tracking import scale_of
from phylostream.phylogeny.decode.decoded import DecodedImage
from phylostream.phylogeny.differences.regions import Region
from phylostream.phylogeny.differences.superposition import Superposition
from phylostream.phylogeny.differences.surprise import USUAL, Surprise, lumas_together

CLOSE_UP = 112  # the most pixels a side of a region that are looked at in the finest detail
SEAM_SIDE = 256  # the most pixels a side in which a region's outline is traced
MARGIN = 5  # pixels round a region that are measured as its surroundings

ZONES = ("inside", "rim", "core", "around")
LOOKS = ("slope", "log_slope", "luma", "vividness", "extreme")
SIDES = ("old", "new")
CLOSE_LOOKS = ("slope", "roughness", "level", "peaks", "grid", "white", "black", "spread")
_SETTING = (*USUAL, "is_filtered", "searched_finely", "view_scale", "view_side", "regions", "bands")
_SHAPES = ("is_band", "area", "width", "height", "fill", "off_centre", "down", "gap_across", "gap_down")
_DIFFERENCES = ("luma", "colour", "signed", "detail", "level", "fine", "same_slope")
_PLANES = (*(f"{side}_{look}" for side in SIDES for look in LOOKS), *_DIFFERENCES)
_ZONE_MEASURES = (
    *(f"{zone}.{plane}" for zone in ZONES for plane in _PLANES),
    *(f"{side}_{name}" for side in SIDES for name in ("luma_spread", "colour_spread", "stands_out", "hue_stands_out")),
    "same_luma",
    "solidity",
)
_CLOSE_MEASURES = (*(f"{side}_{look}" for side in SIDES for look in CLOSE_LOOKS), "same_slope", "magnification")
_SEAM_MEASURES = (
    *(f"seam.{line}.{name}" for line in ("outer", "on", "inner", "deep") for name in ("old", "new", "steeper")),
    "seam.magnification",
)
COLUMNS = (*_SETTING, *_SHAPES, *_ZONE_MEASURES, *(f"close.{name}" for name in _CLOSE_MEASURES), *_SEAM_MEASURES)

_LOGARITHM = np.rint(40 * np.log1p(np.arange(256))).astype(np.uint8)
_CROSS = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
_SQUARE = np.ones((3, 3), np.uint8)


def measure_regions(
    old: DecodedImage, new: DecodedImage, affine: Affine, laid: Superposition, found: Surprise, regions: list[Region]
) -> Array:
    """Shape (regions, COLUMNS)."""
    if not regions:
        return np.zeros((0, len(COLUMNS)), np.float32)
    bounds = cv2.boundingRect(laid.covered.view(np.uint8))
    setting = _setting(laid, found, regions)
    rows = [
        [
            *setting,
            *_shape(region, bounds),
            *_zones(region, laid, found),
            *_close_up(old, new, affine, laid, region),
            *_seam(old, new, affine, laid, region),
        ]
        for region in regions
    ]
    return np.array(rows, np.float32)


def _setting(laid: Superposition, found: Surprise, regions: list[Region]) -> list[float]:
    return [
        *found.usual,
        laid.is_filtered,
        found.fine is not None,
        abs(math.log(scale_of(laid.between))),
        math.log(max(laid.covered.shape)),
        math.log(len(regions)),
        sum(region.is_band for region in regions),
    ]


def _shape(region: Region, bounds: Sequence[int]) -> list[float]:
    """Its size, and its place within the `bounds` of what both copies show."""
    (height, width), area = region.mask.shape, np.count_nonzero(region.mask)
    x, y, across, down = region.x - bounds[0], region.y - bounds[1], bounds[2], bounds[3]
    return [
        region.is_band,
        math.log(area),
        math.log(width / across),
        math.log(height / down),
        area / region.mask.size,
        abs((x + width / 2) / across - 0.5),
        (y + height / 2) / down,
        math.log1p(max(0, min(x, across - x - width))),
        math.log1p(max(0, min(y, down - y - height))),
    ]


def _zones(region: Region, laid: Superposition, found: Surprise) -> Array:
    """How each copy looks in the region, along its rim, in its core and around it.

    Whatever was put in has an outline along the rim, and differs from its surroundings; what it covered has not.
    """
    rows, columns = region.window
    top, left = max(0, rows.start - MARGIN), max(0, columns.start - MARGIN)
    window = np.s_[top : rows.stop + MARGIN, left : columns.stop + MARGIN]
    covered = laid.covered[window]
    inside = np.zeros(covered.shape, np.uint8)
    inside[rows.start - top : rows.stop - top, columns.start - left : columns.stop - left] = region.mask
    residual = laid.residual[(slice(None), *window)]
    luma_change, colour_change = np.abs(residual[0]), np.abs(residual[1]) + np.abs(residual[2])
    # Surprise spreads beyond a strong change, so the outline is drawn round the change itself.
    change = (luma_change + colour_change) * inside
    solid = cv2.morphologyEx((change > 0.3 * change.sum() / inside.sum()).view(np.uint8), cv2.MORPH_CLOSE, _SQUARE)
    cv2.fillPoly(solid, cv2.findContours(solid, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0], (1,))
    core = cv2.erode(solid, _SQUARE, iterations=2)
    around = (cv2.dilate(solid, _SQUARE, iterations=MARGIN - 1) > cv2.dilate(solid, _SQUARE)) & covered
    zones = np.array([inside, solid - core, core, around], np.float32).reshape(len(ZONES), -1)
    zones /= zones.sum(axis=1, keepdims=True) + 1e-3

    planes, slopes, colours = [], [], []
    for picture in (laid.old, laid.new):
        luma, red, blue, extreme = pixels = picture[(slice(None), *window)].astype(np.float32)
        slopes.append([cv2.Sobel(luma, -1, across, 1 - across, ksize=1) for across in (0, 1)])
        slope = cv2.magnitude(*slopes[-1])
        planes += [slope / 16, np.log(slope + 1), luma / 128, cv2.magnitude(red - 128, blue - 128) / 32, extreme / 255]
        colours.append(pixels[:3].reshape(3, -1))
    same_slope = (slopes[0][0] * slopes[1][0] + slopes[0][1] * slopes[1][1]) / (
        256 * planes[0] * planes[len(LOOKS)] + 4
    )
    fine = np.zeros_like(same_slope) if found.fine is None else found.fine[window]
    surprises = np.log(np.maximum([found.detail[window], found.level[window], fine], 0.05))
    planes += [np.log1p(luma_change), np.log1p(colour_change), np.arcsinh(residual[0] / 8), *surprises, same_slope]
    means = zones @ np.array(planes).reshape(len(planes), -1).T

    contrasts, centred = [], []
    for pixels in colours:
        middle, outside = pixels @ zones[0], pixels @ zones[-1]
        centred.append(pixels - middle[:, None])
        spread, gap = np.sqrt(np.square(centred[-1]) @ zones[0]), np.abs(middle - outside)
        contrasts += [spread[0], spread[1] + spread[2], gap[0], gap[1] + gap[2]]
    same_luma = (centred[0][0] * centred[1][0]) @ zones[0] / (contrasts[0] * contrasts[4] + 1)
    return np.concatenate([means.ravel(), np.log1p(contrasts), [same_luma, core.sum() / (solid.sum() + 1)]])


def _close_up(old: DecodedImage, new: DecodedImage, affine: Affine, laid: Superposition, region: Region) -> Array:
    """The texture of the region's middle at the finest resolution that both have: strokes, tiles, or a blur."""
    level = new.level_for(max(scale_of(affine), max(new.size) / 1100))
    to_level = new.to_level(level) @ np.linalg.inv(laid.to_view)
    extent, limits = np.array(region.mask.shape[::-1]), np.array(new.pyramid[level].shape[::-1])
    size = np.minimum(np.rint((0.8 * extent - 1) * to_level[0, 0]).clip(6, CLOSE_UP), limits).astype(int)
    middle = transform(to_level, (extent - 1) / 2 + [region.x, region.y])
    x, y = np.rint(middle - size / 2).clip(0, limits - size).astype(int).tolist()
    lumas = np.array(lumas_together(old, new, affine, level, (x, y, *size.tolist())), np.float32)
    across, down = np.diff(lumas[:, 1:], axis=2), np.diff(lumas[:, :, 1:], axis=1)
    steps = np.abs(across), np.abs(down)
    slopes = (steps[0] + steps[1]).reshape(2, -1)
    slope = slopes.mean(axis=1) + 0.3
    # A mosaic's edges fall in a few whole columns and rows.
    grid = (steps[0].mean(axis=1).std(axis=1) + steps[1].mean(axis=2).std(axis=1)) / slope
    flat = lumas.reshape(2, -1)
    looks = [
        np.log(slope),
        np.log((np.abs(np.diff(across, axis=2)).mean(axis=(1, 2)) + 0.1) / slope),
        (slopes < 2.5).mean(axis=1),
        np.log(np.sqrt(np.square(slopes).mean(axis=1) + 0.1) / slope),
        grid,
        np.sqrt((flat > 232).mean(axis=1)),
        np.sqrt((flat < 22).mean(axis=1)),
        np.log1p(flat.std(axis=1)),
    ]
    same_slope = np.vdot(*across) / (np.linalg.norm(across[0]) * np.linalg.norm(across[1]) + 1)
    return np.append(np.transpose(looks), [same_slope, math.log(to_level[0, 0])])


def _seam(old: DecodedImage, new: DecodedImage, affine: Affine, laid: Superposition, region: Region) -> Array:
    """How steep each copy is along the exact outline of the change, and just outside and inside it."""
    from_view = np.linalg.inv(laid.to_view)
    level = new.level_for(max(scale_of(affine), 2 * from_view[0, 0] * max(region.mask.shape) / SEAM_SIDE))
    to_level, corner = new.to_level(level) @ from_view, np.array([region.x, region.y])
    limits = np.array(new.pyramid[level].shape[::-1])
    start = transform(to_level, corner - 2).clip(0, limits - 4).astype(int)
    size = transform(to_level, corner + region.mask.shape[::-1] + 2).clip(start + 4, limits).astype(int) - start
    lumas = lumas_together(old, new, affine, level, (*start.tolist(), *size.tolist()))
    to_window = to_level @ [[1, 0, region.x], [0, 1, region.y], [0, 0, 1]]
    inside = cv2.warpAffine(region.mask.view(np.uint8), to_window[:2] - np.c_[np.zeros((2, 2)), start], size.tolist())
    change = cv2.absdiff(*lumas)
    least = 3 + max(0.2 * cv2.mean(change, inside)[0], 2 * cv2.mean(change, 1 - inside)[0])
    solid = cv2.morphologyEx((change > least) * inside, cv2.MORPH_CLOSE, _SQUARE, iterations=2)
    cv2.fillPoly(solid, cv2.findContours(solid, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0], (1,))
    shells = [cv2.dilate(solid, _SQUARE, iterations=3), cv2.dilate(solid, _SQUARE)]
    shells += [cv2.erode(solid, _SQUARE, iterations=depth) for depth in (1, 3, 6)]
    slopes = [cv2.LUT(cv2.morphologyEx(luma, cv2.MORPH_GRADIENT, _CROSS), _LOGARITHM) for luma in lumas]
    planes = cv2.merge([*slopes, cv2.compare(slopes[1], slopes[0], cv2.CMP_GT)])
    means = [cv2.mean(planes, outer - inner)[:3] for outer, inner in pairwise(shells)]
    return np.append(np.divide(means, 40), math.log(to_level[0, 0]))
