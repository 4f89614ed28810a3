"""Wait a little for a correction to take effect, so that the caller's next read shows it."""

import asyncio
import contextlib
from collections.abc import Callable

from phylostream.curation import erasure
from phylostream.store import news
from phylostream.store.database import OutageError
from phylostream_services.api.context import Service

HEALING_SECONDS = 3
ERASING_TRIES, ERASING_PAUSE = 8, 0.25  # for another process that is at the same work, or a short read, to finish
STILL_ERASING = {"description": "It is no longer served, and its bytes go as soon as they can"}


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
