"""Find groups, and sightings within one, by words, outlet, dates and what is known of them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from sqlalchemy import (
    ColumnElement,
    Connection,
    Integer,
    Select,
    bindparam,
    column,
    func,
    literal_column,
    select,
    table,
    tuple_,
)
from sqlalchemy.dialects.postgresql import TSQUERY

from phylostream import terms
from phylostream.store import groups, sightings, tables
from phylostream.store.rows import GroupRow, SightingRow
from phylostream.store.tables import decisions, sighting_terms

# With fewer matching sightings than this, their groups are gathered and sorted. With more, it is quicker to go
# through the groups in order until a page of them match, unless the matches crowd into few groups.
MANY_SIGHTINGS = 7000
SAMPLE = 2000  # evenly spaced sightings, from which that is judged
SCATTERED = 8  # groups that the sample meets just once, which show that there are many more

Sort = Literal["founded", "spread", "first_seen", "last_seen"]
Cursor = tuple[float, ...]

_SIGHTING, _GROUP = tables.sightings.c, tables.groups.c
_FULL_TEXT = table("sighting_search", column("rowid"))  # SQLite's FTS5 over `sighting_terms`
_ORDERS: dict[Sort, tuple[tuple[str, ...], bool]] = {  # the columns, and whether they fall
    "founded": (("number",), False),
    "spread": (("sighting_count", "last_seen_at", "number"), True),
    "first_seen": (("first_seen_at", "number"), False),
    "last_seen": (("last_seen_at", "number"), True),
}


@dataclass(frozen=True)
class Wanted:
    """One sighting must meet all of these."""

    words: str | None = None
    source: str | None = None
    since: float | None = None
    until: float | None = None

    def __bool__(self) -> bool:
        return any(value is not None for value in vars(self).values())

    @property
    def terms(self) -> list[str]:
        """Words that are all punctuation find nothing, and not everything."""
        return terms.of_query(self.words, self.source) or (["none"] if self.words or self.source else [])


@dataclass(frozen=True)
class Traits:
    """Of a group. None is either way."""

    verdict: str | None = None  # or "any", or "none"
    doctored: bool | None = None
    resurfaced: bool | None = None


def find_groups(
    connection: Connection, wanted: Wanted, traits: Traits, sort: Sort, after: Cursor | None, limit: int
) -> dict[GroupRow, SightingRow | None]:
    """In order, each with its earliest wanted sighting."""
    names, falls = _ORDERS[sort]
    keys: list[Any] = list(_GROUP[names])
    found = groups.SELECT.where(_GROUP.size > 0, *_having(traits))
    if sort != "founded":
        found = found.where(_GROUP.sighting_count + 0 > 0)
    few = _if_few(connection, wanted) if wanted else None
    if few is not None:
        found = found.where(_GROUP.id.in_(few.with_only_columns(_SIGHTING.group_id)))
        keys = [key + 0 for key in keys]  # `+ 0` keeps the planner from walking every group
    elif wanted:
        in_span = _between(_GROUP.last_seen_at + 0, _GROUP.first_seen_at + 0, wanted)
        found = found.where(*in_span, _own(wanted).limit(1).scalar_subquery().is_not(None))
    if after:
        found = found.where(tuple_(*keys) < after if falls else tuple_(*keys) > after)
    ordered = found.order_by(*(key.desc() if falls else key for key in keys)).limit(limit)
    rows = [GroupRow._make(row) for row in connection.execute(ordered)]
    first = _earliest(connection, [row.id for row in rows], wanted, few)
    return {row: first.get(row.id) for row in rows}


def cursor_of(group: GroupRow, sort: Sort) -> Cursor:
    return tuple(getattr(group, name) for name in _ORDERS[sort][0])


def cursor_length(sort: Sort) -> int:
    return len(_ORDERS[sort][0])


def find_sightings(
    connection: Connection, group_id: str, wanted: Wanted, image_id: str | None, skip: int, limit: int
) -> list[SightingRow]:
    """In the order of time."""
    found = _checked(sightings.SELECT, wanted).where(_SIGHTING.group_id == group_id)
    if image_id:
        found = found.where(_SIGHTING.image_id == image_id)
    rows = connection.execute(found.order_by(*sightings.IN_TIME).offset(skip).limit(limit))
    return [SightingRow._make(row) for row in rows]


def count_sightings(connection: Connection, group_id: str, wanted: Wanted, image_id: str | None = None) -> int:
    found = _checked(select(func.count()).select_from(tables.sightings), wanted).where(_SIGHTING.group_id == group_id)
    return connection.execute(found.where(_SIGHTING.image_id == image_id) if image_id else found).scalar_one()


def sources_like(connection: Connection, part: str, limit: int) -> Sequence[str]:
    """The source of each of some sightings whose source has this in its name."""
    numbers = _looked_up(connection, Wanted(source=part).terms).limit(limit)
    named = select(_SIGHTING.source).where(_SIGHTING.number.in_(numbers), _SIGHTING.group_id.is_not(None))
    return list(filter(None, connection.scalars(named)))


def _if_few(connection: Connection, wanted: Wanted) -> Select[Any] | None:
    """The numbers of the wanted sightings, if it is quicker to gather them all than to go through the groups."""
    in_dates, needed = _between(_SIGHTING.seen_at, _SIGHTING.seen_at, wanted), wanted.terms
    every = select(_SIGHTING.number)
    if in_dates and _count(connection, every.where(*in_dates).limit(MANY_SIGHTINGS)) < MANY_SIGHTINGS:
        return _checked(every, wanted)
    if _is_widespread(connection, replace(wanted, since=None, until=None) if needed else wanted):
        return None
    if not needed:
        return every.where(*in_dates)
    unindexed = _between(_SIGHTING.seen_at + 0, _SIGHTING.seen_at + 0, wanted)
    return every.where(_SIGHTING.number.in_(_looked_up(connection, needed)), *unindexed)


def _is_widespread(connection: Connection, wanted: Wanted) -> bool:
    first, last = (connection.scalar(select(end(_SIGHTING.number))) or 0 for end in (func.min, func.max))
    step = (last - first) // SAMPLE + 1
    spaced = bindparam(None, list(range(first, last + 1, step)), Integer, expanding=True, literal_execute=True)
    # Cut off from the conditions, or a planner might read all that meets them and keep the sample's.
    sample = select(*_SIGHTING["group_id", "seen_at"], sighting_terms.c.terms).join_from(
        tables.sightings, sighting_terms
    )
    rows = sample.where(sighting_terms.c.number.in_(spaced)).limit(SAMPLE + 1).subquery()
    meets = [*(rows.c.terms.contains(term) for term in wanted.terms), *_between(rows.c.seen_at, rows.c.seen_at, wanted)]
    met = Counter(connection.scalars(select(rows.c.group_id).where(*meets)).all())
    return met.total() * step >= MANY_SIGHTINGS and list(met.values()).count(1) >= SCATTERED


def _own(wanted: Wanted) -> Select[Any]:
    """The numbers of the wanted sightings of the outer query's group."""
    return _checked(select(_SIGHTING.number), wanted).where(_SIGHTING.group_id == _GROUP.id).correlate(tables.groups)


