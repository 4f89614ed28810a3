"""Each image's features, with the name of the model that made them."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, bindparam, func, select

from phylostream.features.extraction import CODEBOOK, MODEL, Features
from phylostream.store.database import upsert
from phylostream.store.images import UPDATE
from phylostream.store.rows import State
from phylostream.store.tables import features, images

_JOINED = features.join(images, images.c.id == features.c.image_id)
_GET = (
    select(features.c.data)
    .select_from(_JOINED)
    .where(features.c.image_id == bindparam("image"), images.c.codebook == CODEBOOK)
)
# As two ranges, which an index can answer, where "not equal" would read every row.
_OUTDATED = ((features.c.model < MODEL) | (features.c.model > MODEL)) & images.c.code.is_(None)


def get(connection: Connection, image_id: str) -> Features | None:
    """None also if they cannot be compared with today's."""
    data = connection.scalar(_GET, {"image": image_id})
    return Features.from_bytes(data) if data else None


def save(connection: Connection, image_id: str, found: Features, length: int, claims: dict[str, Any]) -> None:
    upsert(connection, features, [{"image_id": image_id, "model": MODEL, "data": found.to_bytes()}])
    width, height = found.size
    facts = {"width": width, "height": height, "format": found.format, "length": length, "claims": claims}
    connection.execute(UPDATE, {"image": image_id} | facts | {"codebook": CODEBOOK, "attempts": 0})


def set_current(connection: Connection, image_id: str, is_current: bool) -> None:
    connection.execute(
        features.update().where(features.c.image_id == image_id).values(model=MODEL if is_current else "")
    )


def delete(connection: Connection, image_ids: Sequence[str]) -> None:
    connection.execute(features.delete().where(features.c.image_id.in_(image_ids)))


def outdated(connection: Connection, limit: int) -> Sequence[str]:
    """Grouped images whose features another model made: those that searches need first, and the newest of them."""
    is_grouped = images.c.state + "" == State.GROUPED  # the `+` keeps the planner on the index of models
    stale = select(images.c.id).select_from(_JOINED).where(_OUTDATED, is_grouped)
    return connection.scalars(stale.order_by(images.c.indexed.desc(), images.c.position.desc()).limit(limit)).all()


def count_outdated(connection: Connection) -> int:
    return connection.execute(select(func.count()).select_from(_JOINED).where(_OUTDATED)).scalar_one()


def count_searchable(connection: Connection) -> tuple[int, int]:
    """The grouped images that a search compares with, and those that it cannot until they are recomputed."""
    by_codebook = select(images.c.codebook, func.count()).where(images.c.state == State.GROUPED)
    counts = dict(connection.execute(by_codebook.group_by(images.c.codebook)).all())
    return counts.pop(CODEBOOK, 0), sum(counts.values())
