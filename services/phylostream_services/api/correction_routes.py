"""Take down, remove and detach; list and re-send dead letters."""

import asyncio
import contextlib
from typing import Annotated, Any

import orjson
from fastapi import APIRouter, Path
from sqlalchemy import Connection, func, select

from phylostream.curation import corrections, rejections
from phylostream.messages import storable
from phylostream.store import outbox, reading
from phylostream.store.database import NotFoundError, OutageError
from phylostream.store.tables import CORRECTIONS, dead_letters, images, news
from phylostream_services.api.access import CORRECT
from phylostream_services.api.context import Context, Service
from phylostream_services.api.models import (
    After,
    DeadLetterPage,
    Detached,
    Detachment,
    ImageStatus,
    NumberedDeadLetter,
    PathId,
)

HEALING_SECONDS = 3  # that an answer waits for the tree, so that the caller's next read usually shows it healed

router = APIRouter(prefix="/v1", tags=["corrections"], dependencies=[CORRECT])


@router.delete("/images/{image_id}")
async def take_down(image_id: PathId, context: Context) -> ImageStatus:
    """Delete all that is held of an image, and ban its id, even if it has yet to arrive."""
    await context.shared.write(corrections.take_down, image_id)
    with contextlib.suppress(OutageError):  # the workers empty the trash too
        await asyncio.to_thread(corrections.empty_trash, context.store, image_id)
    await _healed(context)
    context.thumbnails.clear()
    await asyncio.to_thread(context.lineages.clear)
    await asyncio.to_thread(context.store.database.erase_deleted)
    return ImageStatus(id=image_id, status="removed")


@router.delete("/sightings/{sighting_id:path}", status_code=204)
async def remove_sighting(sighting_id: str, context: Context) -> None:
    """Remove a sighting for good, even if it has yet to arrive. An image goes with its last sighting, unbanned."""
    if await context.shared.write(corrections.remove_sighting, storable(sighting_id)):
        await _healed(context)


@router.post("/groups/{group_id}/detach")
async def detach(group_id: PathId, detachment: Detachment, context: Context) -> Detached:
    """Move images into a new group, which never merges with this one."""

    def move(connection: Connection) -> str:
        return corrections.detach(connection, reading.living_group(connection, group_id).id, detachment.image_ids)

    new_id = await context.shared.write(move)
    await _healed(context)
    return Detached(group_id=new_id)


@router.post("/detach")
async def detach_wherever(detachment: Detachment, context: Context) -> Detached:
    """The same, from whichever group the images are in. It needs no right to read."""
    group_of = select(images.c.group_id).where(images.c.id == detachment.image_ids[0])
    if not (group_id := await context.shared.read(lambda connection: connection.scalar(group_of))):
        raise NotFoundError(f"image {detachment.image_ids[0]} is not in any group")
    return await detach(group_id, detachment, context)


@router.get("/dead-letters")
async def list_dead_letters(context: Context, after: After = 0) -> DeadLetterPage:
    rows = await context.shared.read(outbox.rows_after, dead_letters, after)
    letters = [NumberedDeadLetter(number=row.number, **orjson.loads(row.body)) for row in rows]
    return DeadLetterPage(dead_letters=letters, next=rows[-1].number if len(rows) == outbox.PAGE else None)


@router.post("/dead-letters/{number}/resend", status_code=204)
async def resend(number: Annotated[int, Path(ge=0, lt=2**63)], context: Context) -> None:
    await asyncio.to_thread(rejections.resend, context.store, number)
    context.shared.uploaded.wake()


async def _healed(context: Service) -> None:
    def unfinished(connection: Connection, end: Any) -> int | None:
        return connection.scalar(select(end(news.c.number)).where(news.c.kind.in_(CORRECTIONS)))

    with contextlib.suppress(TimeoutError, OutageError):
        async with asyncio.timeout(HEALING_SECONDS):
            ours = await context.shared.read(unfinished, func.max)
            context.shared.corrected.wake()
            while ours and (oldest := await context.shared.read(unfinished, func.min)) and oldest <= ours:
                await asyncio.sleep(0.02)
