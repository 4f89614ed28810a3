"""After an upgrade, recompute from the stored files what the earlier models made."""

import asyncio

import structlog

from phylostream.curation import rebuilds
from phylostream.stages.detector import reindexing
from phylostream.store import stored_features
from phylostream_services.runtime.resources import Resources

IDLE_POLL, BUSY_POLL = 5, 0.05  # seconds
LISTED = 5000  # outdated images found at once; each search sorts them all

log = structlog.get_logger()


async def rebuild_features(shared: Resources) -> None:
    while True:
        while outdated := await shared.read(stored_features.outdated, LISTED):
            log.info("recomputing features", left=await shared.read(stored_features.count_outdated))
            for start in range(0, len(outdated), reindexing.BATCH):
                batch = outdated[start : start + reindexing.BATCH]
                await asyncio.to_thread(reindexing.reindex, shared.store, shared.index, batch)
        if await shared.read(rebuilds.founded_blind_after) is not None:
            await shared.write(rebuilds.end_blindness)
        await asyncio.sleep(IDLE_POLL)


async def rebuild_trees(shared: Resources) -> None:
    """The phylogeny stage does the work, a few groups at a time between arrivals."""
    while True:
        while await shared.read(rebuilds.has_outdated_trees):
            if await shared.read(rebuilds.trees_to_announce):
                await shared.write(rebuilds.announce_trees)
                shared.announced.wake()
            await asyncio.sleep(BUSY_POLL)
        await asyncio.sleep(IDLE_POLL)
