"""Lay one copy's overview on another's, and explain what a filter can: all that is smooth in space and in tone."""

import functools
import math
from dataclasses import dataclass

import cv2
import numpy as np

from phylostream.geometry import Affine, Array, corners, transform
from phylostream.phylogeny.align.tracking import scale_of
from phylostream.phylogeny.decode.decoded import DecodedImage

SAMPLES = 700  # pixels to which a filter is fitted
FEWEST_SAMPLES = 24
AT_ONCE = 8192  # pixels, few enough to stay in the processor's cache
OWN_BLUR = 0.55  # that an overview has already, in its own pixels
KNEES = np.array([-0.65, -0.2, 0.25, 0.7], np.float32)  # where a channel's curve may bend; -1 is black and 1 white
RESTRAINT = 0.02  # pulls the filter towards none, so that it stays tame in colours that it was not fitted on
WORTHWHILE = 1.5  # a filter is believed if it leaves this many times less than no filter does


@dataclass(frozen=True, eq=False)
class Superposition:
    """An old copy on a *view* of a new one: its overview, or that halved. Pictures are (channels, rows, columns)."""

    to_view: Affine  # from the new copy's full-size pixels
    between: Affine  # from the old copy's view to the new one's
    old: Array  # as in an overview: Y, Cr, Cb and the share of pure black or white
    new: Array
    covered: Array  # where the old copy reaches
    residual: Array  # Y, Cr and Cb of the new copy, less what the filtered old one predicts
    samples: Array  # (n,): some covered pixels, as flat indices
    trust: Array  # (n,): near 0 for those that the filter does not explain
    is_filtered: bool


