"""Fit a `Network` by stochastic gradient descent (AdamW)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from phylostream.geometry import Array
from phylostream.phylogeny.score.network import Network

# Given a batch's number and the network's outputs for it, the loss's gradient with respect to those outputs.
Gradient = Callable[[int, Array], Array]
LEARNING_RATE = 3e-3


@dataclass(frozen=True)
class Recipe:
    """`decay` shrinks the weights and `noise` blurs the inputs; both trade fit for generality."""

    hidden: tuple[int, ...]
    epochs: int
    decay: float
    noise: float


def untrained(examples: Array, recipe: Recipe, outputs: int, rng: np.random.Generator) -> Network:
    sizes = [examples.shape[1], *recipe.hidden, outputs]
    layers = [
        rng.normal(0, inputs**-0.5, (1, inputs + 1, width)).astype(np.float32) for inputs, width in pairwise(sizes)
    ]
    return Network(examples.mean(axis=0, dtype=np.float32), examples.astype(np.float32).std(axis=0) + 0.02, layers)


def descend(
    network: Network, batches: Sequence[Array], gradient: Gradient, recipe: Recipe, rng: np.random.Generator
) -> Network:
    """Train in place."""
    moments = [(np.zeros_like(layer[0]), np.zeros_like(layer[0])) for layer in network.layers]
    schedule = np.concatenate([rng.permutation(len(batches)) for _ in range(recipe.epochs)])
    longest = max(map(len, batches))
    blur = rng.standard_normal((8 * longest, len(network.spread)), np.float32) * (recipe.noise * network.spread)
    for step, number in enumerate(schedule.tolist(), 1):
        rate = LEARNING_RATE * min(step / 100, 1 - (step - 1) / len(schedule))
        batch, start = batches[number], rng.integers(7 * longest)
        inputs, *outputs = network.activations(batch + blur[start : start + len(batch)])
        values = [inputs, *(output[0] for output in outputs)]
        error = (gradient(number, values[-1]) / len(batch)).astype(np.float32)
        for depth in reversed(range(len(network.layers))):
            layer, (mean, square) = network.layers[depth][0], moments[depth]
            slope = np.vstack([values[depth].T @ error, error.sum(axis=0)])
            if depth:
                error = (error @ layer[:-1].T) * (values[depth] > 0)
            mean += 0.1 * (slope - mean)
            square += 0.01 * (slope**2 + 1e-16 - square)
            layer[:-1] *= 1 - rate * recipe.decay
            layer -= rate * mean / np.sqrt(square / (1 - 0.99**step))
            mean += 1e-20  # a dead unit's would otherwise decay into slow subnormal numbers
    return network


def averaged(networks: Sequence[Network]) -> Network:
    """One network that gives the mean of these, which must share their input scaling."""
    layers = [np.concatenate(same_depth) for same_depth in zip(*(each.layers for each in networks), strict=True)]
    return Network(networks[0].centre, networks[0].spread, layers)
