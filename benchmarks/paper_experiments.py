"""The experiments of Dias, Rocha and Goldenstein (2012), with their dissimilarity and ours side by side.

    python -m benchmarks.paper_experiments PHOTOS [--real SET]

SET is a folder of real copies, and SET.json beside it holds {"group": {file name: label}}.
"""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from random import Random
from statistics import fmean

import numpy as np
import typer
from PIL import Image, ImageOps

from benchmarks.groups import Parents, learned_tree
from benchmarks.reporting import print_table
from phylostream.imaging.decoding import decode, image_id
from phylostream.imaging.files import find_files
from phylostream.phylogeny import published
from phylostream.phylogeny.accuracy import compare, restrict
from phylostream.phylogeny.solve.kruskal import oriented_kruskal
from phylostream.synthetic.families import SLIGHT, Copy, copy_of, grow, original, read_photo
from phylostream.tuning import tune_process

SIDE = 512
SIZES = (10, 20, 30, 40, 50)
MISSING = (5, 10, 20)  # of the largest size

Row = dict[str, float]


class Published:
    """The 2012 method. It remembers each cell, since the experiments share most of them."""

    def __init__(self) -> None:
        self._subjects: dict[str, published.Subject] = {}
        self._cells: dict[tuple[str, str], float] = {}

    def __call__(self, copies: Sequence[Copy], trees: int = 1) -> Parents:
        self._subjects |= {copy.id: published.Subject(copy.data) for copy in copies if copy.id not in self._subjects}
        matrix = np.array([[self._cell(row.id, column.id) for column in copies] for row in copies])
        found = zip(copies, oriented_kruskal(matrix, trees), strict=True)
        return {copy.id: None if parent is None else copies[parent].id for copy, parent in found}

    def _cell(self, parent: str, child: str) -> float:
        if parent != child and (parent, child) not in self._cells:
            self._cells[parent, child] = published.dissimilarity(self._subjects[parent], self._subjects[child])
        return self._cells.get((parent, child), np.inf)


def both_methods() -> dict[str, Callable[[Sequence[Copy], int], Parents]]:
    return {"published": Published(), "learned": learned_tree}


def trials(photo: Path, rng: Random) -> Iterator[tuple[str, list[Copy], Parents, int]]:
    """Each experiment's name, the images held, their true forest and the number of trees to ask for."""
    picture = read_photo(photo)
    family = grow(original(picture, SIDE, rng), max(SIZES), SLIGHT, rng)

    def trial(name: str, held: list[Copy], whole: list[Copy], trees: int = 1) -> tuple[str, list[Copy], Parents, int]:
        truth = restrict({copy.id: copy.parent for copy in whole}, [copy.id for copy in held])
        return name, rng.sample(held, len(held)), truth, trees

    for size in SIZES:
        yield trial(f"{size} images", family[:size], family)
    for count in MISSING:
        kept = rng.sample(family[1:], len(family) - 1 - count)
        yield trial(f"{count} of {len(family)} missing", [family[0], *kept], family)
        yield trial(f"{count} and the root missing", kept, family)
    # Two originals of one scene, as from two presses of the shutter: the photo, seen a little differently, with noise.
    scene, two = ImageOps.contain(picture, (SIDE, SIDE)), []
    for start in (0, rng.randint(3, 12)):
        view = np.asarray(scene)[start : start + scene.height - 12, start : start + scene.width - 12]
        shot = view + np.random.default_rng(rng.getrandbits(32)).normal(0, 2, view.shape)
        two += grow(original(Image.fromarray(shot.clip(0, 255).astype(np.uint8)), SIDE, rng), 5, SLIGHT, rng)
    yield trial("two trees of 5", two, two, trees=2)


def controlled(photos: Sequence[Path], rng: Random) -> None:
    results: dict[tuple[str, str], list[Row]] = defaultdict(list)
    for photo in photos:
        methods = both_methods()
        for name, held, truth, trees in trials(photo, rng):
            for method, build in methods.items():
                results[name, method].append(asdict(compare(build(held, trees), truth)))
    print_table(f"Known trees, each from {len(photos)} photos", _means(results))


def insertion(folder: Path, rng: Random, largest: int, insertions: int) -> None:
    """Table III: give a member of a real group a new child, and see what that does to the tree."""
    labelled: dict[str, list[Copy]] = defaultdict(list)
    for name, label in json.loads(folder.with_suffix(".json").read_text())["group"].items():
        if label is not None:
            data = (folder / name).read_bytes()
            labelled[label].append(Copy(image_id(data), data, decode(data).size, None, np.eye(3)))
    results: dict[tuple[str, str], list[Row]] = defaultdict(list)
    for group in (copies[:largest] for copies in labelled.values() if len(copies) > 2):
        methods = both_methods()
        before = {method: build(group, 1) for method, build in methods.items()}
        for source in rng.sample(group, min(len(group), insertions)):
            new = copy_of(source, SLIGHT, rng)
            for method, build in methods.items():
                old, tree = before[method], build([*group, new], 1)
                errors = {
                    "wrong parent": tree[new.id] != source.id,
                    "restructured": restrict(tree, old) != old,
                    "not a leaf": new.id in tree.values(),
                    "root changed": any((tree[key] is None) != (parent is None) for key, parent in old.items()),
                }
                results["insertion", method].append({**errors, "perfect": not any(errors.values())})
    print_table(f"{len(results['insertion', 'learned'])} insertions into real groups", _means(results))


def _means(results: dict[tuple[str, str], list[Row]]) -> list[dict[str, object]]:
    return [
        {"experiment": name, "dissimilarity": method, **{key: fmean(row[key] for row in rows) for key in rows[0]}}
        for (name, method), rows in results.items()
    ]


def main(
    photos: Path, real: Path | None = None, families: int = 10, largest: int = 12, insertions: int = 3, seed: int = 0
) -> None:
    """LARGEST bounds a real group, since the published method is quadratic; INSERTIONS are made into each."""
    tune_process()
    if families:
        controlled(Random(seed).sample(sorted(find_files([photos])), families), Random(seed))
    if real:
        insertion(real, Random(seed), largest, insertions)


if __name__ == "__main__":
    typer.run(main)
