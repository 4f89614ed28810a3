"""Evidence from what a candidate parent leaves unexplained in a child's blocks.

The true parent predicts each DCT term to within the child's own quantization bin. A grandparent or a sibling adds
another save's noise, which spills out of the bins. A descendant does *too* well: it carries the child's rounding
and block edges, which nothing made before the child could know.
"""

from collections.abc import Sequence

import numpy as np

from phylostream.geometry import Array
from phylostream.phylogeny import least_squares
from phylostream.phylogeny.columns import in_order
from phylostream.phylogeny.decode.blocks import DCT, FREQUENCY, JUMPS
from phylostream.phylogeny.decode.decoded import DecodedImage
from phylostream.phylogeny.measure.prediction import Prediction

BANDS = 5  # of frequency, from coarse to fine
_BY_BAND = ("miss", "spill", "slight_spill", "kept_miss", "on_lattice", "more_energy", "dropped_energy")
_BLOCK_EDGES = ("own_edges", "other_edges", "same_edges", "edge_gain", "same_inside", "inside_gain")
_OVERALL_SIZES = ("tone_change", "kernel_size", "plain_spill", "plain_miss", "mean_miss", "mean_spill")
COLUMNS = (
    *(f"{name}_{band}" for name in _BY_BAND for band in range(BANDS)),
    *("covered", "distrusted", "gain", "bend", "ripple", "whole_pixels", "plain_mean_miss", "identical", "reproduced"),
    *_OVERALL_SIZES,
    *_BLOCK_EDGES,
)
# The measures of how much is left unexplained, or had to be fitted.
SIZES = (*COLUMNS[: 4 * BANDS], *_OVERALL_SIZES)
ROUNDING = 1.0  # the most that rounding pixels to whole levels moves a DCT term, but for rare cases

_BANDS = np.array([(low < FREQUENCY) & (high >= FREQUENCY) for low, high in ((0, 2), (2, 4), (4, 6), (6, 9), (9, 14))])
_BAND_MEANS = (_BANDS / _BANDS.sum(axis=1, keepdims=True)).T.astype(np.float32)


def measure(children: Sequence[DecodedImage], prediction: Prediction) -> Array:
    """Shape (c, COLUMNS)."""
    terms = np.array([child.blocks.terms for child in children])
    steps = np.array([child.steps for child in children])[:, None]
    covered, trusted = (
        (weights / (weights.sum(axis=1, keepdims=True) + 1e-6))[:, None].astype(np.float32)
        for weights in (prediction.valid, prediction.weights)
    )

    def typical(values: Array, floor: float) -> Array:
        """By band; a geometric mean over blocks, so that a logo cannot dominate it."""
        return (covered @ np.log(values @ _BAND_MEANS + floor))[:, 0]

    def average(values: Array) -> Array:
        return (trusted @ values)[:, 0] @ _BAND_MEANS

    gain = prediction.gain.clip(0.2, 5)
    untouched = prediction.samples @ DCT
    energy, misses = np.square(untouched * gain[:, None, None]), np.abs(terms - prediction.terms)
    spill, kept = np.maximum(misses - steps / 2, 0), (np.abs(terms) > steps / 2).astype(np.float32)
    kept_share, plain_misses = average(kept), np.abs(terms - untouched)
    by_band = {
        "miss": typical(np.square(misses), 0.05),
        "spill": np.log(average(np.square(spill)) + 0.002),
        "slight_spill": np.log(average(np.minimum(spill, 0.3)) + 0.0003),
        "kept_miss": np.log(average(np.square(misses) * kept) / (kept_share + 1e-3) + 0.05),
        "on_lattice": average(np.cos(misses * (2 * np.pi / steps)) * kept) / (kept_share + 0.01),
        "more_energy": typical(energy, 0.1) - typical(np.square(terms), 0.1),
        "dropped_energy": np.log(average(energy * (1 - kept)) / (1.01 - kept_share) + 0.05),
    }
    bend_across, bend_down, _, ripple_across, ripple_down, _ = blur = prediction.blur.T / gain
    plain_spill = plain_misses - steps / 2
    columns = {
        **{f"{name}_{band}": values[:, band] for name, values in by_band.items() for band in range(BANDS)},
        "covered": prediction.valid.mean(axis=1),
        "distrusted": np.log(1.01 - least_squares.mean(prediction.weights, prediction.valid)),
        "gain": np.log(gain),
        "tone_change": np.log(np.abs(np.log(gain)) + np.abs(prediction.tone).sum(axis=1) + 0.003),
        "bend": np.arcsinh(10 * (bend_across + bend_down)),
        "ripple": np.arcsinh(20 * (ripple_across + ripple_down)),
        "kernel_size": np.log(np.abs(blur).sum(axis=0) + 0.003),
        "whole_pixels": prediction.whole_pixels,
        # With nothing fitted: a plain re-save is reproduced exactly.
        "plain_spill": np.log(average(plain_spill.clip(0, 1))[:, :3].mean(axis=1) + 0.0003),
        "plain_miss": typical(np.square(plain_misses), 0.02)[:, :2].mean(axis=1),
        "identical": least_squares.mean(plain_misses.max(axis=2) < ROUNDING, prediction.valid),
        "reproduced": least_squares.mean(plain_spill.max(axis=2) < ROUNDING / 4, prediction.valid),
        **_block_means(children, terms[..., 0], untouched[..., 0], steps[..., 0], prediction),
        **_block_edges(children, prediction, gain),
    }
    return in_order(COLUMNS, columns)


