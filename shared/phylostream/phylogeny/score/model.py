"""The fitted part of the dissimilarity. `python -m phylostream.phylogeny.training` rebuilds it."""

import functools
import hashlib
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Self

import numpy as np

from phylostream.geometry import Array
from phylostream.phylogeny.score.network import Network, log_softmax

SHIPPED = Path(__file__).parents[1] / "model.npz"
GREATEST_ODDS = 12.0  # in log-odds; beyond this the matrix-tree sums lose their precision


@dataclass(frozen=True, eq=False)
class Model:
    pair: Network  # a pair's evidence → what the first image is to the second
    cell: Network  # a cell in its context → the log-odds that it is an edge
    origin: Network  # a solved tree → the log-odds that its root is the ancestor of all the rest

    def save(self, path: Path) -> None:
        arrays = {}
        for name, network in vars(self).items():
            arrays[f"{name}.scaling"] = np.array([network.centre, network.spread])
            arrays |= {f"{name}.layer{depth}": layer.astype(np.float16) for depth, layer in enumerate(network.layers)}
        np.savez_compressed(path, allow_pickle=False, **arrays)

    @classmethod
    def load(cls, path: Path) -> Self:
        with np.load(path) as arrays:

            def network(name: str) -> Network:
                centre, spread = arrays[f"{name}.scaling"]
                keys = sorted(key for key in arrays if key.startswith(f"{name}.layer"))
                return Network(centre, spread, [arrays[key].astype(np.float32) for key in keys])

            return cls(*(network(field.name) for field in fields(cls)))


def relate(pair: Network, evidence: Array) -> Array:
    """Log-probabilities of the relations for evidence of shape (n, 2, EVIDENCE), whichever image came first."""
    both = np.concatenate([evidence, evidence[:, ::-1]]).reshape(2 * len(evidence), -1)
    forward, backward = np.split(pair(both), 2)
    return log_softmax((forward + backward[:, ::-1]) / 2)


def limited(logits: Array) -> Array:
    return logits.astype(np.float64).clip(-GREATEST_ODDS, GREATEST_ODDS)


@functools.cache
def shipped() -> Model:
    return Model.load(SHIPPED)


def fingerprint() -> str:
    return hashlib.sha256(SHIPPED.read_bytes()).hexdigest()[:12]
