"""Watch a picture. The watch lasts for as long as any version of the picture does."""

from typing import Annotated, Any

from fastapi import APIRouter, Query

from phylostream.curation import watching
from phylostream.errors import RejectedError
from phylostream.imaging import decoding
from phylostream.imaging.thumbnails import thumbnail
from phylostream.plain_text import storable
from phylostream.store import donors, reading, sightings, watches
from phylostream.store.database import Connection, NotFoundError
from phylostream_services.api.access import PUBLISH, READ, Actor
from phylostream_services.api.bodies import FILE, Body
from phylostream_services.api.briefs import brief, overview
from phylostream_services.api.context import Context
from phylostream_services.api.models import PathId

NEW_SHOWN = 10  # of a watch's new sightings
KEPT_PIXELS = 1024  # the longer side of the copy that is kept of a private photo

Label = Annotated[str, Query(max_length=300)]

router = APIRouter(prefix="/v1/watches", tags=["watches"])


@router.get("", dependencies=[READ])
def list_watches(context: Context, actor: Actor) -> dict[str, list[dict[str, Any]]]:
    """Every watch, with the sightings that have arrived since it began. Times are epoch seconds."""
    with context.store.database.read() as connection:
        listed = [_described(connection, watch) for watch in watching.everything(connection, actor or "")]
    return {"watches": sorted(listed, key=lambda watch: watch["news_at"], reverse=True)}


@router.post("", dependencies=[PUBLISH], status_code=201, openapi_extra=FILE)
async def watch_privately(body: Body, context: Context, actor: Actor, label: Label = "") -> dict[str, str]:
    """Watch for copies of a photo without publishing it. No search, count or event shows it."""
    reduced = await context.compute(thumbnail, body, KEPT_PIXELS)
    found, photo_id = await context.search(reduced), await context.compute(decoding.image_id, body)
    copy_ids = [hit.image_id for hit in found.matches] or [use.image_id for use in found.used_in]
    await context.shared.write(watching.watch_privately, photo_id, actor or "", storable(label), reduced, copy_ids)
    return {"image_id": photo_id}


@router.put("/{image_id}", dependencies=[PUBLISH], status_code=204)
def watch(context: Context, image_id: PathId, actor: Actor, label: Label = "") -> None:
    """Watch the group that holds this image, or that will hold it. Its events then have `watched` set."""
    with context.store.database.write() as connection:
        image = reading.read_image(connection, image_id)
        if image.row and image.status in ("rejected", "removed"):
            raise RejectedError(image.row.code or "removed", image.row.reason or "this image was taken down")
        watches.add(connection, image_id, storable(label), actor or "")


@router.delete("/{image_id}", dependencies=[PUBLISH], status_code=204)
def stop_watching(
    context: Context,
    image_id: PathId,
    actor: Actor,
    watch: Annotated[str | None, Query(description="The `key` of the one to end; by default, the caller's own")] = None,
) -> None:
    """The id is that of the image which the watch was put on, or of the one that now carries it."""
    with context.store.database.write() as connection:
        watching.stop(connection, image_id, actor or "", watch)


def _described(connection: Connection, watch: watches.WatchRow) -> dict[str, Any]:
    since = watch.created_at
    described: dict[str, Any] = {"image_id": watch.image_id, "origin_id": watch.origin_id, "label": watch.label}
    described |= {"key": watch.key, "actor": watch.actor or None, "reason": None}
    described |= {"since": since, "new": [], "new_count": 0, "news_at": since}
    try:
        image = reading.read_image(connection, watch.image_id)
    except NotFoundError:
        return described | {"status": "removed" if watches.is_carried_by(connection, watch.image_id) else "private"}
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
