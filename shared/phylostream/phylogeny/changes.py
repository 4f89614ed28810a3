"""Measure the edits between a parent and its child."""

import math

import cv2
import numpy as np

from phylostream.geometry import Affine, Array, Size, corners, transform
from phylostream.phylogeny import fitting
from phylostream.phylogeny.edits import Box, Edits
from phylostream.phylogeny.quantization import jpeg_quality
from phylostream.phylogeny.registration import scale_of
from phylostream.phylogeny.specimens import Specimen
from phylostream.phylogeny.wording import summarize

# The least changes that are reported; anything smaller may be an error of measurement.
LEAST_ROTATION = 0.15
LEAST_STRETCH = 0.012
LEAST_TONE = 0.025
LEAST_SATURATION = 0.08
LEAST_CAST = 3.0
LEAST_DIFFERENCE = 13  # levels of 255, in an overview, for a pixel to count as altered
LEAST_AREA = 8  # of such pixels
MOST_BOXES = 8
SAMPLES = 1200  # pixels to which the change of tone and colour is fitted

_POWERS = np.vander(np.arange(-128, 128) / 128, 4, increasing=True).T


def describe(parent: Specimen, child: Specimen, affine: Affine) -> Edits:
    """The edits, given the map from the parent's pixels to the child's."""
    edits = _geometry(parent.size, child.size, affine) | _appearance(parent, child, affine)
    same_pixels = parent.size == child.size and np.array_equal(parent.pyramid[0], child.pyramid[0])
    if parent.format != child.format or not same_pixels:
        quality = jpeg_quality(child.steps) if child.coding == "jpeg" else None
        edits["reencoded"] = {"format": child.format, "parent_format": parent.format, "quality": quality}
    edits["summary"] = summarize(edits, parent.size, child.size)
    return edits


def _geometry(parent: Size, child: Size, affine: Affine) -> Edits:
    scale, mirrored = scale_of(affine), bool(np.linalg.det(affine) < 0)
    edits: Edits = {"scale": round(scale, 3)}
    (a, b), (c, d) = affine[:2, :2] * [-1 if mirrored else 1, 1]
    stretch, rotation = math.hypot(a, c) / math.hypot(b, d), round(math.degrees(math.atan2(b - c, a + d)), 1)
    if abs(stretch - 1) > LEAST_STRETCH:
        edits["stretch"] = round(stretch, 3)
    if abs(rotation) > LEAST_ROTATION:
        edits["rotation"] = 180.0 if rotation == -180 else rotation
    if mirrored:
        edits["mirror"] = True
    kept = _box(_side_middles(np.linalg.inv(affine), child), parent, slack=0.75 * max(1, 1 / scale))
    if (kept["width"], kept["height"]) != parent:
        edits["crop"] = kept
    old, (width, height) = _box(_side_middles(affine, parent), child, slack=1.5 * max(1, scale)), child
    right, bottom = old["x"] + old["width"], old["y"] + old["height"]
    margins = [
        Box(x=0, y=0, width=width, height=old["y"]),
        Box(x=0, y=bottom, width=width, height=height - bottom),
        Box(x=0, y=old["y"], width=old["x"], height=old["height"]),
        Box(x=right, y=old["y"], width=width - right, height=old["height"]),
    ]
    if added := [box for box in margins if box["width"] and box["height"]]:
        edits["added"] = added
    return edits


def _side_middles(affine: Affine, size: Size) -> Array:
    """Unlike the corners, these still span the right box after a slight rotation."""
    outline = corners(size)
    return transform(affine, (outline + np.roll(outline, 1, axis=0)) / 2)


def _box(points: Array, size: Size, slack: float = 0) -> Box:
    """The box round some points, within an image; a side within `slack` of the image's is taken to be on it."""
    low, high = (points.min(axis=0) + 0.5).clip(0, size), (points.max(axis=0) + 0.5).clip(0, size)
    x, y = (round(side) if side > slack else 0 for side in low.tolist())
    right, bottom = (round(side) if side < end - slack else end for side, end in zip(high.tolist(), size, strict=True))
    return Box(x=x, y=y, width=right - x, height=bottom - y)


