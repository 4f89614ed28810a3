"""Watch a picture. The watch is on one image, and so follows it through merges and detaches."""

import time
from typing import Annotated, Any

from fastapi import APIRouter, Query
from sqlalchemy import delete, insert, select

from phylostream.errors import RejectedError
from phylostream.messages import storable
from phylostream.store.reading import image_status
from phylostream.store.tables import watches
from phylostream_services.api.access import PUBLISH, READ
from phylostream_services.api.context import Context
from phylostream_services.api.models import PathId
from phylostream_services.monitor.views import watch_list

router = APIRouter(prefix="/v1/watches", tags=["watches"])


@router.get("", dependencies=[READ])
def list_watches(context: Context) -> dict[str, list[dict[str, Any]]]:
    """Every watch, with the sightings that have arrived since it began. Times are epoch seconds."""
    with context.store.database.read() as connection:
        return {"watches": watch_list(connection)}


@router.put("/{image_id}", dependencies=[PUBLISH], status_code=204)
def watch(context: Context, image_id: PathId, label: Annotated[str, Query(max_length=300)] = "") -> None:
    """Watch the group that holds this image, or that will hold it. Its events then have `watched` set."""
    with context.store.database.write() as connection:
        status = image_status(connection, image_id)
        if status["status"] in ("rejected", "removed"):
            raise RejectedError(status["code"] or "removed", status["reason"] or "this image was taken down")
        if not connection.scalar(select(watches.c.image_id).where(watches.c.image_id == image_id)):
            connection.execute(insert(watches).values(image_id=image_id, label=storable(label), created_at=time.time()))


@router.delete("/{image_id}", dependencies=[PUBLISH], status_code=204)
def stop_watching(context: Context, image_id: PathId) -> None:
    with context.store.database.write() as connection:
        connection.execute(delete(watches).where(watches.c.image_id == image_id))
