"""How two images are related: they are copies of one picture, they have a part in common, or neither."""

import functools
import itertools
import math
from dataclasses import dataclass

from phylostream.detection.composites.shared_parts import SharedPart, find_part, is_promising, weigh
from phylostream.detection.composites.surroundings import surroundings
from phylostream.detection.verification.keypoint_pairs import Pairs
from phylostream.detection.verification.overlap import Overlap, verify
from phylostream.detection.verification.templates import is_bare_setting
from phylostream.detection.verification.view import View

WHOLLY_SHOWN = 5.0  # the log-odds that an image which shows all of another picture, among others, is the composite
STRONG_INLIERS = 12
MAX_LEFT_OUT = 0.5  # of a page's pictures, that a crop of it may lack
NEGLIGIBLE = 0.12  # of the other pictures that one image shows, for those in the second to be none


@dataclass(frozen=True, eq=False)
class Copy:
    overlap: Overlap
    inliers: int


def relate(first: View, second: View) -> Copy | SharedPart | None:
    pairs = Pairs(first.keypoints, second.keypoints)
    has_spots = bool(len(first.spots) or len(second.spots))
    promising = filter(functools.partial(is_promising, first, second), pairs.hunches(eager=has_spots))
    proposals = list(pairs.propose_maps()) or list(itertools.islice(promising, 1))
    is_weak = all(len(proposal.points) < STRONG_INLIERS for proposal in proposals)
    for proposal in itertools.chain(proposals, pairs.frame_to_frame(first, second) if is_weak else []):
        if overlap := verify(first, second, pairs, proposal):
            ours, theirs = surroundings(first, second, overlap), surroundings(second, first, overlap.reversed())
            if not (ours.is_composite or theirs.is_composite):
                # If each has some of the scene that the other lacks, only the strict look rules out a second shot.
                is_doubtful = overlap.is_worn and ours.shows_more and theirs.shows_more
                is_doubtful |= theirs.continued > MAX_LEFT_OUT and is_bare_setting(first, second)
                is_doubtful |= ours.continued > MAX_LEFT_OUT and is_bare_setting(second, first)
                return None if is_doubtful else Copy(overlap, len(proposal.points))
            if min(ours.other, theirs.other) < NEGLIGIBLE * max(ours.other, theirs.other):
                return SharedPart(overlap, math.copysign(WHOLLY_SHOWN, ours.other - theirs.other), is_certain=True)
            if not overlap.is_worn:
                return weigh(first, second, overlap)
    overlaps = (
        find_part(first, second, pairs, proposal)
        for proposal in itertools.chain(proposals, promising if has_spots else [])
    )
    part = next(filter(None, overlaps), None)
    return weigh(first, second, part) if part else None
