"""The third stage: work through a group's news, bring its tree up to date, and publish what changed.

Whatever goes wrong with a tree, its news is published and nothing is deleted: at worst an edge has no confidence.
"""

from collections.abc import Sequence

import structlog

from phylostream.curation import faults, rejections
from phylostream.curation.rebuilds import FAILED
from phylostream.errors import RejectedError, UnreadableImageError
from phylostream.geometry import Member
from phylostream.phylogeny.lineage import MODEL, Growth, Lineage
from phylostream.stages.phylogeny import outcomes
from phylostream.stages.phylogeny.concluding import changes_of, conclude
from phylostream.stages.phylogeny.lineages import Lineages
from phylostream.stages.phylogeny.outcomes import Changes, Outcome
from phylostream.stages.records import GroupNews, Note, Record
from phylostream.stages.stage import Stage
from phylostream.store import groups, news, outbox, trees
from phylostream.store.database import ConflictError, Connection, NotFoundError, OutageError
from phylostream.store.rows import GroupRow, PlacementRow
from phylostream.store.store import Store

log = structlog.get_logger()


class PhylogenyStage(Stage):
    name = "phylogeny"

    def __init__(self, store: Store, lineages: Lineages) -> None:
        super().__init__(store)
        self._lineages = lineages
        lineages.on_progress = self.show_progress

    def process(self, record: Record) -> Sequence[Note]:
        if (note := self.read(record, GroupNews)) and self._step(note.group_id):
            with self.store.database.connect() as connection:
                last = news.latest(connection)  # later news has its own records, so no group keeps us for ever
            while (waiting := self._step(note.group_id)) and waiting.number <= last:
                self.show_progress()
        return []

    def reject(self, record: Record, error: RejectedError) -> Sequence[Note]:
        """No image is to blame. The news stays in the store, is announced again, and shows there as overdue."""
        return []

    def _step(self, group_id: str) -> news.Item | None:
        """Publish one item of news, and return the next if there is one."""
        with self.store.database.read() as connection:
            try:
                group = groups.living(connection, group_id)
            except NotFoundError:  # the record is older than a restored backup
                return None
            if not (items := news.upcoming(connection, group.id)):
                return None
            item, changes = items[0], changes_of(connection, group, items[0])
        outcome = self._work_out(group, item, changes) if _needs_work(group, item, changes) else None
        with self.store.database.write() as connection:
            _check_current(connection, group, item)
            news.finish(connection, item.number)
            group = conclude(connection, group, item.news, changes, outcome)
        if outcome and outcome.lineage:
            self._lineages.keep(group, outcome.lineage)
        return items[1] if len(items) > 1 else None

    def _work_out(self, group: GroupRow, item: news.Item, changes: Changes) -> Outcome:
        """The pixel work, outside any transaction: each way in turn, until one works."""
        if group.model == FAILED and not isinstance(item.news, news.Departure | news.Repaired):
            return outcomes.guessed(self._entries(group), changes)
        try:
            self._count_attempt(group, item, changes)
        except RejectedError as error:
            return self._give_up(group, changes, error)
        for afresh in (True,) if isinstance(item.news, news.Repaired) else (False, True):
            try:
                if afresh:
                    return outcomes.rebuilt(self._lineages.empty(), self._entries(group), changes, self._add)
                with self.store.database.read() as connection:
                    _check_unchanged(connection, group)
                    lineage = self._lineages.take(connection, group)
                if lineage:
                    return outcomes.grown(lineage, changes, group.model, self._add)
            except (OutageError, ConflictError):
                raise
            except Exception:
                log.exception("a tree could not be worked out", group=group.id, afresh=afresh)
        reason = "its group's tree could not be worked out; the phylogeny worker's log has the details"
        return self._give_up(group, changes, RejectedError(rejections.INTERNAL_ERROR, reason))

    def _add(self, lineage: Lineage, member: Member) -> Growth:
        """An image that cannot be measured is reported, and then placed without its pixels."""
        self.show_progress()
        try:
            return lineage.add(member)
        except OutageError:
            raise
        except Exception as error:
            log.exception("an image could not be placed", image=member.image_id)
            self._blame(member.image_id, rejections.INTERNAL_ERROR, f"placing it failed with {type(error).__name__}")
            return lineage.add(member)

    def _count_attempt(self, group: GroupRow, item: news.Item, changes: Changes) -> None:
        """Raises RejectedError if this work keeps killing workers, and no one image can be blamed."""
        if group.size + len(changes.joining) < 2:  # no pixels are read
            return
        try:
            attempts = self.count_attempt(item.number, item.attempts)
        except RejectedError as error:
            if group.model != MODEL or len(changes.joining) != 1 or changes.joining[0].code:
                raise
            self._blame(changes.joining[0].id, error.code, error.reason)
            attempts = self.count_attempt(item.number, 0)
        with self.store.database.write() as connection:
            news.set_attempts(connection, item.number, attempts)

    def _blame(self, image_id: str, code: str, reason: str) -> None:
        faults.report(self.store, UnreadableImageError(image_id, code, reason))
        self._lineages.images.forget(image_id)

    def _give_up(self, group: GroupRow, changes: Changes, error: RejectedError) -> Outcome:
        outcome = outcomes.guessed(self._entries(group), changes)
        with self.store.database.write() as connection:
            outbox.add_dead_letter(connection, self.name, error, image_id=outcome.root_id)
        return outcome

    def _entries(self, group: GroupRow) -> list[PlacementRow]:
        with self.store.database.read() as connection:
            _check_unchanged(connection, group)
            return trees.entries(connection, group.id)


def _needs_work(group: GroupRow, item: news.Item, changes: Changes) -> bool:
    if isinstance(item.news, news.Outdated):
        return group.model not in (MODEL, FAILED)
    return bool(changes.joining or changes.departed or changes.redated or isinstance(item.news, news.Repaired))


def _check_current(connection: Connection, group: GroupRow, item: news.Item) -> None:
    """The work holds only if this is still the group's next news, and nobody else has published meanwhile."""
    _check_unchanged(connection, group)
    if [each.number for each in news.upcoming(connection, group.id)[:1]] != [item.number]:
        raise ConflictError(f"group {group.id} had other news while its tree was being worked out")


def _check_unchanged(connection: Connection, group: GroupRow) -> None:
    now = groups.get(connection, group.id)
    if now is None or (now.revision, now.tree_revision) != (group.revision, group.tree_revision):
        raise ConflictError(f"group {group.id} changed while its tree was being worked out")
