"""Propose affine maps between two images from their keypoints."""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from phylostream.detection.verification.view import View
from phylostream.detection.verification.warps import Warp, nearest_affine, project
from phylostream.features import framing
from phylostream.features.extraction import places
from phylostream.geometry import Affine, Array, resizing

MAX_PAIRS = 96
RATIO = 0.92  # Lowe's test, kept loose because geometry does the sorting
MIN_INLIERS = 4
MAX_PROPOSALS = 2  # the first may be of a shared caption, and the second of the picture
# How far a pair may stray from the similarity that another pair implies; wide enough for a stretched copy.
POSITION_SLACK, AXIS_SLACK = 0.35, 0.55
INLIER_PIXELS = 3.0
MAX_STRETCH = 2.5
MAX_SCALE = 8.0
HUNCHES, HUNCH, EAGER_HUNCH = 3, 68.0, 110.0  # how many, and the distance between their descriptors
BACKING = 0.25  # a pair counts as nearer by this power of the number that agree with it
ALIKE_FRAMES = 125.0  # a distance between descriptors
MIN_FOR_PERSPECTIVE = 10  # pairs


class Proposal(NamedTuple):
    affine: Affine
    points: Array  # (inliers, 2), in the source


class Pairs:
    """The keypoints of two images that look alike."""

    def __init__(self, source: Array, target: Array, most: int = MAX_PAIRS) -> None:
        is_framing = framing.is_framing(source), framing.is_framing(target)
        self._frames = source[is_framing[0]], target[is_framing[1]]
        source, target = source[~is_framing[0]], target[~is_framing[1]]
        enough = min(len(source), len(target)) >= MIN_INLIERS
        source, target = _pair_up(source, target, most) if enough else (source[:0], target[:0])
        self._starts, self._ends, self._scales = places(source), places(target), np.abs(target["axis"])
        self._supports = _supports(source, target)
        self._source, self._target = source, target

    def propose_maps(self) -> Iterator[Proposal]:
        """Maps from the source to the target, best supported first."""
        unused = np.ones(len(self._starts), bool)
        for _ in range(MAX_PROPOSALS):
            parties = self._supports[unused] & unused
            if not len(parties) or (party := parties[parties.sum(axis=1).argmax()]).sum() < MIN_INLIERS:
                return
            fitted, inliers = cv2.estimateAffine2D(
                self._starts[party], self._ends[party], ransacReprojThreshold=INLIER_PIXELS, maxIters=100, refineIters=5
            )
            if fitted is not None and inliers.sum() >= MIN_INLIERS and is_plausible(fitted):
                party[party] = inliers.ravel() > 0
                yield Proposal(np.vstack([fitted, [0, 0, 1]]), self._starts[party])
            unused &= ~party

    def hunches(self, *, eager: bool) -> Iterator[Proposal]:
        """The maps that the few most alike pairs imply, each on its own. A small part may have no more than one."""
        gaps = np.linalg.norm(self._source["descriptor"].astype(np.float32) - self._target["descriptor"], axis=1)
        gaps /= np.maximum(self._supports.sum(axis=1), 1) ** BACKING
        for pair in np.argsort(gaps)[: min(HUNCHES, (gaps < (EAGER_HUNCH if eager else HUNCH)).sum())]:
            ours, theirs = self._source[pair], self._target[pair]
            hand = -1 if ours["flipped"] != theirs["flipped"] else 1
            turn = theirs["axis"] / (ours["axis"] if hand == 1 else ours["axis"].conjugate())
            affine = np.array([[turn.real, -hand * turn.imag, 0], [turn.imag, hand * turn.real, 0], [0, 0, 1]])
            affine[:2, 2] = self._ends[pair] - affine[:2, :2] @ self._starts[pair]
            if is_plausible(affine):
                yield Proposal(affine, self._starts[[pair]])

    def frame_to_frame(self, source: View, target: View) -> Iterator[Proposal]:
        """The map that lays one whole image on the other, if they look alike from far away."""
        ours, theirs = self._frames
        if len(ours) and len(theirs):
            gaps = np.linalg.norm(ours["descriptor"][:, None].astype(np.float32) - theirs["descriptor"], axis=2)
            if np.median(gaps.min(axis=1)) < ALIKE_FRAMES:
                one, other = np.unravel_index(gaps.argmin(), gaps.shape)
                mirror = [[-1, 0, source.size[0] - 1], [0, 1, 0], [0, 0, 1]]
                affine = resizing(source.size, target.size)
                affine = affine @ mirror if ours["flipped"][one] != theirs["flipped"][other] else affine
                yield from [Proposal(affine, places(ours))] if is_plausible(affine) else []

    def with_perspective(self, affine: Affine) -> Warp:
        """The map with perspective that clearly more pairs follow, if there is one, or else this one."""
        flat = self._misses(affine) < 1
        party = self._supports[flat].sum(axis=0) > flat.sum() / 3
        if party.sum() < MIN_FOR_PERSPECTIVE:
            return affine
        warp, _ = cv2.findHomography(self._starts[party], self._ends[party], cv2.RANSAC, 2.0, maxIters=200)
        if warp is None or not np.isfinite(warp).all() or not is_plausible(nearest_affine(warp, self._starts[party])):
            return affine
        return warp if (self._misses(warp) < 1).sum() > 1.1 * flat.sum() + 2 else affine

    def displaced_share(self, warp: Warp) -> float:
        """Of the pairs that roughly follow an exact map, the share that clearly miss it: a sign of parallax."""
        misses = self._misses(warp)
        exact = misses < 1
        displaced = (self._supports[exact].sum(axis=0) > exact.sum() / 2) & (misses > 1.5)
        return float(displaced.sum() / max(1, displaced.sum() + exact.sum()))

    def _misses(self, warp: Warp) -> Array:
        """How far each pair lies from a map, where 1 is as far as a true pair may."""
        if not len(self._starts):
            return np.empty(0)
        scale = abs(np.linalg.det(nearest_affine(warp, self._starts))) ** 0.5
        tolerance = 1.2 * max(1, scale) + 0.2 * self._scales
        return np.linalg.norm(project(warp, self._starts) - self._ends, axis=1) / tolerance


def is_plausible(affine: Array) -> bool:
    """Whether an editor could have done this to a picture that stayed recognizable."""
    if not np.isfinite(affine).all():
        return False
    most, least = np.linalg.svd(affine[:2, :2], compute_uv=False)
    return bool(least > 1 / MAX_SCALE and most < min(MAX_SCALE, least * MAX_STRETCH))


def _pair_up(source: Array, target: Array, most: int) -> tuple[Array, Array]:
    """Mutual nearest neighbours that stand out, most distinct first."""
    ours, theirs = source["descriptor"].astype(np.float32), target["descriptor"].astype(np.float32)
    squares = ours @ (-2 * theirs.T) + (theirs**2).sum(axis=1)
    squares += (ours**2).sum(axis=1)[:, None]
    rows, nearest = np.arange(len(ours)), squares.argmin(axis=1)
    best = squares[rows, nearest]
    mutual = best <= squares.min(axis=0)[nearest]
    squares[rows, nearest] = np.inf
    ratios = np.where(mutual, (best + 1) / (squares.min(axis=1) + 1), 1)
    chosen = np.argsort(ratios, kind="stable")[: min(most, (ratios < RATIO**2).sum())]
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
