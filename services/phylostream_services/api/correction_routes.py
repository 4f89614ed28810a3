"""Take down, remove and detach; list and re-send dead letters."""

import asyncio
import contextlib
from collections.abc import Callable
from typing import Annotated, Any

import orjson
from fastapi import APIRouter, Path, Response

from phylostream.curation import corrections, erasure, rejections
from phylostream.messages import storable
from phylostream.store import images, news, outbox
from phylostream.store.database import NotFoundError, OutageError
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
ERASING_TRIES, ERASING_PAUSE = 8, 0.25  # for another process that is at the same work, or a short read, to finish

_STILL_ERASING: dict[int | str, dict[str, Any]] = {
    202: {"model": ImageStatus, "description": "It is no longer served, and its bytes go as soon as they can"}
}

router = APIRouter(prefix="/v1", tags=["corrections"], dependencies=[CORRECT])


@router.delete("/images/{image_id}", responses=_STILL_ERASING)
async def take_down(image_id: PathId, context: Context, response: Response) -> ImageStatus:
    """Delete all that is held of an image, and ban its id, even if it has yet to arrive."""
    await context.shared.write(corrections.take_down, image_id)
    if await erased(context, [image_id]):
        return ImageStatus(id=image_id, status="removed")
    response.status_code = 202
    reason = "its bytes are erased once the object store answers, and any long read of the database has ended"
    return ImageStatus(id=image_id, status="removed", code="erasing", reason=reason)


@router.delete("/sightings/{sighting_id:path}", status_code=204)
async def remove_sighting(sighting_id: str, context: Context) -> None:
    """Remove a sighting for good, even if it has yet to arrive. An image goes with its last sighting, unbanned."""
    if await context.shared.write(corrections.remove_sighting, storable(sighting_id)):
        await healed(context)


@router.post("/groups/{group_id}/detach")
async def detach(group_id: PathId, detachment: Detachment, context: Context) -> Detached:
    """Move images into a new group, which never merges with this one."""
    new_id = await context.shared.write(corrections.detach, group_id, detachment.image_ids)
    await healed(context)
    return Detached(group_id=new_id)


@router.post("/detach")
async def detach_wherever(detachment: Detachment, context: Context) -> Detached:
    """The same, from whichever group the images are in. It needs no right to read."""
    image = await context.shared.read(images.get, detachment.image_ids[0])
    if not (image and image.group_id):
        raise NotFoundError(f"image {detachment.image_ids[0]} is not in any group")
    return await detach(image.group_id, detachment, context)


@router.get("/dead-letters")
def list_dead_letters(context: Context, after: After = 0) -> DeadLetterPage:
    with context.store.database.read() as connection:
        rows = outbox.page_after(connection, "dead_letters", after)
        has_more = bool(rows and outbox.page_after(connection, "dead_letters", rows[-1].number))
    letters = [NumberedDeadLetter(number=row.number, **orjson.loads(row.body)) for row in rows]
    return DeadLetterPage(dead_letters=letters, next=rows[-1].number if has_more else None)


@router.post("/dead-letters/{number}/resend", status_code=204)
async def resend(number: Annotated[int, Path(ge=0, lt=2**63)], context: Context) -> None:
    await asyncio.to_thread(rejections.resend, context.store, number)
    context.shared.uploaded.wake()


async def healed(context: Service) -> None:
    with contextlib.suppress(TimeoutError, OutageError):
        async with asyncio.timeout(HEALING_SECONDS):
            ours = set(await context.shared.read(news.corrections_waiting))
            context.shared.announced.wake()
            while ours.intersection(await context.shared.read(news.corrections_waiting)):
                await asyncio.sleep(0.02)


async def erased(context: Service, image_ids: list[str]) -> bool:
    """Whether every trace of some images that were taken down is gone. If not, the workers go on with it."""
    context.shared.announced.wake()
    context.thumbnails.clear()
    await asyncio.to_thread(context.lineages.clear)
    is_gone = False
    with contextlib.suppress(OutageError):
        is_gone = await _eventually(lambda: erasure.erase(context.store, image_ids))
    await healed(context)
    return await _eventually(context.store.database.erase_deleted) and is_gone


async def _eventually(attempt: Callable[[], bool]) -> bool:
    for _ in range(ERASING_TRIES):
        if await asyncio.to_thread(attempt):
            return True
        await asyncio.sleep(ERASING_PAUSE)
    return False
