"""`phylostream subscribe`."""

import sys
from typing import Annotated

import typer

from phylostream_services.settings import ClientSettings


def subscribe(
    settings: ClientSettings,
    group: Annotated[list[str] | None, typer.Option(help="Only this group, and any that absorbs it.")] = None,
    source: Annotated[list[str] | None, typer.Option(help="Only sightings from this source.")] = None,
    watched: Annotated[bool, typer.Option("--watched", help="Only groups that hold a watched image.")] = False,
    new: Annotated[bool, typer.Option("--new", help="Start from now, rather than from the oldest event.")] = False,
    count: Annotated[int | None, typer.Option(help="Stop after this many events.", min=1)] = None,
) -> None:
    """Print provenance events from a broker or a running service, one line of JSON each."""
    import asyncio
    import contextlib

    from phylostream.client import Filter
    from phylostream.plain_text import escape_controls

    only = Filter(groups=group or (), sources=source or (), watched=watched)

    async def follow() -> None:
        printed = 0
        async with settings.client() as client, contextlib.aclosing(client.events(only, from_start=not new)) as events:
            async for event in events:
                sys.stdout.buffer.write(escape_controls(event.model_dump_json()).encode() + b"\n")
                sys.stdout.flush()
                if (printed := printed + 1) == count:
                    return

    with contextlib.suppress(KeyboardInterrupt):
        asyncio.run(follow())
