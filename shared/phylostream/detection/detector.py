"""Decide which group an image joins, which groups it unites, and which pictures gave it a part or took one."""

from dataclasses import replace

import numpy as np

from phylostream.detection.assignment import QUERY, Assignment, Catalog, Donation, Match
from phylostream.detection.composites.attribution import Donors, Placed
from phylostream.detection.composites.spots import find_spots, new_spots
from phylostream.detection.densities import Densities
from phylostream.detection.holdings import Holdings
from phylostream.detection.index_entries import MAX_SPOTS
from phylostream.detection.indexing import entries_for, entries_of
from phylostream.detection.inquiry import Inquiry
from phylostream.detection.links import MIN_UNEXPLAINED, TOP_KEYPOINTS, Link
from phylostream.detection.search.probing import Search
from phylostream.detection.search.sweeping import MIN_SPOT_VOTES, is_held
from phylostream.detection.uniting import Union
from phylostream.detection.verification.view import View
from phylostream.features.extraction import Features
from phylostream.features.quantizer import shipped_quantizer

__all__ = ["DEFAULT_THRESHOLD", "Assignment", "Catalog", "Densities", "Detector", "Donation", "Match"]

DEFAULT_THRESHOLD = 0.995
NEGATIVE_KEYPOINTS = 16  # that are looked up as they would be in a negative
SPREADING = 8  # the image that brings a group to this size is looked at closely
QUARTERS = np.array([[[x, y], [x + 0.55, y + 0.55]] for x in (0, 0.45) for y in (0, 0.45)])


