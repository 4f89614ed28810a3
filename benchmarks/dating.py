"""What honest, missing and forged dates do to trees.

python -m benchmarks.dating PHOTOS
"""

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from random import Random
from statistics import fmean

import typer

from benchmarks.reporting import print_table
from phylostream.imaging.files import find_files
from phylostream.phylogeny.accuracy import restrict
from phylostream.phylogeny.lineage import DecodedImages, Lineage
from phylostream.phylogeny.narration import is_sure
from phylostream.synthetic.families import Copy, as_members, read_photo
from phylostream.synthetic.habits import random_family
from phylostream.tuning import tune_process

HOUR, YEAR = 3600, 365 * 86_400
NOW = 2 * YEAR
MISSING = 0.4  # of the copies

Dates = dict[str, float | None]


def honest(family: list[Copy], rng: Random) -> Dates:
    """A copy is made about half a day after its parent, and first sighted about two hours after that."""
    made: dict[str, float] = {}
    for copy in family:
        made[copy.id] = made[copy.parent] + rng.lognormvariate(math.log(12 * HOUR), 1.5) if copy.parent else YEAR
    return {image_id: time + rng.lognormvariate(math.log(2 * HOUR), 1.5) for image_id, time in made.items()}


DATINGS: dict[str, Callable[[Dates, list[Copy], Random], Dates]] = {
    "None": lambda dates, held, rng: dict.fromkeys(dates),
    "Honest": lambda dates, held, rng: dates,
    "Half missing": lambda dates, held, rng: {key: time if rng.random() < 0.5 else None for key, time in dates.items()},
    "One copy claims a year earlier": lambda dates, held, rng: dates | {rng.choice(held[1:]).id: 0},
    "All reversed": lambda dates, held, rng: {key: 2 * YEAR - (time or 0) for key, time in dates.items()},
}


def main(photos: Path, families: int = 150, seed: int = 0) -> None:
    tune_process()
    rng, files = Random(seed), sorted(find_files([photos]))
    roots, edges, sure = (defaultdict[str, list[bool]](list) for _ in range(3))
    for _ in range(families):
        family = random_family(read_photo(rng.choice(files)), read_photo(rng.choice(files)), rng)
        held = [*family[:2], *(copy for copy in family[2:] if rng.random() > MISSING)]
        truth = restrict({copy.id: copy.parent for copy in family}, [copy.id for copy in held])
        members, dates = as_members(rng.sample(held, len(held)), rng), honest(family, rng)
        lineage = Lineage(DecodedImages({copy.id: copy.data for copy in held}.__getitem__))
        lineage.extend(members)
        for name, dating in DATINGS.items():
            stated = dating(dates, held, rng)
            for member in members:
                lineage.redate(replace(member, stated_at=stated[member.image_id], observed_at=NOW))
            found = lineage.placements
            roots[name].append(found[held[0].id].parent is None)
            edges[name] += [found[copy.id].parent == truth[copy.id] for copy in held[1:]]
            sure[name] += [each.parent == truth[key] for key, each in found.items() if each.parent and is_sure(each)]
    rows = [
        {
            "Dates": name,
            "Root": fmean(roots[name]),
            "Edges": fmean(edges[name]),
            "Edges sure": len(sure[name]) / len(edges[name]),
            "Right among those": fmean(sure[name] or [0]),
        }
        for name in DATINGS
    ]
    print_table("Dates", rows)


if __name__ == "__main__":
    typer.run(main)
