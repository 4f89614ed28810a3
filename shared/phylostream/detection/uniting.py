"""Of the groups that hold a copy of an image, choose the one that it joins and those that merge with that."""

import functools
import itertools
from collections.abc import Iterator

import numpy as np

from phylostream.detection.assignment import QUERY, Match
from phylostream.detection.composites.footprints import Footprint
from phylostream.detection.composites.panels import Part
from phylostream.detection.holdings import Holdings
from phylostream.detection.inquiry import Finding
from phylostream.detection.links import Link
from phylostream.detection.relations import Copy
from phylostream.detection.verification.overlap import contradicts
from phylostream.detection.verification.view import View
from phylostream.detection.verification.warps import box_area
from phylostream.geometry import Affine, Array

MAX_INSET_SHARE = 0.3  # of the image that it is set in
WHOLE_AGREEMENT = 0.75  # with less, the match may be a mix of this picture and another
# Of the widest match. A crop that was kept apart in doubt must not draw the picture's other copies after it.
WIDE_SHARE = 0.7
SIZE_COST, TONE_COST = 0.01, 0.001  # for each doubling and each grey level; they part copies that are otherwise alike


class Union:
    def __init__(self, holdings: Holdings, view: View) -> None:
        self._holdings, self._view = holdings, view

    def link(self, finding: Finding, copy: Copy) -> Link | None:
        """None if the match has just been removed."""
        if (member := self._holdings.catalog.member(finding.image_id)) is None:
            return None
        view, other, overlap = self._view, finding.view, copy.overlap
        to_match = other.to_full_size @ overlap.affine @ np.linalg.inv(view.to_full_size)
        from_frame = np.linalg.inv(member.to_frame @ to_match)
        place = functools.partial(self._place, from_frame)
        footprint = Footprint.of(view, other, finding.image_id, overlap)
        is_inset = footprint.seams.any(axis=2).sum() >= 2 and _share(other, overlap.reversed().box()) < MAX_INSET_SHARE
        return Link(
            match=Match(finding.image_id, finding.group_id, to_match, overlap.agreement),
            view=other,
            overlap=overlap,
            to_frame=member.to_frame @ to_match,
            inliers=copy.inliers,
            posterior=finding.posterior,
            group_size=self._holdings.catalog.size(finding.group_id),
            part=Part(QUERY, footprint, place),
            held=[Part(*held, place) for held in self._held_footprints(finding.group_id, from_frame)],
            may_be_mixed=bool(is_inset or overlap.agreement < WHOLE_AGREEMENT) and not view.features.moments,
        )

    def unite(self, links: list[Link]) -> list[Link]:
        """The link to the closest match, and those whose groups may merge with that."""
        allowed = [link for link in links if self._may_join(link)]
        if len(allowed) > 1:
            wide = WIDE_SHARE * max(link.part.footprint.area for link in allowed)
            allowed.sort(key=lambda link: (link.part.footprint.area < wide, self._distance(link)))
        united: list[Link] = []
        for link in allowed:
            if all(self._may_merge(link, other) for other in united):
                united.append(link)
        return united

    def _distance(self, link: Link) -> float:
        """0 for the same pixels. It grows with what differs, and with what only one of the two shows."""
        view, overlap = self._view, link.overlap
        shared = _share(view, overlap.box()) * _share(link.view, overlap.reversed().box())
        doublings = abs(np.log2(abs(np.linalg.det(link.match.to_match)))) / 2
        tone = abs(view.luma.mean() - link.view.luma.mean()) + abs(view.luma.std() - link.view.luma.std())
        is_mirrored = np.linalg.det(overlap.affine) < 0
        return float(2 - overlap.likeness - shared + SIZE_COST * (doublings + 4 * is_mirrored) + TONE_COST * tone)

    def _may_join(self, link: Link) -> bool:
        if any(map(link.part.is_other_panel, link.held)):
            return False
        # An inset must not join a group that holds the photograph which it was pasted over.
        others = self._holdings.index.members(link.match.group_id) if link.may_be_mixed else []
        placed = filter(None, (link.part.place(image_id) for image_id in others if image_id != link.match.image_id))
        view = self._view
        return not any(
            contradicts(view, other, np.linalg.inv(to_query) @ view.to_full_size) for other, to_query in placed
        )

    def _may_merge(self, first: Link, second: Link) -> bool:
        pairs = itertools.product([first.part, *first.held], [second.part, *second.held])
        between = second.overlap.affine @ np.linalg.inv(first.overlap.affine)
        return (
            not self._holdings.catalog.kept_apart(first.match.group_id, second.match.group_id)
            and first.part.is_same_panel(second.part)
            and not any(one.is_other_panel(other) for one, other in pairs)
            and not ((first.may_be_mixed or second.may_be_mixed) and contradicts(first.view, second.view, between))
        )

    def _held_footprints(self, group_id: str, from_frame: Affine) -> Iterator[tuple[str, Footprint]]:
        holdings = self._holdings
        for image_id in holdings.index.members(group_id):
            if (stored := holdings.footprints.get(image_id)) and (member := holdings.catalog.member(image_id)):
                yield image_id, Footprint.from_bytes(stored).moved(from_frame @ member.to_frame)

    def _place(self, from_frame: Affine, image_id: str) -> tuple[View, Affine] | None:
        if image_id == QUERY:
            return self._view, self._view.to_full_size
        view, member = self._holdings.view(image_id), self._holdings.catalog.member(image_id)
        return (view, from_frame @ member.to_frame @ view.to_full_size) if view and member else None


def _share(view: View, box: Array) -> float:
    return min(1.0, box_area(box) / view.luma.size)
