"""Measure the edits between a parent and its child."""

import math

import cv2
import numpy as np

from phylostream.geometry import Affine, Array, Size, corners, transform
from phylostream.phylogeny.align.tracking import scale_of
from phylostream.phylogeny.decode.decoded import DecodedImage
from phylostream.phylogeny.decode.quantization import jpeg_quality
from phylostream.phylogeny.describe import appearance
from phylostream.phylogeny.describe.appearance import Appearance
from phylostream.phylogeny.describe.edits import Box, Edits
from phylostream.phylogeny.describe.wording import summarize

# The least changes that are reported; anything smaller may be an error of measurement.
LEAST_ROTATION = 0.15
LEAST_STRETCH = 0.012
LEAST_AREA = 12  # in pixels of an overview
MOST_BOXES = 8


def describe(parent: DecodedImage, child: DecodedImage, affine: Affine) -> Edits:
    """The edits, given the map from the parent's pixels to the child's."""
    edits, looks, to_child = _shape(affine), appearance.compare(parent, child, affine), np.linalg.inv(child.to_overview)
    scale, changed = scale_of(affine), looks.changed.copy()

    # Margins are in the child's pixels: left, top, right and bottom.
    beyond = _margins(transform(affine, _side_middles(np.zeros(4), parent.size)), child.size, 1.5 * max(1, scale))
    bands = _bands(looks)
    painted = np.rint(bands * np.tile(to_child.diagonal()[:2], 2)).astype(int)
    # A band on one side may lie over the picture. One that runs on beyond the parent, or round it, was put beside it.
    beside = (painted > 0) & ((beyond > 0) | (np.count_nonzero(painted + beyond) > 2))
    added = np.where(beside, np.maximum(painted, beyond), beyond)
    kept = transform(np.linalg.inv(affine), _side_middles(added * beside, child.size))
    if (cropped := _margins(kept, parent.size, 0.75 * max(1, 1 / scale))).any():
        edits["crop"] = _inside(cropped, parent.size)
    edits |= looks.edits
    if added.any():
        edits["added"] = _strips(added, child.size)

    left, top, right, bottom = bands + 2 * (bands > 0)
    changed[:top] = changed[len(changed) - bottom :] = changed[:, :left] = changed[:, changed.shape[1] - right :] = 0
    regions = [_inside(_margins(transform(to_child, outline), child.size), child.size) for outline in _regions(changed)]
    if altered := _strips(painted * ~beside, child.size) + regions:
        edits["altered"] = altered

    if parent.format != child.format or not np.array_equal(parent.pyramid[0], child.pyramid[0]):
        quality = jpeg_quality(child.steps) if child.coding == "jpeg" else None
        edits["reencoded"] = {"format": child.format, "parent_format": parent.format, "quality": quality}
    edits["summary"] = summarize(edits, parent.size, child.size)
    return edits


def _shape(affine: Affine) -> Edits:
    edits: Edits = {"scale": round(scale_of(affine), 3)}
    mirrored = bool(np.linalg.det(affine) < 0)
    (a, b), (c, d) = affine[:2, :2] * [-1 if mirrored else 1, 1]
    stretch, rotation = math.hypot(a, c) / math.hypot(b, d), round(math.degrees(math.atan2(b - c, a + d)), 1)
    if abs(stretch - 1) > LEAST_STRETCH:
        edits["stretch"] = round(stretch, 3)
    if abs(rotation) > LEAST_ROTATION:
        edits["rotation"] = 180.0 if rotation == -180 else rotation
    if mirrored:
        edits["mirror"] = True
    return edits


def _side_middles(margins: Array, size: Size) -> Array:
    """Of the box inside these margins. Unlike its corners, they still span it after a slight rotation."""
    (left, top), (right, bottom) = margins[:2] - 0.5, size - margins[2:] - 0.5
    x, y = (left + right) / 2, (top + bottom) / 2
    return np.array([[left, y], [x, top], [right, y], [x, bottom]])


def _margins(points: Array, size: Size, slack: float = 0) -> Array:
    """What an image has beyond the box round some points, where that is more than `slack`."""
    margins = np.concatenate([points.min(axis=0) + 0.5, size - points.max(axis=0) - 0.5]).clip(0, size * 2)
    return np.rint(margins * (margins > slack)).astype(int)


def _inside(margins: Array, size: Size) -> Box:
    left, top, right, bottom = margins.tolist()
    return Box(x=left, y=top, width=max(0, size[0] - left - right), height=max(0, size[1] - top - bottom))


def _strips(margins: Array, size: Size) -> list[Box]:
    (left, top, right, bottom), (width, height) = margins.tolist(), size
    strips = [
        Box(x=0, y=0, width=width, height=top),
        Box(x=0, y=height - bottom, width=width, height=bottom),
        Box(x=0, y=top, width=left, height=height - top - bottom),
        Box(x=width - right, y=top, width=right, height=height - top - bottom),
    ]
    return [strip for strip in strips if strip["width"] > 0 and strip["height"] > 0]


def _bands(looks: Appearance) -> Array:
    """How far in from each side most of the picture is changed, as under a caption bar or a frame."""
    depths = np.zeros(4, int)
    if np.count_nonzero(looks.changed) > min(looks.changed.shape):
        for axis in (0, 1):
            surplus = looks.changed.sum(axis=axis) - 0.5 * looks.covered.sum(axis=axis)
            for side, lines in ((axis, surplus), (axis + 2, surplus[::-1])):
                running = np.cumsum(lines[: len(lines) * 9 // 20])
                depths[side] = running.argmax() if running.max(initial=0) > 0 else 0
    return depths


def _regions(changed: Array) -> list[Array]:
    """The corners of a box round each cluster of changed pixels, largest first."""
    if np.count_nonzero(changed) < LEAST_AREA:
        return []
    reach = max(changed.shape) // 50 * 2 + 3  # joins the letters of a word and the words of a line
    _, labels = cv2.connectedComponents(cv2.dilate(changed.view(np.uint8), np.ones((reach, reach), np.uint8)))
    points, labels = np.argwhere(changed)[:, ::-1], labels[changed]
    areas = np.bincount(labels)
    largest = [label for label in np.argsort(-areas, kind="stable")[:MOST_BOXES] if areas[label] >= LEAST_AREA]
    boxes = [cv2.boundingRect(points[labels == label].astype(np.int32)) for label in largest]
    return [corners((width, height)) + np.array([x, y]) for x, y, width, height in boxes if min(width, height) > 2]