def _earliest(
    connection: Connection, group_ids: Sequence[str], wanted: Wanted, few: Select[Any] | None
) -> dict[str, SightingRow]:
    if few is None:
        first = select(_own(wanted).order_by(*sightings.IN_TIME).limit(1).scalar_subquery())
        numbers = connection.scalars(first.where(_GROUP.id.in_(group_ids)))
    else:
        rank = func.row_number().over(partition_by=_SIGHTING.group_id, order_by=sightings.IN_TIME).label("rank")
        ranked = few.add_columns(rank).where((_SIGHTING.group_id + "").in_(group_ids)).subquery()
        numbers = connection.scalars(select(ranked.c.number).where(ranked.c.rank == 1))
    rows = connection.execute(sightings.SELECT.where(_SIGHTING.number.in_(numbers.all())))
    return {row.group_id: SightingRow._make(row) for row in rows}


def _count(connection: Connection, rows: Select[Any]) -> int:
    return connection.execute(select(func.count()).select_from(rows.subquery())).scalar_one()


def _looked_up(connection: Connection, needed: list[str]) -> Select[Any]:
    """The numbers of the sightings that have all these terms, through the full-text index."""
    if connection.dialect.name == "sqlite":
        quoted = " ".join(f'"{term}"' for term in needed)
        return select(_FULL_TEXT.c.rowid).where(literal_column("sighting_search").match(quoted))
    indexed = func.array_to_tsvector(func.string_to_array(sighting_terms.c.terms, literal_column("' '")))
    return select(sighting_terms.c.number).where(indexed.op("@@")(bindparam(None, " & ".join(needed)).cast(TSQUERY)))


def _checked(query: Select[Any], wanted: Wanted) -> Select[Any]:
    """Keep the wanted sightings by reading each one's own terms, which is quicker than the index within one group."""
    if needed := wanted.terms:
        query = query.join(sighting_terms, sighting_terms.c.number == _SIGHTING.number)
        query = query.where(*(sighting_terms.c.terms.contains(term) for term in needed))
    return query.where(*_between(_SIGHTING.seen_at, _SIGHTING.seen_at, wanted))


def _between(latest: ColumnElement[float], earliest: ColumnElement[float], wanted: Wanted) -> list[ColumnElement[bool]]:
    since = [] if wanted.since is None else [latest >= wanted.since]
    return since + ([] if wanted.until is None else [earliest < wanted.until])


def _having(traits: Traits) -> list[ColumnElement[bool]]:
    conditions: list[ColumnElement[bool]] = []
    if traits.verdict:
        judged = select(decisions.c.group_id).where(tables.STANDS, decisions.c.kind == "verdict")
        if traits.verdict not in ("any", "none"):
            judged = judged.where(decisions.c.verdict == traits.verdict)
        conditions.append(_GROUP.id.not_in(judged) if traits.verdict == "none" else _GROUP.id.in_(judged))
    for is_wanted, has_it in ((traits.doctored, tables.IS_DOCTORED), (traits.resurfaced, tables.HAS_RETURNED)):
        if is_wanted is not None:
            conditions.append(has_it if is_wanted else ~has_it)
    return conditions
