"""Turn the compared pairs into a tree, a window of the group at a time.

An arrival changes the odds only near itself and at the root. So every image outside a window keeps its parent,
and counts as part of its nearest ancestor inside; a group no larger than the window is solved whole.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from phylostream.geometry import Array
from phylostream.phylogeny.comparisons import Comparisons
from phylostream.phylogeny.decode.decoded import TRAITS
from phylostream.phylogeny.measure.pairs import COUSIN, EVIDENCE, PARENT, RELATIONS
from phylostream.phylogeny.score.model import limited
from phylostream.phylogeny.score.network import Network
from phylostream.phylogeny.score.rivals import Cells
from phylostream.phylogeny.solve import marginals
from phylostream.phylogeny.solve.kruskal import oriented_kruskal

WINDOW = 36  # a larger one corrects mistakes further from an arrival, at a cubic cost
NO_PARENT = -1
UNCOMPARED = 1e-6  # the odds of an edge between images that were never compared
STATED_EARLIER = 0.05  # in log-odds: enough to break a tie between equal pixels, and no more


@dataclass(frozen=True, eq=False)
class Solution:
    window: Array  # places in the joining order
    parents: Array  # of each of them
    confidences: Array  # that the parent is the nearest ancestor held
    orphaned: Array  # the probability that no ancestor of it is held
    first: float  # the probability that the root precedes the rest, if any of them does
    candidates: Array  # (cells, 2): every parent and child that was weighed
    chances: Array  # (cells,)
    origin: Array  # what the model needs to say whether the root is the ancestor of all the rest

    @property
    def root(self) -> int:
        return int(self.window[self.parents.argmin()])


def window_round(
    comparisons: Comparisons, parents: Array, confidence: Callable[[int], float], seeds: Sequence[int]
) -> Array:
    """Every image with no parent, the seeds, those that bear on the root, and then the seeds' closest kin."""
    is_open = comparisons.compared | (parents == NO_PARENT)  # with no evidence, an image stays where it was hung
    if len(parents) <= WINDOW:
        return np.flatnonzero(is_open)
    roots, near = np.flatnonzero(parents == NO_PARENT), np.unique(comparisons.touching(seeds)["ends"])
    # One image that descends from nothing here is enough to make the root no origin, and it would be among these.
    # Deeper down, a doubtful image is far likelier to have a parent that it was not compared with.
    below_root = _children_by_doubt(roots, parents, confidence)
    doubtful = _children_by_doubt(below_root, parents, confidence)
    lines = [near]
    for _ in range(4):
        lines.append(parents[lines[-1][parents[lines[-1]] != NO_PARENT]])
    ring = comparisons.touching(near)
    closest = ring["ends"][np.lexsort((*ring["ends"].T, ring["distance"]))].ravel()
    at_root = [below_root[: WINDOW // 4], doubtful[: WINDOW // 12]]
    wanted = dict.fromkeys(np.concatenate([roots, seeds, near, *at_root, *lines, closest]).tolist())
    return np.sort([place for place in wanted if is_open[place]][: max(WINDOW, len(roots) + len(seeds))])


def _children_by_doubt(places: Array, parents: Array, confidence: Callable[[int], float]) -> Array:
    return np.array(sorted(np.flatnonzero(np.isin(parents, places)).tolist(), key=confidence), int)


def solve(comparisons: Comparisons, parents: Array, window: Array, network: Network) -> Solution:
    """Give the images in `window` their parents. It must hold every image that has none."""
    size, places = len(window), np.arange(len(parents))
    slot = np.full(len(parents), -1)
    slot[window] = np.arange(size)
    stand_in = np.where(slot >= 0, places, parents)
    while (slot[stand_in] < 0).any():
        stand_in = stand_in[stand_in]

    near = comparisons.touching(window)
    if not len(near):
        return _without_evidence(parents, window)
    cells = Cells(comparisons.touching(near["ends"].ravel()))
    wanted = np.flatnonzero(slot[cells.children] >= 0)
    features = cells.features(wanted, len(parents))
    candidates = np.column_stack([cells.parents[wanted], cells.children[wanted]])
    named, inverse = np.unique(candidates, return_inverse=True)
    stated = np.array([comparisons.members[place].stated_at for place in named.tolist()], float)[inverse]
    in_order = 1.0 * (stated[:, 0] < stated[:, 1]) - (stated[:, 0] > stated[:, 1])
    odds = np.exp(limited(network(features)[:, 0]) + STATED_EARLIER * in_order)
    rows, columns = slot[stand_in[candidates[:, 0]]], slot[candidates[:, 1]]
    weights = np.full((size, size), UNCOMPARED)
    np.add.at(weights, (rows, columns), odds)
    shares = odds / weights[rows, columns]
    np.fill_diagonal(weights, 0)
    forests, trees = marginals.over_forests(weights), marginals.over_trees(weights)
    chances = shares * forests.edges[rows, columns]

    # Several candidates outside the window may have one stand-in; the likeliest speaks for them.
    likeliest = np.full((size, size), -1)
    rising = np.argsort(odds, kind="stable")
    likeliest[rows[rising], columns[rising]] = rising
    matrix = -np.log(trees.edges + 1e-12 * (1 + trees.roots[:, None]))
    chosen = np.array([NO_PARENT if row is None else row for row in oriented_kruskal(matrix)])
    cell, root = likeliest[chosen, np.arange(size)], int(chosen.argmin())
    found = np.where(cell >= 0, candidates[cell, 0], window[chosen])
    confidences = np.where(cell >= 0, chances[cell], 0)
    found[root] = NO_PARENT

    alone = np.log(trees.roots[root] + 1e-9) + trees.log_total - forests.log_total
    others = np.sort(np.append(np.delete(forests.roots, root), [0, 0]))[::-1]
    children = np.sort(np.append(forests.roots[chosen == root], [0, 0]))[::-1]
    below = cell[(chosen == root) & (cell >= 0)]
    relations = cells.relations[wanted[below]] if len(below) else np.zeros((1, len(RELATIONS)))
    origin = [
        *_logit(np.array([np.exp(alone), trees.roots[root], forests.roots[root], *others[:2], *children[:2]])),
        np.log(children.sum() + 1e-3),
        *np.log([others.sum() + 1e-3, min(len(parents), 30), min(len(below), 8) + 1]),
        relations[:, PARENT].min(),
        relations[:, PARENT].max(),
        relations[:, COUSIN].max(),
        features[0, -2],  # the share of the group that has a plain parent
        *features[(columns == root).argmax(), EVIDENCE - TRAITS : EVIDENCE][:6],  # how the root is coded
    ]
    return Solution(window, found, confidences, forests.roots, trees.roots[root], candidates, chances, np.array(origin))


def _without_evidence(parents: Array, window: Array) -> Solution:
    nothing, size = np.zeros(0), len(window)
    return Solution(window, parents[window], np.zeros(size), np.ones(size), 0, np.zeros((0, 2), int), nothing, nothing)


def _logit(chances: Array) -> Array:
    chances = chances.clip(1e-4, 1 - 1e-4)
    return np.log(chances / (1 - chances))
