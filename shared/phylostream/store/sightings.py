"""Where each image was seen, and which sightings have been removed for good."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime

from sqlalchemy import Connection, bindparam, func, select

from phylostream import terms
from phylostream.messages import Sighting
from phylostream.redaction import id_digest
from phylostream.store.database import upsert
from phylostream.store.rows import SightingRow, select_row
from phylostream.store.tables import hidden_sightings, sighting_terms, sightings, withdrawals

SELECT = select_row(SightingRow, sightings)
IN_TIME = sightings.c.seen_at, sightings.c.number
IS_SHOWN = ~select(hidden_sightings).where(hidden_sightings.c.sighting_id == sightings.c.sighting_id).exists()
_THIS = sightings.c.sighting_id == bindparam("id")
_GET, _UPDATE = SELECT.where(_THIS), sightings.update().where(_THIS)
_INSERT = sightings.insert().returning(*SELECT.selected_columns)
_INDEX = sighting_terms.insert()
_PUBLISH = _UPDATE.where(IS_SHOWN).returning(*SELECT.selected_columns)
_OF_IMAGE = SELECT.where(sightings.c.image_id == bindparam("image"), sightings.c.number > bindparam("after"))
_PAGE = _OF_IMAGE.order_by(sightings.c.number).limit(bindparam("limit"))
_WITHDRAWN = select(withdrawals.c.digest).where(withdrawals.c.digest == bindparam("digest"))


def get(connection: Connection, sighting_id: str) -> SightingRow | None:
    row = connection.execute(_GET, {"id": sighting_id}).first()
    return SightingRow._make(row) if row else None


def add(connection: Connection, sighting: Sighting, image_id: str, attempts: int) -> SightingRow:
    observed_at = (sighting.observed_at or datetime.now(UTC)).timestamp()
    published_at = sighting.published_at.timestamp() if sighting.published_at else None
    seen_at = observed_at if published_at is None else min(published_at, observed_at)
    times = {"observed_at": observed_at, "published_at": published_at, "seen_at": seen_at}
    times["claimed_at"] = sighting.claimed_at.timestamp() if sighting.claimed_at else None
    values = dict(sighting) | times | {"image_id": image_id, "attempts": attempts}
    added = SightingRow._make(connection.execute(_INSERT, values).one())
    found_by = terms.of_sighting(added.text, added.source, added.page_url, added.image_url)
    connection.execute(_INDEX, {"number": added.number, "terms": " ".join(found_by)})
    return added


def set_attempts(connection: Connection, sighting_id: str, attempts: int) -> None:
    connection.execute(_UPDATE, {"id": sighting_id, "attempts": attempts})


def publish(connection: Connection, sighting_id: str, group_id: str) -> SightingRow | None:
    """None if it is hidden."""
    row = connection.execute(_PUBLISH, {"id": sighting_id, "group_id": group_id}).first()
    return SightingRow._make(row) if row else None


def of_image(connection: Connection, image_id: str, after: int = 0, limit: int = 2**31 - 1) -> list[SightingRow]:
    """In the order of their arrival, from the one after a number."""
    rows = connection.execute(_PAGE, {"image": image_id, "after": after, "limit": limit})
    return [SightingRow._make(row) for row in rows]


def shown_of_image(connection: Connection, image_id: str, after: int, limit: int) -> list[SightingRow]:
    rows = connection.execute(_PAGE.where(IS_SHOWN), {"image": image_id, "after": after, "limit": limit})
    return [SightingRow._make(row) for row in rows]


def some_of(connection: Connection, image_ids: Sequence[str], limit: int) -> list[SightingRow]:
    rows = connection.execute(SELECT.where(sightings.c.image_id.in_(image_ids)).limit(limit))
    return [SightingRow._make(row) for row in rows]


def count_of_image(connection: Connection, image_id: str) -> int:
    return connection.execute(select(func.count()).where(sightings.c.image_id == image_id, IS_SHOWN)).scalar_one()


def earliest_of_image(connection: Connection, image_id: str) -> SightingRow | None:
    row = connection.execute(
        SELECT.where(sightings.c.image_id == image_id, IS_SHOWN).order_by(*IN_TIME).limit(1)
    ).first()
    return SightingRow._make(row) if row else None


def earliest_of_group(connection: Connection, group_id: str) -> SightingRow | None:
    row = connection.execute(SELECT.where(sightings.c.group_id == group_id).order_by(*IN_TIME).limit(1)).first()
    return SightingRow._make(row) if row else None


def earliest_stated(connection: Connection, image_id: str) -> float | None:
    return connection.scalar(select(func.min(sightings.c.published_at)).where(sightings.c.image_id == image_id))


def arrived_since(
    connection: Connection, group_id: str, since: float, limit: int, composite_ids: Sequence[str] = ()
) -> tuple[int, list[SightingRow]]:
    """How many sightings of a group or of these images arrived after a time, and the latest of them, last first."""
    elsewhere = sightings.c.image_id.in_(composite_ids) & sightings.c.group_id.is_not(None)
    arrived = (sightings.c.group_id == group_id) | elsewhere, sightings.c.observed_at > since
    latest = connection.execute(SELECT.where(*arrived).order_by(sightings.c.number.desc()).limit(limit)).all()
    count = connection.execute(select(func.count()).where(*arrived)).scalar_one()
    return count, [SightingRow._make(row) for row in latest]


def span(connection: Connection) -> tuple[float | None, float | None]:
    """When the first and the last of all were seen."""
    first, last = (connection.scalar(select(end(sightings.c.seen_at))) for end in (func.min, func.max))
    return first, last


def delete(connection: Connection, sighting_ids: Sequence[str]) -> None:
    connection.execute(hidden_sightings.delete().where(hidden_sightings.c.sighting_id.in_(sighting_ids)))
    connection.execute(sightings.delete().where(sightings.c.sighting_id.in_(sighting_ids)))


def withdraw(connection: Connection, sighting_ids: Iterable[str]) -> None:
    """Make sure that no redelivery brings these back."""
    upsert(connection, withdrawals, [{"digest": digest} for digest in set(map(id_digest, sighting_ids))])


def is_withdrawn(connection: Connection, sighting_id: str) -> bool:
    return connection.scalar(_WITHDRAWN, {"digest": id_digest(sighting_id)}) is not None
