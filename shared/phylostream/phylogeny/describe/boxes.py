"""Boxes, and the margins that they leave in an image. Margins are left, top, right and bottom."""

import numpy as np

from phylostream.geometry import Affine, Array, Size
from phylostream.phylogeny.describe.edits import Box, Kind, Patch


def margins_round(points: Array, size: Size, slack: float = 0) -> Array:
    """What an image has beyond the box round some points, where that is more than `slack`."""
    margins = np.concatenate([points.min(axis=0) + 0.5, size - points.max(axis=0) - 0.5]).clip(0, size * 2)
    return np.rint(margins * (margins > slack)).astype(int)


def inside(margins: Array, size: Size) -> Box:
    left, top, right, bottom = margins.tolist()
    return Box(x=left, y=top, width=max(0, size[0] - left - right), height=max(0, size[1] - top - bottom))


def moved(box: Box, affine: Affine) -> Box:
    """The box round a mapped box."""
    x, y = box["x"] + (box["width"] - 1) / 2, box["y"] + (box["height"] - 1) / 2
    (a, b, c), (d, e, f) = affine[:2].tolist()
    width, height = abs(a) * box["width"] + abs(b) * box["height"], abs(d) * box["width"] + abs(e) * box["height"]
    left, top = a * x + b * y + c - (width - 1) / 2, d * x + e * y + f - (height - 1) / 2
    return Box(x=round(left), y=round(top), width=round(width), height=round(height))


def grown(box: Box, reach: int) -> Box:
    return Box(x=box["x"] - reach, y=box["y"] - reach, width=box["width"] + 2 * reach, height=box["height"] + 2 * reach)


def common(first: Box, second: Box) -> Box:
    x, y = max(first["x"], second["x"]), max(first["y"], second["y"])
    right = min(box["x"] + box["width"] for box in (first, second))
    bottom = min(box["y"] + box["height"] for box in (first, second))
    return Box(x=x, y=y, width=max(0, right - x), height=max(0, bottom - y))


def area(box: Box) -> int:
    return box["width"] * box["height"]


def patch(box: Box, kind: Kind) -> Patch:
    return Patch(x=box["x"], y=box["y"], width=box["width"], height=box["height"], kind=kind)
