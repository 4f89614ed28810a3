"""Find the straight seams round what two images share. One may part the panels of a collage."""

import numpy as np

from phylostream.detection.verification.overlap import Overlap, View
from phylostream.geometry import Array, corners, transform

MIN_BEYOND = 0.1  # of the image's width or height; a panel is no thinner
NOISE = 2.0
REACH = 3  # pixels on each side of a line that its sharpness reads
# A line's sharpness is the mean logarithm of how much more the rows change there than beside it. Photographs have
# straight edges too, so far from where the other image ends a line must be sharper to count.
NEAR_SHARPNESS, FAR_SHARPNESS = 0.4, 1.3


def find_seams(first: View, second: View, overlap: Overlap) -> Array:
    """Shape (2, 4, 3): each image's seam on each side, as a line (a, b, c) in the first image.

    ax + by + c > 0 on its far side, so nothing lies beyond a line of zeros. The edge of a frame is a seam too.
    """
    theirs = _seams_in(second, first, overlap.reversed())
    return np.array([_seams_in(first, second, overlap), theirs @ overlap.affine])


def _seams_in(view: View, other: View, overlap: Overlap) -> Array:
    """The nearest on each side."""
    tile, (start, end), found = overlap.tile_area**0.5, overlap.box(), np.zeros((4, 3))
    outline = transform(np.linalg.inv(overlap.affine), corners(other.size))
    near_start, near_end = outline.min(axis=0) - tile / 2, outline.max(axis=0) + tile / 2
    for axis, image in enumerate([view.luma, view.luma.T]):
        strip, margin = image[max(0, int(start[1 - axis])) : int(end[1 - axis]) + 1], MIN_BEYOND * image.shape[1]
        for outward, first, last in [(-1, margin, start[axis] + tile), (1, end[axis] - tile, image.shape[1] - margin)]:
            if first >= last:
                continue
            lines, sharpness = _sharpness(strip, int(first), int(last))
            near = (lines > near_start[axis]) & (lines < near_end[axis])
            if len(seams := outward * lines[sharpness > np.where(near, NEAR_SHARPNESS, FAR_SHARPNESS)]):
                found[2 * axis + (outward > 0)] = *outward * np.eye(2)[axis], -seams.min()
    return found


def _sharpness(strip: Array, first: int, last: int) -> tuple[Array, Array]:
    """The columns in a range, and how sharp a vertical line at each is."""
    first = max(first, REACH)
    part = strip[:, first - REACH : last + REACH].astype(np.float32)
    steps = np.abs(part[:, 2:] - part[:, :-2]) + NOISE  # over two pixels, since resampling smears a seam
    sharpness = np.log(2 * steps[:, 2:-2] / (steps[:, :-4] + steps[:, 4:])).mean(axis=0)
    return first + np.arange(len(sharpness)), sharpness
