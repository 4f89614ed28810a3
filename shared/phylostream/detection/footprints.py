"""Which part of its group's picture an image shows, so that two panels of a collage never share a group."""

import functools
from dataclasses import dataclass
from typing import Self

import numpy as np

from phylostream.detection.seams import find_seams
from phylostream.detection.verification import Overlap, View
from phylostream.geometry import Affine, Array, transform

CELLS = 12  # along each side of a mask
MAX_SHARED = 0.2  # of the smaller of two footprints, for them to be separate parts
MIN_CONTAINED = 0.9  # of a footprint, for a larger one to add nothing to it
MAX_CUT_OFF = 0.25  # of a footprint, beyond the seams of another on the same panel; a caption may take that much

# There may be a seam on each side in each of two images. Nothing lies beyond a line of zeros.
STORED = np.dtype([("box", "<f4", (3, 3)), ("mask", "?", (CELLS, CELLS)), ("seams", "<f4", (8, 3))])


@dataclass(frozen=True, eq=False)
class Footprint:
    """What an image has in common with the member that it matched."""

    box: Affine  # from the mask's cells
    mask: Array  # (CELLS, CELLS); an inset leaves a hole in it
    seams: Array  # (n, 3), see `find_seams`

    @classmethod
    def of(cls, view: View, other: View, overlap: Overlap) -> "Footprint":
        """In the full-size pixels of `view`."""
        start, end = overlap.box()
        box = np.diag([*(end - start) / CELLS, 1])
        box[:2, 2] = start + (end - start) / CELLS / 2
        centres = transform(box, np.indices((CELLS, CELLS))[::-1].reshape(2, -1).T)
        mask = overlap.covers(centres @ [1, 1j], reach=0.75).reshape(CELLS, CELLS)
        return cls(box, mask, find_seams(view, other, overlap)).moved(view.to_full_size)

    @property
    def area(self) -> float:
        return float(abs(np.linalg.det(self.box)) * self.mask.sum())

    def moved(self, affine: Affine) -> "Footprint":
        return Footprint(affine @ self.box, self.mask, self.seams @ np.linalg.inv(affine))

    def is_other_panel(self, other: "Footprint") -> bool:
        """Whether the two are separate parts, with a seam between them."""
        return self._share_cut_off(other) > 0.5 and max(self._share_on(other), other._share_on(self)) < MAX_SHARED

    def is_same_panel(self, other: "Footprint") -> bool:
        return self._share_cut_off(other) <= MAX_CUT_OFF

    def contains(self, other: "Footprint") -> bool:
        return other._share_on(self) >= MIN_CONTAINED

    def to_bytes(self) -> bytes:
        return np.array((self.box, self.mask, np.pad(self.seams, [(0, 8 - len(self.seams)), (0, 0)])), STORED).tobytes()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        return cls(*np.frombuffer(data, STORED)[0])

    @functools.cached_property
    def _points(self) -> Array:
        return transform(self.box, np.argwhere(self.mask)[:, ::-1])

    def _share_on(self, other: "Footprint") -> float:
        cells = np.rint(transform(np.linalg.inv(other.box), self._points)).astype(int)
        x, y = cells[((cells >= 0) & (cells < CELLS)).all(axis=1)].T
        return np.count_nonzero(other.mask[y, x]) / max(1, len(cells))

    def _share_cut_off(self, other: "Footprint") -> float:
        """Of either footprint, the most that lies beyond the other's seams."""
        beyond = (one._points @ two.seams[:, :2].T + two.seams[:, 2] > 0 for one, two in [(self, other), (other, self)])
        return max(np.count_nonzero(each.any(axis=1)) / max(1, len(each)) for each in beyond)
