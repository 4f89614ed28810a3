"""A grid of tiles over the overlap of two images, onto which both are resampled."""

from dataclasses import dataclass

import cv2
import numpy as np

from phylostream.geometry import Affine, Array, corners, transform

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
    def over(cls, first: Array, second: Array, affine: Affine) -> "Canvas | None":
        """As fine as the coarser image, given a map from the first to the second. None if they hardly overlap."""
        outline, bounds = transform(np.linalg.inv(affine), corners(second.shape[::-1])), corners(first.shape[::-1])
        start = np.maximum(outline.min(axis=0), bounds[0])
        extent = np.minimum(outline.max(axis=0), bounds[2]) - start
        if (extent <= 0).any():
            return None
        coarser = max(1, abs(np.linalg.det(affine)) ** -0.5)
        pixel = np.clip(coarser, (extent.prod() / MAX_AREA) ** 0.5, (extent.prod() / MIN_AREA) ** 0.5)
        counts = (extent / (max(pixel, coarser / MAX_ENLARGEMENT) * TILE)).astype(int)
        if counts.prod() < MIN_TILES:
            return None
        steps = extent / (counts * TILE)
        to_first = np.diag([*steps, 1.0])
        to_first[:2, 2] = start + steps / 2
        centres = np.dstack(np.meshgrid(*map(np.arange, counts))) * TILE + (TILE - 1) / 2
        used = _within(centres, to_first, first) & _within(centres, affine @ to_first, second)
        return cls(to_first, used, centres[used]) if used.sum() >= MIN_TILES else None

    def draw(self, image: Array, to_image: Affine) -> Array:
        size, flags = (self.used.shape[1] * TILE, self.used.shape[0] * TILE), cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(image, to_image[:2], size, flags=flags, borderMode=cv2.BORDER_REPLICATE)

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


def _within(centres: Array, to_image: Affine, image: Array) -> Array:
    margin = 0.4 * TILE * np.abs(to_image[:2, :2]).sum(axis=1)
    places = transform(to_image, centres)
    return ((places > margin - 0.5) & (places < np.array(image.shape[::-1]) - 0.5 - margin)).all(axis=-1)
