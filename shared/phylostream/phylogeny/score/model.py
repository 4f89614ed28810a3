"""The fitted part of the dissimilarity. `python -m phylostream.phylogeny.training` rebuilds it."""

import functools
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from phylostream.geometry import Array
from phylostream.phylogeny.decode.decoded import CODINGS
from phylostream.phylogeny.measure.pairs import EVIDENCE
from phylostream.phylogeny.network import Network, load_network, log_softmax, save_networks
from phylostream.phylogeny.score.rivals import cell_columns

SHIPPED = Path(__file__).parents[1] / "model.npz"
GREATEST_ODDS = 12.0  # in log-odds; beyond this the matrix-tree sums lose their precision
PAIR_COLUMNS = tuple(f"{parent}_as_parent.{name}" for parent in ("first", "second") for name in EVIDENCE)
ROOT_TRAITS = (*CODINGS, "coarse_step", "fine_step")
ORIGIN_COLUMNS = (
    *("only_root", "first", "root_orphaned", "orphaned", "next_orphaned", "child_orphaned", "next_child_orphaned"),
    *("orphans", "orphaned_children", "group_size", "children"),
    *("worst_child", "best_child", "likeliest_cousin", "plainly_explained"),
    *ROOT_TRAITS,
)


@dataclass(frozen=True, eq=False)
class Model:
    pair: Network  # a pair's evidence → what the first image is to the second
    cell: Network  # a cell in its context → the log-odds that it is an edge
    origin: Network  # a solved tree → the log-odds that its root is the ancestor of all the rest

    def save(self, path: Path) -> None:
        save_networks(path, vars(self))

    @classmethod
    def load(cls, path: Path) -> Self:
        columns = {"pair": PAIR_COLUMNS, "cell": cell_columns(), "origin": ORIGIN_COLUMNS}
        return cls(**{name: load_network(path, name, inputs) for name, inputs in columns.items()})


def relate(pair: Network, evidence: Array) -> Array:
    """Log-probabilities of the relations for evidence of shape (n, 2, EVIDENCE), whichever image came first."""
    both = np.concatenate([evidence, evidence[:, ::-1]]).reshape(2 * len(evidence), len(PAIR_COLUMNS))
    forward, backward = np.split(pair(both), 2)
    return log_softmax((forward + backward[:, ::-1]) / 2)


def limited(logits: Array) -> Array:
    return logits.astype(np.float64).clip(-GREATEST_ODDS, GREATEST_ODDS)


@functools.cache
def shipped() -> Model:
    return Model.load(SHIPPED)
