"""What the page shows of the spreading pictures and of one version. Times are epoch seconds."""

import time
from collections import Counter
from typing import Any

from phylostream.curation import verdicts
from phylostream.exports.spread import key_of
from phylostream.limits import SILENCE
from phylostream.phylogeny import narration
from phylostream.phylogeny.placement import ASSERTED
from phylostream.store import archive, decision_log, ranking, reading, sightings, watches
from phylostream.store.database import Connection, NotFoundError
from phylostream.store.rows import PlacementRow
from phylostream_services.api.briefs import brief, documents
from phylostream_services.api.models import ImageStatus

SUGGESTED_SOURCES = 100
SIGHTINGS_SHOWN = 4  # of one version


def spreading(connection: Connection, hours: int, source: str | None, limit: int) -> dict[str, Any]:
    source = source and ranking.spelling_of(connection, source)
    leaders, watched = ranking.spreading(connection, hours, source, limit + 1), watches.by_group(connection)
    judged = decision_log.verdicts_by_group(connection, [leader.id for leader in leaders])
    lately = time.time() - max(hours * 3600, SILENCE)
    return {
        "groups": [
            {
                "id": leader.id,
                **_in_circulation(leader),
                "versions": leader.versions,
                "sources": leader.sources,
                "sightings": leader.sightings,
                "at_source": leader.at_source,
                "earliest": brief(sightings.earliest_of_group(connection, leader.id)),
                "latest": leader.last_seen_at,
                "activity": leader.activity,
                "watched": leader.id in watched,
                "reused": leader.reused,
                "doctored": leader.doctored,
                "resurfaced": (leader.returned_at or 0) > lately,
                "verdicts": documents(judged[leader.id]),
            }
            for leader in leaders[:limit]
        ],
        "more": len(leaders) > limit,
        "source": source,
        "sources": ranking.busiest_sources(connection, SUGGESTED_SOURCES),
        "empty": not leaders and ranking.is_empty(connection),
        "latest": None if leaders else sightings.span(connection)[1],
    }


def version(connection: Connection, image_id: str) -> dict[str, Any]:
    """An image that is in a tree: its file, its place, and where it was first seen."""
    image = reading.read_image(connection, image_id)
    if image.entry is None:
        raise NotFoundError(f"this image is not in any tree, as it is {image.status}")
    first = archive.find_sightings(connection, image.entry.group_id, archive.Wanted(), image_id, 0, SIGHTINGS_SHOWN)
    return {
        **ImageStatus.of(image).model_dump(mode="json"),
        **standing(image.entry),
        "first": brief(first[0]) if first else None,
        "sightings": list(map(brief, first)),
        "sighting_count": sightings.count_of_image(connection, image_id),
        "verdicts": documents(verdicts.of_version(connection, image.entry.group_id, image_id)),
    }


def standing(entry: PlacementRow) -> dict[str, Any]:
    """What may be said of a version's place in its tree."""
    placed = entry.placement
    return {
        "sentence": narration.sentence(placed),
        "stray": narration.is_stray(placed),
        "pinned": entry.pinned,
        "decided": entry.confidence == ASSERTED,
    }


def _in_circulation(leader: ranking.Leader) -> dict[str, str | None]:
    """The commonest claim among a picture's latest sightings, and the version that is most seen with it."""
    claims = Counter(filter(None, (key_of(text or "") for _, text in leader.latest)))
    top = max(claims, key=claims.__getitem__, default=None)
    making_it = [(image_id, text) for image_id, text in leader.latest if top in (None, key_of(text or ""))]
    images = Counter(image_id for image_id, _ in making_it)
    caption = making_it[-1][1] if making_it else None
    return {"image": max(images, key=images.__getitem__, default=leader.root_id), "caption": caption}
