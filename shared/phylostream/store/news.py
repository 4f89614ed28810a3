"""The queue of what has happened to each group, and has yet to reach its tree and its subscribers."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from pydantic import TypeAdapter
from sqlalchemy import Connection, bindparam, func, select

from phylostream.store.tables import news


@dataclass(frozen=True)
class Sighted:
    image_id: str
    sighting_id: str
    detection: dict[str, float] | None = None  # on an image's first sighting


@dataclass(frozen=True)
class Withdrawn:
    """A sighting was removed, and its image has others."""

    image_id: str
    sighting_id: str


@dataclass(frozen=True)
class Unhidden(Sighted):
    """As a sighting, but no stage sends a note of it."""


@dataclass(frozen=True)
class Redated:
    """The earliest date that is stated for an image has changed, or the parent that a person set for it."""

    image_id: str


@dataclass(frozen=True)
class Absorbed:
    """Another group merged into this one."""

    absorbed_id: str


@dataclass(frozen=True)
class Founded:
    """This group was made of detached images."""


@dataclass(frozen=True)
class Removed:
    image_ids: list[str] = field(default_factory=list)
    sighting_id: str | None = None  # if an image went with its last one


@dataclass(frozen=True)
class Detached:
    image_ids: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Outdated:
    """Another model made the tree."""


@dataclass(frozen=True)
class Repaired:
    """The tree may have been grown without the pixels of an image that can now be read."""


@dataclass(frozen=True)
class Linked:
    """The donors of some of its images may have changed, or whether some images of other groups have a part of it."""

    image_ids: list[str] = field(default_factory=list)
    user_ids: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Decided:
    """A person has made or undone a decision that no other news tells of."""

    decision_id: int


Departure = Removed | Detached
Rework = Redated | Outdated | Repaired
News = Sighted | Unhidden | Withdrawn | Absorbed | Founded | Departure | Rework | Linked | Decided

_KINDS: dict[str, TypeAdapter[News]] = {kind.__name__.lower(): TypeAdapter(kind) for kind in News.__args__}
_COLUMNS = ("image_id", "sighting_id")  # corrections look news up by these; its other fields are JSON
_IS_DEPARTURE = (news.c.kind == "removed") | (news.c.kind == "detached")
_IS_SIGHTING = news.c.kind.in_(["sighted", "unhidden"])
_IS_UNANNOUNCED = news.c.kind.in_(_KINDS.keys() - {"sighted"})  # the stages send a note with each sighting

_SELECT = select(*news.c["number", "group_id", "position", "attempts", "kind", "image_id", "sighting_id", "detail"])
_OF_GROUP = _SELECT.where(news.c.group_id == bindparam("group"))
# Departures come first, and all together, because a tree that still held a removed image might ask for its pixels.
_NEXT = _OF_GROUP.order_by(~_IS_DEPARTURE, news.c.number).limit(2)
_THIS = news.c.number == bindparam("item")
_INSERT, _UPDATE, _DELETE = news.insert(), news.update().where(_THIS), news.delete().where(_THIS)
_LATEST = select(func.coalesce(func.max(news.c.number), 0))


class Item(NamedTuple):
    """News in its place in the queue."""

    number: int
    group_id: str
    position: int  # the group's images up to this one are to be placed first
    attempts: int
    news: News


def announce(connection: Connection, group_id: str, what: News, position: int = 0) -> None:
    detail = dict(vars(what))
    values = {name: detail.pop(name, None) for name in _COLUMNS} | {"kind": type(what).__name__.lower()}
    connection.execute(
        _INSERT, values | {"group_id": group_id, "position": position, "detail": detail, "created_at": time.time()}
    )


def upcoming(connection: Connection, group_id: str) -> list[Item]:
    """A group's next item, and the one after."""
    return [_item(*row) for row in connection.execute(_NEXT, {"group": group_id})]


def departed(connection: Connection, group_id: str) -> set[str]:
    """All the images that have left a group, and may still be in its tree."""
    details = connection.scalars(select(news.c.detail).where(news.c.group_id == group_id, _IS_DEPARTURE))
    return {image_id for detail in details for image_id in detail["image_ids"]}


def latest(connection: Connection) -> int:
    return connection.execute(_LATEST).scalar_one()


def set_attempts(connection: Connection, number: int, attempts: int) -> None:
    connection.execute(_UPDATE, {"item": number, "attempts": attempts})


def finish(connection: Connection, number: int) -> None:
    connection.execute(_DELETE, {"item": number})


def hand_over(connection: Connection, absorbed_id: str, group_id: str) -> None:
    """Numbered afresh, it comes after the merge, and a worker that is busy with it finds that it is gone.

    Departures are left out: the absorbed group's last event lists them.
    """
    unfinished = _OF_GROUP.where(~_IS_DEPARTURE).order_by(news.c.number)
    for row in connection.execute(unfinished, {"group": absorbed_id}).all():
        announce(connection, group_id, _item(*row).news)
    connection.execute(news.delete().where(news.c.group_id == absorbed_id))


def move(connection: Connection, group_id: str, image_ids: Sequence[str], new_id: str, position: int) -> None:
    unfinished = news.update().where(news.c.group_id == group_id, news.c.image_id.in_(image_ids))
    connection.execute(unfinished.values(group_id=new_id, position=position))


def drop_image(connection: Connection, image_id: str) -> None:
    connection.execute(news.delete().where(news.c.image_id == image_id))


def drop_removed_id(connection: Connection, image_id: str) -> None:
    """If an image has just left with its last sighting, leave that sighting's id out of the event."""
    for number, detail in connection.execute(select(*news.c["number", "detail"]).where(_IS_DEPARTURE)).all():
        if image_id in detail["image_ids"]:
            connection.execute(_UPDATE, {"item": number, "sighting_id": None})


def drop_sighting(connection: Connection, sighting_id: str) -> None:
    connection.execute(news.delete().where(news.c.sighting_id == sighting_id, _IS_SIGHTING))


def awaits_sighting(connection: Connection, group_id: str, sighting_id: str) -> bool:
    waiting = _OF_GROUP.where(news.c.sighting_id == sighting_id, _IS_SIGHTING)
    return connection.execute(waiting, {"group": group_id}).first() is not None


def groups_waiting(connection: Connection, before: float, limit: int | None) -> Sequence[str]:
    stale = select(news.c.group_id).where(news.c.created_at < before).group_by(news.c.group_id)
    return connection.scalars(stale.order_by(func.min(news.c.number)).limit(limit)).all()


def unannounced(connection: Connection, after: int = 0) -> dict[int, str]:
    """The group of each item, by number, that was written without a note to the phylogeny stage."""
    waiting = select(*news.c["number", "group_id"]).where(_IS_UNANNOUNCED, news.c.number > after)
    return dict(connection.execute(waiting).all())


def corrections_waiting(connection: Connection) -> Sequence[int]:
    kinds = "removed", "detached", "founded", "withdrawn", "unhidden", "linked", "decided", "absorbed"
    return connection.scalars(select(news.c.number).where(news.c.kind.in_(kinds))).all()


def groups_being_rebuilt(connection: Connection) -> Sequence[str]:
    return connection.scalars(select(news.c.group_id).where(news.c.kind == "outdated")).all()


def _item(number: int, group_id: str, position: int, attempts: int, kind: str, *stored: Any) -> Item:
    *columns, detail = stored
    fields = dict(zip(_COLUMNS, columns, strict=True)) | detail
    return Item(number, group_id, position, attempts, _KINDS[kind].validate_python(fields))
