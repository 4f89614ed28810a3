"""The third stage: work through a group's news, bring its tree up to date, and publish what changed."""

from collections.abc import Sequence
from itertools import chain

from sqlalchemy import Connection, bindparam, func, select

from phylostream.curation import rejections
from phylostream.errors import RejectedError
from phylostream.phylogeny.lineage import Growth, Lineage
from phylostream.stages.phylogeny.lineages import Lineages, delete_members, store_growth
from phylostream.stages.phylogeny.publishing import Outcome, publish
from phylostream.stages.records import GroupNews, Note, Record
from phylostream.stages.stage import Stage
from phylostream.store import reading
from phylostream.store.database import ConflictError, NotFoundError
from phylostream.store.objects import MissingFileError
from phylostream.store.rows import AnyRow, member_from
from phylostream.store.store import Store
from phylostream.store.tables import DEPARTURES, Kind, groups, images, news

# Departures come first, and all together, because a tree that still held a removed image might ask for its pixels.
_NEWS = (
    select(news, select(groups.c.revision).where(groups.c.id == bindparam("group")).scalar_subquery().label("revision"))
    .add_columns(select(func.max(news.c.number)).correlate(None).scalar_subquery().label("latest"))
    .where(news.c.group_id == bindparam("group"))
    .order_by((news.c.kind != Kind.REMOVED) & (news.c.kind != Kind.DETACHED), news.c.number)
    .limit(2)
)
_JOINING = (
    select(images)
    .where(images.c.group_id == bindparam("group"))
    .where(images.c.position > bindparam("after"), images.c.position <= bindparam("until"))
    .order_by(images.c.position)
)
_DEPARTED = select(news.c.detail).where(news.c.group_id == bindparam("group"), news.c.kind.in_(DEPARTURES))
_THIS_ITEM = news.c.number == bindparam("item")
_UPDATE_ITEM, _DELETE_ITEM = news.update().where(_THIS_ITEM), news.delete().where(_THIS_ITEM)


class PhylogenyStage(Stage):
    name = "phylogeny"

    def __init__(self, store: Store, lineages: Lineages) -> None:
        super().__init__(store)
        self._lineages = lineages

    def process(self, record: Record) -> Sequence[Note]:
        if (note := self.read(record, GroupNews)) and (waiting := self._step(note.group_id)):
            last = waiting.latest  # later news has records of its own, so a busy group cannot keep the worker for ever
            while (waiting := self._step(note.group_id)) and waiting.number <= last:
                self.steps += 1
        return []

    def reject(self, record: Record, error: RejectedError) -> Sequence[Note]:
        """Take the image that is to blame out of the group. That is a correction, so the rest of the news follows."""
        if not (note := self.read(record, GroupNews)):
            return []
        with self.store.database.write() as connection:
            group = reading.living_group(connection, note.group_id)
            item = connection.execute(_NEWS, {"group": group.id}).first()
            if item and item.suspect_id:
                connection.execute(_UPDATE_ITEM, {"item": item.number, "attempts": 0, "suspect_id": None})
                if connection.scalar(select(images.c.group_id).where(images.c.id == item.suspect_id)) == group.id:
                    rejections.reject(connection, self.name, item.suspect_id, error)
        return []

    def _step(self, group_id: str) -> AnyRow | None:
        """Publish one item of news, and return the next if there is one."""
        with self.store.database.read() as connection:
            try:
                group = reading.living_group(connection, group_id)
            except NotFoundError:  # the record is older than a restored backup
                return None
            if not (items := connection.execute(_NEWS, {"group": group.id}).all()):
                return None
            item = items[0]
            bounds = {"group": group.id, "after": group.position, "until": item.position}
            joining = connection.execute(_JOINING, bounds).all() if item.position > group.position else []
            departed = connection.scalars(_DEPARTED, {"group": group.id}).all() if item.kind in DEPARTURES else []
            lineage = self._lineages.take(connection, group) if joining or departed else None
        outcome = self._grow(lineage, item, joining, set(chain(*departed))) if lineage is not None else Outcome()
        with self.store.database.write() as connection:
            _check_current(connection, item)
            connection.execute(_DELETE_ITEM, {"item": item.number})
            if outcome.left:
                delete_members(connection, group.id, outcome.left)
            store_growth(connection, group.id, joining, outcome.growth)
            tree_revision = publish(connection, group, item, outcome)
        if lineage is not None:
            self._lineages.keep(group.id, tree_revision, lineage)
        return items[1] if len(items) > 1 else None

    def _grow(self, lineage: Lineage, item: AnyRow, joining: Sequence[AnyRow], departed: set[str]) -> Outcome:
        """The pixel work, outside any transaction."""
        before = dict(lineage.placements)
        left = sorted(departed & before.keys())
        growths = []
        try:
            if left:
                growths.append(lineage.remove(left))
            attempts = item.attempts
            for row in joining:
                if lineage.placements:  # a first member's pixels are not read, so it cannot be to blame for a crash
                    attempts = self.count_attempt(item.number, attempts)
                    with self.store.database.write() as connection:
                        suspicion = {"item": item.number, "attempts": attempts, "suspect_id": row.id}
                        connection.execute(_UPDATE_ITEM, suspicion)
                growths.append(lineage.add(member_from(row.id, row)))
                self.steps += 1
        except MissingFileError as error:
            with self.store.database.write() as connection:
                _check_current(connection, item)
                if any(error.image_id in ids for ids in connection.scalars(_DEPARTED, {"group": item.group_id})):
                    raise ConflictError(f"image {error.image_id} was removed just now") from error
                connection.execute(_UPDATE_ITEM, {"item": item.number, "suspect_id": error.image_id})
            raise RejectedError("file_lost", "the image's file is no longer in the object store") from error
        after = lineage.placements
        touched = {image_id: None for growth in growths for image_id in growth.changes}
        total = Growth(
            changes={image_id: after[image_id] for image_id in touched if after[image_id] != before.get(image_id)},
            nodes={image_id: data for growth in growths for image_id, data in growth.nodes.items()},
            cells={pair: data for growth in growths for pair, data in growth.cells.items()},
        )
        root_id = next((image_id for image_id, placed in after.items() if placed.parent is None), None)
        tree = {"size": len(after), "root_id": root_id} | ({"position": joining[-1].position} if joining else {})
        return Outcome(total, left, tree if left or joining else {})


def _check_current(connection: Connection, item: AnyRow) -> None:
    """The work holds only if this is still the group's next news, at the same revision."""
    current = connection.execute(_NEWS, {"group": item.group_id}).first()
    if current is None or (current.number, current.revision) != (item.number, item.revision):
        raise ConflictError(f"group {item.group_id} changed while its tree was being worked out")
