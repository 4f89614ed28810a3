"""Convert between rows and the objects that they hold."""

import hashlib
from datetime import UTC, datetime
from typing import Any

import numpy as np
from sqlalchemy import Row

from phylostream.geometry import Affine, Member
from phylostream.messages import Sighting

AnyRow = Row[*tuple[Any, ...]]


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def moment(seconds: float | None) -> datetime | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC)


def pack_affine(affine: Affine) -> bytes:
    return affine.astype("<f8").tobytes()


def unpack_affine(data: bytes) -> Affine:
    return np.frombuffer(data, "<f8").reshape(3, 3).copy()


def member_from(image_id: str, row: AnyRow) -> Member:
    """From a row of `images` or of `placements`."""
    return Member(image_id, (row.width, row.height), unpack_affine(row.to_frame), row.anchor_id, row.stated_at)


def sighting_from(row: AnyRow) -> Sighting:
    return Sighting.model_construct(
        sighting_id=row.sighting_id,
        source=row.source,
        page_url=row.page_url,
        image_url=row.image_url,
        text=row.text,
        published_at=moment(row.published_at),
        observed_at=moment(row.observed_at),
    )


def sighting_values(sighting: Sighting) -> dict[str, Any]:
    observed_at = (sighting.observed_at or datetime.now(UTC)).timestamp()
    published_at = sighting.published_at.timestamp() if sighting.published_at else None
    seen_at = observed_at if published_at is None else min(published_at, observed_at)
    return dict(sighting) | {"observed_at": observed_at, "published_at": published_at, "seen_at": seen_at}
