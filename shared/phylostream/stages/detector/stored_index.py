"""A detector whose index follows the store's log."""

import threading
from typing import Any

from phylostream.detection.detector import Assignment, Detector, Donation
from phylostream.features.extraction import Features
from phylostream.geometry import Member
from phylostream.store import donors, groups, images, index_log, membership, stored_features
from phylostream.store.database import Database


class StoredCatalog:
    """What the detector reads, from the store."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def features(self, image_id: str) -> Features | None:
        with self._database.connect() as connection:
            return stored_features.get(connection, image_id)

    def member(self, image_id: str) -> Member | None:
        with self._database.connect() as connection:
            image = images.get(connection, image_id)
        return image.member if image and image.group_id else None

    def group_of(self, image_id: str) -> str | None:
        with self._database.connect() as connection:
            image = images.get(connection, image_id)
        return image.group_id if image else None

    def members(self, group_id: str) -> list[Member]:
        with self._database.connect() as connection:
            return [image.member for image in images.in_group(connection, group_id)]

    def donations(self, image_id: str) -> list[Donation]:
        with self._database.connect() as connection:
            found = [link.donation for link in donors.touching(connection, [image_id])]
        return sorted(found, key=lambda donation: (donation.image_id, donation.donor_id))

    def size(self, group_id: str) -> int:
        with self._database.connect() as connection:
            group = groups.get(connection, group_id)
        return group.member_count if group else 0

    def kept_apart(self, group_id: str, other_id: str) -> bool:
        with self._database.connect() as connection:
            return membership.are_kept_apart(connection, group_id, other_id)


class StoredIndex:
    """Safe to share between threads. `options` are the `Detector`'s."""

    def __init__(self, database: Database, **options: Any) -> None:
        self._database = database
        self._detector = Detector(StoredCatalog(database), **options)
        self._lock = threading.RLock()
        self.sequence = 0  # of the last row followed

    def __len__(self) -> int:
        return len(self._detector)

    def catch_up(self) -> None:
        with self._lock, self._database.connect() as connection:
            while True:
                page = index_log.page_after(connection, self.sequence)
                for sequence, entry in page.items():
                    self._detector.follow(*entry)
                    self.sequence = sequence
                if len(page) < index_log.PAGE:
                    return

    def decide(
        self, query: Features, apart_from: str | None = None, *, closely: bool = False
    ) -> tuple[Assignment, int]:
        """A decision, and the sequence number of the log that it holds for."""
        with self._lock:
            self.catch_up()
            return self._detector.decide(query, apart_from=apart_from, closely=closely), self.sequence
