"""Grow one family and measure it, as each worker process does."""

from pathlib import Path
from random import Random

from phylostream.phylogeny.training.cases import Case, observe
from phylostream.phylogeny.training.marking import Examples, examples_of
from phylostream.synthetic.families import read_photo
from phylostream.synthetic.habits import doctored_family, random_family


def study_tree(photo: Path, donor: Path, seed: int) -> Case:
    rng = Random(seed)
    return observe(random_family(read_photo(photo), read_photo(donor), rng), rng)


def study_marks(photo: Path, donor: Path, seed: int) -> Examples:
    rng = Random(seed)
    return examples_of(rng.choice([random_family, doctored_family])(read_photo(photo), read_photo(donor), rng), rng)
