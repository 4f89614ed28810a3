"""Decide which group an image joins, and which groups it unites."""

from dataclasses import dataclass

import numpy as np

from phylostream.detection.decision import Catalog, Decision, Match
from phylostream.detection.densities import Densities
from phylostream.detection.index import Index
from phylostream.detection.seams import is_panel
from phylostream.detection.search import Candidate, Search
from phylostream.detection.verification import Overlap, View, check_overlap, verify
from phylostream.features.extraction import Features
from phylostream.geometry import Affine, Array, Member, transform

__all__ = ["DEFAULT_THRESHOLD", "Catalog", "Decision", "Densities", "Detector", "Match"]

DEFAULT_THRESHOLD = 0.99
TRIES_PER_GROUP = 3  # images of a candidate group that are checked

# A group indexes its first few images, and after that only those that look different, up to a limit.
MIN_INDEXED, MAX_INDEXED = 3, 16
FAMILIAR_INLIERS = 30

# A match that leaves this many of the best keypoints unexplained may not be the only one.
TOP_KEYPOINTS, MIN_UNEXPLAINED = 48, 20

# A first byte that makes entries longer than a whole number of codes. It marks an image that joined across a seam.
SEAM_MARK = b"\0"


@dataclass(frozen=True, eq=False)
class _Link:
    match: Match
    to_frame: Affine
    inliers: int
    across_seam: bool  # one of the two is a collage, and the other shows one panel of it
    posterior: float


class Detector:
    """`decide` only reads. The index changes through `follow`, so a spare that follows the same log stays in step."""

    def __init__(
        self, catalog: Catalog, *, threshold: float = DEFAULT_THRESHOLD, densities: Densities | None = None
    ) -> None:
        self._catalog, self._threshold, self._densities = catalog, threshold, densities or Densities.load()
        self._index = Index()
        self._joined_across_seam: set[str] = set()

    def __len__(self) -> int:
        return len(self._index)

    def follow(self, image_id: str, group_id: str | None, entries: bytes = b"") -> None:
        """Record that an image is now in a group, or with None that it is gone."""
        if group_id is None:
            self._index.remove(image_id)
            self._joined_across_seam.discard(image_id)
            return
        if len(entries) % self._index.code_size:
            self._joined_across_seam.add(image_id)
            entries = entries.removeprefix(SEAM_MARK)
        self._index.put(image_id, group_id, entries)

    def decide(self, features: Features) -> Decision:
        view, links = View(features), []
        search = Search(self._index, self._densities, self._threshold, features.keypoints["descriptor"])
        unexplained = features.keypoints[:TOP_KEYPOINTS]
        for candidate in search:
            if found := self._confirm(view, candidate):
                link, overlap = found
                links.append(link)
                unexplained = _outside(unexplained, overlap)
                search.narrow(unexplained["descriptor"][: None if len(unexplained) >= MIN_UNEXPLAINED else 0])
        links.sort(key=lambda link: (link.across_seam, -link.inliers))
        matches = [link.match for link in links]
        united = self._unite(view, links)
        if not united:
            return Decision(None, np.eye(3), None, features.entries, search.probes, search.new_posterior, matches)

        home = max(united, key=lambda link: self._catalog.size(link.match.group_id))
        absorbed = {
            link.match.group_id: home.to_frame @ np.linalg.inv(link.to_frame) for link in united if link is not home
        }
        entries, posterior = self._entries(features, home), max(link.posterior for link in united)
        group_id, anchor_id = home.match.group_id, home.match.image_id
        return Decision(group_id, home.to_frame, anchor_id, entries, search.probes, posterior, matches, absorbed)

    def _confirm(self, view: View, candidate: Candidate) -> tuple[_Link, Overlap] | None:
        for image_id in candidate.image_ids[:TRIES_PER_GROUP]:
            other = self._view(image_id)
            if other and (verified := verify(view, other)) and (member := self._catalog.member(image_id)):
                overlap, inliers = verified
                to_match = other.to_full_size @ overlap.affine @ np.linalg.inv(view.to_full_size)
                across_seam = is_panel(view, overlap.agreeing, overlap.tile_area) or is_panel(
                    other,
                    transform(overlap.affine, overlap.agreeing),
                    overlap.tile_area * abs(np.linalg.det(overlap.affine)),
                )
                match = Match(image_id, candidate.group_id, to_match, overlap.agreement)
                return _Link(match, member.to_frame @ to_match, inliers, across_seam, candidate.posterior), overlap
        return None

    def _unite(self, view: View, links: list[_Link]) -> list[_Link]:
        """The best link that may be used, and those of the groups that may merge with its group."""
        united: list[_Link] = []
        for link in links:
            if self._shows_subject(view, link.to_frame, link) and all(self._may_merge(link, other) for other in united):
                united.append(link)
        return united

    def _may_merge(self, first: _Link, second: _Link) -> bool:
        if first.across_seam or second.across_seam:
            return False
        if self._catalog.kept_apart(first.match.group_id, second.match.group_id):
            return False
        return all(
            (view := self._view(guest.match.image_id)) is not None
            and self._shows_subject(view, host.to_frame @ np.linalg.inv(guest.match.to_match), host)
            for guest, host in ((first, second), (second, first))
        )

    def _shows_subject(self, view: View, to_frame: Affine, link: _Link) -> bool:
        """Once a collage shares a group with one of its panels, the group is about that panel, and takes no other."""
        for member in self._subject(link.match.group_id):
            if other := self._view(member.image_id):
                affine = np.linalg.inv(member.to_frame @ other.to_full_size) @ to_frame @ view.to_full_size
                if not check_overlap(view, other, affine):
                    return False
        return True

    def _subject(self, group_id: str) -> list[Member]:
        """The images on both sides of the group's links across a seam."""
        marked = [image_id for image_id in self._index.members(group_id) if image_id in self._joined_across_seam]
        joiners = [member for image_id in marked if (member := self._catalog.member(image_id))]
        anchors = [self._catalog.member(member.anchor_id) for member in joiners if member.anchor_id]
        return joiners + [anchor for anchor in anchors if anchor]

    def _entries(self, features: Features, link: _Link) -> bytes:
        indexed = self._index.members(link.match.group_id)
        if link.across_seam and self._joined_across_seam.isdisjoint(indexed):
            return SEAM_MARK + features.entries
        wanted = MIN_INDEXED if link.inliers >= FAMILIAR_INLIERS else MAX_INDEXED
        return features.entries if len(indexed) < wanted else b""

    def _view(self, image_id: str) -> View | None:
        features = self._catalog.features(image_id)
        return View(features) if features else None


def _outside(keypoints: Array, overlap: Overlap) -> Array:
    """The keypoints that are not on or beside a tile that agrees."""
    distances = np.abs(keypoints["position"][:, None] - overlap.agreeing @ [1, 1j])
    return keypoints[distances.min(axis=1) > 1.5 * overlap.tile_area**0.5]
