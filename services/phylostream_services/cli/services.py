"""`phylostream serve`, `worker` and `monitor`."""

import dataclasses
from typing import Annotated

import typer

from phylostream.errors import PhylostreamError
from phylostream_services.settings import Role, Settings


def serve(settings: Settings) -> None:
    """Run all three agents and the monitor in one process; embedded unless given a broker."""
    from phylostream_services.runtime.process import run

    # One process gains nothing from several partitions, and with one, images keep the order in which they were sent.
    run(dataclasses.replace(settings, partitions=settings.partitions or 1), list(Role), monitor=True)


def worker(role: Annotated[Role, typer.Argument(help="The agent to run.")], settings: Settings) -> None:
    """Run one agent on Kafka."""
    if not settings.broker:
        raise PhylostreamError("a worker needs --broker; `phylostream serve` runs without one")
    from phylostream_services.runtime.process import run

    run(settings, [role], monitor=False)


def monitor(settings: Settings) -> None:
    """Run the page and the HTTP interface, beside workers that share its store."""
    from phylostream_services.runtime.process import run

    run(settings, [], monitor=True)
