"""Many small weighted least-squares problems, solved at once."""

import numpy as np

from phylostream.geometry import Array

RIDGE = 1e-5  # relative to each column's energy; it only keeps flat or repeated columns solvable


def solve(gram: Array, moments: Array) -> Array:
    """Solve normal equations of shapes (..., k, k) and (..., k, targets)."""
    damped, diagonal = gram.astype(np.float64), np.arange(gram.shape[-1])
    damped[..., diagonal, diagonal] = damped[..., diagonal, diagonal] * (1 + RIDGE) + RIDGE
    return np.linalg.solve(damped, moments).astype(np.float32)


def regress(columns: Array, targets: Array, weights: Array) -> tuple[Array, Array]:
    """Fit targets (..., t, n) by columns (..., k, n); give the coefficients (..., t, k) and the residuals."""
    weighted = columns * weights[..., None, :]
    coefficients = solve(weighted @ columns.mT, weighted @ targets.mT).mT
    return coefficients, targets - coefficients @ columns


def median(values: Array, valid: Array) -> Array:
    """The median of the valid values in each row, as a column; 1 for a row with none."""
    count = valid.sum(axis=-1, keepdims=True)
    middle = np.take_along_axis(np.sort(np.where(valid, values, np.inf), axis=-1), count // 2, axis=-1)
    return np.where(count > 0, middle, 1)


def trust(errors: Array, valid: Array, floor: float) -> Array:
    """Weights near 1 for squared errors like most in their row, and near 0 for those far above."""
    return valid / (1 + np.square(errors / (6 * median(errors, valid) + floor)))


def mean(values: Array, weights: Array) -> Array:
    """The weighted mean of each row; 0 for a row with no weight."""
    return (values * weights).sum(axis=-1) / (weights.sum(axis=-1, dtype=np.float32) + 1e-6)
