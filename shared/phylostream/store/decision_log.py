"""The log of decisions. What an entry says never changes; only its links to groups and to later entries do."""

import time
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, Select, bindparam, select

from phylostream.decisions import Decision
from phylostream.store.rows import moment, select_row
from phylostream.store.tables import STANDS, decisions


class DecisionRow(NamedTuple):
    number: int
    kind: str
    actor: str | None
    created_at: float | None
    group_id: str | None  # these two follow merges
    other_group_id: str | None
    image_id: str | None
    undone_by: int | None
    detail: dict[str, Any]  # what was asked
    effects: dict[str, Any]  # what an undo must reverse

    @property
    def decision(self) -> Decision:
        links = {"group_id": self.group_id, "undone_by": self.undone_by}
        fields = {"id": self.number, "kind": self.kind, "actor": self.actor, "time": moment(self.created_at)}
        return Decision.model_validate(self.detail | links | fields)


_SELECT = select_row(DecisionRow, decisions)
_STANDING = _SELECT.where(STANDS, decisions.c.kind.in_(bindparam("kinds", expanding=True))).order_by(decisions.c.number)
_STANDING_IN_GROUP = _STANDING.where(decisions.c.group_id == bindparam("group"))


def add(
    connection: Connection,
    kind: str,
    actor: str | None,
    detail: dict[str, Any],
    effects: dict[str, Any] | None = None,
) -> DecisionRow:
    indexed = {name: detail.get(name) for name in ("group_id", "other_group_id", "image_id", "verdict")}
    values = indexed | {"kind": kind, "actor": actor, "created_at": time.time(), "detail": detail}
    added = decisions.insert().values(**values, effects=effects or {}).returning(*_SELECT.selected_columns)
    return DecisionRow._make(connection.execute(added).one())


def get(connection: Connection, number: int) -> DecisionRow | None:
    return next(iter(_rows(connection, _SELECT.where(decisions.c.number == number))), None)


def page(connection: Connection, group_id: str | None, after: int = 0, limit: int | None = None) -> list[DecisionRow]:
    """Oldest first."""
    listed = _SELECT.where(decisions.c.number > after).order_by(decisions.c.number).limit(limit)
    if group_id:
        listed = listed.where((decisions.c.group_id == group_id) | (decisions.c.other_group_id == group_id))
    return _rows(connection, listed)


def standing(connection: Connection, group_id: str, kinds: Sequence[str]) -> list[DecisionRow]:
    """A group's decisions of these kinds that are neither undone nor replaced, oldest first."""
    return _rows(connection, _STANDING_IN_GROUP, {"group": group_id, "kinds": kinds})


def verdicts_by_group(connection: Connection, group_ids: Sequence[str]) -> dict[str, list[Decision]]:
    """Those that stand, oldest first."""
    found: dict[str, list[Decision]] = {group_id: [] for group_id in group_ids}
    for row in _rows(connection, _STANDING.where(decisions.c.group_id.in_(group_ids)), {"kinds": ["verdict"]}):
        found[row.group_id or ""].append(row.decision)
    return found


def not_undone(connection: Connection, group_id: str, kind: str) -> list[DecisionRow]:
    kept = decisions.c.group_id == group_id, decisions.c.kind == kind, decisions.c.undone_by.is_(None)
    return _rows(connection, _SELECT.where(*kept).order_by(decisions.c.number))


def set_undone(connection: Connection, number: int, by: int) -> None:
    connection.execute(decisions.update().where(decisions.c.number == number).values(undone_by=by))


def set_replaced(connection: Connection, group_id: str, kind: str, numbers: Collection[int]) -> None:
    """Of a group's decisions of one kind, exactly these have given way to later ones."""
    of_kind = decisions.update().where(decisions.c.group_id == group_id, decisions.c.kind == kind)
    connection.execute(of_kind.values(replaced=decisions.c.number.in_(numbers)))


def follow_merge(connection: Connection, absorbed_id: str, group_id: str) -> None:
    for column in (decisions.c.group_id, decisions.c.other_group_id):
        connection.execute(decisions.update().where(column == absorbed_id).values({column: group_id}))


def follow_images(connection: Connection, group_id: str, image_ids: Sequence[str], new_id: str) -> None:
    """Decisions about single versions go where those go."""
    theirs = decisions.c.group_id == group_id, decisions.c.image_id.in_(image_ids)
    connection.execute(decisions.update().where(*theirs).values(group_id=new_id))


def numbers_of(connection: Connection, group_id: str) -> list[int]:
    return list(connection.scalars(select(decisions.c.number).where(decisions.c.group_id == group_id)))


def move(connection: Connection, numbers: Sequence[int], group_id: str) -> None:
    connection.execute(decisions.update().where(decisions.c.number.in_(numbers)).values(group_id=group_id))


def _rows(connection: Connection, query: Select[Any], values: dict[str, Any] | None = None) -> list[DecisionRow]:
    return [DecisionRow._make(row) for row in connection.execute(query, values)]
