"""Load and cache groups' matrices and trees."""

import contextlib
import functools
import threading
from collections.abc import Callable, Iterator

from cachetools import LRUCache

from phylostream.curation import faults
from phylostream.errors import PhylostreamError
from phylostream.phylogeny.lineage import EVIDENCE_MODEL, DecodedImages, Lineage
from phylostream.store import groups, trees
from phylostream.store.database import Connection
from phylostream.store.rows import GroupRow
from phylostream.store.store import Store

MATRIX_SHARE = 0.25  # of the memory; the rest holds decoded images, which cost more to get back
LARGEST_STAND_IN = 40  # images of an outdated group that a reader measures for itself; each takes about 25 ms


class RebuildingError(PhylostreamError):
    def __init__(self) -> None:
        super().__init__("this group's matrix is waiting to be recomputed after an upgrade")


class Lineages:
    """A cache with a bound in bytes. An entry is good for as long as its group's tree has not changed."""

    def __init__(
        self, store: Store, max_bytes: int = 256 * 2**20, on_progress: Callable[[], None] = lambda: None
    ) -> None:
        self._store, self._max_bytes, self.on_progress = store, max_bytes, on_progress
        self._lock = threading.RLock()
        self.clear()

    def clear(self) -> None:
        with self._lock:
            load = functools.partial(faults.read_for_pixels, self._store)
            self.images = DecodedImages(load, int(self._max_bytes * (1 - MATRIX_SHARE)))
            limit = int(self._max_bytes * MATRIX_SHARE)
            # A group too large for the cache has it to itself, rather than being loaded again for every arrival.
            self._cache: LRUCache[str, tuple[int, Lineage]] = LRUCache(limit, lambda kept: min(kept[1].nbytes, limit))

    def empty(self) -> Lineage:
        return Lineage(self.images, on_progress=self.on_progress)

    @contextlib.contextmanager
    def open(self, group_id: str) -> Iterator[Lineage]:
        """A published group's lineage as it is now, to be read and not changed."""
        with contextlib.ExitStack() as borrowed:
            with self._store.database.read() as connection:  # ended before the caller does any work on pixels
                lineage = borrowed.enter_context(self.borrow(connection, groups.published(connection, group_id)))
            yield lineage

    @contextlib.contextmanager
    def borrow(self, connection: Connection, group: GroupRow) -> Iterator[Lineage]:
        """The lineage that goes with a reader's snapshot. Threads take turns."""
        with self._lock:
            lineage = self.take(connection, group) or self._stand_in(connection, group)
            yield lineage
            self.keep(group, lineage)

    def take(self, connection: Connection, group: GroupRow) -> Lineage | None:
        """Take a lineage out, so that a change that is never committed cannot stay in the cache.

        None if this release cannot read the group's matrix.
        """
        revision, lineage = self._cache.pop(group.id, (None, None))
        if lineage is not None and revision == group.tree_revision:
            return lineage
        if not group.size:
            return self.empty()
        if (group.model or "").partition("-")[0] != EVIDENCE_MODEL:
            return None
        entries = trees.entries(connection, group.id)
        members, placements = [entry.member for entry in entries], {each.image_id: each.placement for each in entries}
        return Lineage(self.images, members, *trees.matrix(connection, group.id), placements, self.on_progress)

    def keep(self, group: GroupRow, lineage: Lineage) -> None:
        if len(lineage.placements) > 1:  # most groups stay alone, and cost nothing to load
            self._cache[group.id] = group.tree_revision, lineage

    def _stand_in(self, connection: Connection, group: GroupRow) -> Lineage:
        if group.size > LARGEST_STAND_IN:
            raise RebuildingError
        lineage = self.empty()
        lineage.extend([entry.member for entry in trees.entries(connection, group.id)])
        return lineage
