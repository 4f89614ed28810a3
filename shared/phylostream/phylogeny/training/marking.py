"""Fit the network that says what a differing region is, on copies whose marks are known."""

from collections.abc import Sequence
from random import Random

import cv2
import numpy as np

from phylostream.geometry import Affine, Array
from phylostream.phylogeny.decode.decoded import DecodedImages
from phylostream.phylogeny.decode.renderings import facing
from phylostream.phylogeny.differences import region_measures
from phylostream.phylogeny.differences.recognition import GLANCE, KINDS, LOOK, SCRUTINY, UNMARKED, Difference, differ
from phylostream.phylogeny.network import Network
from phylostream.phylogeny.training.descent import Recipe, averaged, classify, untrained
from phylostream.synthetic.families import Copy, Mark

RECIPE = Recipe(hidden=(192, 96), epochs=40, decay=0.15, noise=0.1)
PERCEPTRONS = 2
PAIRS = 8  # from each family
LEAST_OVERLAP = 0.2  # of a region that a mark must account for

Examples = tuple[Array, Array]  # regions' measures, and the true kind of mark in the old copy and in the new


def examples_of(family: Sequence[Copy], rng: Random) -> Examples:
    """The regions in some of a family's pairs, which are parent and child or any two, either way round."""
    copies, images = {copy.id: copy for copy in family}, DecodedImages({c.id: c.data for c in family}.__getitem__)
    measures, labels = [np.zeros((0, len(region_measures.COLUMNS)), np.float32)], []
    for child in rng.sample(family[1:], min(PAIRS, len(family) - 1)):
        other = copies[child.parent or ""] if rng.random() < 0.6 else rng.choice([c for c in family if c is not child])
        old, new = (other, child) if rng.random() < 0.6 else (child, other)
        affine = new.from_original @ np.linalg.inv(old.from_original)
        affine[:2, 2] += [rng.gauss(0, rng.choice([0, 0, 0.15, 0.5])) for _ in range(2)]  # as alignment errs
        difference = differ(
            *facing(images[old.id], images[new.id], affine), affine, rng.choice([GLANCE, LOOK, SCRUTINY, SCRUTINY])
        )
        if difference and difference.regions:
            to_view = difference.laid.to_view @ new.from_original
            own = [[mark for mark in one.marks if mark not in rest.marks] for one, rest in ((old, new), (new, old))]
            measures.append(difference.measures)
            labels += np.transpose([_true_kinds(difference, marks, to_view) for marks in own]).tolist()
    return np.concatenate(measures), np.array(labels, int).reshape(-1, 2)


def _true_kinds(difference: Difference, marks: Sequence[Mark], from_original: Affine) -> Array:
    overlaps = np.zeros((len(difference.regions), UNMARKED + 1))
    overlaps[:, UNMARKED] = LEAST_OVERLAP
    for mark in marks:
        between = from_original @ np.linalg.inv(mark.from_original)
        painted = cv2.warpAffine(cv2.blur(mark.mask, (3, 3)), between[:2], difference.laid.covered.shape[::-1]) > 5
        reached = cv2.dilate(painted.view(np.uint8), np.ones((3, 3), np.uint8))
        for number, region in enumerate(difference.regions):
            overlaps[number, KINDS.index(mark.kind)] += reached[region.window][region.mask].mean()
    return overlaps.argmax(axis=1)


def fit_marks(examples: Sequence[Examples], rng: np.random.Generator) -> Network:
    inputs, labels = (np.concatenate(part) for part in zip(*examples, strict=True))
    starts = [untrained(region_measures.COLUMNS, inputs, RECIPE, 2 * (UNMARKED + 1), rng) for _ in range(PERCEPTRONS)]
    return averaged([classify(start, inputs, labels, RECIPE, rng) for start in starts])
