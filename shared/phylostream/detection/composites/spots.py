"""Where one copy of a picture shows a photograph that another does not. It may have come from a donor."""

import cv2
import numpy as np

from phylostream.detection.index_entries import MAX_SPOTS
from phylostream.detection.verification.overlap import Overlap
from phylostream.detection.verification.view import NO_SPOTS, View
from phylostream.detection.verification.warps import bounds, box_area, box_corners, inside, intersection, project
from phylostream.geometry import Array, transform

MIN_TILES, MIN_OUTER_TILES = 2, 5  # within what agrees, or else at its edge, where a frame's edge spoils a row of them
MIN_PHOTO = 0.4  # of a spot; with less it is a caption or a logo
MAX_LETTERS = 0.5  # of its tiles
SAME_SPOT = 0.5  # the area that two boxes share, over the larger one's
OUTWARD = np.array([[-1], [1]])


def find_spots(view: View, other: View, overlap: Overlap) -> Array:
    """Boxes in the full-size pixels of `view`, which is the overlap's first, largest first.

    Where either copy has a caption or a frame, that is all that happened.
    """
    points = overlap.replaced
    if len(points) < MIN_TILES:
        return NO_SPOTS
    x, y = np.rint((points - points.min(axis=0)) / overlap.tile).astype(int).T
    grid = np.zeros((y.max() + 1, x.max() + 1), np.uint8)
    grid[y, x] = 1
    labels = cv2.connectedComponents(grid)[1][y, x]
    blobs = sorted((points[labels == label] for label in np.unique(labels)), key=len, reverse=True)
    boxes = [bounds(blob) + overlap.tile * OUTWARD for blob in blobs if _may_be_pasted(view, other, overlap, blob)]
    return transform(view.to_full_size, np.array(boxes[:MAX_SPOTS]).reshape(-1, 2, 2))


def new_spots(spots: Array, known: list[Array]) -> Array:
    """Those that are not much the same as one of these boxes."""
    return spots[[not any(_is_same_spot(spot, box) for box in known) for spot in spots]] if len(spots) else spots


def _may_be_pasted(view: View, other: View, overlap: Overlap, tiles: Array) -> bool:
    if len(tiles) < MIN_TILES or view.is_photo(tiles).mean() < MIN_PHOTO:
        return False
    if inside(tiles, overlap.box() - overlap.tile * OUTWARD).sum() < MIN_TILES:
        is_clear = ~overlap.covers(tiles @ [1, 1j], reach=1.2) & ~other.is_graphic(project(overlap.warp, tiles))
        if (is_clear & view.is_picture(tiles)).sum() < MIN_TILES or len(tiles) < MIN_OUTER_TILES:
            return False
    box = bounds(tiles) + overlap.tile * OUTWARD / 2
    differing = overlap.differing[inside(overlap.differing, box + overlap.tile * OUTWARD)]
    letters = np.isin(differing @ [1, 1j], overlap.replaced @ [1, 1j], invert=True).sum()
    if letters > MAX_LETTERS * (letters + len(tiles)):
        return False
    return not (view.is_writing(box) or other.is_writing(bounds(project(overlap.warp, box_corners(box)))))


def _is_same_spot(box: Array, other: Array) -> bool:
    return box_area(intersection(box, other)) > SAME_SPOT * max(box_area(box), box_area(other))
