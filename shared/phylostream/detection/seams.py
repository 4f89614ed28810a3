"""Tell a panel of a collage from a crop of a photograph, by the seam between it and the rest."""

import cv2
import numpy as np

from phylostream.detection.verification import Overlap, View
from phylostream.features.graphics import GRAPHIC_SHARE
from phylostream.geometry import Array, corners, transform

MIN_OTHER_SHARE = 0.02  # of the image, that another photograph must fill beyond the seam
MIN_TEXTURE = 0.7  # grey levels
NOISE = 2.0
REACH = 3  # pixels on each side of a line that its sharpness reads
# A line's sharpness is the mean logarithm of how much more the rows change there than beside it. Photographs have
# straight edges too, so far from where the other image ends a line must be sharper to count.
NEAR_SHARPNESS, FAR_SHARPNESS = 0.5, 1.3


def is_across_seam(first: View, second: View, overlap: Overlap) -> bool:
    """Whether either image is a collage, of which the other shows only one panel."""
    return _has_other_panel(first, second, overlap) or _has_other_panel(second, first, overlap.reversed())


def _has_other_panel(view: View, other: View, overlap: Overlap) -> bool:
    tile = overlap.tile_area**0.5
    start, end = overlap.box()
    if (end - start).prod() > (1 - 2 * MIN_OTHER_SHARE) * view.luma.size:
        return False
    outline = transform(np.linalg.inv(overlap.affine), corners(other.size))
    near_start, near_end = outline.min(axis=0) - tile / 2, outline.max(axis=0) + tile / 2
    for axis, image in enumerate([view.luma, view.luma.T]):
        strip = image[max(0, int(start[1 - axis])) : int(end[1 - axis]) + 1]
        for side, (first, last) in enumerate([(0, start[axis] + tile), (end[axis] - tile, strip.shape[1])]):
            lines, sharpness = _sharpness(strip, int(first), int(last))
            near = (lines > near_start[axis]) & (lines < near_end[axis])
            if len(seams := lines[sharpness > np.where(near, NEAR_SHARPNESS, FAR_SHARPNESS)]):
                shares = _photographic(view).sum(axis=axis) / view.luma.size
                if (shares[seams[0] :] if side else shares[: seams[-1]]).sum() > MIN_OTHER_SHARE:
                    return True
    return False


def _photographic(view: View) -> Array:
    detail = cv2.blur(cv2.absdiff(view.luma, cv2.blur(view.luma, (9, 9))).astype(np.float32), (15, 15))
    return (detail > MIN_TEXTURE) & (cv2.resize(view.features.paper, view.size) < 255 * GRAPHIC_SHARE)


def _sharpness(strip: Array, first: int, last: int) -> tuple[Array, Array]:
    """The columns in a range, and how sharp a vertical line at each is."""
    first = max(first, REACH)
    part = strip[:, first - REACH : last + REACH].astype(np.float32)
    steps = np.abs(part[:, 2:] - part[:, :-2]) + NOISE  # over two pixels, since resampling smears a seam
    sharpness = np.log(2 * steps[:, 2:-2] / (steps[:, :-4] + steps[:, 4:])).mean(axis=0)
    return first + np.arange(len(sharpness)), sharpness
