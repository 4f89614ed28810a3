"""Gather surprising pixels into regions."""

from dataclasses import dataclass

import cv2
import numpy as np

from phylostream.geometry import Array
from phylostream.phylogeny.differences.surprise import Surprise

PEAK = 2.5  # a region needs some surprise this great
LEAST_WEIGHT = 10.0  # and this much in all, each pixel counting for its logarithm and one
FILTER_DRIFT = 3.0  # more shows a filter that was not fitted exactly, and leaves faint changes everywhere
FAINT = 0.3  # the power of the greatest surprise below which a change is then faint
BAND_SHARE = 0.72  # of each line that must differ, for a band along a side


@dataclass(frozen=True, eq=False)
class Region:
    """In the pixels of the view."""

    x: int
    y: int
    mask: Array  # of its bounding box
    is_band: bool  # it runs along a whole side

    @property
    def window(self) -> tuple[slice, slice]:
        return np.s_[self.y : self.y + self.mask.shape[0], self.x : self.x + self.mask.shape[1]]


def find_regions(found: Surprise, covered: Array, most: int) -> list[Region]:
    """The bands, and then the weightiest few other regions."""
    score = np.maximum(found.detail, found.level)
    if found.fine is not None:
        np.maximum(score, found.fine, out=score)
    if score.max() < PEAK:
        return []
    changed, regions = score > 1, []
    for window in _bands(changed, covered):
        band = np.zeros_like(changed)
        band[window], changed[window] = changed[window], False
        regions += [_region(band, is_band=True)] if band.any() else []
    # Round a glaring change, the faint ones that a filter leaves would only blur its outline.
    faint = score.max(where=changed, initial=1) ** FAINT
    if found.drift > FILTER_DRIFT and faint > 1.5:
        glaring = _clusters(changed & (score > faint), score, most)
        for region in glaring:
            changed[region.window] = False
        return regions + glaring + _clusters(changed, score, most - len(glaring))
    return regions + _clusters(changed, score, most)


def _clusters(changed: Array, score: Array, most: int) -> list[Region]:
    reach = max(changed.shape) // 64 * 2 + 3  # joins the letters of a word and the words of a line
    joined = cv2.dilate(changed.view(np.uint8), np.ones((reach - 2, reach + 2), np.uint8))
    count, labels = cv2.connectedComponents(joined, ltype=cv2.CV_16U)
    scores, owners = score[changed], labels[changed]
    weights = np.bincount(owners, 1 + np.log(scores), count) * (np.bincount(owners, scores > PEAK, count) > 1)
    weightiest = np.argsort(-weights, kind="stable")[:most]
    return [_region(changed & (labels == label)) for label in weightiest if weights[label] >= LEAST_WEIGHT]


def _region(mask: Array, *, is_band: bool = False) -> Region:
    x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
    return Region(x, y, mask[y : y + height, x : x + width], is_band)


def _bands(changed: Array, covered: Array) -> list[tuple[slice, slice]]:
    """The windows along the sides in which nearly all is changed, as under a caption bar or a frame."""
    if np.count_nonzero(changed) < min(changed.shape):
        return []
    windows = []
    for axis in (1, 0):
        counts = [
            cv2.reduce(mask.view(np.uint8), axis, cv2.REDUCE_SUM, dtype=cv2.CV_32S) for mask in (changed, covered)
        ]
        surplus = (counts[0] - BAND_SHARE * counts[1]).ravel()
        for is_far, lines in enumerate((surplus, surplus[::-1])):
            running = np.cumsum(lines[: len(lines) * 9 // 20])
            if running.max(initial=0) > 0:
                depth = int(running.argmax()) + 3  # with the blur of its edge
                span = slice(-depth, None) if is_far else slice(depth)
                windows.append((span, slice(None)) if axis else (slice(None), span))
    return windows
