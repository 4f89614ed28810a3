"""Look out for copies of the photos that people watch for without publishing them."""

from phylostream.detection.assignment import QUERY
from phylostream.detection.grouping import Grouping
from phylostream.features.extraction import Features, extract
from phylostream.store import private_photos
from phylostream.store.database import Connection


class Lookout:
    """They have a small index of their own, so that no search or event can give them away."""

    def __init__(self) -> None:
        self._grouping: Grouping | None = None
        self._held: set[str] = set()

    def catch_up(self, connection: Connection) -> None:
        wanted = {photo.id for photo in private_photos.listed(connection)}
        if self._held - wanted:
            self._grouping, self._held = None, set()
        for photo_id in sorted(wanted - self._held):
            if reduced := private_photos.reduced_copy(connection, photo_id):
                self._grouping = self._grouping or Grouping()
                self._grouping.add(photo_id, extract(reduced))
                self._held.add(photo_id)

    def photos_like(self, features: Features) -> set[str]:
        """The ids of those that an image is a copy of, or has a part of."""
        if (grouping := self._grouping) is None:
            return set()
        found = grouping.detector.decide(features)
        donors = {grouping.group_of(donation.donor_id) for donation in found.donations if donation.image_id == QUERY}
        groups = {match.group_id for match in found.matches} | set(filter(None, donors))
        return {member.image_id for group_id in groups for member in grouping.members(group_id)}
