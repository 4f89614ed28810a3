"""Measure the edits between a parent and its child."""

import math
from dataclasses import dataclass, field

import cv2
import numpy as np

from phylostream.geometry import Affine, Array, Size, corners, transform
from phylostream.phylogeny.align.tracking import scale_of
from phylostream.phylogeny.decode.decoded import DecodedImage
from phylostream.phylogeny.decode.quantization import jpeg_quality
from phylostream.phylogeny.decode.renderings import facing
from phylostream.phylogeny.describe import appearance, boxes
from phylostream.phylogeny.describe.borders import BOTTOM, LEFT, RIGHT, TOP, border_patches
from phylostream.phylogeny.describe.edits import Box, Edits, Patch
from phylostream.phylogeny.describe.wording import in_words
from phylostream.phylogeny.differences.recognition import KINDS, NEW, OLD, SCRUTINY, UNMARKED, Difference, differ
from phylostream.phylogeny.differences.regions import Region
from phylostream.phylogeny.differences.superposition import Superposition
from phylostream.phylogeny.measure.sampling import snapped

# The least changes that are reported; anything smaller may be an error of measurement.
LEAST_ROTATION = 0.15
LEAST_STRETCH = 0.012
LEAST_CHANCE = 0.7  # that a region is a real change; less finds fainter ones, and invents more
REGRADED, LEAST_CHANCE_IF_REGRADED = 8, 0.96  # the drift of a filter that no fit follows, and that leaves blotches
CLEARLY = 0.9  # how sure it must be which of the two has a mark, for that to be stated
CHILD_PRIOR = 3  # otherwise the child is this much likelier to have it
MOSTLY = 0.75  # with this much of a picture altered, its overall tone cannot be compared
MOST_BOXES = 8
SPREAD = 3  # pixels of the view


@dataclass
class _Findings:
    """What the regions that differ turned out to be. Margins are in the child's pixels."""

    altered: list[Patch] = field(default_factory=list)
    framed: Array = field(default_factory=lambda: np.zeros(4, int))  # the child's frame lies over the picture
    bared: Array = field(default_factory=lambda: np.zeros(4, int))  # the parent's does, and the child shows the scene


def describe(parent: DecodedImage, child: DecodedImage, affine: Affine) -> Edits:
    """The edits, given the map from the parent's pixels to the child's."""
    (affine,), _ = snapped(affine[None], np.array([parent.size]))
    stored_child, (parent, child) = child, facing(parent, child, affine)
    edits, scale, difference = _shape(affine), scale_of(affine), differ(parent, child, affine, SCRUTINY)
    beyond = boxes.margins_round(transform(affine, corners(parent.size)), child.size, 1.5 * max(1, scale))
    found = _findings(difference, child.size, beyond) if difference and difference.is_aligned else _Findings()

    kept = transform(np.linalg.inv(affine), _side_middles(found.framed, child.size))
    cropped = boxes.margins_round(kept, parent.size, 0.75 * max(1, 1 / scale))
    if cropped.any():
        edits["crop"] = boxes.inside(cropped, parent.size)
    margins = np.max([beyond, found.framed, found.bared], axis=0)
    added = border_patches(stored_child, margins, found.framed > 0)
    scene = boxes.area(boxes.inside(cropped, parent.size)) + sum(
        boxes.area(patch) / scale**2 for patch in added if patch.get("kind") == "content"
    )
    if abs((share := scene / math.prod(parent.size)) - 1) > 0.005:
        edits["scene"] = round(share, 2)
    if not np.array_equal(affine, np.eye(3)):
        edits["transform"] = [round(term, 5) + 0.0 for term in affine[:2].ravel().tolist()]

    if child.is_negated:
        edits["negative"] = True
    if difference and sum(map(boxes.area, found.altered)) < MOSTLY * math.prod(child.size):
        edits |= appearance.overall(difference)
    if not difference or not difference.is_aligned:
        edits["unaligned"] = True
    if added:
        edits["added"] = added
    if found.altered:
        edits["altered"] = found.altered
    if parent.format != child.format or not np.array_equal(parent.pyramid[0], stored_child.pyramid[0]):
        quality = jpeg_quality(child.steps) if child.coding == "jpeg" else None
        edits["reencoded"] = {"format": child.format, "parent_format": parent.format, "quality": quality}
    edits["summary"], edits["differences"] = in_words(edits, parent.size, child.size)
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


