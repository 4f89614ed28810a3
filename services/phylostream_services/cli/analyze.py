"""`phylostream analyze`."""

import gc
import os
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from phylostream.errors import PhylostreamError
from phylostream_services.settings import DetectorSettings

GARBAGE_THRESHOLD = 10_000  # new objects between collections; at Python's 700 they take a tenth of the start-up


class Dissimilarity(StrEnum):
    LEARNED = "learned"
    PUBLISHED = "published"


def analyze(
    paths: Annotated[list[Path], typer.Argument(help="Image files, and folders to search.", metavar="PATH...")],
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON document.")] = False,
    html: Annotated[Path | None, typer.Option(help="Also write a self-contained report.", dir_okay=False)] = None,
    trees: Annotated[
        str, typer.Option(help="Cut each group into this many trees.", metavar="K|auto", envvar="PHYLOSTREAM_TREES")
    ] = "1",
    dissimilarity: Annotated[
        Dissimilarity,
        typer.Option(help="`published` is the 2012 method, slow and less exact.", envvar="PHYLOSTREAM_DISSIMILARITY"),
    ] = Dissimilarity.LEARNED,
    workers: Annotated[
        int | None, typer.Option(help="Processes; one for each core if unset.", min=1, envvar="PHYLOSTREAM_WORKERS")
    ] = None,
    *,
    settings: DetectorSettings,
) -> None:
    """Find the copies among files, and who derived from whom. Needs no server and keeps nothing."""
    if trees != "auto" and not trees.isdecimal():
        raise typer.BadParameter(f"{trees!r} is neither a number nor auto", param_hint="--trees")
    if html and not html.parent.is_dir():
        raise PhylostreamError(f"there is no folder {html.parent} to write the report in")

    gc.set_threshold(GARBAGE_THRESHOLD)
    from phylostream import analysis
    from phylostream.detection.detector import DEFAULT_THRESHOLD, Densities
    from phylostream.plain_text import escape_controls
    from phylostream_services.cli.display import print_analysis, progress_bars

    gc.freeze()  # what was imported need never be searched for garbage, in the workers or at the exit
    with progress_bars(shown=not as_json) as progress:
        result = analysis.analyze(
            paths,
            trees="auto" if trees == "auto" else int(trees),
            dissimilarity=dissimilarity.value,
            threshold=settings.threshold or DEFAULT_THRESHOLD,
            densities=Densities.load(settings.densities) if settings.densities else None,
            workers=workers or _cores(),
            progress=progress,
        )
    if as_json:
        sys.stdout.buffer.write(escape_controls(result.model_dump_json()).encode() + b"\n")
    else:
        print_analysis(result)
    if html:
        from phylostream.exports.report import render_report
        from phylostream.imaging.files import read_file

        files = {image_id: copies[0] for image_id, copies in analysis.identify(paths)[0].items()}
        report = render_report(result.groups, lambda image_id: read_file(files[image_id]), result.rejected)
        try:
            html.write_text(report, encoding="utf-8")
        except OSError as error:
            raise PhylostreamError(f"cannot write the report {html}: {error.strerror}") from error


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
