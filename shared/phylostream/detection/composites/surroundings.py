"""What else an image shows, round the picture that it shares with another: more of that picture, or another one."""

from dataclasses import dataclass

import cv2
import numpy as np

from phylostream.detection.composites.seams import find_cuts
from phylostream.detection.verification.overlap import Overlap
from phylostream.detection.verification.view import View
from phylostream.detection.verification.warps import box_area, inside, project
from phylostream.geometry import Array, transform

FILLED = 0.82  # of an image; what agrees then leaves no room for another picture
IN_FRAME_WEIGHT = 0.5  # something put over a picture leaves it the host more readily than something put beside it
# Of the shared picture. A screenshot has adverts and thumbnails too, and a photo of a screen has the room round it.
MAX_OTHER, MAX_OTHER_ON_PAGE, MAX_OTHER_TILTED = 0.33, 0.75, 2.0
SMALLEST_PANEL = np.ones((5, 5), np.uint8)  # in cells; a patterned frame is thinner
MIN_TILT = 0.012  # of the shared picture's size, by which perspective moves its corners
MIN_CONTINUED = 0.05
MIN_IN_BOTH = 0.25  # of the tiles that differ; the rest may then be the plain parts of that photograph


@dataclass(frozen=True, eq=False)
class Surroundings:
    """Areas are relative to the shared picture's."""

    other: float = 0.0  # of other pictures
    continued: float = 0.0  # of the same picture, beyond the other image's frame
    allowed: float = MAX_OTHER

    @property
    def is_composite(self) -> bool:
        return self.other > self.allowed

    @property
    def shows_more(self) -> bool:
        return self.continued > MIN_CONTINUED


def surroundings(view: View, other: View, overlap: Overlap) -> Surroundings:
    """Those in `view`, given its overlap with `other`."""
    if not overlap.is_worn and box_area(overlap.box()) > FILLED * view.luma.size:
        return Surroundings()
    shape = view.pictures.shape
    centres = transform(np.linalg.inv(view.to_cells), np.indices(shape)[::-1].transpose(1, 2, 0))
    in_frame = inside(project(overlap.warp, centres), other.frame)
    shared = _hull(view, overlap)
    apart = _distances(view, _other_photograph(view, other, overlap)) < _distances(view, overlap.agreeing)
    cuts = find_cuts(view, other, overlap)
    apart |= (centres @ cuts[:, :2].T + cuts[:, 2] > 0).any(axis=-1)
    apart &= ~shared
    own = max((view.pictures & ~apart).sum(), shared.sum() / 2, 1)
    roomy = cv2.morphologyEx(apart.astype(np.uint8), cv2.MORPH_OPEN, SMALLEST_PANEL, borderValue=(0,)) > 0
    others = np.where(in_frame, IN_FRAME_WEIGHT, 1)[view.pictures & roomy].sum()
    allowed = MAX_OTHER_TILTED if _is_tilted(overlap) else MAX_OTHER_ON_PAGE if view.features.page else MAX_OTHER
    return Surroundings(others / own, (view.pictures & ~apart & ~in_frame).sum() / own, allowed)


def _other_photograph(view: View, other: View, overlap: Overlap) -> Array:
    """The tiles at which `view` has a photograph, and the other image has neither it nor merely a frame or a blur."""
    is_clear = ~overlap.covers(overlap.differing @ [1, 1j], reach=1.2)  # a thin frame looks like the picture beside it
    ours = overlap.differing[is_clear & view.is_picture(overlap.differing)]
    theirs = project(overlap.warp, ours)
    in_both = other.is_picture(theirs)
    return ours[in_both | ~other.is_graphic(theirs)] if in_both.sum() > MIN_IN_BOTH * len(ours) else ours[in_both]


def _hull(view: View, overlap: Overlap) -> Array:
    """The cells within the outline of what agrees."""
    agreeing = overlap.agreeing[inside(overlap.agreeing, overlap.box())]
    mask = np.zeros(view.pictures.shape, np.uint8)
    cv2.fillConvexPoly(mask, cv2.convexHull(np.rint(transform(view.to_cells, agreeing)).astype(np.int32)), (1,))
    return mask > 0


def _distances(view: View, points: Array) -> Array:
    """From each cell to the nearest of these points."""
    mask = np.ones(view.pictures.shape, np.uint8)
    mask[view.cells_at(points)] = 0
    return cv2.distanceTransform(mask, cv2.DIST_L2, 3)


def _is_tilted(overlap: Overlap) -> bool:
    bend = project(overlap.warp, overlap.agreeing) - transform(overlap.affine, overlap.agreeing)
    return bool(np.abs(bend).max() > MIN_TILT * box_area(overlap.reversed().box()) ** 0.5 / 2)
