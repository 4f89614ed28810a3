"""What an arrival costs as its group grows, and how much the order of arrival matters.

python -m benchmarks.arrivals PHOTOS
"""

import time
from pathlib import Path
from random import Random
from statistics import fmean

import typer

from benchmarks.groups import detected, empty_lineage, learned_tree
from benchmarks.reporting import print_table, resident_bytes
from phylostream.imaging.files import find_files
from phylostream.phylogeny.accuracy import compare, restrict
from phylostream.synthetic.families import REPOSTED, SLIGHT, grow, original, read_photo
from phylostream.tuning import tune_process

SPAN = 20  # arrivals are timed in runs of this many


def growth(photo: Path, size: int, reposts: bool, rng: Random) -> None:
    copies = grow(
        original(read_photo(photo), 1024 if reposts else 512, rng), size, REPOSTED if reposts else SLIGHT, rng
    )
    rng.shuffle(copies)
    members, lineage, costs, changes = max(detected(copies), key=len), empty_lineage(copies), [], []
    for member in members:
        start = time.process_time()
        changes.append(len(lineage.add(member).changes))
        costs.append(1000 * (time.process_time() - start))
    ends = sorted({end for end in (50 + SPAN // 2, 200, 500, 1000) if end < len(members)} | {len(members)})
    rows = [
        {
            "arrivals": f"{end - SPAN + 1} to {end}",
            "CPU ms each": fmean(costs[end - SPAN : end]),
            "over the first row": sum(costs[end - SPAN : end]) / sum(costs[ends[0] - SPAN : ends[0]]),
            "changes each": fmean(changes[end - SPAN : end]),
        }
        for end in ends
    ]
    print_table(f"Placing an arrival, among {size:,} copies", rows)
    found = {key: placement.parent for key, placement in lineage.placements.items()}
    scores = compare(found, restrict({copy.id: copy.parent for copy in copies}, found))
    print_table("The final tree", [{"root": scores.root, "edges": scores.edges, "MB": resident_bytes() // 2**20}])


def shuffling(photos: list[Path], rng: Random) -> None:
    moved = []
    for photo in photos:
        copies = grow(original(read_photo(photo), 512, rng), 30, SLIGHT, rng)
        first, second = (learned_tree(rng.sample(copies, len(copies))) for _ in range(2))
        moved.append(1 - compare(first, second).edges)
    print_table("Two random orders of arrival", [{"families of 30": len(photos), "edges changed": fmean(moved)}])


def main(photos: Path, size: int = 2000, reposts: bool = False, families: int = 30, seed: int = 0) -> None:
    """The large group has SIZE images, made by the paper's edits or as REPOSTS. FAMILIES are shuffled."""
    tune_process()
    rng, files = Random(seed), sorted(find_files([photos]))
    if size:
        growth(rng.choice(files), size, reposts, rng)
    if families:
        shuffling(rng.sample(files, families), rng)


if __name__ == "__main__":
    typer.run(main)
