"""Say how two superposed copies differ in tone and colour overall."""

import math

import numpy as np

from phylostream.geometry import Array
from phylostream.phylogeny import least_squares
from phylostream.phylogeny.describe.edits import Edits
from phylostream.phylogeny.differences.recognition import Difference

# The least changes that are reported; anything smaller may be an error of measurement.
LEAST_TONE = 0.025
BLUR_SLACK = 6  # over the side of the view: the contrast of a thumbnail depends on how it was resampled
LEAST_SATURATION = 0.08
LEAST_CAST = 3.0
FILTER_CAST = 6.0
FILTER_SPREAD = 3.5  # levels of 255 that one curve of the luma usually leaves, beyond which there is more to it


def overall(difference: Difference) -> Edits:
    laid = difference.laid
    before, after = (
        planes.reshape(4, -1)[:3, laid.samples].astype(np.float32) - 128 for planes in (laid.old, laid.new)
    )
    edits = _tone_and_colour(before, after, laid.trust, LEAST_TONE + BLUR_SLACK / max(laid.covered.shape))
    is_tinted = "colour" in edits and edits["colour"]["cast"] > FILTER_CAST and edits["colour"]["saturation"] > 0.1
    if difference.is_aligned and (is_tinted or _is_uneven(before, after, difference)):
        edits["filtered"] = True
    return edits


def _is_uneven(before: Array, after: Array, difference: Difference) -> bool:
    """Whether equal tones became unequal ones, as dark corners and local contrast make them."""
    level, trust = before[0] / 128, difference.laid.trust
    columns = np.array([level**0, level, level**2, level**3, before[1], before[2]])
    left = least_squares.regress(columns, after[:1], trust)[1][0]
    noise = math.sqrt(difference.surprise.noise.flat) + 4 * difference.surprise.noise.slip
    return bool(least_squares.mean(np.abs(left), trust) > FILTER_SPREAD + noise / 2)


def _tone_and_colour(before: Array, after: Array, weights: Array, least_contrast: float) -> Edits:
    edits: Edits = {}
    lumas = np.array([before[0], after[0]]) + 128
    means = least_squares.mean(lumas, weights)
    spreads = np.sqrt(least_squares.mean(np.square(lumas - means[:, None]), weights))
    brightness, contrast = (float((new + 0.5) / (old + 0.5)) for old, new in (means, spreads))
    if abs(brightness - 1) > LEAST_TONE or abs(contrast - 1) > least_contrast:
        edits["tone"] = {"brightness": round(brightness, 2), "contrast": round(contrast, 2)}
    vividness, shared = (least_squares.mean((before[1:] * other[1:]).sum(axis=0), weights) for other in (before, after))
    gain = max(0.0, float(shared / vividness)) if vividness > 9 else contrast
    cast = math.sqrt(least_squares.mean(np.square(after[1:] - gain * before[1:]).sum(axis=0), weights))
    # More contrast deepens the colours by as much, which is no change of saturation.
    saturation = gain / contrast
    if abs(saturation - 1) > LEAST_SATURATION or cast > LEAST_CAST + 0.08 * math.sqrt(vividness):
        edits["colour"] = {"saturation": round(saturation, 2), "cast": round(cast, 1)}
    return edits
