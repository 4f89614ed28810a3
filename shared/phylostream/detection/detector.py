"""Decide which group an image joins, and which groups it unites."""

import functools
import itertools
from collections.abc import Iterator

import numpy as np
from cachetools import LRUCache

from phylostream.detection.composites.footprints import Footprint
from phylostream.detection.composites.panels import Part
from phylostream.detection.decision import Catalog, Decision, Match
from phylostream.detection.densities import Densities
from phylostream.detection.indexing import entries_for, split_entries
from phylostream.detection.links import MIN_UNEXPLAINED, TOP_KEYPOINTS, Link
from phylostream.detection.search.index import Index
from phylostream.detection.search.probing import Candidate, Search
from phylostream.detection.verification.overlap import View, contradicts, verify
from phylostream.features.extraction import Features
from phylostream.geometry import Affine

__all__ = ["DEFAULT_THRESHOLD", "Catalog", "Decision", "Densities", "Detector", "Match"]

DEFAULT_THRESHOLD = 0.995
QUERY = ""  # stands for the id of the image being decided
TRIES_PER_GROUP = 3  # images of a candidate group that are checked
CACHED_VIEWS = 128  # of 140 KB each; those of a spreading picture are checked again and again
MAX_INSET_SHARE = 0.3  # of the image that it is set in
# Of the widest match. A crop that was kept apart in doubt must not draw the picture's other copies after it.
WIDE_SHARE = 0.7


class Detector:
    """`decide` only reads. The index changes through `follow`, so a spare that follows the same log stays in step."""

    def __init__(
        self, catalog: Catalog, *, threshold: float = DEFAULT_THRESHOLD, densities: Densities | None = None
    ) -> None:
        self._catalog, self._threshold, self._densities = catalog, threshold, densities or Densities.load()
        self._index = Index()
        self._footprints: dict[str, bytes] = {}
        self._views: LRUCache[str, View] = LRUCache(CACHED_VIEWS)

    def __len__(self) -> int:
        return len(self._index)

    def follow(self, image_id: str, group_id: str | None, entries: bytes = b"") -> None:
        """Record that an image is now in a group, or with None that it is gone. Entries replace any that it had."""
        if group_id is None or entries:
            self._index.remove(image_id)
            self._footprints.pop(image_id, None)
            self._views.pop(image_id, None)
        if group_id is not None:
            footprint, codes = split_entries(entries)
            if footprint:
                self._footprints[image_id] = footprint
            self._index.put(image_id, group_id, codes)

    def decide(self, features: Features, *, apart_from: str | None = None) -> Decision:
        """Where an image belongs. The group `apart_from` is passed over, as if it were not held."""
        view, links = View(features), []
        search = Search(
            self._index, self._densities, self._threshold, features.keypoints["descriptor"], apart_from=apart_from
        )
        unexplained = features.keypoints[:TOP_KEYPOINTS]
        for candidate in search:
            if link := self._confirm(view, candidate):
                links.append(link)
                unexplained = unexplained[~link.overlap.covers(unexplained["position"])]
                search.narrow(unexplained["descriptor"][: None if len(unexplained) >= MIN_UNEXPLAINED else 0])
        links.sort(key=lambda link: -link.inliers)
        matches = [link.match for link in links]
        united = self._unite(view, links)
        if not united:
            return Decision(None, np.eye(3), None, features.entries, search.probes, search.new_posterior, matches)

        home = max(united, key=lambda link: link.group_size)
        absorbed = {
            link.match.group_id: home.to_frame @ np.linalg.inv(link.to_frame) for link in united if link is not home
        }
        narrowest = min(united, key=lambda link: link.part.footprint.area)
        entries = entries_for(view, narrowest, indexed=len(self._index.members(narrowest.match.group_id)))
        posterior = max(link.posterior for link in united)
        group_id, anchor_id = home.match.group_id, home.match.image_id
        return Decision(group_id, home.to_frame, anchor_id, entries, search.probes, posterior, matches, absorbed)

    def _confirm(self, view: View, candidate: Candidate) -> Link | None:
        for image_id in candidate.image_ids[:TRIES_PER_GROUP]:
            if (held := self._held(image_id)) and (verified := verify(view, held[0])):
                (other, to_frame), (overlap, inliers) = held, verified
                to_match = other.to_full_size @ overlap.affine @ np.linalg.inv(view.to_full_size)
                from_frame = np.linalg.inv(to_frame @ to_match)
                place = functools.partial(self._place, view, from_frame)
                footprint = Footprint.of(view, other, image_id, overlap)
                share = np.ptp(overlap.reversed().box(), axis=0).prod() / other.luma.size
                return Link(
                    match=Match(image_id, candidate.group_id, to_match, overlap.agreement),
                    overlap=overlap,
                    to_frame=to_frame @ to_match,
                    inliers=inliers,
                    posterior=candidate.posterior,
                    group_size=self._catalog.size(candidate.group_id),
                    part=Part(QUERY, footprint, place),
                    held=[Part(*held, place) for held in self._held_footprints(candidate.group_id, from_frame)],
                    may_be_inset=footprint.seams.any(axis=2).sum() >= 2 and share < MAX_INSET_SHARE,
                )
        return None

    def _unite(self, view: View, links: list[Link]) -> list[Link]:
        """The link to the largest group that explains the image well, and those whose groups may merge with that."""
        allowed = [link for link in links if self._may_join(view, link)]
        wide = WIDE_SHARE * max((link.part.footprint.area for link in allowed), default=0)
        allowed.sort(key=lambda link: (link.part.footprint.area < wide, -link.group_size))
        united: list[Link] = []
        for link in allowed:
            if all(self._may_merge(link, other) for other in united):
                united.append(link)
        return united

    def _may_join(self, view: View, link: Link) -> bool:
        if any(map(link.part.is_other_panel, link.held)):
            return False
        # An inset must not join a group that holds the photograph which it was pasted over.
        others = self._index.members(link.match.group_id) if link.may_be_inset else []
        placed = filter(None, (link.part.place(image_id) for image_id in others if image_id != link.match.image_id))
        return not any(
            contradicts(view, other, np.linalg.inv(to_query) @ view.to_full_size) for other, to_query in placed
        )

    def _may_merge(self, first: Link, second: Link) -> bool:
        pairs = itertools.product([first.part, *first.held], [second.part, *second.held])
        return (
            first.part.is_same_panel(second.part)
            and not any(one.is_other_panel(other) for one, other in pairs)
            and not self._catalog.kept_apart(first.match.group_id, second.match.group_id)
        )

    def _held_footprints(self, group_id: str, from_frame: Affine) -> Iterator[tuple[str, Footprint]]:
        for image_id in self._index.members(group_id):
            if image_id in self._footprints and (member := self._catalog.member(image_id)):
                yield image_id, Footprint.from_bytes(self._footprints[image_id]).moved(from_frame @ member.to_frame)

    def _place(self, query: View, from_frame: Affine, image_id: str) -> tuple[View, Affine] | None:
        if image_id == QUERY:
            return query, query.to_full_size
        held = self._held(image_id)
        return held and (held[0], from_frame @ held[1] @ held[0].to_full_size)

    def _held(self, image_id: str) -> tuple[View, Affine] | None:
        """An indexed image and its map into its group's frame, unless it has just been removed."""
        if image_id not in self._views and (features := self._catalog.features(image_id)):
            self._views[image_id] = View(features)
        view, member = self._views.get(image_id), self._catalog.member(image_id)
        return (view, member.to_frame) if view and member else None
