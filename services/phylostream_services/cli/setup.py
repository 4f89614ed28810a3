"""`phylostream topics`, `migrate`, `verify` and `backup`."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from phylostream.errors import PhylostreamError
from phylostream_services.settings import ClusterSettings, Role, StoreSettings


def topics(
    settings: ClusterSettings,
    create: Annotated[bool, typer.Option("--create", help="Also create those that are missing.")] = False,
) -> None:
    """Print the topics, their settings and the consumer groups that a deployment needs, as JSON."""
    import asyncio
    from dataclasses import asdict, replace

    from phylostream.client import Broker
    from phylostream_services.pipeline.transport.topics import ensure_topics, group_prefix, plans

    if create and not settings.broker:
        raise PhylostreamError("--create needs --broker")
    broker = settings.kafka() or Broker("", settings.topic_prefix)
    if create:
        asyncio.run(ensure_topics(broker, replace(settings, create_topics=True)))
    needs = {
        "topics": [asdict(plan) for plan in plans(broker, settings.partitions)],
        "consumer_groups": [f"{group_prefix(settings)}.{role}" for role in Role],
    }
    print(json.dumps(needs, indent=2))


def migrate(
    settings: StoreSettings,
    adopt_objects: Annotated[
        bool, typer.Option("--adopt-objects", help="Accept an object store that lacks this database's files.")
    ] = False,
) -> None:
    """Create the database's tables, or bring them up to date. It waits for a store that is not up yet."""
    import asyncio
    from functools import partial

    from phylostream.curation.opening import open_store
    from phylostream_services.runtime.health import Health

    asyncio.run(
        Health().persist("store", partial(asyncio.to_thread, open_store, settings.store(), adopt=adopt_objects))
    )


def verify(settings: StoreSettings) -> None:
    """Check every stored file against its hash, even while in use, and print a line of JSON for each bad one."""
    import structlog

    from phylostream.curation import faults
    from phylostream.curation.opening import open_store

    structlog.configure(logger_factory=structlog.PrintLoggerFactory(sys.stderr))
    store, checked, bad = settings.store(), 0, 0
    if not store.database.is_migrated():
        raise PhylostreamError("there is no store of this release here; run `phylostream migrate` first")
    open_store(store)
    for fault in faults.check_all(store):
        checked += 1
        if fault:
            bad += 1
            print(json.dumps({"id": fault.image_id, "code": fault.code}), flush=True)
    if bad:
        raise PhylostreamError(
            f"{bad:,} of {checked:,} files are damaged or missing; publish them again to repair them"
        )
    typer.echo(f"All {checked:,} files are sound.", err=True)


def backup(folder: Annotated[Path, typer.Argument(help="A new folder.")], settings: StoreSettings) -> None:
    """Copy a data folder, even while it is in use. To restore, serve the copy."""
    from phylostream.store.backup import back_up

    if settings.database or settings.objects:
        raise PhylostreamError("back up PostgreSQL with pg_dump, and then the bucket with its own tools")
    back_up(settings.data.expanduser(), folder)