def _block_means(
    children: Sequence[DecodedImage], means: Array, sampled: Array, step: Array, prediction: Prediction
) -> dict[str, Array]:
    """The residual of the blocks' brightness, which no resampling kernel disturbs."""
    red, blue = np.array([child.blocks.chroma.T for child in children]).transpose(1, 0, 2) / 64
    level, weights = sampled / 1024, prediction.weights
    columns = np.stack([level**0, level, level**2, level**3, red, blue, red**2 + blue**2], axis=1)
    for _ in range(2):
        left = least_squares.regress(columns, means[:, None], weights)[1][:, 0]
        weights = least_squares.trust(np.square(left), prediction.valid, floor=2)
    return {
        "mean_miss": np.log(least_squares.mean(np.square(left), weights) + 0.05),
        "mean_spill": np.log(least_squares.mean(np.maximum(np.abs(left) - step / 2, 0), weights) + 0.01),
        "plain_mean_miss": np.log(least_squares.mean(np.abs(means - sampled), weights) + 0.1),
    }


def _block_edges(children: Sequence[DecodedImage], prediction: Prediction, gain: Array) -> dict[str, Array]:
    """Whether the candidate has the jumps that the child has at the edges of its blocks."""
    shape = *prediction.valid.shape, 2, -1
    own = np.array([child.blocks.jumps for child in children]).reshape(shape)
    other = (prediction.samples @ JUMPS).reshape(shape) * gain[:, None, None, None]
    own_energy, other_energy, shared = np.vecdot(own, own) + 8, np.vecdot(other, other) + 8, np.vecdot(own, other)
    measures = np.log(own_energy), np.log(other_energy), shared / np.sqrt(own_energy * other_energy)
    own_jumps, other_jumps, same, jump_gain = (
        least_squares.mean(values.mT, prediction.weights[:, None]).T for values in (*measures, shared / other_energy)
    )
    at_edges, inside = 0, 1
    return {
        "own_edges": own_jumps[at_edges] - own_jumps[inside],
        "other_edges": other_jumps[at_edges] - other_jumps[inside],
        "same_edges": same[at_edges] - same[inside],
        "edge_gain": jump_gain[at_edges] - jump_gain[inside],
        "same_inside": same[inside],
        "inside_gain": jump_gain[inside],
    }
