"""What the detector reads, and what it answers."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np

from phylostream.detection.verification.warps import bounds, box_area, box_corners, intersection
from phylostream.features.extraction import Features
from phylostream.geometry import Affine, Array, Member, corners, transform
from phylostream.messages import Donor
from phylostream.phylogeny.describe.edits import Box

QUERY = ""  # stands for the id of the image being decided
MIN_HELD_BY_HEIR = 0.7


@dataclass(frozen=True, eq=False)
class Donation:
    """A part of one image that came from an image of another group. Boxes are a top left and a bottom right."""

    image_id: str
    donor_id: str
    confidence: float
    box: Array
    donor_box: Array
    to_donor: Affine
    seconds: float | None = None  # at which it appears in whichever of the two is a clip

    def named(self, query_id: str) -> "Donation":
        return replace(self, image_id=self.image_id or query_id, donor_id=self.donor_id or query_id)

    def bequeathed(self, donor: Member, heirs: Iterable[Member]) -> "Donation | None":
        """The same link to the first of these copies of its donor whose frame holds the part."""
        for heir in heirs:
            to_heir = np.linalg.inv(heir.to_frame) @ donor.to_frame
            whole = bounds(transform(to_heir, box_corners(self.donor_box)))
            if box_area(box := intersection(whole, corners(heir.size)[::2])) > MIN_HELD_BY_HEIR * box_area(whole):
                return replace(self, donor_id=heir.image_id, donor_box=box, to_donor=to_heir @ self.to_donor)
        return None

    def listed(self) -> Donor:
        """As it is published."""
        seconds = None if self.seconds is None else round(self.seconds, 2)
        boxes = {"box": _whole_pixels(self.box), "donor_box": _whole_pixels(self.donor_box)}
        return Donor(id=self.donor_id, confidence=round(self.confidence, 3), seconds=seconds, **boxes)


def _whole_pixels(box: Array) -> Box:
    (left, top), (right, bottom) = np.rint(box + 0.5).astype(int).tolist()
    return {"x": left, "y": top, "width": max(1, right - left), "height": max(1, bottom - top)}


class Catalog(Protocol):
    """The images and groups that have been decided so far."""

    def features(self, image_id: str) -> Features | None: ...

    def member(self, image_id: str) -> Member | None: ...

    def group_of(self, image_id: str) -> str | None: ...

    def members(self, group_id: str) -> list[Member]:
        """In the order in which they joined."""
        ...

    def size(self, group_id: str) -> int: ...

    def kept_apart(self, group_id: str, other_id: str) -> bool:
        """Whether someone has ruled that these two groups are different pictures."""
        ...

    def donations(self, image_id: str) -> list[Donation]:
        """Those that this image took or gave."""
        ...


@dataclass(frozen=True, eq=False)
class Match:
    """A held image that the pixels confirm as a copy."""

    image_id: str
    group_id: str
    to_match: Affine  # from the query's pixels to that image's
    agreement: float  # the share of the picture that agrees


@dataclass(frozen=True, eq=False)
class Assignment:
    group_id: str | None  # None for a new picture
    to_frame: Affine
    anchor_id: str | None
    entries: bytes  # for `Detector.follow`; empty when the index covers the group well enough already
    probes: int
    posterior: float  # what the probes alone gave this answer, before the pixels confirmed it
    matches: list[Match] = field(default_factory=list)  # best first
    absorbed: dict[str, Affine] = field(default_factory=dict)  # groups that merge in, and the maps from their frames
    # Links to keep, in place of any between the same two images. They may be between two held images. See `QUERY`.
    donations: list[Donation] = field(default_factory=list)
    retracted: list[Donation] = field(default_factory=list)  # held links that these show to be wrong
    reindexed: dict[str, bytes] = field(default_factory=dict)  # new entries for held images of the group
