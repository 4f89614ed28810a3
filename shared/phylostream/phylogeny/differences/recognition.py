"""Find the marks that one copy has and another lacks, and say of what kind they are."""

import functools
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

import numpy as np

from phylostream.geometry import Affine, Array
from phylostream.phylogeny.decode.decoded import OVERVIEW_SIDE, DecodedImage
from phylostream.phylogeny.describe.edits import Kind
from phylostream.phylogeny.differences.region_measures import COLUMNS, measure_regions
from phylostream.phylogeny.differences.regions import Region, find_regions
from phylostream.phylogeny.differences.superposition import Superposition, superpose
from phylostream.phylogeny.differences.surprise import Surprise, fine_surprise, surprise
from phylostream.phylogeny.network import Network, load_network, log_softmax

SHIPPED = Path(__file__).parents[1] / "marks.npz"
KINDS: tuple[Kind, ...] = get_args(Kind)
OLD, NEW = range(2)
UNMARKED = len(KINDS)
ALIGNED_BELOW = 0.55  # the share of the detail that is left unexplained


@dataclass(frozen=True)
class Care:
    """How hard to look. The time goes with the pixels, and with the regions."""

    longest: int
    most_regions: int
    full_resolution: bool = False


GLANCE = Care(200, 3)
LOOK = Care(OVERVIEW_SIDE, 4)
SCRUTINY = Care(OVERVIEW_SIDE, 10, full_resolution=True)


@dataclass(frozen=True, eq=False)
class Difference:
    laid: Superposition
    surprise: Surprise
    regions: list[Region]
    measures: Array  # of the regions

    @property
    def is_aligned(self) -> bool:
        return self.surprise.noise.slip < ALIGNED_BELOW

    @functools.cached_property
    def chances(self) -> Array:
        """Shape (regions, 2, KINDS and then UNMARKED): what the OLD copy, and the NEW one, has had done there."""
        return np.exp(log_softmax(shipped_network()(self.measures).reshape(-1, 2, UNMARKED + 1)))


def differ(old: DecodedImage, new: DecodedImage, affine: Affine, care: Care) -> Difference | None:
    """Compare two copies, given the map from the old to the new. None if they hardly overlap."""
    if (laid := superpose(old, new, affine, care.longest)) is None:
        return None
    found = surprise(laid, fine_surprise(old, new, affine, laid) if care.full_resolution else None)
    regions = find_regions(found, laid.covered, care.most_regions)
    return Difference(laid, found, regions, measure_regions(old, new, affine, laid, found, regions))


@functools.cache
def shipped_network() -> Network:
    return load_network(SHIPPED, "mark", COLUMNS)
