"""Decide which group an image joins, and which groups it unites."""

import struct
from dataclasses import dataclass

import numpy as np
from cachetools import LRUCache

from phylostream.detection.decision import Catalog, Decision, Match
from phylostream.detection.densities import Densities
from phylostream.detection.index import Index
from phylostream.detection.seams import is_across_seam
from phylostream.detection.search import Candidate, Search
from phylostream.detection.verification import Overlap, View, contradicts, verify
from phylostream.features.extraction import Features
from phylostream.geometry import Affine, Array, transform

__all__ = ["DEFAULT_THRESHOLD", "Catalog", "Decision", "Densities", "Detector", "Match"]

DEFAULT_THRESHOLD = 0.995
TRIES_PER_GROUP = 3  # images of a candidate group that are checked
CACHED_VIEWS = 128  # of 140 KB each; those of a spreading picture are checked again and again

# A group indexes its first few images, and after that only those that look different, up to a limit.
MIN_INDEXED, MAX_INDEXED = 3, 16
FAMILIAR_INLIERS = 30

# A match that leaves this many of the best keypoints unexplained may not be the only one.
TOP_KEYPOINTS, MIN_UNEXPLAINED = 48, 20

# Once a collage shares a group with one of its panels, that panel is the group's *subject*, and it takes no other.
# The image that joined across the seam carries the subject's box, in its own pixels, before its codes.
SUBJECT = struct.Struct("<4f")
MIN_SUBJECT_SHARE = 0.2  # of the subject or of what agrees, whichever is smaller


@dataclass(frozen=True, eq=False)
class _Link:
    match: Match
    overlap: Overlap
    agreeing: Array  # the centres of the tiles that agree, in the query's full-size pixels
    to_frame: Affine
    inliers: int
    across_seam: bool
    posterior: float


class Detector:
    """`decide` only reads. The index changes through `follow`, so a spare that follows the same log stays in step."""

    def __init__(
        self, catalog: Catalog, *, threshold: float = DEFAULT_THRESHOLD, densities: Densities | None = None
    ) -> None:
        self._catalog, self._threshold, self._densities = catalog, threshold, densities or Densities.load()
        self._index = Index()
        self._subjects: dict[str, Array] = {}
        self._views: LRUCache[str, View] = LRUCache(CACHED_VIEWS)

    def __len__(self) -> int:
        return len(self._index)

    def follow(self, image_id: str, group_id: str | None, entries: bytes = b"") -> None:
        """Record that an image is now in a group, or with None that it is gone."""
        if group_id is None:
            self._index.remove(image_id)
            self._subjects.pop(image_id, None)
            self._views.pop(image_id, None)
            return
        if len(entries) % self._index.code_size:
            self._subjects[image_id] = np.reshape(SUBJECT.unpack_from(entries), (2, 2))
            entries = entries[SUBJECT.size :]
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
        links.sort(key=lambda link: (link.across_seam, -link.inliers))
        matches = [link.match for link in links]
        united = self._unite(view, links)
        if not united:
            return Decision(None, np.eye(3), None, features.entries, search.probes, search.new_posterior, matches)

        home = max(united, key=lambda link: self._catalog.size(link.match.group_id))
        absorbed = {
            link.match.group_id: home.to_frame @ np.linalg.inv(link.to_frame) for link in united if link is not home
        }
        entries, posterior = self._entries(view, home), max(link.posterior for link in united)
        group_id, anchor_id = home.match.group_id, home.match.image_id
        return Decision(group_id, home.to_frame, anchor_id, entries, search.probes, posterior, matches, absorbed)

    def _confirm(self, view: View, candidate: Candidate) -> _Link | None:
        for image_id in candidate.image_ids[:TRIES_PER_GROUP]:
            if (held := self._held(image_id)) and (verified := verify(view, held[0])):
                (other, to_frame), (overlap, inliers) = held, verified
                to_match = other.to_full_size @ overlap.affine @ np.linalg.inv(view.to_full_size)
                return _Link(
                    match=Match(image_id, candidate.group_id, to_match, overlap.agreement),
                    overlap=overlap,
                    agreeing=transform(view.to_full_size, overlap.agreeing),
                    to_frame=to_frame @ to_match,
                    inliers=inliers,
                    across_seam=is_across_seam(view, other, overlap),
                    posterior=candidate.posterior,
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
        if not self._shows_subject(link, link):
            return False
        # An inset must not join a group that holds the photograph which it was pasted over.
        others = self._index.members(link.match.group_id)[:MIN_INDEXED] if link.across_seam else []
        for other, to_frame in filter(None, (self._held(image) for image in others if image != link.match.image_id)):
            if contradicts(
                view, other, np.linalg.inv(to_frame @ other.to_full_size) @ link.to_frame @ view.to_full_size
            ):
                return False
        return True

    def _may_merge(self, first: _Link, second: _Link) -> bool:
        return (
            not (first.across_seam or second.across_seam)
            and self._shows_subject(first, second)
            and self._shows_subject(second, first)
            and not self._catalog.kept_apart(first.match.group_id, second.match.group_id)
        )

    def _shows_subject(self, link: _Link, host: _Link) -> bool:
        """Whether what agrees in `link` lies on the subject of the group of `host`, if that has one."""
        for image_id in self._subject_carriers(host):
            if carrier := self._catalog.member(image_id):
                start, end = self._subjects[image_id]
                places = transform(np.linalg.inv(carrier.to_frame) @ host.to_frame, link.agreeing)
                inside = ((places > start) & (places < end)).all(axis=1).mean()
                area_ratio = np.ptp(places, axis=0).prod() / (end - start).prod()
                if inside * max(1, area_ratio) < MIN_SUBJECT_SHARE:
                    return False
        return True

    def _subject_carriers(self, link: _Link) -> list[str]:
        return [image_id for image_id in self._index.members(link.match.group_id) if image_id in self._subjects]

    def _entries(self, view: View, link: _Link) -> bytes:
        if link.across_seam and not self._subject_carriers(link):
            return SUBJECT.pack(*transform(view.to_full_size, link.overlap.box()).ravel()) + view.features.entries
        wanted = MIN_INDEXED if link.inliers >= FAMILIAR_INLIERS else MAX_INDEXED
        return view.features.entries if len(self._index.members(link.match.group_id)) < wanted else b""

    def _held(self, image_id: str) -> tuple[View, Affine] | None:
        """An indexed image and its map into its group's frame, unless it has just been removed."""
        if image_id not in self._views and (features := self._catalog.features(image_id)):
            self._views[image_id] = View(features)
        view, member = self._views.get(image_id), self._catalog.member(image_id)
        return (view, member.to_frame) if view and member else None
