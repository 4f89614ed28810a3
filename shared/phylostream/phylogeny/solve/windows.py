"""Turn the compared pairs into a tree, a window of the group at a time.

An arrival changes the odds only near itself and at the root. So every image outside a window keeps its parent,
and counts as part of its nearest ancestor inside; a group no larger than the window is solved whole.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from phylostream.geometry import Array
from phylostream.phylogeny.comparisons import Comparisons
from phylostream.phylogeny.measure.pairs import is_aligned, is_blown_up, is_written_on
from phylostream.phylogeny.network import Network
from phylostream.phylogeny.score.model import limited
from phylostream.phylogeny.score.rivals import ABSENT, Cells
from phylostream.phylogeny.solve import marginals
from phylostream.phylogeny.solve.kruskal import oriented_kruskal
from phylostream.phylogeny.solve.root_evidence import origin_features
from phylostream.phylogeny.solve.timing import head_start

WINDOW = 36  # a larger one corrects mistakes further from an arrival, at a cubic cost
NO_PARENT = -1
UNCOMPARED = 1e-6  # the odds of an edge between images that were never compared
MOST_WHEN_UNALIGNED = 0.8  # the confidence of an edge whose ends cannot be laid over each other, and of its root
MOST_WHEN_UNDONE = 0.45  # and of one on which the child would have had to remove lettering or a blur
GENERATIONS_ABOVE = 4  # of the seeds' kin, that a window takes in
AT_ROOT, BELOW_THOSE = WINDOW // 4, WINDOW // 12  # the root's most doubtful children and grandchildren that it does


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
    is_open[list(comparisons.pins)] = [child == parent for child, parent in comparisons.pins.items()]
    if len(parents) <= WINDOW:
        return np.flatnonzero(is_open)
    roots, near = np.flatnonzero(parents == NO_PARENT), np.unique(comparisons.touching(seeds)["ends"])
    # One image that descends from nothing here is enough to make the root no origin, and it would be among these.
    # Deeper down, a doubtful image is far likelier to have a parent that it was not compared with.
    below_root = _children_by_doubt(roots, parents, confidence)
    doubtful = _children_by_doubt(below_root, parents, confidence)
    lines = [near]
    for _ in range(GENERATIONS_ABOVE):
        lines.append(parents[lines[-1][parents[lines[-1]] != NO_PARENT]])
    ring = comparisons.touching(near)
    closest = ring["ends"][np.lexsort((*ring["ends"].T, ring["distance"]))].ravel()
    at_root = [below_root[:AT_ROOT], doubtful[:BELOW_THOSE]]
    wanted = dict.fromkeys(np.concatenate([roots, seeds, near, *at_root, *lines, closest]).tolist())
    return np.sort([place for place in wanted if is_open[place]][: max(WINDOW, len(roots) + len(seeds))])


def _children_by_doubt(places: Array, parents: Array, confidence: Callable[[int], float]) -> Array:
    return np.array(sorted(np.flatnonzero(np.isin(parents, places)).tolist(), key=confidence), int)


def solve(comparisons: Comparisons, parents: Array, window: Array, network: Network) -> Solution:
    """Give the images in `window` their parents. It must hold every image that has none."""
    near = comparisons.touching(window)
    if not len(near):
        return _without_evidence(parents, window)
    cells = Cells(comparisons.touching(near["ends"].ravel()))
    weighed = np.flatnonzero(np.isin(cells.children, window))
    candidates = np.column_stack([cells.parents[weighed], cells.children[weighed]])
    logits = network(cells.features(weighed, len(parents)).values)[:, 0]
    odds = _odds(comparisons, np.where(is_blown_up(cells.evidence(weighed)), -np.inf, logits), candidates)

    rows, columns = _slots(parents, window)[candidates].T
    weights = np.full((len(window), len(window)), UNCOMPARED)
    np.add.at(weights, (rows, columns), odds)
    shares = odds / weights[rows, columns]
    np.fill_diagonal(weights, 0)
    weights[:, [comparisons.pins.get(place) == place for place in window.tolist()]] = 0  # a pinned root has no parent
    forests, trees = marginals.over_forests(weights), marginals.over_trees(weights)
    ceilings = _ceilings(cells, weighed)
    chances = np.minimum(shares * forests.edges[rows, columns], ceilings)

    above = _likeliest_tree(trees)
    root, chosen = int(above.argmin()), _spokesmen(odds, rows, columns, len(window))[above, np.arange(len(window))]
    found = np.where(chosen != ABSENT, candidates[chosen, 0], window[above])
    confidences = np.where(chosen != ABSENT, chances[chosen], 0)
    found[root] = NO_PARENT

    below = chosen[(above == root) & (chosen != ABSENT)]
    origin = origin_features(forests, trees, root, above == root, cells, weighed, weighed[below], len(parents))
    first = min(trees.roots[root], ceilings[below].min(initial=1))
    return Solution(window, found, confidences, forests.roots, first, candidates, chances, origin)


def _odds(comparisons: Comparisons, logits: Array, candidates: Array) -> Array:
    """Of each candidate edge against its child having no parent, by the pixels and the times together."""
    named, numbers = np.unique(candidates, return_inverse=True)
    return np.exp(limited(logits) + head_start([comparisons.members[place] for place in named.tolist()], *numbers.T))


def _ceilings(cells: Cells, weighed: Array) -> Array:
    """The most that may be claimed for each edge, whatever the model says."""
    is_undone = is_written_on(cells.evidence(cells.find(cells.children[weighed], cells.parents[weighed])))
    return np.select([is_undone, is_aligned(cells.evidence(weighed))], [MOST_WHEN_UNDONE, 1], MOST_WHEN_UNALIGNED)


def _slots(parents: Array, window: Array) -> Array:
    """For each member, the place in the window of itself or of its nearest ancestor there, which stands in for it."""
    slots = np.full(len(parents), -1)
    slots[window] = np.arange(len(window))
    stand_ins = np.where(slots >= 0, np.arange(len(parents)), parents)
    while (slots[stand_ins] < 0).any():
        stand_ins = stand_ins[stand_ins]
    return slots[stand_ins]


def _spokesmen(odds: Array, rows: Array, columns: Array, size: int) -> Array:
    """Several candidates outside the window may have one stand-in. This is the likeliest for each edge, or ABSENT."""
    likeliest, rising = np.full((size, size), ABSENT), np.argsort(odds, kind="stable")
    likeliest[rows[rising], columns[rising]] = rising
    return likeliest


def _likeliest_tree(trees: marginals.Marginals) -> Array:
    """Each slot's parent slot. Among edges that have no chance at all, those from the likeliest root go first."""
    costs = -np.log(trees.edges + 1e-12 * (1 + trees.roots[:, None] - trees.roots / 2))
    return np.array([NO_PARENT if row is None else row for row in oriented_kruskal(costs)])


def _without_evidence(parents: Array, window: Array) -> Solution:
    nothing, size = np.zeros(0), len(window)
    return Solution(window, parents[window], np.zeros(size), np.ones(size), 0, np.zeros((0, 2), int), nothing, nothing)
