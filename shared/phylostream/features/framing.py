"""Keypoints that describe the frame as a whole, and each of its corners.

They see an image squeezed into a small square, so they outlast stretching, noise and blur that spoil all the others.
"""

import cv2
import numpy as np

from phylostream.features.descriptors import describe
from phylostream.features.scale_space import Blobs
from phylostream.geometry import Array

SIDE, BLUR = 48, 1.4  # pixels of the square
PLACES = np.array([0.5 + 0.5j, 0.3 + 0.3j, 0.7 + 0.3j, 0.3 + 0.7j, 0.7 + 0.7j])  # as shares of the width and height
SCALES = np.array([3.2, 2.0, 2.0, 2.0, 2.0])
AXIS = 1e4j  # marks them; no blob is this large. It points down, so that a mirror turns them as it does any other
MIN_SPREAD = 2.0  # grey levels


def describe_frame(luma: Array) -> tuple[Array, Array]:
    """Their complex positions and their descriptors, that of the whole first. A blank image has none."""
    rows, columns = luma.shape
    small = cv2.resize(cv2.blur(luma, (1 + columns // SIDE, 1 + rows // SIDE)), (SIDE, SIDE))
    square = cv2.GaussianBlur(small.astype(np.float32), (0, 0), BLUR)
    first = np.zeros(len(PLACES), int)
    descriptors = describe(
        [np.array([square, square])], Blobs(PLACES * (SIDE - 1), SCALES, SCALES, first, first + 1), SCALES * 1j
    )
    count = len(PLACES) if square.std() > MIN_SPREAD else 0
    return (PLACES.real * (columns - 1) + 1j * PLACES.imag * (rows - 1))[:count], descriptors[:count]


def is_framing(keypoints: Array) -> Array:
    return keypoints["axis"] == AXIS
