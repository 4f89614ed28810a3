"""Decide which group an image joins, and which groups it unites."""

import itertools
from dataclasses import dataclass

import numpy as np
from cachetools import LRUCache

from phylostream.detection.decision import Catalog, Decision, Match
from phylostream.detection.densities import Densities
from phylostream.detection.footprints import STORED, Footprint
from phylostream.detection.index import Index
from phylostream.detection.search import Candidate, Search
from phylostream.detection.verification import Overlap, View, contradicts, verify
from phylostream.features.extraction import Features
from phylostream.geometry import Affine

__all__ = ["DEFAULT_THRESHOLD", "Catalog", "Decision", "Densities", "Detector", "Match"]

DEFAULT_THRESHOLD = 0.995
TRIES_PER_GROUP = 3  # images of a candidate group that are checked
CACHED_VIEWS = 128  # of 140 KB each; those of a spreading picture are checked again and again

# A group indexes its first few images, and after that only those that look different, up to a limit.
MIN_INDEXED, MAX_INDEXED = 3, 16
FAMILIAR_INLIERS, FAMILIAR_AGREEMENT = 30, 0.85

# A match that leaves this many of the best keypoints unexplained may not be the only one.
TOP_KEYPOINTS, MIN_UNEXPLAINED = 48, 10

# An image that shows a narrower part than its group has met is indexed too, with its footprint before its codes.
# Past the first few, only if it may be a collage's source, so that many crops of a collage leave room for those.
MIN_FOOTPRINTS, MAX_FOOTPRINTS = 4, 16
MAX_INSET_SHARE = 0.3  # of the image that it is set in


@dataclass(frozen=True, eq=False)
class _Link:
    """A confirmed match. Footprints are in the query's full-size pixels."""

    match: Match
    overlap: Overlap
    to_frame: Affine
    inliers: int
    posterior: float
    footprint: Footprint
    held: list[Footprint]  # of the group's members
    may_be_inset: bool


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
        """Record that an image is now in a group, or with None that it is gone."""
        if group_id is None:
            self._index.remove(image_id)
            self._footprints.pop(image_id, None)
            self._views.pop(image_id, None)
            return
        if len(entries) % self._index.code_size:  # a footprint's length is no multiple of a code's
            self._footprints[image_id], entries = entries[: STORED.itemsize], entries[STORED.itemsize :]
        self._index.put(image_id, group_id, entries)

    def decide(self, features: Features) -> Decision:
        view, links = View(features), []
        search = Search(self._index, self._densities, self._threshold, features.keypoints["descriptor"])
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

        home = max(united, key=lambda link: self._catalog.size(link.match.group_id))
        absorbed = {
            link.match.group_id: home.to_frame @ np.linalg.inv(link.to_frame) for link in united if link is not home
        }
        entries = self._entries(view, min(united, key=lambda link: link.footprint.area))
        posterior = max(link.posterior for link in united)
        group_id, anchor_id = home.match.group_id, home.match.image_id
        return Decision(group_id, home.to_frame, anchor_id, entries, search.probes, posterior, matches, absorbed)

    def _confirm(self, view: View, candidate: Candidate) -> _Link | None:
        for image_id in candidate.image_ids[:TRIES_PER_GROUP]:
            if (held := self._held(image_id)) and (verified := verify(view, held[0])):
                (other, to_frame), (overlap, inliers) = held, verified
                to_match = other.to_full_size @ overlap.affine @ np.linalg.inv(view.to_full_size)
                footprint = Footprint.of(view, other, overlap)
                share = np.ptp(overlap.reversed().box(), axis=0).prod() / other.luma.size
                return _Link(
                    match=Match(image_id, candidate.group_id, to_match, overlap.agreement),
                    overlap=overlap,
                    to_frame=to_frame @ to_match,
                    inliers=inliers,
                    posterior=candidate.posterior,
                    footprint=footprint,
                    held=self._held_footprints(candidate.group_id, np.linalg.inv(to_frame @ to_match)),
                    may_be_inset=len(footprint.seams) >= 2 and share < MAX_INSET_SHARE,
                )
        return None

    def _unite(self, view: View, links: list[_Link]) -> list[_Link]:
        """The best link that may be used, and those whose groups may merge with its group."""
        united: list[_Link] = []
        for link in links:
            if self._may_join(view, link) and all(self._may_merge(link, other) for other in united):
                united.append(link)
        return united

    def _may_join(self, view: View, link: _Link) -> bool:
        if any(map(link.footprint.is_other_panel, link.held)):
            return False
        # An inset must not join a group that holds the photograph which it was pasted over.
        others = self._index.members(link.match.group_id) if link.may_be_inset else []
        for other, to_frame in filter(None, (self._held(image) for image in others if image != link.match.image_id)):
            if contradicts(
                view, other, np.linalg.inv(to_frame @ other.to_full_size) @ link.to_frame @ view.to_full_size
            ):
                return False
        return True

    def _may_merge(self, first: _Link, second: _Link) -> bool:
        pairs = itertools.product([first.footprint, *first.held], [second.footprint, *second.held])
        return (
            first.footprint.is_same_panel(second.footprint)
            and not any(one.is_other_panel(other) for one, other in pairs)
            and not self._catalog.kept_apart(first.match.group_id, second.match.group_id)
        )

    def _held_footprints(self, group_id: str, from_frame: Affine) -> list[Footprint]:
        keepers = (self._catalog.member(image) for image in self._index.members(group_id) if image in self._footprints)
        return [
            Footprint.from_bytes(self._footprints[keeper.image_id]).moved(from_frame @ keeper.to_frame)
            for keeper in filter(None, keepers)
        ]

    def _entries(self, view: View, link: _Link) -> bytes:
        footprint, is_altered = link.footprint, link.overlap.agreement < FAMILIAR_AGREEMENT
        may_be_source = is_altered or not all(map(footprint.is_same_panel, link.held))
        has_room = len(link.held) < (MAX_FOOTPRINTS if may_be_source else MIN_FOOTPRINTS)
        if has_room and not any(map(footprint.contains, link.held)):
            return footprint.to_bytes() + view.features.entries
        wanted = MAX_INDEXED if is_altered or link.inliers < FAMILIAR_INLIERS else MIN_INDEXED
        return view.features.entries if len(self._index.members(link.match.group_id)) < wanted else b""

    def _held(self, image_id: str) -> tuple[View, Affine] | None:
        """An indexed image and its map into its group's frame, unless it has just been removed."""
        if image_id not in self._views and (features := self._catalog.features(image_id)):
            self._views[image_id] = View(features)
        view, member = self._views.get(image_id), self._catalog.member(image_id)
        return (view, member.to_frame) if view and member else None
