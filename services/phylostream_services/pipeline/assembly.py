"""Put some of the agents together with the jobs that they need."""

import asyncio
import contextlib
from collections.abc import Sequence
from functools import partial

from phylostream_services.alerts import dispatch
from phylostream_services.pipeline.agents import AGENTS
from phylostream_services.pipeline.delivery import Delivery
from phylostream_services.pipeline.jobs import announcing, inbox_urls, rebuilding, tidying, trusting
from phylostream_services.pipeline.jobs.leasing import Job, keep_running, run_under_lease
from phylostream_services.pipeline.jobs.relay import relay
from phylostream_services.pipeline.transport.cluster import Cluster
from phylostream_services.pipeline.transport.embedded import Channels
from phylostream_services.runtime.resources import Resources
from phylostream_services.settings import Role

DRAIN_SECONDS = 15  # for the records in hand, when stopping; any that is not finished by then is delivered again


class Pipeline:
    def __init__(self, shared: Resources, roles: Sequence[Role]) -> None:
        self._shared, self._roles = shared, roles
        broker = shared.settings.kafka()
        self._link = Cluster(broker, shared.settings, shared.health, self._announce_again) if broker else Channels()
        self._deliveries = {
            AGENTS[role].reads: Delivery(
                AGENTS[role].stage(shared),
                self._link.send,
                shared.health,
                shared.published.wake if role != Role.FEATURE else lambda: None,
            )
            for role in roles
        }

    async def run(self) -> None:
        """Until cancelled."""
        shared, link, started = self._shared, self._link, asyncio.Event()
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(link.consume(self._deliveries, started))
            await started.wait()
            if isinstance(link, Channels):
                unfinished = partial(shared.read, announcing.unfinished, float("inf"))
                await link.send(await shared.health.persist("recovery", unfinished))
            for lease, jobs in self._jobs().items():
                if isinstance(link, Cluster):
                    tasks.create_task(run_under_lease(shared, lease, jobs))
                else:  # this is the only process
                    for name, job in jobs.items():
                        tasks.create_task(keep_running(name, job))

    def _jobs(self) -> dict[str, dict[str, Job]]:
        """By the lease under which one process of the deployment runs them."""
        shared, link = self._shared, self._link
        jobs: dict[str, dict[str, Job]] = {}
        jobs["outbox"] = {
            "news": partial(announcing.announce_news, shared, link.send),
            "sweeping": partial(announcing.sweep, shared, link.send),
            "retention": partial(tidying.expire, shared),
            "trash": partial(tidying.empty_trash, shared),
            "journal": partial(tidying.wipe_journal, shared),
            "damaged files": partial(tidying.recheck_files, shared),
            "outdated trees": partial(rebuilding.rebuild_trees, shared),
            "trust list": partial(trusting.apply_trust_list, shared),
            "noticing alerts": partial(dispatch.notice, shared),
            "delivering alerts": partial(dispatch.deliver, shared),
        }
        if isinstance(link, Cluster):
            jobs["outbox"]["events"] = partial(relay, shared, link.producer, "provenance")
            jobs["outbox"]["dead letters"] = partial(relay, shared, link.producer, "dead-letters")
        if Role.FEATURE in self._roles:
            jobs["inbox"] = {
                "uploads": partial(announcing.announce_uploads, shared, link.send),
                "urls": partial(inbox_urls.fetch_urls, shared),
            }
        if Role.DETECTOR in self._roles:
            jobs["index"] = {"outdated features": partial(rebuilding.rebuild_features, shared)}
        return jobs

    async def _announce_again(self) -> None:
        await announcing.announce_everything(self._shared, self._link.send)

    async def drain(self) -> None:
        """Finish the records in hand, from the first stage to the last, and take no more."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(DRAIN_SECONDS):
                for delivery in self._deliveries.values():
                    await delivery.busy.acquire()
