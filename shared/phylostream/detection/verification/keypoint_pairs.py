"""Propose affine maps between two images from their keypoints."""

from collections.abc import Iterator

import cv2
import numpy as np

from phylostream.geometry import Affine, Array, transform

MAX_PAIRS = 96
RATIO = 0.92  # Lowe's test, kept loose because geometry does the sorting
MIN_INLIERS = 4
MAX_PROPOSALS = 2  # the first may be of a shared caption, and the second of the picture
# How far a pair may stray from the similarity that another pair implies; wide enough for a stretched copy.
POSITION_SLACK, AXIS_SLACK = 0.35, 0.55
INLIER_PIXELS = 3.0
MAX_STRETCH = 2.5
MAX_SCALE = 8.0


class Pairs:
    """The keypoints of two images that look alike."""

    def __init__(self, source: Array, target: Array) -> None:
        enough = min(len(source), len(target)) >= MIN_INLIERS
        source, target = _pair_up(source, target) if enough else (source[:0], target[:0])
        self._starts, self._ends, self._scales = _points(source), _points(target), np.abs(target["axis"])
        self._supports = _supports(source, target)

    def propose_maps(self) -> Iterator[tuple[Affine, int]]:
        """Maps from the source to the target, best supported first, each with its number of inliers."""
        unused = np.ones(len(self._starts), bool)
        for _ in range(MAX_PROPOSALS):
            parties = self._supports[unused] & unused
            if not len(parties) or (party := parties[parties.sum(axis=1).argmax()]).sum() < MIN_INLIERS:
                return
            fitted, inliers = cv2.estimateAffine2D(
                self._starts[party], self._ends[party], ransacReprojThreshold=INLIER_PIXELS, maxIters=100, refineIters=5
            )
            if fitted is not None and inliers.sum() >= MIN_INLIERS and is_plausible(fitted):
                yield np.vstack([fitted, [0, 0, 1]]), int(inliers.sum())
                party[party] = inliers.ravel() > 0
            unused &= ~party

    def displaced_share(self, affine: Affine) -> float:
        """Of the pairs that roughly follow an exact map, the share that clearly miss it: a sign of parallax."""
        tolerance = 1.2 * max(1, abs(np.linalg.det(affine)) ** 0.5) + 0.2 * self._scales
        misses = np.linalg.norm(transform(affine, self._starts) - self._ends, axis=1) / tolerance
        exact = misses < 1
        displaced = (self._supports[exact].sum(axis=0) > exact.sum() / 2) & (misses > 1.5)
        return float(displaced.sum() / max(1, displaced.sum() + exact.sum()))


def is_plausible(affine: Array) -> bool:
    """Whether an editor could have done this to a picture that stayed recognizable."""
    if not np.isfinite(affine).all():
        return False
    most, least = np.linalg.svd(affine[:2, :2], compute_uv=False)
    return bool(least > 1 / MAX_SCALE and most < min(MAX_SCALE, least * MAX_STRETCH))


def _pair_up(source: Array, target: Array) -> tuple[Array, Array]:
    """Mutual nearest neighbours that stand out, most distinct first."""
    ours, theirs = source["descriptor"].astype(np.float32), target["descriptor"].astype(np.float32)
    squares = ours @ (-2 * theirs.T) + (theirs**2).sum(axis=1)
    squares += (ours**2).sum(axis=1)[:, None]
    rows, nearest = np.arange(len(ours)), squares.argmin(axis=1)
    best = squares[rows, nearest]
    mutual = best <= squares.min(axis=0)[nearest]
    squares[rows, nearest] = np.inf
    ratios = np.where(mutual, (best + 1) / (squares.min(axis=1) + 1), 1)
    chosen = np.argsort(ratios, kind="stable")[: min(MAX_PAIRS, (ratios < RATIO**2).sum())]
    return source[chosen], target[nearest[chosen]]


def _supports(source: Array, target: Array) -> Array:
    """[i, j]: pair j lies where pair i's own scale, turn and handedness put it."""
    mirrored = source["flipped"] != target["flipped"]

    def handed(values: Array) -> Array:
        return np.where(mirrored[:, None], values.conj(), values)

    similarity = target["axis"][:, None] / handed(source["axis"][:, None])
    expected = similarity * handed(source["position"] - source["position"][:, None])
    seen = target["position"] - target["position"][:, None]
    in_place = np.abs(seen - expected) < POSITION_SLACK * np.abs(expected) + INLIER_PIXELS
    return in_place & (np.abs(similarity * handed(source["axis"]) / target["axis"] - 1) < AXIS_SLACK)


def _points(keypoints: Array) -> Array:
    return np.column_stack([keypoints["position"].real, keypoints["position"].imag])
