"""A detector whose index follows the store's log."""

import threading
from typing import Any

from sqlalchemy import Executable, bindparam, select

from phylostream.detection.detector import Decision, Detector
from phylostream.features.extraction import Features
from phylostream.geometry import Member
from phylostream.store.database import Database
from phylostream.store.rows import AnyRow, member_from
from phylostream.store.tables import features, groups, images, index_log, separations

LOG_PAGE = 2000  # rows

_FEATURES = select(features.c.data).where(features.c.image_id == bindparam("image"))
_MEMBER = select(images).where(images.c.id == bindparam("image"), images.c.group_id.is_not(None))
_SIZE = select(groups.c.member_count).where(groups.c.id == bindparam("group"))
_APART = select(separations).where(
    separations.c.group_id == bindparam("group"), separations.c.other_id == bindparam("other")
)
_LOG = select(index_log).where(index_log.c.sequence > bindparam("after")).order_by("sequence").limit(LOG_PAGE)


class StoredCatalog:
    """What the detector reads, from the store."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def features(self, image_id: str) -> Features | None:
        return next((Features.from_bytes(row.data) for row in self._rows(_FEATURES, image=image_id)), None)

    def member(self, image_id: str) -> Member | None:
        return next((member_from(image_id, row) for row in self._rows(_MEMBER, image=image_id)), None)

    def size(self, group_id: str) -> int:
        return sum(row.member_count for row in self._rows(_SIZE, group=group_id))

    def kept_apart(self, group_id: str, other_id: str) -> bool:
        return bool(self._rows(_APART, group=group_id, other=other_id))

    def _rows(self, statement: Executable, **values: Any) -> list[AnyRow]:
        with self._database.connect() as connection:
            return list(connection.execute(statement, values).all())


class Index:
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
                rows = connection.execute(_LOG, {"after": self.sequence}).all()
                for sequence, image_id, group_id, entries in rows:
                    self._detector.follow(image_id, group_id, entries)
                    self.sequence = sequence
                if len(rows) < LOG_PAGE:
                    return

    def decide(self, query: Features) -> tuple[Decision, int]:
        """A decision, and the sequence number of the log that it holds for."""
        with self._lock:
            self.catch_up()
            return self._detector.decide(query), self.sequence
