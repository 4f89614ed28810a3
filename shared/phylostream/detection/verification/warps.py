"""Maps that may have perspective. They stay inside the detector, which hands on the nearest affine map."""

import numpy as np

from phylostream.geometry import Affine, Array, transform

Warp = Affine  # 3×3 too, but its last row need not be (0, 0, 1)


def project(warp: Warp, points: Array) -> Array:
    """Map points of shape (..., 2). Those behind the camera land far away."""
    return transform(warp, points) / np.maximum(points @ warp[2, :2] + warp[2, 2], 1e-6)[..., None]


def is_affine(warp: Warp) -> bool:
    return bool(abs(warp[2, 0]) + abs(warp[2, 1]) < 1e-12)


def nearest_affine(warp: Warp, points: Array) -> Affine:
    """The affine map that puts these points nearest to where the warp does."""
    if is_affine(warp):
        return warp / warp[2, 2]
    fitted = np.linalg.lstsq(np.column_stack([points, np.ones(len(points))]), project(warp, points))[0]
    return np.vstack([fitted.T, [0, 0, 1]])


def box_corners(box: Array) -> Array:
    """Clockwise from the top left, of a box given as its top left and bottom right."""
    (left, top), (right, bottom) = box
    return np.array([[left, top], [right, top], [right, bottom], [left, bottom]])


def bounds(points: Array) -> Array:
    """The box round some points."""
    return np.array([points.min(axis=0), points.max(axis=0)])


def inside(points: Array, box: Array) -> Array:
    return ((points >= box[0]) & (points <= box[1])).all(axis=-1)


def box_area(box: Array) -> float:
    return float(np.maximum(box[1] - box[0], 0).prod())


def intersection(box: Array, other: Array) -> Array:
    return np.array([np.maximum(box[0], other[0]), np.minimum(box[1], other[1])])
