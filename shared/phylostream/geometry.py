"""The one coordinate convention, and affine maps in it.

A point is (x, y) in pixels of the full-size, upright image, and (0, 0) is the centre of the top left pixel.
A size is (width, height). An affine map is a 3×3 float64 matrix that acts on the column (x, y, 1).
A group's *frame* is the coordinates of the image that founded it.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Affine = NDArray[np.floating[Any]]
Size = tuple[int, int]


@dataclass(frozen=True, eq=False)
class Member:
    """An image as the detector placed it in a group."""

    image_id: str
    size: Size
    to_frame: Affine
    anchor_id: str | None = None  # the member that it was registered to; `to_frame` is most exact relative to that one
    stated_at: float | None = None  # the earliest time at which a publisher says that it appeared, in epoch seconds
    observed_at: float | None = None  # when it first reached the service
    pinned: str | None = (
        None  # the id of the parent that a person has asserted, or its own if it is said to be the root
    )


def transform(affine: Affine, points: Array) -> Array:
    """Map points of shape (..., 2)."""
    return points @ affine[:2, :2].T + affine[:2, 2]


def resizing(source: Size, target: Size) -> Affine:
    """The map from an image to the same image resampled to another size."""
    x, y = target[0] / source[0], target[1] / source[1]
    return np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2], [0, 0, 1]])


def corners(size: Size) -> Array:
    """An image's outer corners, clockwise from the top left."""
    width, height = size
    return np.array([[0, 0], [width, 0], [width, height], [0, height]]) - 0.5
