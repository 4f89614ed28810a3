"""How a clip is related to a still or to another clip. A clip is a composite in time."""

import functools
from dataclasses import replace

import cv2
import numpy as np

from phylostream.detection.composites.shared_parts import SharedPart
from phylostream.detection.composites.surroundings import surroundings
from phylostream.detection.relations import Copy, relate
from phylostream.detection.verification.keypoint_pairs import Pairs
from phylostream.detection.verification.overlap import Overlap
from phylostream.detection.verification.tiles import compare_tiles
from phylostream.detection.verification.view import View
from phylostream.features import miniatures
from phylostream.features.extraction import describe
from phylostream.geometry import Array

MIN_INLIERS = 6
SAMPLED_KEYFRAMES = 6  # of one clip, that are looked for in the other
MIN_DETAILED = 0.08  # of a frame; a bare wall cannot be found, and is not held against a copy
MIN_FOUND = 0.7  # of those, for one to be a copy of the other or of a stretch of it; a shared title is less
MAX_MOVING_DIFFERENCE = 0.5  # of what moves in a frame, that may differ in its copy; else only the backdrop is shared
LIVE_LIKENESS = 0.35, 0.93  # between neighbouring moments; less is a cut, and more is a still that is panned across
MOVED_LEVELS = 8
LEANING = 2.0  # log-odds, that a still which equals a frame was taken from it if it is live, and else is shown in it


class _Timeline:
    """A clip's moments, as views that are described when first needed."""

    def __init__(self, clip: View) -> None:
        self.features = clip.features
        self.view = functools.cache(self._view)

    def find(self, still: View) -> tuple[int, Copy | SharedPart] | None:
        """The moment that is most like a still, and how the still is related to it."""

        @functools.cache
        def likeness(number: int) -> float:
            keypoints = self.view(number).keypoints
            proposal = next(Pairs(still.keypoints, keypoints, most=len(keypoints)).propose_maps(), None)
            return len(proposal.points) if proposal else 0

        keyframes, count = list(self.features.keyframes), len(self.features.moments)
        best = max(keyframes, key=likeness)
        if likeness(best) < MIN_INLIERS:
            return None
        place, ends = keyframes.index(best) + 1, [-1, *keyframes, count]
        step = max(best - ends[place - 1], ends[place + 1] - best)
        while step > 1:
            step = (step + 1) // 2
            best = max((best, max(0, best - step), min(count - 1, best + step)), key=likeness)
        relation = relate(still, self.view(best))
        return (best, relation) if relation else None

    def is_live(self, number: int) -> bool:
        """Whether the scene itself moves at this moment."""
        likenesses = [self._likeness(number, number + step) for step in (-6, -2, 2, 6)]
        return any(LIVE_LIKENESS[0] < likeness < LIVE_LIKENESS[1] for likeness in likenesses)

    def _likeness(self, number: int, other: int) -> float:
        other = min(max(other, 0), len(self.features.moments) - 1)
        first, second = self.view(number), self.view(other)
        proposal = next(Pairs(first.keypoints, second.keypoints).propose_maps(), None)
        tiles = proposal and compare_tiles(first.luma, second.luma, proposal.affine)
        return float(np.average(tiles.correlation, weights=tiles.texture[0])) if tiles else 0.0

    def _view(self, number: int) -> View:
        if keyframe := self.features.keyframes.get(number):
            return View(keyframe)
        luma = miniatures.unpack(self.features.moments[number].preview)
        return View(describe(luma, self.features.size, self.features.format))


def relate_clips(first: View, second: View) -> Copy | SharedPart | None:
    """Like `relate`, when either or both are clips. A still never shares a group with a clip."""
    if not second.features.moments:
        part = _relate_still(second, _Timeline(first))
        return part and part.reversed()
    if not first.features.moments:
        return _relate_still(first, _Timeline(second))
    ours, theirs = _Timeline(first), _Timeline(second)
    if copy := _find_within(ours, theirs):
        return copy
    copy = _find_within(theirs, ours)
    return copy and replace(copy, overlap=copy.overlap.reversed())


def _relate_still(still: View, clip: _Timeline) -> SharedPart | None:
    if (found := clip.find(still)) is None:
        return None
    number, relation = found
    seconds = clip.features.moments[number].seconds
    if isinstance(relation, SharedPart):
        return replace(relation, seconds=seconds)
    overlap = relation.overlap
    is_grabbed = not surroundings(still, clip.view(number), overlap).shows_more and clip.is_live(number)
    leaning = LEANING if is_grabbed else -LEANING
    return SharedPart(overlap, leaning, seconds=seconds)


def _find_within(clip: _Timeline, other: _Timeline) -> Copy | None:
    """The best match among their frames, if most of the first clip is in the other."""
    keyframes = list(clip.features.keyframes)
    detailed = [number for number in keyframes if clip.view(number).pictures.mean() > MIN_DETAILED]
    keyframes = detailed if len(detailed) > 1 else keyframes
    places = np.linspace(0, len(keyframes) - 1, min(SAMPLED_KEYFRAMES, len(keyframes))).round().astype(int)
    copies, missed = {}, 0
    for place in places:
        found = other.find(clip.view(keyframes[place]))
        if found and isinstance(found[1], Copy) and _moves_alike(clip, keyframes[place], found[1].overlap):
            copies[found[0]] = found[1]
        elif (missed := missed + 1) > (1 - MIN_FOUND) * len(places):
            return None
    return max(copies.values(), key=lambda copy: copy.overlap.likeness, default=None)


def _moves_alike(clip: _Timeline, number: int, overlap: Overlap) -> bool:
    """Two clips from one fixed camera, or of one template, differ just where something moves."""
    others = [each for each in clip.features.keyframes if each != number]
    if not others or len(overlap.differing) < 2:
        return True
    luma = clip.view(number).luma
    changes = np.median(
        [np.abs(luma.astype(np.int16) - clip.view(each).luma) for each in others[:: 1 + len(others) // 5]], axis=0
    )
    moving = cv2.blur(changes, (round(overlap.tile),) * 2) > MOVED_LEVELS

    def count(points: Array) -> int:
        x, y = points.clip(0, np.array(luma.shape[::-1]) - 1).astype(int).T
        return int(moving[y, x].sum())

    return count(overlap.differing) <= MAX_MOVING_DIFFERENCE * (count(overlap.differing) + count(overlap.agreeing))
