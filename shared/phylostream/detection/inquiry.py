"""Put one image's candidates to the pixels, and keep what they confirm."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from phylostream.detection.clips import relate_clips
from phylostream.detection.composites.shared_parts import SharedPart
from phylostream.detection.holdings import Holdings
from phylostream.detection.relations import Copy, relate
from phylostream.detection.search.probing import Candidate
from phylostream.detection.search.sweeping import MIN_VOTES, sweep
from phylostream.detection.verification.view import View
from phylostream.detection.verification.warps import box_area
from phylostream.geometry import Array

TRIES_PER_GROUP = 3  # images of a candidate group that are checked
MOSTLY = 0.55  # of an image; a match that explains this much is no panel of it
LIKELY = 0.05  # a posterior


@dataclass(frozen=True, eq=False)
class Finding:
    """A held image, and how the one in question is related to it."""

    image_id: str
    group_id: str
    view: View
    posterior: float


class Inquiry:
    def __init__(self, holdings: Holdings, view: View, passed_over: Iterable[str] = ()) -> None:
        self.view = view
        self.copies: list[tuple[Finding, Copy]] = []
        self.parts: list[tuple[Finding, SharedPart]] = []
        self._holdings = holdings
        self._settled = set(passed_over)  # groups
        self._tried: set[str] = set()  # images

    def examine(self, candidate: Candidate) -> bool:
        """Whether the group holds a copy, or a part."""
        if candidate.group_id in self._settled:
            return False
        parts, copies, is_fresh = [], [], candidate.image_ids[0] not in self._tried
        for image_id in candidate.image_ids[:TRIES_PER_GROUP]:
            if image_id in self._tried or (other := self._holdings.view(image_id)) is None:
                continue
            self._tried.add(image_id)
            is_clip = self.view.features.moments or other.features.moments
            relation = (relate_clips if is_clip else relate)(self.view, other)
            finding = Finding(image_id, candidate.group_id, other, candidate.posterior)
            if isinstance(relation, SharedPart):
                parts.append((finding, relation))
            elif relation:
                copies.append((finding, relation))
                if box_area(relation.overlap.box()) > MOSTLY * self.view.luma.size:
                    break
        # A crop of a source can pass for a crop of a collage, until a wider copy shows where the panel ends.
        is_collage = any(part.is_certain and part.leaning > 0 for _, part in parts)
        is_whole = any(box_area(copy.overlap.box()) > MOSTLY * self.view.luma.size for _, copy in copies)
        if copies and (is_whole or not is_collage):
            self.copies.append(max(copies, key=lambda found: box_area(found[1].overlap.box())))
            self._settled.add(candidate.group_id)
            return True
        if parts:
            self.parts.append(max(parts, key=lambda found: _extent(found[1])))
            self._settled.add(candidate.group_id)
        if is_fresh and candidate.posterior > LIKELY:
            self._examine_donors(candidate.image_ids[0])
        return bool(parts)

    def sweep(self, keypoints: Array, *, deep: bool = False, least: float = MIN_VOTES) -> bool:
        """Examine the groups that several of these keypoints point to. Returns whether any was confirmed."""
        candidates = sweep(self._holdings.index, keypoints["descriptor"], self._settled, deep=deep, least=least)
        return sum(self.examine(candidate) for candidate in candidates) > 0

    def look_again_as(self, view: View) -> None:
        """With more keypoints, an image that failed may pass."""
        self.view = view
        self._tried.clear()

    def unexplained(self, keypoints: Array) -> Array:
        """Those that lie in no picture found so far. What the image gave, it may have given to others too."""
        overlaps = [copy.overlap for _, copy in self.copies]
        for overlap in overlaps + [part.overlap for _, part in self.parts if part.leaning > 0]:
            keypoints = keypoints[~overlap.covers(keypoints["position"])]
        return keypoints

    def _examine_donors(self, image_id: str) -> None:
        """The composites of a much used picture crowd it out of the search, but they point to it."""
        for donation in self._holdings.catalog.donations(image_id):
            if donation.image_id == image_id and (group_id := self._holdings.catalog.group_of(donation.donor_id)):
                self.examine(Candidate(group_id, [donation.donor_id], 0.0))


def _extent(part: SharedPart) -> float:
    return len(part.overlap.agreeing) * part.overlap.tile_area * float(np.tanh(abs(part.leaning)) + 1)
