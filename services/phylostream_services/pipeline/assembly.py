"""Put some of the agents together with the jobs that they need."""

import asyncio
import contextlib
import time
from collections.abc import Sequence
from functools import partial

from phylostream_services.pipeline.agents import AGENTS
from phylostream_services.pipeline.delivery import Delivery
from phylostream_services.pipeline.jobs import arrivals, chores
from phylostream_services.pipeline.jobs.leasing import Job, keep_running, run_under_lease
from phylostream_services.pipeline.jobs.relay import relay
from phylostream_services.pipeline.transport.cluster import Topics
from phylostream_services.pipeline.transport.embedded import Channels
from phylostream_services.runtime.resources import Resources
from phylostream_services.settings import Role

DRAIN_SECONDS = 15  # for the records in hand, when stopping; any that is not finished by then is delivered again


class Pipeline:
    def __init__(self, shared: Resources, roles: Sequence[Role]) -> None:
        self._shared, self._roles = shared, roles
        broker = shared.settings.kafka()
        self._link = Topics(broker, shared.settings, shared.health) if broker else Channels()
        self._deliveries = {
            AGENTS[role].reads: Delivery(
                AGENTS[role].stage(shared),
                self._link.send,
                shared.health,
                shared.published.wake if role == Role.PHYLOGENY else lambda: None,
            )
            for role in roles
        }

    async def run(self) -> None:
        """Until cancelled."""
        shared, link, started = self._shared, self._link, asyncio.Event()
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(link.consume(self._deliveries, started))
            await started.wait()
            inbox: dict[str, Job] = {
                "uploads": partial(arrivals.announce_uploads, shared, link.send),
                "urls": partial(arrivals.fetch_urls, shared),
            }
            outbox: dict[str, Job] = {
                "corrections": partial(chores.announce_corrections, shared, link.send),
                "sweeping": partial(chores.sweep, shared, link.send),
                "tidying": partial(chores.tidy, shared),
            }
            if isinstance(link, Channels):  # this is the only process, so it needs no lease
                await link.send(
                    await shared.health.persist("recovery", partial(shared.read, chores.unfinished, time.time()))
                )
                for name, job in (inbox | outbox).items():
                    tasks.create_task(keep_running(name, job))
                return
            outbox["events"] = partial(relay, shared, link.producer, "provenance")
            outbox["dead letters"] = partial(relay, shared, link.producer, "dead-letters")
            tasks.create_task(run_under_lease(shared, "outbox", outbox))
            if Role.FEATURE in self._roles:
                tasks.create_task(run_under_lease(shared, "inbox", inbox))

    async def drain(self) -> None:
        """Finish the records in hand, from the first stage to the last, and take no more."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(DRAIN_SECONDS):
                for delivery in self._deliveries.values():
                    await delivery.busy.acquire()
