"""Load, cache and store groups' matrices and trees."""

import contextlib
import threading
from collections.abc import Iterator, Sequence

from cachetools import LRUCache
from sqlalchemy import Connection, bindparam, select

from phylostream.phylogeny.lineage import DecodedImages, Growth, Lineage, Placement
from phylostream.store import reading
from phylostream.store.database import upsert
from phylostream.store.rows import AnyRow, member_from
from phylostream.store.store import Store
from phylostream.store.tables import cells, nodes, placements

MATRIX_SHARE = 0.25  # of the memory; the rest holds decoded images, which cost more to get back

_INSERT_PLACEMENT = placements.insert()
_UPDATE_PLACEMENT = placements.update().where(
    placements.c.group_id == bindparam("group"), placements.c.image_id == bindparam("image")
)


class Lineages:
    """A cache with a bound in bytes. An entry is good for as long as its group's tree has not changed."""

    def __init__(self, store: Store, max_bytes: int = 256 * 2**20) -> None:
        self._store = store
        self._max_bytes = max_bytes
        self._lock = threading.RLock()
        self.clear()

    def clear(self) -> None:
        with self._lock:
            self._images = DecodedImages(self._store.objects.get, int(self._max_bytes * (1 - MATRIX_SHARE)))
            limit = int(self._max_bytes * MATRIX_SHARE)
            # A group too large for the cache has it to itself, rather than being loaded again for every arrival.
            self._cache: LRUCache[str, tuple[int, Lineage]] = LRUCache(limit, lambda kept: min(kept[1].nbytes, limit))

    @contextlib.contextmanager
    def open(self, group_id: str) -> Iterator[Lineage]:
        """A published group's lineage as it is now, to be read and not changed."""
        with contextlib.ExitStack() as borrowed:
            with self._store.database.read() as connection:  # ended before the caller does any work on pixels
                lineage = borrowed.enter_context(self.borrow(connection, reading.published_group(connection, group_id)))
            yield lineage

    @contextlib.contextmanager
    def borrow(self, connection: Connection, group: AnyRow) -> Iterator[Lineage]:
        """The lineage that goes with a reader's snapshot. Threads take turns."""
        with self._lock:
            lineage = self.take(connection, group)
            yield lineage
            self.keep(group.id, group.tree_revision, lineage)

    def take(self, connection: Connection, group: AnyRow) -> Lineage:
        """Take a lineage out, so that a change that is never committed cannot stay in the cache."""
        revision, lineage = self._cache.pop(group.id, (None, None))
        if lineage is not None and revision == group.tree_revision:
            return lineage
        if not group.size:
            return Lineage(self._images)
        rows = connection.execute(
            select(placements).where(placements.c.group_id == group.id).order_by("position")
        ).all()
        node_rows = connection.execute(select(nodes).where(nodes.c.group_id == group.id))
        cell_rows = connection.execute(select(cells).where(cells.c.group_id == group.id))
        return Lineage(
            self._images,
            [member_from(row.image_id, row) for row in rows],
            {image_id: data for _, image_id, data in node_rows},
            {(parent, child): data for _, parent, child, data in cell_rows},
            {row.image_id: Placement(row.parent_id, row.confidence, row.edits) for row in rows},
        )

    def keep(self, group_id: str, tree_revision: int, lineage: Lineage) -> None:
        if len(lineage.placements) > 1:  # most groups stay alone, and cost nothing to load
            self._cache[group_id] = tree_revision, lineage


def store_growth(connection: Connection, group_id: str, joined: Sequence[AnyRow], growth: Growth) -> None:
    """Write what has changed in a tree. `joined` are the new members' rows of `images`."""
    entries = {
        image_id: {"parent_id": placed.parent, "confidence": placed.confidence, "edits": placed.edits}
        for image_id, placed in growth.changes.items()
    }
    copied = ("position", "width", "height", "to_frame", "anchor_id", "stated_at")
    new = [
        {
            "group_id": group_id,
            "image_id": row.id,
            **{name: getattr(row, name) for name in copied},
            **entries.pop(row.id),
        }
        for row in joined
    ]
    changed = [{"group": group_id, "image": image_id, **entry} for image_id, entry in entries.items()]
    for statement, rows in ((_INSERT_PLACEMENT, new), (_UPDATE_PLACEMENT, changed)):
        if rows:
            connection.execute(statement, rows)
    states = [{"group_id": group_id, "image_id": image_id, "data": data} for image_id, data in growth.nodes.items()]
    upsert(connection, nodes, states)
    states = [
        {"group_id": group_id, "parent_id": parent, "child_id": child, "data": data}
        for (parent, child), data in growth.cells.items()
    ]
    upsert(connection, cells, states)


def delete_members(connection: Connection, group_id: str, image_ids: Sequence[str] | None = None) -> None:
    """Delete what a tree holds of some images, or of all."""
    for column in (placements.c.image_id, nodes.c.image_id, cells.c.parent_id, cells.c.child_id):
        statement = column.table.delete().where(column.table.c.group_id == group_id)
        connection.execute(statement if image_ids is None else statement.where(column.in_(image_ids)))
