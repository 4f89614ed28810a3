"""Watch a picture. The watch lasts for as long as any version of the picture does."""

from typing import Annotated, Any

from fastapi import APIRouter, Query

from phylostream.errors import RejectedError
from phylostream.messages import storable
from phylostream.store import donors, reading, sightings, watches
from phylostream.store.database import Connection, NotFoundError
from phylostream_services.api.access import PUBLISH, READ
from phylostream_services.api.briefs import brief, overview
from phylostream_services.api.context import Context
from phylostream_services.api.models import PathId

NEW_SHOWN = 10  # of a watch's new sightings

router = APIRouter(prefix="/v1/watches", tags=["watches"])


@router.get("", dependencies=[READ])
def list_watches(context: Context) -> dict[str, list[dict[str, Any]]]:
    """Every watch, with the sightings that have arrived since it began. Times are epoch seconds."""
    with context.store.database.read() as connection:
        listed = [_described(connection, watch) for watch in watches.listed(connection)]
    return {"watches": sorted(listed, key=lambda watch: watch["news_at"], reverse=True)}


@router.put("/{image_id}", dependencies=[PUBLISH], status_code=204)
def watch(context: Context, image_id: PathId, label: Annotated[str, Query(max_length=300)] = "") -> None:
    """Watch the group that holds this image, or that will hold it. Its events then have `watched` set."""
    with context.store.database.write() as connection:
        image = reading.read_image(connection, image_id)
        if image.row and image.status in ("rejected", "removed"):
            raise RejectedError(image.row.code or "removed", image.row.reason or "this image was taken down")
        watches.add(connection, image_id, storable(label))


@router.delete("/{image_id}", dependencies=[PUBLISH], status_code=204)
def stop_watching(context: Context, image_id: PathId) -> None:
    """The id is that of the image which the watch was put on, or of the one that now carries it."""
    with context.store.database.write() as connection:
        watches.end(connection, image_id)


def _described(connection: Connection, watch: watches.WatchRow) -> dict[str, Any]:
    since = watch.created_at
    described: dict[str, Any] = {"image_id": watch.image_id, "origin_id": watch.origin_id, "label": watch.label}
    described |= {"since": since, "new": [], "new_count": 0, "news_at": since, "status": "removed", "reason": None}
    try:
        image = reading.read_image(connection, watch.image_id)
    except NotFoundError:
        return described
    described |= {"status": image.status, "reason": image.row and image.row.reason}
    if image.entry:
        users = {link.donation.image_id for link in donors.used_in(connection, image.entry.group_id)}
        count, latest = sightings.arrived_since(connection, image.entry.group_id, since, NEW_SHOWN, sorted(users))
        new = [
            (brief(each) or {}) | {"composite_id": each.group_id if each.image_id in users else None} for each in latest
        ]
        described |= {"new": new, "new_count": count}
        described["news_at"] = max((sighting.observed_at for sighting in latest), default=since)
        described["group"] = overview(connection, image.entry.group_id)
    return described