def superpose(old: DecodedImage, new: DecodedImage, affine: Affine, longest: int) -> Superposition | None:
    """On a view of at most `longest` pixels a side, given the map from old to new. None if they hardly overlap."""
    new_view, to_view = _view(new, longest)
    old_view, to_old_view = _view(old, 1.5 * max(old.size) * scale_of(to_view @ affine))
    between = to_view @ affine @ np.linalg.inv(to_old_view)
    before, after, covered = _equally_blurred(old_view, new_view, between)
    step = max(1, round(math.sqrt(np.count_nonzero(covered) / SAMPLES)))
    rows, columns = np.nonzero(covered[step // 2 :: step, step // 2 :: step])
    if len(rows) < FEWEST_SAMPLES:
        return None
    samples = (rows * step + step // 2) * covered.shape[1] + columns * step + step // 2
    old_planes, new_planes = np.array(cv2.split(before)), np.array(cv2.split(after))
    change = np.subtract(new_planes[:3], old_planes[:3], dtype=np.float32).reshape(3, -1)
    sharpness = cv2.Laplacian(old_planes[0], cv2.CV_32F).ravel()
    places = _places(covered.shape)

    terms = _filter_terms(_rgb(before.reshape(-1, 1, 4)[samples]), places[:, samples], sharpness[samples])
    fit, trust, is_filtered = _fit(terms, change[:, samples], _likeness(old_planes[0], new_planes[0], samples))
    if is_filtered:
        colours = _rgb(before)
        for start in range(0, covered.size, AT_ONCE):
            some = slice(start, start + AT_ONCE)
            change[:, some] -= fit @ _filter_terms(colours[:, some], places[:, some], sharpness[some])
    else:
        change[0] -= fit[0, 0] * sharpness
    residual = change.reshape(3, *covered.shape)
    residual *= covered
    return Superposition(to_view, between, old_planes, new_planes, covered, residual, samples, trust, is_filtered)


def _view(image: DecodedImage, longest: float) -> tuple[Array, Affine]:
    if max(image.overview.shape) <= longest:
        return image.overview, image.to_overview
    return cv2.pyrDown(image.overview), image.to_level(len(image.pyramid))


def _equally_blurred(old: Array, new: Array, between: Affine) -> tuple[Array, Array, Array]:
    """Both on the new one's pixels, and the mask of where the old one reaches."""
    scale, size = scale_of(between), (new.shape[1], new.shape[0])
    if scale < 0.9:
        old = cv2.GaussianBlur(old, (0, 0), min(8, OWN_BLUR * math.sqrt(scale**-2 - 1)))
    elif scale > 1.1:
        new = cv2.GaussianBlur(new, (0, 0), min(8, 1.2 * OWN_BLUR * math.sqrt(scale**2 - 1)))
    laid = cv2.warpAffine(old, between[:2], size, borderMode=cv2.BORDER_REPLICATE)
    covered: Array = np.zeros(new.shape[:2], np.uint8)
    outline = transform(between, corners((old.shape[1], old.shape[0])))
    cv2.fillConvexPoly(covered, np.rint(outline.clip(-9999, 9999)).astype(np.int32), (1,))
    if not covered.all():  # where the new copy goes on beyond the old, blurring mixes in what the old one lacks
        covered = cv2.erode(covered, np.ones((2 * round(2 + min(scale, 8)) + 1,) * 2, np.uint8))
    return cv2.GaussianBlur(laid, (3, 3), 0), cv2.GaussianBlur(new, (3, 3), 0), covered.view(bool)


def _rgb(overview: Array) -> Array:
    rgb = cv2.cvtColor(cv2.cvtColor(overview, cv2.COLOR_BGRA2BGR), cv2.COLOR_YCrCb2RGB)
    return np.array(cv2.split(rgb)).reshape(3, -1)


@functools.lru_cache(maxsize=8)
def _places(shape: tuple[int, int]) -> Array:
    """For each pixel, the ways in which light may fall off across a picture."""
    x, y = np.meshgrid(*(np.linspace(-1, 1, side, dtype=np.float32) for side in shape[::-1]))
    return np.array([x, y, x**2, y**2, (x**2 + y**2) ** 2 / 4]).reshape(5, -1)


def _filter_terms(colours: Array, places: Array, sharpness: Array) -> Array:
    """What a filter may add to a pixel: sharpening first, a curve of each channel, and a gain that varies slowly."""
    terms = np.empty((6 + 3 * len(KNEES) + len(places), len(sharpness)), np.float32)
    levels, bends, shading = terms[3:6], terms[6 : -len(places)], terms[-len(places) :]
    terms[0], terms[1], terms[2] = sharpness, 1, places[2] + places[3]
    np.multiply(colours, np.float32(1 / 128), out=levels)
    np.multiply(places, (levels[0] + levels[2]) / 4 + levels[1] / 2, out=shading)
    levels -= 1
    np.subtract(levels, KNEES[:, None, None], out=bends.reshape(len(KNEES), 3, -1))
    np.abs(bends, out=bends)
    return terms


def _likeness(old: Array, new: Array, samples: Array) -> Array:
    """Whether the detail round each sample runs the same way in both, which no filter changes."""
    steps = np.array([-2, 2, -2 * old.shape[1], 2 * old.shape[1], 2 + 2 * old.shape[1], -2 - 2 * old.shape[1]])
    around = (samples + steps[:, None]).clip(0, old.size - 1)
    before, after = (luma.take(around).astype(np.float32) - luma.take(samples) for luma in (old, new))
    energies = np.square(before).sum(axis=0) + 6, np.square(after).sum(axis=0) + 6
    return (((before * after).sum(axis=0) + 5) / np.sqrt(energies[0] * energies[1])).clip(0.1) ** 4


def _fit(terms: Array, change: Array, likeness: Array) -> tuple[Array, Array, bool]:
    """The weights of the terms for each of Y, Cr and Cb; the trust in each sample; and whether there is a filter."""
    weights, ridge, both = likeness, RESTRAINT * np.eye(len(terms)), np.concatenate([terms, change])
    for _ in range(3):
        scaled = both * np.sqrt(weights)
        gram = (scaled @ scaled.T).astype(float)
        fit = cv2.solve(gram[:-3, :-3] + ridge, gram[:-3, -3:], flags=cv2.DECOMP_CHOLESKY)[1].T.astype(np.float32)
        errors = np.square(change - fit @ terms).sum(axis=0)
        trust = 1 / (1 + np.square(errors / (6 * _usual(errors) + 4)))
        weights = trust * np.sqrt(likeness)
    unfiltered = np.square(change[1:]).sum(axis=0) + np.square(change[0] - fit[0, 0] * terms[0])
    is_filtered = np.vdot(unfiltered.clip(max=400), weights) > WORTHWHILE * np.vdot(errors + 0.7, weights)
    return fit, trust, bool(is_filtered)


def _usual(values: Array) -> float:
    """A little under the median, since half of a picture may have been replaced."""
    place = 2 * len(values) // 5
    return float(np.partition(values, place)[place])
