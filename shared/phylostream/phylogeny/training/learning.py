"""Fit the model's three networks, each on what the one before says of families that it was not fitted on."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from phylostream.geometry import Array
from phylostream.phylogeny.measure.pairs import RELATIONS
from phylostream.phylogeny.score.model import Model, limited, relate
from phylostream.phylogeny.score.network import Network, log_softmax
from phylostream.phylogeny.score.rivals import Cells
from phylostream.phylogeny.solve import marginals
from phylostream.phylogeny.solve.windows import NO_PARENT, solve
from phylostream.phylogeny.training.cases import Case, Moment
from phylostream.phylogeny.training.descent import Recipe, averaged, descend, untrained

FOLDS = 3
REPLAYS = 2  # orders of arrival for each family
BATCH = 512
PAIR_RECIPE = Recipe(hidden=(128, 64), epochs=14, decay=0.15, noise=0.1)
CELL_RECIPE = Recipe(hidden=(48, 32), epochs=8, decay=0.2, noise=0.15)
ORIGIN_RECIPE = Recipe(hidden=(16,), epochs=120, decay=0.3, noise=0.1)


def fit(cases: Sequence[Case], rng: np.random.Generator, report: Callable[[str], None]) -> Model:
    folds = [cases[start::FOLDS] for start in range(FOLDS)]
    report("Fitting the relations of pairs")
    pair = fit_pairs(folds, rng)
    moments = [[moment for case in fold for _ in range(REPLAYS) for moment in case.replay(rng)] for fold in folds]
    report("Fitting the odds of cells")
    cell = fit_cells(moments, rng)
    report("Fitting the confidence of roots")
    return Model(averaged(pair), averaged(cell), fit_origins(moments, cell, rng))


def fit_pairs(folds: Sequence[Sequence[Case]], rng: np.random.Generator) -> list[Network]:
    """A network for each fold, fitted on the others. Its verdicts are written into that fold's pairs."""
    data = []
    for fold in folds:
        evidence = np.concatenate([case.pairs["evidence"] for case in fold])
        labels = np.concatenate([case.relations() for case in fold])
        both_ways = np.concatenate([evidence, evidence[:, ::-1]]).reshape(2 * len(labels), -1)
        data.append((both_ways.astype(np.float32), np.concatenate([labels, len(RELATIONS) - 1 - labels])))
    networks = []
    for number, fold in enumerate(folds):
        inputs, labels = (np.concatenate(part) for part in zip(*data[:number], *data[number + 1 :], strict=True))
        network = _classify(untrained(data[0][0], PAIR_RECIPE, len(RELATIONS), rng), inputs, labels, PAIR_RECIPE, rng)
        networks.append(network)
        for case in fold:
            case.pairs["relation"] = relate(network, case.pairs["evidence"])
    return networks


def _classify(network: Network, inputs: Array, labels: Array, recipe: Recipe, rng: np.random.Generator) -> Network:
    batches = np.array_split(rng.permutation(len(inputs)), len(inputs) // BATCH + 1)
    truth = np.eye(network.layers[-1].shape[-1], dtype=np.float32)[labels]

    def gradient(number: int, logits: Array) -> Array:
        return np.exp(log_softmax(logits)) - truth[batches[number]]

    return descend(network, [inputs[batch] for batch in batches], gradient, recipe, rng)


class _Batch:
    """A few groups, set side by side as one forest."""

    def __init__(self, moments: Sequence[Moment]) -> None:
        self.groups, features = [], []
        for comparisons, truth in moments:
            cells = Cells(comparisons.pairs)
            features.append(cells.features(np.arange(len(cells.parents)), len(truth)).astype(np.float16))
            self.groups.append((len(truth), cells.parents, cells.children, truth[cells.children] == cells.parents))
        self.features, self._ends = np.concatenate(features), np.cumsum([len(each) for each in features])

    def gradient(self, logits: Array) -> Array:
        """Of the true forests' negative log-likelihood. A parent that was never compared counts as none."""
        errors = []
        for (size, parents, children, true), odds in zip(
            self.groups, np.split(np.exp(limited(logits[:, 0])), self._ends[:-1]), strict=True
        ):
            weights = np.zeros((size, size))
            weights[parents, children] = odds
            errors.append(marginals.over_forests(weights).edges[parents, children] - true)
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
        return descend(untrained(examples, CELL_RECIPE, 1, rng), features, gradient, CELL_RECIPE, rng)

    return [fit_on([batch for other in batched if other is not own for batch in other]) for own in batched]


def fit_origins(folds: Sequence[Sequence[Moment]], networks: Sequence[Network], rng: np.random.Generator) -> Network:
    inputs, labels = [], []
    for fold, network in zip(folds, networks, strict=True):
        for comparisons, truth in fold:
            solution = solve(comparisons, np.full(len(truth), NO_PARENT), np.arange(len(truth)), network)
            inputs.append(solution.origin)
            labels.append(np.array_equal(truth == NO_PARENT, solution.parents == NO_PARENT))
    examples, answers = np.array(inputs, np.float32), np.array(labels, int)
    starts = [untrained(examples, ORIGIN_RECIPE, 2, rng) for _ in folds]
    fitted = averaged([_classify(start, examples, answers, ORIGIN_RECIPE, rng) for start in starts])
    return replace(fitted, layers=[*fitted.layers[:-1], np.diff(fitted.layers[-1])])
