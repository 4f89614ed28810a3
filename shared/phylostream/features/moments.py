"""A clip's distinct frames, and the few among them that stand for it in the index."""

from typing import NamedTuple

import cv2
import numpy as np

from phylostream.features import miniatures
from phylostream.features.keypoints import to_working_size
from phylostream.geometry import Array
from phylostream.imaging.decoding import decode_frames

MAX_KEYFRAMES = 18  # their codes must fit the 65,535 bytes that the stored header can count
GLANCE = (48, 48)  # pixels by which frames are told apart
CHANGED_LEVELS, MIN_CHANGED_SHARE = 10, 0.004  # more than compression does
BLANK_SPREAD = 2.0  # grey levels
NEW_VIEW_SHARE = 0.05  # of a frame, that must differ from every keyframe for it to be another


class Moment(NamedTuple):
    seconds: float  # at which it appears
    preview: bytes


def read_moments(data: bytes) -> list[Moment]:
    """The frames that are not blank and differ from the one before."""
    moments: list[Moment] = []
    last = None
    for seconds, frame in decode_frames(data):
        luma = to_working_size(frame)
        glance = _glance(luma)
        if last is None or _changed_share(last, glance) > MIN_CHANGED_SHARE:
            last = glance
            if glance.std() > BLANK_SPREAD:
                moments.append(Moment(seconds, miniatures.pack(luma)))
    return moments


def choose_keyframes(moments: list[Moment]) -> list[int]:
    """Their numbers, in order. Each next one is the least like those chosen, so even a brief shot gets one."""
    glances = np.array([_glance(miniatures.unpack(moment.preview)) for moment in moments])
    chosen, novelty, changed = [0], np.full(len(moments), np.inf), np.ones(len(moments))
    while len(chosen) < MAX_KEYFRAMES:
        novelty = np.minimum(novelty, np.abs(glances - glances[chosen[-1]]).mean(axis=(1, 2)))
        changed = np.minimum(changed, _changed_share(glances, glances[chosen[-1]]))
        if changed.max() < (NEW_VIEW_SHARE if len(chosen) > 2 else MIN_CHANGED_SHARE):
            break
        chosen.append(int(novelty.argmax()))
    return sorted(chosen)


def _glance(luma: Array) -> Array:
    return cv2.resize(luma, GLANCE, interpolation=cv2.INTER_AREA).astype(np.int16)


def _changed_share(glances: Array, other: Array) -> Array:
    return (np.abs(glances - other) > CHANGED_LEVELS).mean(axis=(-2, -1))
