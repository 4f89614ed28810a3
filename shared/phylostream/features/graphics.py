"""Tell what was put on or round a picture (text, bars, app frames) from the picture itself."""

import cv2
import numpy as np

from phylostream.geometry import Array

WINDOW = 17  # pixels; about a line and a half of a screenshot's text at the working size
PAPER_TOLERANCE = 0.06  # of the window's contrast; allows for compression noise
CELL = 8  # pixels to a value of the map
GRAPHIC_SHARE = 0.35  # text has half its pixels on paper or more; an eighth of a photograph reaches this


def paper_map(luma: Array) -> Array:
    """A coarse map of how much of each neighbourhood is plain paper, from 0 to 255.

    Paper is the pixels at their window's very brightest or darkest, of which a photograph has few.
    """
    window = np.ones((WINDOW, WINDOW), np.uint8)
    brightest, darkest = cv2.dilate(luma, window), cv2.erode(luma, window)
    tolerance = cv2.convertScaleAbs(brightest - darkest, alpha=PAPER_TOLERANCE)
    paper = cv2.compare(cv2.min(brightest - luma, luma - darkest), tolerance, cv2.CMP_LE)
    size = 1 + luma.shape[1] // CELL, 1 + luma.shape[0] // CELL
    return cv2.resize(cv2.blur(paper, (WINDOW + 6, WINDOW + 6)), size, interpolation=cv2.INTER_LINEAR)


def graphic_degree(paper: Array, fractions: Array) -> Array:
    """At points given as (x, y) fractions of the image's size: 0 in a photograph, and 1 or more in graphics."""
    size = np.array(paper.shape[::-1])
    x, y = np.clip(fractions * size, 0, size - 1).astype(int).T
    return paper[y, x] / (255 * GRAPHIC_SHARE)
