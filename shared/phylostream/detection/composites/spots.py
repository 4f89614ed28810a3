"""Where one copy of a picture shows a photograph that another does not. It may have come from a donor."""

import cv2
import numpy as np

from phylostream.detection.entries import MAX_SPOTS
from phylostream.detection.verification.overlap import Overlap
from phylostream.detection.verification.view import NO_SPOTS, View
from phylostream.detection.verification.warps import bounds, box_area, inside, intersection, project
from phylostream.geometry import Array, transform

MIN_TILES = 3
MIN_PHOTO = 0.4  # of a spot; with less it is a caption or a logo
MIN_LETTERS = 0.1
SAME_SPOT = 0.5  # the area that two boxes share, over the larger one's


def find_spots(view: View, other: View, overlap: Overlap) -> Array:
    """Boxes in the full-size pixels of `view`, which is the overlap's first, largest first.

    Where either copy has a caption or a bar, that is all that happened.
    """
    points = overlap.replaced
    if len(points) < MIN_TILES:
        return NO_SPOTS
    x, y = np.rint((points - points.min(axis=0)) / overlap.tile).astype(int).T
    grid = np.zeros((y.max() + 1, x.max() + 1), np.uint8)
    grid[y, x] = 1
    blobs = cv2.connectedComponents(grid)[1][y, x]
    is_photo = view.is_picture(points)
    sizes, photos = np.bincount(blobs), np.bincount(blobs, is_photo)
    chosen = [blob for blob in np.argsort(-sizes, kind="stable") if sizes[blob] >= MIN_TILES]
    margin = overlap.tile * np.array([[-1], [1]])
    boxes = [bounds(points[blobs == blob]) + margin for blob in chosen if photos[blob] >= MIN_PHOTO * sizes[blob]]
    boxes = [box for box in boxes if not _is_captioned(other, overlap, box)]
    return transform(view.to_full_size, np.array(boxes[:MAX_SPOTS]).reshape(-1, 2, 2))


def _is_captioned(other: View, overlap: Overlap, box: Array) -> bool:
    """Whether the other image has a bar with writing on it in this box. A plain sky has none."""
    is_graphic = other.is_graphic(project(overlap.warp, overlap.differing[inside(overlap.differing, box)]))
    return bool(
        is_graphic.mean() > MIN_PHOTO and len(is_graphic) > (1 + MIN_LETTERS) * inside(overlap.replaced, box).sum()
    )


def new_spots(spots: Array, known: list[Array]) -> Array:
    """Those that are not much the same as one of these boxes."""
    return spots[[not any(is_same_spot(spot, box) for box in known) for spot in spots]] if len(spots) else spots


def is_same_spot(box: Array, other: Array) -> bool:
    return box_area(intersection(box, other)) > SAME_SPOT * max(box_area(box), box_area(other))
