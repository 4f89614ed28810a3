"""What the page shows of the spreading pictures, of a group and of one version. Times are epoch seconds."""

from typing import Any

from phylostream.store import ranking, reading, sightings, watches
from phylostream.store.database import Connection, NotFoundError
from phylostream_services.api.briefs import brief, labels
from phylostream_services.api.models import ImageStatus

SUGGESTED_SOURCES = 100


def spreading(connection: Connection, hours: int, source: str | None, limit: int) -> dict[str, Any]:
    leaders, watched = ranking.spreading(connection, hours, source, limit), watches.by_group(connection)
    return {
        "groups": [
            {
                "id": leader.id,
                "root": leader.root_id,
                "versions": leader.size,
                "sources": leader.sources,
                "sightings": leader.sightings,
                "earliest": brief(sightings.earliest_of_group(connection, leader.id)),
                "latest": leader.last_seen_at,
                "activity": leader.activity,
                "watched": leader.id in watched,
                "reused": leader.reused,
            }
            for leader in leaders
        ],
        "sources": ranking.busiest_sources(connection, SUGGESTED_SOURCES),
        "empty": not leaders and ranking.is_empty(connection),
    }


def story(connection: Connection, group_id: str) -> dict[str, Any]:
    """A group's tree, and its sightings from the earliest on."""
    group = reading.read_group(connection, group_id, reading.Sightings.BOTH_ENDS)
    return {
        "id": group.row.id,
        "images": [
            {
                "id": entry.image_id,
                "parent": entry.parent_id,
                "confidence": entry.confidence,
                "no_ancestor_held": entry.no_ancestor_held,
                "width": entry.width,
                "height": entry.height,
                "summary": entry.edits and entry.edits.get("summary"),
            }
            for entry in group.entries
        ],
        "sightings": list(map(brief, group.sightings)),
        "sighting_count": group.row.sighting_count,
        "source_count": group.row.source_count,
        "watches": [watch.image_id for watch in watches.of_group(connection, group.row.id)],
    } | labels(connection, group.row.id)


def version(connection: Connection, image_id: str) -> dict[str, Any]:
    """An image that is in a tree: its file, its place, and where it was first seen."""
    image = reading.read_image(connection, image_id)
    if image.status != "placed":
        raise NotFoundError(f"this image is not in any tree, as it is {image.status}")
    return ImageStatus.of(image).model_dump(mode="json") | {
        "earliest": brief(sightings.earliest_of_image(connection, image_id)),
        "sighting_count": sightings.count_of_image(connection, image_id),
    }
