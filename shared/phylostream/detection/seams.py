"""Tell a panel of a collage from a crop of a photograph, by the seam between it and the rest."""

import cv2
import numpy as np

from phylostream.detection.agreement import CLEAR_TEXTURE
from phylostream.detection.verification import View
from phylostream.features.graphics import GRAPHIC_SHARE
from phylostream.geometry import Array

MIN_OTHER_SHARE = 0.04  # of the image, that another photograph must fill beyond the seam
MIN_STEP = 3.0  # grey levels
STEP_RATIO = 1.5  # of the step across a line to the steps beside it
MIN_SEAM_SHARE = 0.45  # of the line's length; two photographs happen to match along some of it


def is_panel(view: View, agreeing: Array, tile_area: float) -> bool:
    """Whether a straight seam parts the tiles that agree, given by their centres, from another photograph."""
    tile = tile_area**0.5
    start, end = np.percentile(agreeing, [2, 98], axis=0)
    if (end - start + tile).prod() > (1 - MIN_OTHER_SHARE) * view.luma.size:
        return False
    luma = view.luma.astype(np.float32)
    textured = cv2.blur(np.abs(luma - cv2.blur(luma, (9, 9))), (15, 15)) > CLEAR_TEXTURE / 2
    paper = cv2.resize(view.features.paper, luma.shape[::-1])
    photographic = textured & (paper < 255 * GRAPHIC_SHARE)
    for axis, (image, photo) in enumerate([(luma, photographic), (luma.T, photographic.T)]):
        along = slice(max(0, int(start[1 - axis] - tile / 2)), int(end[1 - axis] + tile / 2) + 1)
        seams = _seams(image[along])
        before = np.cumsum(photo.sum(axis=0)) / photo.size
        if (before[seams[seams < start[axis] + tile]] > MIN_OTHER_SHARE).any():
            return True
        if (before[-1] - before[seams[seams > end[axis] - tile]] > MIN_OTHER_SHARE).any():
            return True
    return False


def _seams(strip: Array) -> Array:
    """The columns at which most rows change more sharply than they do on either side."""
    steps = np.abs(strip[:, 2:] - strip[:, :-2])  # over two pixels, since resampling smears a seam
    beside = (steps[:, :-4] + steps[:, 4:]) / 2
    sharp = steps[:, 2:-2] > np.maximum(STEP_RATIO * beside, MIN_STEP)
    return np.flatnonzero(sharp.mean(axis=0) > MIN_SEAM_SHARE) + 3
