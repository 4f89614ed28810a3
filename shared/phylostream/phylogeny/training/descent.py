"""Fit a `Network` by stochastic gradient descent (AdamW)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from phylostream.geometry import Array
from phylostream.phylogeny.network import Network, log_softmax

# Given a batch's number and the network's outputs for it, the loss's gradient with respect to those outputs.
Gradient = Callable[[int, Array], Array]
LEARNING_RATE = 3e-3
BATCH = 512


@dataclass(frozen=True)
class Recipe:
    """`decay` shrinks the weights and `noise` blurs the inputs; both trade fit for generality."""

    hidden: tuple[int, ...]
    epochs: int
    decay: float
    noise: float


def untrained(
    columns: Sequence[str], examples: Array, recipe: Recipe, outputs: int, rng: np.random.Generator
) -> Network:
    sizes = [examples.shape[1], *recipe.hidden, outputs]
    layers = [
        rng.normal(0, inputs**-0.5, (1, inputs + 1, width)).astype(np.float32) for inputs, width in pairwise(sizes)
    ]
    some = examples[:: 1 + len(examples) // 50_000].astype(np.float64)
    centre, spread = np.array([some.mean(axis=0), some.std(axis=0) + 0.02], np.float32)
    return Network(tuple(columns), centre, spread, layers)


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


def classify(network: Network, inputs: Array, labels: Array, recipe: Recipe, rng: np.random.Generator) -> Network:
    """Train in place to give the log-odds of classes. Each column of `labels` gets an equal share of the outputs."""
    batches = np.array_split(rng.permutation(len(inputs)), len(inputs) // BATCH + 1)
    truth = np.eye(network.layers[-1].shape[-1] // labels.shape[1], dtype=np.float32)[labels]

    def gradient(number: int, logits: Array) -> Array:
        wanted = truth[batches[number]]
        return (np.exp(log_softmax(logits.reshape(wanted.shape))) - wanted).reshape(logits.shape)

    return descend(network, [inputs[batch] for batch in batches], gradient, recipe, rng)


def averaged(networks: Sequence[Network]) -> Network:
    """One network that gives the mean of these, which must share their input scaling."""
    layers = [np.concatenate(same_depth) for same_depth in zip(*(each.layers for each in networks), strict=True)]
    return replace(networks[0], layers=layers)
