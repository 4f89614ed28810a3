"""The probability of each edge when all possible trees are weighed at once (Tutte's matrix-tree theorem).

`weights[parent, child]` is the odds of that edge against the child having no parent, and a forest is as likely
as the product of its edges' weights. Doubt about one edge's direction is so settled by the edges round it.
See Koo et al., "Structured Prediction Models via the Matrix-Tree Theorem" (2007).
"""

from typing import NamedTuple

import numpy as np

from phylostream.geometry import Array


class Marginals(NamedTuple):
    edges: Array  # (n, n)
    roots: Array  # (n,)
    log_total: float  # of the weights of everything considered


def over_forests(weights: Array) -> Marginals:
    """Any number of images may lack a parent, as when the original was never seen."""
    laplacian = np.diag(weights.sum(axis=0) + 1) - weights
    inverse = np.linalg.inv(laplacian)
    roots = inverse.diagonal()
    return Marginals((weights * (roots - inverse.T)).clip(0, 1), roots.clip(0, 1), np.linalg.slogdet(laplacian)[1])


def over_trees(weights: Array) -> Marginals:
    """Exactly one image lacks a parent."""
    laplacian = np.diag(weights.sum(axis=0)) - weights
    laplacian[0] = 1
    inverse = np.linalg.inv(laplacian)
    roots = inverse[:, 0].clip(0, 1)
    inverse[:, 0] = 0
    return Marginals((weights * (inverse.diagonal() - inverse.T)).clip(0, 1), roots, np.linalg.slogdet(laplacian)[1])