def _appearance(parent: Specimen, child: Specimen, affine: Affine) -> Edits:
    """Compare the two overviews, on the pixels of the coarser one."""
    between = child.to_overview @ affine @ np.linalg.inv(parent.to_overview)
    in_child = scale_of(between) <= 1
    if in_child:
        new, old, covered = _overlay(child.overview, parent.overview, between)
    else:
        old, new, covered = _overlay(parent.overview, child.overview, np.linalg.inv(between))
    step = max(2, round(math.sqrt(covered.size / SAMPLES)))
    sampled = covered[::step, ::step] > 0
    if sampled.sum() < 16:
        return {}
    before, after = (image[::step, ::step][sampled].T[:3].astype(np.float32, order="C") - 128 for image in (old, new))
    level, weights = before[0] / 128, 1 / (1 + np.square((after[0] - before[0]) / 40)) ** 2
    columns = np.array([np.ones_like(level), level, level * level, level * level * level, before[1], before[2]])
    for _ in range(3):
        fit, left = fitting.regress(columns, after, weights)
        errors = np.square(left).sum(axis=0)
        usual = float(np.partition(errors, len(errors) // 2)[len(errors) // 2])
        weights = 1 / (1 + np.square(errors / (6 * usual + 9)))
    edits = _tone_and_colour(before, after, weights)

    luma, red, blue, _ = cv2.split(old)
    curves = (fit[:, :4] @ _POWERS + 128.5).clip(0, 255).astype(np.uint8)
    unexplained = []
    for curve, (of_red, of_blue), channel in zip(curves, fit[:, 4:].tolist(), cv2.split(new), strict=False):
        tint = cv2.addWeighted(red, of_red, blue, of_blue, 128 * (1 - of_red - of_blue))
        unexplained.append(cv2.absdiff(cv2.addWeighted(cv2.LUT(luma, curve), 1, tint, 1, -128), channel))
    difference = cv2.addWeighted(unexplained[0], 1, cv2.add(*unexplained[1:]), 0.6, 0)
    # Edges differ with every resampling, so more is forgiven beside them.
    edges = cv2.morphologyEx(luma, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    changed = (cv2.addWeighted(difference, 1, edges, -0.22, 0) > int(LEAST_DIFFERENCE + 2.5 * math.sqrt(usual))) & (
        covered > 0
    )
    to_child = np.linalg.inv(child.to_overview) @ (np.eye(3) if in_child else between)
    if altered := [_box(transform(to_child, outline), child.size) for outline in _regions(changed)]:
        edits["altered"] = altered
    return edits


def _overlay(coarse: Array, fine: Array, affine: Affine) -> tuple[Array, Array, Array]:
    """Both on the pixels of `coarse`, about equally blurred, and the mask of where `fine` reaches."""
    size, outline = coarse.shape[1::-1], transform(affine, corners((fine.shape[1], fine.shape[0])))
    fine = cv2.GaussianBlur(fine, (0, 0), min(8, math.sqrt(max(0.9 / scale_of(affine) ** 2 - 0.45, 0.1))))
    warped = cv2.warpAffine(fine, affine[:2], size, borderMode=cv2.BORDER_REPLICATE)
    covered = np.zeros(coarse.shape[:2], np.uint8)
    cv2.fillConvexPoly(covered, np.rint(outline).astype(np.int32), (1,))
    return cv2.GaussianBlur(coarse, (0, 0), 0.75), warped, cv2.erode(covered, np.ones((5, 5), np.uint8))


def _tone_and_colour(before: Array, after: Array, weights: Array) -> Edits:
    edits: Edits = {}
    lumas = np.array([before[0], after[0]]) + 128
    means = fitting.mean(lumas, weights)
    spreads = np.sqrt(fitting.mean(np.square(lumas - means[:, None]), weights))
    brightness, contrast = (float((new + 0.5) / (old + 0.5)) for old, new in (means, spreads))
    if max(abs(brightness - 1), abs(contrast - 1)) > LEAST_TONE:
        edits["tone"] = {"brightness": round(brightness, 2), "contrast": round(contrast, 2)}
    vividness, shared = (fitting.mean((before[1:] * other[1:]).sum(axis=0), weights) for other in (before, after))
    gain = max(0.0, float(shared / vividness)) if vividness > 9 else contrast
    cast = math.sqrt(fitting.mean(np.square(after[1:] - gain * before[1:]).sum(axis=0), weights))
    # More contrast deepens the colours by as much, which is no change of saturation.
    saturation = gain / contrast
    if abs(saturation - 1) > LEAST_SATURATION or cast > LEAST_CAST:
        edits["colour"] = {"saturation": round(saturation, 2), "cast": round(cast, 1)}
    return edits


def _regions(changed: Array) -> list[Array]:
    """The corners of a box round each cluster of changed pixels, largest first."""
    if np.count_nonzero(changed) < LEAST_AREA:
        return []
    reach = max(changed.shape) // 50 * 2 + 3  # joins the letters of a word and the words of a line
    count, labels = cv2.connectedComponents(cv2.dilate(changed.view(np.uint8), np.ones((reach, reach), np.uint8)))
    points, labels = np.argwhere(changed)[:, ::-1], labels[changed]
    areas = np.bincount(labels, minlength=count)
    largest = [label for label in np.argsort(-areas, kind="stable")[:MOST_BOXES] if areas[label] >= LEAST_AREA]
    boxes = [cv2.boundingRect(points[labels == label].astype(np.int32)) for label in largest]
    return [corners((width, height)) + np.array([x, y]) for x, y, width, height in boxes]
