"""Single values that belong to the store as a whole: counters that only rise, and facts."""

from typing import Any

from sqlalchemy import Connection, select

from phylostream.store.database import upsert
from phylostream.store.tables import facts, marks

EXPIRED = "events expired"  # below it, events are no longer held
DELETIONS = "deletions"  # rises with each one that must also leave the database's journal


def get(connection: Connection, name: str) -> int:
    return connection.scalar(select(marks.c.value).where(marks.c.name == name)) or 0


def raise_to(connection: Connection, name: str, value: int) -> None:
    upsert(connection, marks, [{"name": name, "value": max(value, get(connection, name))}])


def count_deletion(connection: Connection) -> None:
    raise_to(connection, DELETIONS, get(connection, DELETIONS) + 1)


def fact(connection: Connection, name: str) -> dict[str, Any]:
    return connection.scalar(select(facts.c.value).where(facts.c.name == name)) or {}


def set_fact(connection: Connection, name: str, value: dict[str, Any]) -> None:
    upsert(connection, facts, [{"name": name, "value": value}])
