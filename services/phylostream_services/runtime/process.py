"""The life of a service process: check, wait for dependencies, run, and stop cleanly."""

import asyncio
import contextlib
import ctypes
import gc
import logging
import os
import platform
import signal
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import filelock
import structlog

from phylostream.curation import opening
from phylostream.errors import PhylostreamError
from phylostream.store import backlog, images, leases
from phylostream.tuning import tune_process
from phylostream_services.pipeline.assembly import Pipeline
from phylostream_services.pipeline.jobs.leasing import keep_running
from phylostream_services.pipeline.transport.topics import ensure_topics
from phylostream_services.runtime import logs, metrics
from phylostream_services.runtime.resources import Resources
from phylostream_services.runtime.server import Server
from phylostream_services.settings import Role, Settings

FOLLOW_INTERVAL = 1  # seconds that a spare's index may be behind
STORE_INTERVAL = 2  # seconds between looks at the store's release and backlog
THREADS = 16  # for database calls, which mostly wait
SWITCH_INTERVAL = 0.001  # every database call gives up the GIL, and by default waits 5 ms to get it back
M_ARENA_MAX = -8  # from glibc's malloc.h

log = structlog.get_logger()


def run(settings: Settings, roles: Sequence[Role], *, monitor: bool) -> None:
    """Run some agents, the monitor or both, until SIGTERM or Ctrl-C. It ends the process."""
    logs.configure(settings)
    tune_process()
    if platform.libc_ver()[0] == "glibc":  # which would keep up to 60 MB for every thread that has held a large file
        ctypes.CDLL(None).mallopt(M_ARENA_MAX, 1)
    sys.setswitchinterval(SWITCH_INTERVAL)
    with _sole_use(settings) if monitor and roles else contextlib.nullcontext():
        asyncio.run(_run(settings, roles, monitor))


async def _run(settings: Settings, roles: Sequence[Role], monitor: bool) -> None:
    loop, stopping = asyncio.get_running_loop(), asyncio.Event()
    loop.set_default_executor(ThreadPoolExecutor(THREADS))
    for number in (signal.SIGTERM, signal.SIGINT):
        loop.add_signal_handler(number, stopping.set)
    server = Server(settings, monitor=monitor) if monitor or settings.port is not None else None
    shared = Resources(settings)
    pipeline = Pipeline(shared, roles) if roles else None
    working = asyncio.create_task(_work(shared, pipeline, needs_index=monitor or Role.DETECTOR in roles))
    minding = asyncio.create_task(_mind_store(shared, roles))
    serving = asyncio.create_task(server.run(shared) if server else stopping.wait())
    stopped = asyncio.create_task(stopping.wait())
    await asyncio.wait([working, minding, serving, stopped], return_when=asyncio.FIRST_COMPLETED)
    for task in (working, serving):
        if task.done():
            task.result()

    log.info("stopping")
    shared.health.started = False
    if server:
        server.stop()
    await serving
    if pipeline:
        await pipeline.drain()
    working.cancel()
    await asyncio.wait([working])
    releasing = asyncio.create_task(asyncio.to_thread(_let_go, shared))
    await asyncio.wait([releasing], timeout=2)
    log.info("stopped")
    logging.shutdown()
    if failure := minding.done() and minding.exception():
        print(f"Error: {failure}", file=sys.stderr, flush=True)
    os._exit(bool(failure))  # all is stored, and a thread that waits for a dependency must not keep the process alive


async def _work(shared: Resources, pipeline: Pipeline | None, *, needs_index: bool) -> None:
    persist = shared.health.persist
    await persist("database", partial(asyncio.to_thread, opening.open_store, shared.store))
    if pipeline and (broker := shared.settings.kafka()):
        await persist("topics", partial(ensure_topics, broker, shared.settings))
    if needs_index:
        await persist("index", partial(asyncio.to_thread, shared.index.catch_up))
    gc.freeze()  # the collector need never look through the libraries again
    shared.health.started = True
    log.info("started")
    async with asyncio.TaskGroup() as tasks:
        if pipeline:
            tasks.create_task(pipeline.run())
        if needs_index:
            tasks.create_task(keep_running("index", partial(_follow_index, shared)))


async def _follow_index(shared: Resources) -> None:
    while True:
        await asyncio.sleep(FOLLOW_INTERVAL)
        await shared.health.persist("index", partial(asyncio.to_thread, shared.index.catch_up))


async def _mind_store(shared: Resources, roles: Sequence[Role]) -> None:
    """Watch the age of the backlog, and end the process if a newer release takes the store over."""
    stages = [*map(str, roles), *(["inbox"] if Role.FEATURE in roles else [])]

    def look() -> None:
        opening.check_not_superseded(shared.store.database)
        with shared.store.database.connect() as connection:
            ages = backlog.ages(connection)
            metrics.UNREADABLE.set(images.count_faulty(connection))
        for stage, age in ages.items():
            metrics.OLDEST_WORK.labels(stage).set(age)
        shared.health.overdue = [stage for stage in stages if ages[stage] > shared.settings.overdue_seconds]

    while True:
        await asyncio.sleep(STORE_INTERVAL)
        if shared.health.started:
            await shared.health.persist("store", partial(asyncio.to_thread, look))


def _let_go(shared: Resources) -> None:
    with contextlib.suppress(PhylostreamError):
        leases.release(shared.store.database, shared.process_id)
        shared.store.database.erase_deleted()


@contextlib.contextmanager
def _sole_use(settings: Settings) -> Iterator[None]:
    if settings.database and settings.objects:
        yield
        return
    try:
        lock = filelock.FileLock(settings.data.expanduser() / "serve.lock").acquire(timeout=0)
    except filelock.Timeout:
        raise PhylostreamError(f"another `phylostream serve` is already using {settings.data}") from None
    except OSError as error:
        raise PhylostreamError(f"cannot use {settings.data} as the data folder: {error.strerror}") from None
    with lock:
        yield
