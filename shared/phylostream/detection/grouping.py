"""A detector with a catalog of its own, for work that keeps nothing."""

from collections.abc import MutableMapping
from dataclasses import replace

from phylostream.detection.assignment import Assignment, Donation
from phylostream.detection.densities import Densities
from phylostream.detection.detector import DEFAULT_THRESHOLD, Detector
from phylostream.features.extraction import Features
from phylostream.geometry import Member
from phylostream.messages import Use


class Grouping:
    """Sorts images into groups. A group's id is its founder's, and it lists its members in joining order."""

    def __init__(
        self,
        *,
        threshold: float = DEFAULT_THRESHOLD,
        densities: Densities | None = None,
        shelf: MutableMapping[str | bytes, bytes] | None = None,
    ) -> None:
        """`shelf` holds the features of the images, some 40 KB each; by default they stay in memory."""
        self.detector = Detector(self, threshold=threshold, densities=densities)
        self.groups: dict[str, list[Member]] = {}
        self._members: dict[str, Member] = {}
        self._group_ids: dict[str, str] = {}
        self._donations: dict[str, dict[tuple[str, str], Donation]] = {}  # under both of their images
        self._shelf = {} if shelf is None else shelf

    def add(self, image_id: str, features: Features) -> Assignment:
        assignment = self.detector.decide(features)
        group_id = assignment.group_id or image_id
        self._shelf[image_id] = features.to_bytes()
        self._join(
            group_id, Member(image_id, features.size, assignment.to_frame, assignment.anchor_id), assignment.entries
        )
        for absorbed_id, to_frame in assignment.absorbed.items():
            for member in self.groups.pop(absorbed_id):
                self._join(group_id, replace(member, to_frame=to_frame @ member.to_frame))
        for held_id, entries in assignment.reindexed.items():
            self.detector.follow(held_id, group_id, entries)
        for donation in assignment.retracted:
            for end in (ends := (donation.image_id, donation.donor_id)):
                self._donations[end].pop(ends, None)
        for donation in (each.named(image_id) for each in assignment.donations):
            for end in (ends := (donation.image_id, donation.donor_id)):
                self._donations.setdefault(end, {})[ends] = donation
        return assignment

    def donors(self, image_id: str) -> list[Donation]:
        """The parts that an image took, but for those from groups that have since merged with its own."""
        taken = (donation for donation in self.donations(image_id) if donation.image_id == image_id)
        return [donation for donation in taken if self._group_ids[donation.donor_id] != self._group_ids[image_id]]

    def uses(self, group_id: str) -> list[Use]:
        """The images of other groups that took a part from this one."""
        given = (each for member in self.groups[group_id] for each in self.donations(member.image_id))
        return [
            Use(image_id=donation.image_id, group_id=user, part=donation.listed())
            for donation in given
            if (user := self._group_ids[donation.image_id]) != group_id
        ]

    def features(self, image_id: str) -> Features | None:
        stored = self._shelf.get(image_id)
        return Features.from_bytes(stored) if stored else None

    def member(self, image_id: str) -> Member | None:
        return self._members.get(image_id)

    def group_of(self, image_id: str) -> str | None:
        return self._group_ids.get(image_id)

    def members(self, group_id: str) -> list[Member]:
        return self.groups[group_id]

    def donations(self, image_id: str) -> list[Donation]:
        return [donation for _, donation in sorted(self._donations.get(image_id, {}).items())]

    def size(self, group_id: str) -> int:
        return len(self.groups[group_id])

    def kept_apart(self, group_id: str, other_id: str) -> bool:
        return False

    def _join(self, group_id: str, member: Member, entries: bytes = b"") -> None:
        self._members[member.image_id], self._group_ids[member.image_id] = member, group_id
        self.groups.setdefault(group_id, []).append(member)
        self.detector.follow(member.image_id, group_id, entries)
