"""The `phylostream` command. Each module here imports what it needs only when it runs, so that `--help` is quick."""

import logging
import os
import sys
from collections.abc import Callable
from typing import Annotated

import typer

from phylostream.errors import PhylostreamError
from phylostream_services.cli import (
    alerts,
    analyze,
    calibrate,
    compare,
    correct,
    decide,
    demo,
    find,
    publish,
    search,
    services,
    setup,
    subscribe,
    watch,
)
from phylostream_services.cli.flags import with_flags

app = typer.Typer(
    help="Live image provenance: which images are copies of one picture, and who derived from whom.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # they would print local variables, secrets among them
    rich_markup_mode=None,  # Rich would double the time that `--help` takes
)

COMMANDS: list[Callable[..., None]] = [
    analyze.analyze,
    demo.demo,
    services.serve,
    services.worker,
    services.monitor,
    publish.publish,
    subscribe.subscribe,
    search.search,
    find.find,
    find.report,
    compare.compare,
    alerts.sources,
    decide.decisions,
    decide.undo,
    correct.takedown,
    correct.remove_sighting,
    correct.detach,
    correct.dead_letters,
    calibrate.calibrate,
    setup.topics,
    setup.migrate,
    setup.verify,
    setup.backup,
]
for command in COMMANDS:
    app.command()(with_flags(command))
app.add_typer(decide.decide, name="decide")
app.add_typer(watch.watch, name="watch")
app.add_typer(alerts.alerts, name="alerts")


def _print_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        print(f"phylostream {version('phylostream')}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    pass


def main() -> None:
    # The work is parallel by image. Threads inside the numerical libraries would only compete with that.
    for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
        os.environ.setdefault(variable, "1")
    logging.getLogger("aiokafka").setLevel("CRITICAL")  # it logs every retry; we report what fails in the end
    try:
        app()
    except PhylostreamError as error:
        sys.exit(f"Error: {error}")