def _findings(difference: Difference, size: Size, beyond: Array) -> _Findings:
    found, least = _Findings(), LEAST_CHANCE_IF_REGRADED if difference.surprise.drift > REGRADED else LEAST_CHANCE
    for region, chances in zip(difference.regions, difference.chances, strict=True):
        if 1 - chances[:, UNMARKED].prod() < least:
            continue
        in_parent, in_child = 1 - chances[:, UNMARKED]
        side = NEW if CHILD_PRIOR * in_child > in_parent else OLD
        kind, box = KINDS[chances[side, :UNMARKED].argmax()], _box(region, difference.laid, size)
        depths = _depths(box, size) * region.is_band
        # A band that runs on beyond the parent was put beside the picture, not on it.
        if kind == "frame" or (kind == "overlay" and side == NEW and (depths * beyond).any()):
            margins = found.framed if side == NEW else found.bared
            np.maximum(margins, depths, out=margins)
            continue
        patch = boxes.patch(box, kind)
        if in_child > CLEARLY:
            patch["marked"] = "child"
        elif in_parent > CLEARLY and side == OLD:
            patch["marked"] = "parent"
        found.altered.append(patch)
    reach = round(2 * SPREAD / difference.laid.to_view[0, 0])
    found.altered = _merged(found.altered, reach)[:MOST_BOXES]
    # Bars and resamplers leave a fringe along the picture's edge.
    margins = np.max([beyond, found.framed, found.bared], axis=0)
    clear = boxes.inside(margins + np.where(margins > 0, reach, 2), size)
    found.altered = [patch for patch in found.altered if 3 * boxes.area(boxes.common(patch, clear)) > boxes.area(patch)]
    return found


def _box(region: Region, laid: Superposition, size: Size) -> Box:
    """Round the change itself. The surprise at a strong one spreads a few pixels further."""
    change = np.abs(laid.residual[(slice(None), *region.window)]).sum(axis=0)
    x, y, width, height = cv2.boundingRect((change * region.mask > change[region.mask].mean() / 2).view(np.uint8))
    extent = np.array(region.mask.shape[::-1])
    start, end = np.minimum([x, y], SPREAD), np.maximum([x + width, y + height], extent - SPREAD)
    from_view = np.linalg.inv(laid.to_view)
    points = transform(from_view, np.add([start, end], [region.x, region.y]) - 0.5)
    return boxes.inside(boxes.margins_round(points, size, from_view[0, 0]), size)


def _depths(band: Box, size: Size) -> Array:
    """The margins that a band fills, of which all but one are 0."""
    depths = np.zeros(4, int)
    if band["width"] / size[0] > band["height"] / size[1]:
        start, end, extent, near, far = band["y"], band["y"] + band["height"], size[1], TOP, BOTTOM
    else:
        start, end, extent, near, far = band["x"], band["x"] + band["width"], size[0], LEFT, RIGHT
    depths[near if start + end < extent else far] = min(end, extent - start)
    return depths


def _merged(patches: list[Patch], reach: int) -> list[Patch]:
    """Largest first, without those that lie in or `reach` round a larger one of their kind, or are crumbs of any."""
    kept: list[Patch] = []
    for patch in sorted(patches, key=boxes.area, reverse=True):
        hosts = [
            other for other in kept if other["kind"] == patch["kind"] or min(patch["width"], patch["height"]) < reach
        ]
        if all(2 * boxes.area(boxes.common(patch, boxes.grown(host, reach))) < boxes.area(patch) for host in hosts):
            kept.append(patch)
    return kept
