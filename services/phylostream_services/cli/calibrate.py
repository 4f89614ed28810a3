"""`phylostream calibrate`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from phylostream.errors import PhylostreamError, RejectedError


class Family(StrEnum):
    CHI = "chi"
    NORMAL = "normal"


def calibrate(
    folder: Annotated[Path, typer.Argument(help="Different photos, with no copies among them; a few hundred is good.")],
    output: Annotated[Path, typer.Option(help="The file to write.", dir_okay=False)] = Path("densities.json"),
    family: Annotated[Family, typer.Option(help="The densities to write.", case_sensitive=False)] = Family.CHI,
) -> None:
    """Fit the detector's densities on your own photos, and report how well they fit."""
    from phylostream.detection.calibration.trials import Calibration, fit_densities, measure_misfit
    from phylostream.imaging.files import find_files, read_file
    from phylostream.tuning import tune_process
    from phylostream_services.cli.display import progress_bars

    if not output.parent.is_dir():
        raise PhylostreamError(f"there is no folder {output.parent} to write the densities in")
    tune_process()
    calibration, paths = Calibration(), find_files([folder])
    with progress_bars() as progress:
        for done, path in enumerate(paths, 1):
            try:
                calibration.add(read_file(path))
            except RejectedError as error:
                typer.echo(f"Skipped {str(path)!r}: {error}", err=True)
            progress("Editing and indexing", done, len(paths))
    trials = calibration.trials()

    typer.echo("Kolmogorov-Smirnov distance (0 is a perfect fit), fitted on half the photos and measured on the rest:")
    for name in Family:
        misfit = measure_misfit(fit_densities(trials[::2], name), trials[1::2])
        typer.echo(f"  {name:<7} correct matches {misfit.correct:.3f}   incorrect matches {misfit.incorrect:.3f}")
    fit_densities(trials, family.value).save(output)
    typer.echo(f"Wrote {family} densities from all {len(trials)} photos to {output}. Use them with --densities.")
