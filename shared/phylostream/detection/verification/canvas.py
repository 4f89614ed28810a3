"""A grid of tiles over the overlap of two images, onto which both are resampled."""

from dataclasses import dataclass

import cv2
import numpy as np

from phylostream.detection.verification.warps import (
    Warp,
    bounds,
    box_corners,
    intersection,
    is_affine,
    nearest_affine,
    project,
)
from phylostream.geometry import Affine, Array, corners

TILE = 12  # pixels of the canvas
MAX_AREA = 40_000  # pixels; more tells near shots of a scene apart better, and costs time in proportion
MIN_AREA, MAX_ENLARGEMENT = 8_000, 1.6  # a tiny overlap is enlarged, to have tiles enough to judge by
MIN_TILES = 12


@dataclass(frozen=True, eq=False)
class Canvas:
    to_first: Affine
    used: Array  # (rows, columns): the tiles that lie in both images
    centres: Array  # (tiles, 2), of those

    @classmethod
    def over(cls, first: Array, second: Array, warp: Warp, area: int, within: Array | None) -> "Canvas | None":
        """As fine as the coarser image and `area` allow, given a map from the first to the second, and perhaps a box
        of the first to keep within. None if they hardly overlap."""
        outline = project(np.linalg.inv(warp), corners(second.shape[::-1]))
        box = intersection(bounds(outline), corners(first.shape[::-1])[::2])
        start, end = box = box if within is None else intersection(box, within)
        if ((extent := end - start) <= 0).any():
            return None
        coarser = max(1, max(abs(np.linalg.det(nearest_affine(warp, box_corners(box)))), 1e-6) ** -0.5)
        pixel = np.clip(coarser, (extent.prod() / area) ** 0.5, (extent.prod() / min(area, MIN_AREA)) ** 0.5)
        counts = (extent / (max(pixel, coarser / MAX_ENLARGEMENT) * TILE)).astype(int)
        if counts.prod() < MIN_TILES:
            return None
        steps = extent / (counts * TILE)
        to_first = np.diag([*steps, 1.0])
        to_first[:2, 2] = start + steps / 2
        centres = np.dstack(np.meshgrid(*map(np.arange, counts))) * TILE + (TILE - 1) / 2
        used = _within(centres, to_first, first) & _within(centres, warp @ to_first, second)
        return cls(to_first, used, centres[used]) if used.sum() >= MIN_TILES else None

    def draw(self, image: Array, to_image: Warp) -> Array:
        size, flags = (self.used.shape[1] * TILE, self.used.shape[0] * TILE), cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        if is_affine(to_image):
            return cv2.warpAffine(image, to_image[:2] / to_image[2, 2], size, None, flags, cv2.BORDER_REPLICATE)
        return cv2.warpPerspective(image, to_image, size, None, flags, cv2.BORDER_REPLICATE)

    def means(self, drawn: Array) -> Array:
        """The mean of each tile."""
        return cv2.resize(drawn, self.used.shape[::-1], interpolation=cv2.INTER_AREA)[self.used].astype(float)

    def correlate(self, one: Array, other: Array, noise: float) -> Array:
        """For each tile. Two tiles whose energy is well below `noise` count as alike."""
        shared, first, second = (self.means(product) + noise for product in (one * other, one**2, other**2))
        return shared / np.sqrt(first * second)

    def spread(self, values: Array) -> Array:
        """Each tile filled with its value."""
        grid = np.zeros(self.used.shape, np.float32)
        grid[self.used] = values
        return cv2.resize(grid, None, fx=TILE, fy=TILE, interpolation=cv2.INTER_NEAREST)


def _within(centres: Array, to_image: Warp, image: Array) -> Array:
    margin = 0.4 * TILE * np.abs(nearest_affine(to_image, centres.reshape(-1, 2))[:2, :2]).sum(axis=1)
    places = project(to_image, centres)
    return ((places > margin - 0.5) & (places < np.array(image.shape[::-1]) - 0.5 - margin)).all(axis=-1)
