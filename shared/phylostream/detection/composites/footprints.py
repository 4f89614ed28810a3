"""Which part of its group's picture an image shows, and the seams round that part."""

import functools
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from phylostream.detection.composites.seams import find_seams
from phylostream.detection.verification.overlap import Overlap
from phylostream.detection.verification.view import View
from phylostream.geometry import Affine, Array, transform

CELLS = 12  # along each side of a mask
MAX_SHARED = 0.2  # of the smaller of two footprints, for them to be separate parts
MIN_CONTAINED = 0.9  # of a footprint, for a larger one to add nothing to it
MAX_CUT_OFF = 0.25  # of a footprint, beyond the seams of another on the same panel; a caption may take that much

STORED = np.dtype(
    [("box", "<f4", (3, 3)), ("mask", "?", (CELLS, CELLS)), ("seams", "<f4", (2, 4, 3)), ("match_id", "S64")]
)


@dataclass(frozen=True, eq=False)
class Footprint:
    """What an image has in common with the member that it matched."""

    box: Affine  # from the mask's cells
    mask: Array  # (CELLS, CELLS); an inset leaves a hole in it
    seams: Array  # those in the image and those in its match, see `find_seams`
    match_id: str

    @classmethod
    def of(cls, view: View, match: View, match_id: str, overlap: Overlap) -> "Footprint":
        """In the full-size pixels of `view`."""
        start, end = overlap.box()
        box = np.diag([*(end - start) / CELLS, 1])
        box[:2, 2] = start + (end - start) / CELLS / 2
        centres = transform(box, np.indices((CELLS, CELLS))[::-1].reshape(2, -1).T)
        mask = overlap.covers(centres @ [1, 1j], reach=0.75).reshape(CELLS, CELLS)
        return cls(box, mask, find_seams(view, match, overlap), match_id).moved(view.to_full_size)

    @property
    def area(self) -> float:
        return float(abs(np.linalg.det(self.box)) * self.mask.sum())

    def moved(self, affine: Affine) -> "Footprint":
        return replace(self, box=affine @ self.box, seams=self.seams @ np.linalg.inv(affine))

    def is_other_panel(self, other: "Footprint") -> bool:
        """Whether the two are separate parts, with a seam between them."""
        return self._share_cut_off(other) > 0.5 and max(self._share_on(other), other._share_on(self)) < MAX_SHARED

    def is_same_panel(self, other: "Footprint") -> bool:
        return self._share_cut_off(other) <= MAX_CUT_OFF

    def contains(self, other: "Footprint") -> bool:
        return other._share_on(self) >= MIN_CONTAINED

    def covers(self, points: Array) -> Array:
        cells = np.rint(transform(np.linalg.inv(self.box), points)).astype(int)
        x, y = cells.clip(0, CELLS - 1).T
        return self.mask[y, x] & ((cells >= 0) & (cells < CELLS)).all(axis=1)

    def cuts_off(self, points: Array) -> Array:
        """Shape (2, points): whether each lies beyond a seam in the image, and beyond one in its match."""
        return (self.seams[..., :2] @ points.T + self.seams[..., 2:] > 0).any(axis=1)

    def to_bytes(self) -> bytes:
        return np.array((self.box, self.mask, self.seams, self.match_id), STORED).tobytes()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        box, mask, seams, match_id = np.frombuffer(data, STORED)[0]
        return cls(box, mask, seams, match_id.decode())

    @functools.cached_property
    def _points(self) -> Array:
        return transform(self.box, np.argwhere(self.mask)[:, ::-1])

    def _share_on(self, other: "Footprint") -> float:
        return _share(other.covers(self._points))

    def _share_cut_off(self, other: "Footprint") -> float:
        """Of either footprint, the most that lies beyond the other's seams."""
        return max(_share(np.logical_or(*one.cuts_off(two._points))) for one, two in [(self, other), (other, self)])


def _share(chosen: Array) -> float:
    return np.count_nonzero(chosen) / max(1, len(chosen))
