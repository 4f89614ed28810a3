"""Many small weighted least-squares problems, solved at once."""

import numpy as np

from phylostream.geometry import Array

RIDGE = 1e-5  # relative to each column's energy; it only keeps flat or repeated columns solvable


def solve(gram: Array, moments: Array) -> Array:
    """Solve normal equations of shapes (..., k, k) and (..., k, targets)."""
    identity = np.eye(gram.shape[-1])
    return np.linalg.solve(gram * (1 + RIDGE * identity) + RIDGE * identity, moments).astype(np.float32)


def regress(columns: Array, targets: Array, weights: Array) -> tuple[Array, Array]:
    """Fit targets (..., t, n) by columns (..., k, n); give the coefficients (..., t, k) and the residuals."""
    roots = np.sqrt(weights)[..., None, :]
    scaled = columns * roots  # BLAS has a quicker way to multiply an array by its own transpose
    coefficients = solve(scaled @ scaled.mT, scaled @ (targets * roots).mT).mT
    return coefficients, targets - coefficients @ columns


def median(values: Array, valid: Array) -> Array:
    """The median of the valid values in each row, as a column; 1 for a row with none."""
    count, ordered = valid.sum(axis=-1), np.where(valid, values, np.inf)
    ordered.sort(axis=-1)
    return np.where(count > 0, ordered[np.arange(len(count)), count // 2], 1)[:, None]


def trust(errors: Array, valid: Array, floor: float) -> Array:
    """Weights near 1 for squared errors like most in their row, and near 0 for those far above."""
    return valid / (1 + np.square(errors / (6 * median(errors, valid) + floor)))


def mean(values: Array, weights: Array) -> Array:
    """The weighted mean of each row; 0 for a row with no weight."""
    return np.vecdot(values, weights, dtype=np.float32) / (weights.sum(axis=-1, dtype=np.float32) + 1e-6)
