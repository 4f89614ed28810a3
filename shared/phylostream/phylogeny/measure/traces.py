"""Evidence from the marks and filters that one copy has and the other lacks.

A local edit is gained once and almost never undone. Copies that one platform saved are the same to the last bit
outside their edits, so this is all that tells a parent from a sibling.
"""

import math

import cv2
import numpy as np

from phylostream.geometry import Affine, Array, resizing
from phylostream.phylogeny.decode.decoded import DecodedImage
from phylostream.phylogeny.differences.recognition import GLANCE, KINDS, LOOK, NEW, OLD, UNMARKED, Difference, differ
from phylostream.phylogeny.differences.surprise import USUAL

TONES = ("blacks", "middles", "whites", "clipping", "corners", "vividness", "tint")
COLUMNS = (
    "examined",
    *USUAL,
    "filtered",
    "changed_area",
    *(f"gained_{kind}" for kind in KINDS),
    "surest_gain",
    "gained_area",
    *(f"more_{name}" for name in TONES),
)
GRID = 16  # cells a side, of the map of where two copies differ
WORDS = GRID**2 // 64
GREYER = 0.6  # a copy with this much less colour cannot predict the other

_IS_ON_PICTURE = np.array([*(kind != "frame" for kind in KINDS), False])


def measure(first: DecodedImage, second: DecodedImage, affine: Affine, *, whole_pixels: bool) -> tuple[Array, Array]:
    """The evidence (2, COLUMNS) and the maps (2, 2, WORDS), with the second as the child and then with the first.

    A child's maps have a bit for each cell of it that the other covers, and for each in which the other differs.
    """
    if _is_better_predictor(second, first, affine):
        evidence, maps = measure(second, first, np.linalg.inv(affine), whole_pixels=whole_pixels)
        return evidence[::-1], maps[::-1]
    # Where a copy was resampled its coding says much, and a glance at the marks is enough.
    if (difference := differ(first, second, affine, LOOK if whole_pixels else GLANCE)) is None:
        return np.zeros((2, len(COLUMNS))), np.zeros((2, 2, WORDS), np.uint64)
    chances, laid = difference.chances, difference.laid
    areas = np.array([np.count_nonzero(region.mask) for region in difference.regions]) * (2000 / laid.covered.size)
    marked = 1 - chances[:, :, UNMARKED].prod(axis=1)
    shared = [1, *difference.surprise.usual, laid.is_filtered, math.asinh(areas @ marked)]
    more, rows = _tones(difference, NEW) - _tones(difference, OLD), []
    for child, sign in ((NEW, 1), (OLD, -1)):
        gained = chances[:, child] @ _IS_ON_PICTURE
        surest = np.clip(gained.max(initial=0), 1e-3, 1 - 1e-3)
        by_kind = chances[:, child, :UNMARKED].sum(axis=0)
        rows.append([*shared, *by_kind, math.log(surest / (1 - surest)), math.asinh(areas @ gained), *(sign * more)])

    changed = np.zeros(laid.covered.shape, bool)
    for region, chance in zip(difference.regions, marked, strict=True):
        changed[region.window] |= region.mask & (chance > 0.5)
    from_view = np.linalg.inv(laid.to_view)
    children = (second.size, from_view), (first.size, np.linalg.inv(affine) @ from_view)
    return np.array(rows), np.array(
        [_maps(laid.covered, changed, resizing(size, (GRID, GRID)) @ to) for size, to in children]
    )


def _is_better_predictor(one: DecodedImage, other: DecodedImage, to_one: Affine) -> bool:
    """The more colourful by far, or else the finer. The choice must not depend on which came first."""
    if not GREYER < (ratio := (one.vividness + 1) / (other.vividness + 1)) < 1 / GREYER:
        return ratio > 1
    magnification = abs(np.linalg.det(to_one))
    return bool(magnification > 1) if abs(math.log(magnification)) > 0.02 else ratio > 1


def _tones(difference: Difference, side: int) -> Array:
    """What filters change, in the order of TONES, over the part that both copies show alike."""
    laid = difference.laid
    samples = laid.samples[laid.trust >= min(0.5, laid.trust.max())]
    luma, red, blue, extreme = (laid.old, laid.new)[side].reshape(4, -1)[:, samples].astype(np.float32)
    height, width = laid.covered.shape
    radius = np.square(samples // width / height - 0.5) + np.square(samples % width / width - 0.5)
    levels = np.sort(luma)[[len(luma) // 30, len(luma) // 2, -1 - len(luma) // 30]]
    corners = np.vdot(radius - radius.mean(), np.log(luma + 10)) / len(luma)
    vividness, tint = np.hypot(red - 128, blue - 128).mean(), math.hypot(red.mean() - 128, blue.mean() - 128)
    return np.array([*np.sqrt(levels), np.sqrt(extreme.mean()), 100 * corners, *np.sqrt([vividness, tint])])


def _maps(covered: Array, changed: Array, to_grid: Affine) -> Array:
    bits = np.zeros((2, GRID, GRID), bool)
    bits[0] = cv2.warpAffine(covered.view(np.uint8), to_grid[:2], (GRID, GRID), flags=cv2.INTER_NEAREST)
    if (points := cv2.findNonZero(changed.view(np.uint8))) is not None:
        x, y = np.rint(to_grid[:2, :2] @ points.reshape(-1, 2).T + to_grid[:2, 2:]).clip(0, GRID - 1).astype(int)
        bits[:, y, x] = True
    return np.packbits(bits.reshape(2, -1), axis=1).view("<u8")
