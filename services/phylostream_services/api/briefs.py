"""Sightings and groups in short, as lists of watches and the page show them. Times are epoch seconds."""

from collections.abc import Iterable
from typing import Any

from phylostream.curation import verdicts
from phylostream.decisions import Decision
from phylostream.store import groups, sightings, stored_credentials, visibility
from phylostream.store.database import Connection
from phylostream.store.rows import SightingRow


def brief(sighting: SightingRow | None) -> dict[str, Any] | None:
    if sighting is None:
        return None
    return {
        "image_id": sighting.image_id,
        "source": sighting.source,
        "page_url": sighting.page_url,
        "text": sighting.text,
        "at": sighting.seen_at,
        "stated": sighting.seen_at == sighting.published_at,
        "claimed_at": sighting.claimed_at,
    }


def labels(connection: Connection, group_id: str) -> dict[str, Any]:
    """What files, sightings and people say that bears on the whole picture."""
    carried = stored_credentials.of_group(connection, group_id)
    credentials = {image_id: found.model_dump() for image_id, found in carried.items()}
    return {
        "credentials": credentials,
        "graphic": visibility.is_graphic_group(connection, group_id),
        "verdicts": documents(verdicts.of_group(connection, group_id)),
    }


def documents(decisions: Iterable[Decision]) -> list[dict[str, Any]]:
    return [decision.model_dump(mode="json") for decision in decisions]


def overview(connection: Connection, group_id: str) -> dict[str, Any]:
    group = groups.published(connection, group_id)
    earliest = brief(sightings.earliest_of_group(connection, group.id))
    return {"id": group.id, "root": group.root_id, "versions": group.size, "earliest": earliest}
