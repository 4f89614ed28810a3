"""Run some jobs in only one process of the deployment at a time."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping

import structlog

from phylostream.store import leases
from phylostream_services.runtime.health import OUTAGES
from phylostream_services.runtime.resources import Resources

Job = Callable[[], Awaitable[None]]
log = structlog.get_logger()


async def run_under_lease(shared: Resources, lease: str, jobs: Mapping[str, Job]) -> None:
    async def holds() -> bool:
        return await asyncio.to_thread(leases.hold, shared.store.database, lease, shared.process_id)

    while True:
        while not await shared.health.persist(lease, holds):
            await asyncio.sleep(leases.DURATION / 10)
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(keep_running(name, job)) for name, job in jobs.items()]
            while await shared.health.persist(lease, holds):
                await asyncio.sleep(leases.DURATION / 3)
            for task in tasks:
                task.cancel()


async def keep_running(name: str, job: Job) -> None:
    """Start an endless job again whenever it fails. Each finds its place again from the store."""
    while True:
        try:
            await job()
        except OUTAGES as error:
            log.warning("a job is waiting for a dependency", job=name, cause=str(error))
        except Exception:
            log.exception("a job failed", job=name)
        await asyncio.sleep(2)
