"""What the detector knows of a group once the pixels have confirmed a match in it."""

from dataclasses import dataclass

from phylostream.detection.assignment import Match
from phylostream.detection.composites.panels import Part
from phylostream.detection.verification.overlap import Overlap
from phylostream.detection.verification.view import View
from phylostream.geometry import Affine

# A match that leaves this many of the best keypoints unexplained may not be the only one.
TOP_KEYPOINTS, MIN_UNEXPLAINED = 48, 10


@dataclass(frozen=True, eq=False)
class Link:
    match: Match
    view: View  # of the match
    overlap: Overlap
    to_frame: Affine
    inliers: int
    posterior: float
    group_size: int
    part: Part
    held: list[Part]  # of the group's members
    may_be_mixed: bool  # whether the match may show this picture together with another
