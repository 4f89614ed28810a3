"""An image as the checks look at it."""

import functools
from dataclasses import replace

import cv2
import numpy as np

from phylostream.detection.verification.warps import inside
from phylostream.features import miniatures
from phylostream.features.extraction import Features, close_up, describe, merged, places
from phylostream.features.graphics import graphic_cells, graphic_degree, picture_cells
from phylostream.geometry import Affine, Array, Size, corners, resizing, transform

MAX_LINE, MIN_WORD = 0.25, 1.6  # of an image's mean side, and of the line's height
PAPER_LEVELS, MIN_PAPER, MIN_INK = 13, 0.36, 24  # grey levels that are one tone, its share, and the spread of all
NO_SPOTS = np.empty((0, 2, 2), np.float32)


class View:
    """An image's preview, decoded when first needed. Maps between views are in the previews' pixels."""

    def __init__(self, features: Features, spots: Array = NO_SPOTS) -> None:
        """`spots` are boxes, in full-size pixels, where it differs from another copy. They get more keypoints."""
        self.features, self.spots = features, spots

    @functools.cached_property
    def luma(self) -> Array:
        return self.features.luma()

    @functools.cached_property
    def keypoints(self) -> Array:
        boxes = transform(np.linalg.inv(self.to_full_size), self.spots) if len(self.spots) else NO_SPOTS
        return functools.reduce(merged, (self.close_up(box) for box in boxes), self.features.keypoints)

    @property
    def spot_keypoints(self) -> Array:
        return self.keypoints[self.is_in_spot(places(self.keypoints))]

    @functools.cached_property
    def page(self) -> Array:
        return miniatures.unpack(self.features.page, cv2.IMREAD_COLOR)

    @property
    def size(self) -> Size:
        return self.luma.shape[1], self.luma.shape[0]

    @property
    def frame(self) -> Array:
        """Its top left and bottom right."""
        return corners(self.size)[::2]

    @functools.cached_property
    def to_full_size(self) -> Affine:
        return resizing(self.size, self.features.size)

    @functools.cached_property
    def graphics(self) -> Array:
        return graphic_cells(self.features.paper, self.luma)

    @functools.cached_property
    def pictures(self) -> Array:
        return picture_cells(self.graphics, self.luma)

    @functools.cached_property
    def to_cells(self) -> Affine:
        return resizing(self.size, self.features.paper.shape[::-1])

    def is_photo(self, points: Array) -> Array:
        return graphic_degree(self.features.paper, points / self.size) < 1

    def is_picture(self, points: Array) -> Array:
        return self.pictures[self.cells_at(points)]

    def is_in_spot(self, points: Array) -> Array:
        full_size = transform(self.to_full_size, points)
        return np.asarray(inside(full_size[:, None], self.spots.transpose(1, 0, 2)).any(axis=1))

    def is_graphic(self, points: Array) -> Array:
        return self.graphics[self.cells_at(points)]

    def is_writing(self, box: Array) -> bool:
        """Whether a box is as narrow as a line or two of text, and holds strong marks on one tone."""
        (left, top), (right, bottom) = np.rint(box).clip(0).astype(int)
        if not (part := self.luma[top:bottom, left:right]).size or min(part.shape) > MAX_LINE * self.luma.size**0.5:
            return False
        if max(part.shape) < MIN_WORD * min(part.shape):
            return False
        counts = np.convolve(np.bincount(part.ravel()), np.ones(PAPER_LEVELS))
        return bool(counts.max() > MIN_PAPER * part.size and part.std() > MIN_INK)

    def cells_at(self, points: Array) -> tuple[Array, Array]:
        """Rows and columns in the maps of cells."""
        last = np.array(self.features.paper.shape[::-1]) - 1
        x, y = np.rint(transform(self.to_cells, points)).clip(0, last).astype(int).T
        return y, x

    def close_up(self, box: Array) -> Array:
        """Finer keypoints within a box."""
        return close_up(miniatures.unpack(self.features.page) if self.features.page else self.luma, box, self.size)

    def negative(self) -> "View":
        page = self.features.page and miniatures.pack(255 - self.page)
        return View(replace(describe(255 - self.luma, self.features.size, self.features.format), page=page))

    def flattened_like(self, other: "View", to_other: Affine) -> "View":
        """With what is transparent shown on the backdrop that the other image has there."""
        clear = 1 - miniatures.unpack(self.features.opacity) / np.float32(255)
        behind = transform(to_other, np.argwhere(clear >= 0.9 * clear.max())[::7, ::-1]) / other.size

        def flatten(ours: Array, theirs: Array) -> Array:
            size = np.array(theirs.shape[1::-1])
            x, y = (behind * size).clip(0, size - 1).astype(int).T
            change = np.multiply.outer(cv2.resize(clear, ours.shape[1::-1]), np.median(theirs[y, x], axis=0) - 255)
            return np.rint(ours + change).clip(0, 255).astype(np.uint8)

        flattened = View(self.features, self.spots)
        flattened.luma = flatten(self.luma, other.luma)
        if self.features.page and other.features.page:
            flattened.page = flatten(self.page, other.page)
        return flattened
