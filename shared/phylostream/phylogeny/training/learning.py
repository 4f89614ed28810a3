"""Fit the model's three networks, each on what the one before says of families that it was not fitted on."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from phylostream.geometry import Array
from phylostream.phylogeny.measure.pairs import CHILD, RELATION_NAMES
from phylostream.phylogeny.network import Network
from phylostream.phylogeny.score.model import ORIGIN_COLUMNS, PAIR_COLUMNS, Model, limited
from phylostream.phylogeny.score.rivals import Cells, cell_columns
from phylostream.phylogeny.solve import marginals
from phylostream.phylogeny.solve.windows import NO_PARENT, UNCOMPARED, solve
from phylostream.phylogeny.training.cases import Case, Moment
from phylostream.phylogeny.training.descent import Recipe, averaged, classify, descend, untrained

FOLDS = 3
REPLAYS = 2  # orders of arrival for each family
UNEXAMINED_SHARE = 0.5  # of the pairs, that are also shown without their marks
ROOT_WEIGHT = 0.3
PAIR_RECIPE = Recipe(hidden=(192, 96), epochs=14, decay=0.15, noise=0.1)
CELL_RECIPE = Recipe(hidden=(64, 32), epochs=8, decay=0.2, noise=0.15)
ORIGIN_RECIPE = Recipe(hidden=(16,), epochs=40, decay=0.3, noise=0.1)


def fit(cases: Sequence[Case], rng: np.random.Generator, report: Callable[[str], None]) -> Model:
    folds = [cases[start::FOLDS] for start in range(FOLDS)]
    report("Fitting the relations of pairs")
    pair = fit_pairs(folds, rng)
    moments = [_moments(fold, network, rng) for fold, network in zip(folds, pair, strict=True)]
    report("Fitting the odds of cells")
    cell = fit_cells(moments, rng)
    report("Fitting the confidence of roots")
    return Model(averaged(pair), averaged(cell), fit_origins(moments, cell, rng))


def _moments(cases: Sequence[Case], network: Network, rng: np.random.Generator) -> list[Moment]:
    measured = ((case, case.as_measured(network)) for case in cases)
    return [moment for case, pairs in measured for _ in range(REPLAYS) for moment in case.replay(pairs, rng)]


def fit_pairs(folds: Sequence[Sequence[Case]], rng: np.random.Generator) -> list[Network]:
    """A network for each fold, fitted on the others. It must judge pairs both before and after their examination."""
    data = []
    for fold in folds:
        evidence = np.concatenate([case.pairs["evidence"] for case in fold])
        labels = np.concatenate([case.relations() for case in fold])
        blind = np.concatenate([case.unexamined()["evidence"] for case in fold])
        some = rng.random(len(labels)) < UNEXAMINED_SHARE
        evidence, labels = np.concatenate([evidence, blind[some]]), np.concatenate([labels, labels[some]])
        both_ways = np.concatenate([evidence, evidence[:, ::-1]]).reshape(2 * len(labels), -1)
        data.append((both_ways, np.concatenate([labels, CHILD - labels])[:, None]))
    networks = []
    for number in range(len(folds)):
        inputs, labels = (np.concatenate(part) for part in zip(*data[:number], *data[number + 1 :], strict=True))
        start = untrained(PAIR_COLUMNS, data[0][0], PAIR_RECIPE, len(RELATION_NAMES), rng)
        networks.append(classify(start, inputs, labels, PAIR_RECIPE, rng))
    return networks


class _Batch:
    """A few groups, set side by side as one forest."""

    def __init__(self, moments: Sequence[Moment]) -> None:
        self.groups, features = [], []
        for comparisons, truth, root in moments:
            cells = Cells(comparisons.pairs)
            features.append(cells.features(np.arange(len(cells.parents)), len(truth)).values.astype(np.float16))
            is_true = truth[cells.children] == cells.parents
            self.groups.append((len(truth), cells.parents, cells.children, is_true, root))
        self.features, self._ends = np.concatenate(features), np.cumsum([len(each) for each in features])

    def gradient(self, logits: Array) -> Array:
        """Of the true forests' negative log-likelihood. A parent that was never compared counts as none.

        That leaves the order of unlikely edges to chance, so a little of the best root's is added.
        """
        errors = []
        for (size, parents, children, is_true, root), odds in zip(
            self.groups, np.split(np.exp(limited(logits[:, 0])), self._ends[:-1]), strict=True
        ):
            weights = np.zeros((size, size))
            weights[parents, children] = odds
            forests = marginals.over_forests(weights).edges
            weights += UNCOMPARED * (1 - np.eye(size))
            trees = marginals.over_trees(weights).edges
            weights[:, root] = 0
            astray = trees - marginals.over_trees(weights).edges
            errors.append((forests + ROOT_WEIGHT * astray)[parents, children] - is_true)
        return np.concatenate(errors)[:, None]


def fit_cells(folds: Sequence[Sequence[Moment]], rng: np.random.Generator) -> list[Network]:
    """A network for each fold, fitted on the others to make whole true forests likely."""
    batched = []
    for fold in folds:
        shares = np.array_split(rng.permutation(len(fold)), len(fold) // 8 + 1)
        batched.append([_Batch([fold[number] for number in share]) for share in shares])
    examples = np.concatenate([batch.features for batch in batched[0][:100]])

    def fit_on(batches: list[_Batch]) -> Network:
        def gradient(number: int, logits: Array) -> Array:
            return batches[number].gradient(logits)

        features = [batch.features for batch in batches]
        return descend(untrained(cell_columns(), examples, CELL_RECIPE, 1, rng), features, gradient, CELL_RECIPE, rng)

    return [fit_on([batch for other in batched if other is not own for batch in other]) for own in batched]


def fit_origins(folds: Sequence[Sequence[Moment]], networks: Sequence[Network], rng: np.random.Generator) -> Network:
    inputs, labels = [], []
    for fold, network in zip(folds, networks, strict=True):
        for comparisons, truth, _ in fold:
            solution = solve(comparisons, np.full(len(truth), NO_PARENT), np.arange(len(truth)), network)
            inputs.append(solution.origin)
            labels.append(np.array_equal(truth == NO_PARENT, solution.parents == NO_PARENT))
    examples, answers = np.array(inputs, np.float32), np.array(labels, int)
    starts = [untrained(ORIGIN_COLUMNS, examples, ORIGIN_RECIPE, 2, rng) for _ in folds]
    fitted = averaged([classify(start, examples, answers[:, None], ORIGIN_RECIPE, rng) for start in starts])
    return replace(fitted, layers=[*fitted.layers[:-1], np.diff(fitted.layers[-1])])