class Detector:
    """`decide` only reads. The index changes through `follow`, so a spare that follows the same log stays in step."""

    def __init__(
        self, catalog: Catalog, *, threshold: float = DEFAULT_THRESHOLD, densities: Densities | None = None
    ) -> None:
        self._threshold, self._densities = threshold, densities or Densities.load()
        self._holdings = Holdings(catalog)

    def __len__(self) -> int:
        return len(self._holdings.index)

    def follow(self, image_id: str, group_id: str | None, entries: bytes = b"") -> None:
        """Record that an image is now in a group, or with None that it is gone. Entries replace any that it had."""
        self._holdings.follow(image_id, group_id, entries)

    def decide(self, features: Features, *, apart_from: str | None = None, closely: bool = False) -> Assignment:
        """Where an image belongs. The group `apart_from` is passed over, as if it were not held.

        Looking `closely` finds smaller parts, and takes about ten times as long.
        """
        view, passed_over = View(features), [apart_from] if apart_from else []
        inquiry = Inquiry(self._holdings, view, passed_over)
        search = self._probe(inquiry, apart_from)
        self._sweep(inquiry, closely)
        if not (inquiry.copies or inquiry.parts or features.moments) and self._may_be_negative(view):
            inquiry = Inquiry(self._holdings, view.negative(), passed_over)
            inquiry.sweep(inquiry.view.keypoints)
            inquiry.parts.clear()

        union = Union(self._holdings, inquiry.view)
        links = [link for found in inquiry.copies if (link := union.link(*found))]
        links.sort(key=lambda link: -link.inliers)
        assignment = Assignment(None, np.eye(3), None, features.entries, search.probes, search.new_posterior)
        assignment = replace(assignment, matches=[link.match for link in links])
        if united := union.unite(links):
            return self._join(assignment, view, inquiry, united, passed_over)
        donors = Donors(self._holdings, Placed(QUERY, None, view, np.eye(3)))
        self._add_parts(donors, QUERY, inquiry)
        return replace(assignment, donations=donors.found, retracted=donors.retracted)

    def _probe(self, inquiry: Inquiry, apart_from: str | None) -> Search:
        """The few-probe search. After a match, it goes on only with the keypoints that are left unexplained."""
        keypoints, index = inquiry.view.features.keypoints, self._holdings.index
        search = Search(index, self._densities, self._threshold, keypoints["descriptor"], apart_from=apart_from)
        for candidate in search:
            if inquiry.examine(candidate):
                unexplained = inquiry.unexplained(keypoints[:TOP_KEYPOINTS])
                search.narrow(unexplained["descriptor"][: None if len(unexplained) >= MIN_UNEXPLAINED else 0])
        return search

    def _sweep(self, inquiry: Inquiry, closely: bool) -> None:
        """Glance at all that is still unexplained, and look deeply once the image is known to share parts."""
        features = inquiry.view.features
        if features.moments:
            for keyframe in features.keyframes.values():
                inquiry.sweep(keyframe.keypoints, deep=True)
            return
        if len(unexplained := inquiry.unexplained(features.keypoints)) >= 2 * MIN_UNEXPLAINED and not inquiry.parts:
            inquiry.sweep(unexplained)
        is_spreading = any(self._holdings.catalog.size(copy.group_id) + 1 == SPREADING for copy, _ in inquiry.copies)
        if closely or is_spreading:
            inquiry.look_again_as(View(features, QUARTERS * features.size))
            inquiry.sweep(inquiry.view.keypoints, deep=True)
        elif inquiry.parts:
            inquiry.sweep(inquiry.unexplained(features.keypoints), deep=True)

    def _may_be_negative(self, view: View) -> bool:
        negated = shipped_quantizer().negated(view.keypoints["descriptor"][:NEGATIVE_KEYPOINTS])
        return is_held(self._holdings.index, negated)

    def _join(
        self, assignment: Assignment, view: View, inquiry: Inquiry, united: list[Link], passed_over: list[str]
    ) -> Assignment:
        """The largest of the united groups takes in the image and the others."""
        holdings, home = self._holdings, max(united, key=lambda link: link.group_size)
        group_id, anchor_id = home.match.group_id, home.match.image_id
        absorbed = {
            link.match.group_id: home.to_frame @ np.linalg.inv(link.to_frame) for link in united if link is not home
        }
        donors = Donors(holdings, Placed(QUERY, group_id, view, home.to_frame))
        donors.inherit([anchor_id, *reversed(holdings.index.members(group_id))])
        self._add_parts(donors, QUERY, inquiry)

        # Where two copies differ, either may hold a part of some other picture.
        reindexed, own_groups = {}, [group_id, *absorbed, *passed_over]
        if not view.features.moments:
            known = [donation.box for donation in donors.found if donation.image_id == QUERY]
            if len(spots := new_spots(find_spots(view, home.view, home.overlap), known)):
                view = View(view.features, spots)
                self._seek_donors(donors, QUERY, view, own_groups)
            spots = new_spots(find_spots(home.view, view, home.overlap.reversed()), list(home.view.spots))
            if len(spots) and len(home.view.spots) < MAX_SPOTS:
                anchor = View(home.view.features, np.concatenate([home.view.spots, spots])[:MAX_SPOTS])
                self._seek_donors(donors, anchor_id, anchor, own_groups)
                reindexed[anchor_id] = entries_of(anchor, holdings.footprints.get(anchor_id, b""))

        narrowest = min(united, key=lambda link: link.part.footprint.area)
        return replace(
            assignment,
            group_id=group_id,
            to_frame=home.to_frame,
            anchor_id=anchor_id,
            entries=entries_for(view, narrowest, indexed=len(holdings.index.members(narrowest.match.group_id))),
            posterior=max(link.posterior for link in united),
            absorbed=absorbed,
            donations=donors.found,
            retracted=donors.retracted,
            reindexed=reindexed,
        )

    def _seek_donors(self, donors: Donors, image_id: str, view: View, passed_over: list[str]) -> None:
        inquiry = Inquiry(self._holdings, view, passed_over)
        inquiry.sweep(view.spot_keypoints, deep=True, least=MIN_SPOT_VOTES)
        self._add_parts(donors, image_id, inquiry)

    def _add_parts(self, donors: Donors, image_id: str, inquiry: Inquiry) -> None:
        for finding, part in inquiry.parts:
            if (image := donors.place(image_id)) and (other := donors.place(finding.image_id)):
                donors.add(image, other, part)
