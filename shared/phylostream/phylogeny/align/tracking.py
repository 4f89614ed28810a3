"""Sharpen the detector's rough alignment of two copies to a fraction of a pixel."""

import cv2
import numpy as np

from phylostream.geometry import Affine, Array, corners, transform
from phylostream.phylogeny.decode.decoded import DecodedImage

WORKING_SIDE = 560  # the most pixels a side that are tracked; the block fit takes over from there
POINTS = 100
WINDOW = 11
LEAST_INLIERS = 10
GREATEST_MOVE = 0.08  # of the image's size: more than the detector can be out, so the tracking failed


def scale_of(affine: Affine) -> float:
    return float(np.sqrt(abs(affine[0, 0] * affine[1, 1] - affine[0, 1] * affine[1, 0])))


def refine(image: DecodedImage, reference: DecodedImage, guess: Affine) -> Affine:
    """The map from `image` to `reference`, by Lucas-Kanade tracking from `guess`, which is kept if that fails."""
    spacing = max(2 * max(image.size) / WORKING_SIDE, 1.4 / scale_of(guess))
    level, other_level = image.level_for(spacing), reference.level_for(spacing * scale_of(guess))
    to_level, to_other = image.to_level(level), reference.to_level(other_level)
    luma, other = image.pyramid[level], reference.pyramid[other_level]
    between = to_other @ guess @ np.linalg.inv(to_level)
    points = transform(to_level @ np.linalg.inv(image.to_level(0)), image.blocks.corners[:POINTS] + 5.5)
    landing = transform(between, points)
    points = points[((landing > 2) & (landing < np.subtract(other.shape[::-1], 3))).all(axis=1)].astype(np.float32)
    if len(points) < LEAST_INLIERS:
        return guess
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    warped = cv2.warpAffine(other, between[:2], luma.shape[::-1], flags=flags, borderMode=cv2.BORDER_REPLICATE)
    stop = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 8, 0.02
    moved, found, _ = cv2.calcOpticalFlowPyrLK(
        _detail(luma), _detail(warped), points, points.copy(), winSize=(WINDOW, WINDOW), maxLevel=2, criteria=stop
    )
    tracked = found.ravel() > 0
    if tracked.sum() < LEAST_INLIERS:
        return guess
    fit, inliers = cv2.estimateAffine2D(points[tracked], moved[tracked], ransacReprojThreshold=0.5, maxIters=200)
    if fit is None or inliers.sum() < max(LEAST_INLIERS, len(points) / 5):
        return guess
    correction, outline = np.linalg.inv(to_level) @ np.vstack([fit, [0, 0, 1]]) @ to_level, corners(image.size)
    moved_far = np.abs(transform(correction, outline) - outline).max() > GREATEST_MOVE * max(image.size)
    return guess if moved_far else guess @ correction


def _detail(luma: Array) -> Array:
    """Tracking assumes equal brightness, which holds only once the local mean is gone."""
    return cv2.addWeighted(luma, 2, cv2.blur(luma, (13, 13)), -2, 128)
