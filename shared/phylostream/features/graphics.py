"""Tell what was put on or round a picture (text, bars, app frames) from the picture itself."""

import cv2
import numpy as np

from phylostream.geometry import Array

WINDOW = 17  # pixels; about a line and a half of a screenshot's text at the working size
PAPER_TOLERANCE = 0.025  # of the window's contrast; allows for compression noise
PAPER_SHARE = 0.25  # of a window that is paper, at which it is wholly graphic


def graphic_map(luma: Array) -> Array:
    """For each pixel, from 0 to 255, how much its surroundings look like marks on plain paper.

    Paper is many pixels at exactly a window's brightest or darkest value, which a photograph seldom has.
    """
    window = np.ones((WINDOW, WINDOW), np.uint8)
    brightest, darkest = cv2.dilate(luma, window), cv2.erode(luma, window)
    tolerance = cv2.convertScaleAbs(brightest - darkest, alpha=PAPER_TOLERANCE)
    paper = cv2.compare(cv2.min(brightest - luma, luma - darkest), tolerance, cv2.CMP_LE)
    return cv2.convertScaleAbs(cv2.blur(paper, (WINDOW, WINDOW)), alpha=1 / PAPER_SHARE)
