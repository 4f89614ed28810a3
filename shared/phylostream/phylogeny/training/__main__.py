"""Rebuild a shipped model: python -m phylostream.phylogeny.training FOLDER..."""

import argparse
import multiprocessing
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from random import Random
from typing import TypeVar

import numpy as np
from rich.console import Console
from rich.progress import track

from phylostream.errors import RejectedError
from phylostream.imaging.decoding import open_image
from phylostream.phylogeny.differences import recognition
from phylostream.phylogeny.network import save_networks
from phylostream.phylogeny.score import model
from phylostream.phylogeny.training.learning import FOLDS, fit
from phylostream.phylogeny.training.marking import fit_marks
from phylostream.phylogeny.training.studies import study_marks, study_tree
from phylostream.tuning import tune_process

SMALLEST_SIDE = 160

Study = TypeVar("Study")


def usable_photos(folder: Path) -> list[Path]:
    photos = []
    for path in sorted(path for path in folder.rglob("*") if path.is_file()):
        try:
            if min(open_image(path.read_bytes()).size) >= SMALLEST_SIDE:
                photos.append(path)
        except RejectedError as error:
            print(f"Skipping {path}: {error}", file=sys.stderr)
    return photos


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m phylostream.phylogeny.training", description=__doc__)
    parser.add_argument(
        "folders", type=Path, nargs="+", metavar="FOLDER", help="photos; each folder is drawn on equally"
    )
    parser.add_argument("--families", type=int, default=5000, help="how many families of copies to grow")
    parser.add_argument("--marks", action="store_true", help="fit the model of marks, on which that of trees depends")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--processes", type=int, help="by default, one for each core")
    parser.add_argument("--output", type=Path, help="by default, the model that the package loads")
    args = parser.parse_args()
    if args.families < FOLDS:
        parser.error(f"--families must be at least {FOLDS}")
    folders = [usable_photos(folder) for folder in args.folders]
    for folder, photos in zip(args.folders, folders, strict=True):
        if not photos:
            parser.error(f"{folder} holds no photo of at least {SMALLEST_SIDE} pixels a side")

    tune_process()
    console, rng = Console(stderr=True), Random(args.seed)
    plans = [
        (rng.choice(rng.choice(folders)), rng.choice(rng.choice(folders)), rng.getrandbits(32))
        for _ in range(args.families)
    ]
    output, generator = args.output or (recognition if args.marks else model).SHIPPED, np.random.default_rng(args.seed)
    with ProcessPoolExecutor(args.processes, multiprocessing.get_context("spawn"), tune_process) as pool:

        def studied(study: Callable[[Path, Path, int], Study]) -> list[Study]:
            studies = pool.map(study, *zip(*plans, strict=True))
            return list(track(studies, "Growing and measuring families", args.families, console=console))

        if args.marks:
            save_networks(output, {"mark": fit_marks(studied(study_marks), generator)})
        else:
            fit(studied(study_tree), generator, console.print).save(output)
    console.print(f"Wrote {output}")


if __name__ == "__main__":
    main()
