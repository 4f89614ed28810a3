"""What the three stages have in common."""

import abc
from collections.abc import Hashable, Sequence
from typing import ClassVar, TypeVar

from cachetools import LRUCache
from pydantic import ValidationError

from phylostream.errors import RejectedError
from phylostream.messages import StageName
from phylostream.stages.records import Note, Record
from phylostream.store import outbox
from phylostream.store.store import Store

MAX_ATTEMPTS = 4  # more would prolong a crash loop; fewer might blame an image for unrelated kills

AnyNote = TypeVar("AnyNote", bound=Note)


class Stage(abc.ABC):
    """A function from a record to the notes for the next stage. Running it again on a record changes nothing."""

    name: ClassVar[StageName]

    def __init__(self, store: Store) -> None:
        self.store = store
        self.steps = 0  # grows during long work on one record, to show that it is not stuck
        self._attempted: LRUCache[Hashable, bool] = LRUCache(1000)

    @abc.abstractmethod
    def process(self, record: Record) -> Sequence[Note]:
        """Raises RejectedError if the record is unusable; ConflictError or OutageError to be run again."""

    @abc.abstractmethod
    def reject(self, record: Record, error: RejectedError) -> Sequence[Note]:
        """Make a dead letter of what could not be processed."""

    def show_progress(self) -> None:
        self.steps += 1

    def count_attempt(self, work: Hashable, earlier: int) -> int:
        """The number of processes that have begun some work, given the stored number. Store it before going on.

        Work that is begun again and again but never finished is killing those processes.
        """
        if work in self._attempted:
            return earlier
        if earlier >= MAX_ATTEMPTS:
            raise RejectedError("crashed", f"the {self.name} worker died {earlier} times while handling this image")
        self._attempted[work] = True
        return earlier + 1

    def read(self, record: Record, kind: type[AnyNote]) -> AnyNote | None:
        """The note in a record. Anything else on an internal topic is a dead letter."""
        try:
            return kind.model_validate_json(record.value)
        except ValidationError:
            error = RejectedError("bad_record", f"the record is not one that the service writes to {kind.topic}")
            with self.store.database.write() as connection:
                outbox.add_dead_letter(connection, self.name, error, record=record.position)
            return None
