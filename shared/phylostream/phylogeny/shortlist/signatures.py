"""A cheap distance between copies.

An image's *chart* maps its pixels to the unit square that the group's first image filled. Its signature is its
band-passed luma at fixed points of that square. Every save adds noise that later copies inherit, so the distance
between signatures grows along the path between two images in the true tree.
"""

import cv2
import numpy as np

from phylostream.geometry import Affine, Array
from phylostream.phylogeny import least_squares
from phylostream.phylogeny.align.tracking import scale_of
from phylostream.phylogeny.decode.decoded import DecodedImage

POINTS = 1536
ALL_SITES = slice(POINTS)
GLANCE = 224  # points, which are enough to pick a pool from a large group
BLUR = 1 / 215  # of the square: finer sees more coding noise, and more of what resizing does
UNRELATED = 10.0  # the distance between images with too little in common to tell

# The R2 low-discrepancy sequence, so that every prefix covers the square evenly.
_SITES = ((np.outer([0.7548776662466927, 0.5698402909980532], np.arange(1, POINTS + 1)) + 0.5) % 1).astype(np.float32)
# The band is a point less the mean of four round it. Five such stars, a step apart, give its derivatives.
_STAR = 3 * BLUR * np.array([[0, 1, 0, -1, 0], [0, 0, 1, 0, -1]], np.float32)
_STARS = (_STAR[..., None] / 3 + _STAR[:, None]).reshape(2, -1)
UNKNOWNS = 13  # of the fit: three for tone, one for the tone's bend, three for blur and six for alignment
_FIRST, _SECOND = np.triu_indices(UNKNOWNS)
CALM_EDGE = 80  # the energy of an edge at which a site counts half: near strong ones the fit's own error is large
GAIN_POWER = 0.7  # noise is divided by this power of the gain, since some of it came before the gain and some after
CLOSEST = 1e-3  # copies that are nearer than this are all the same, as far as a signature can tell
MARK_COST = 8  # a child has its parent's marks, so each 1% of sites that differ outright adds this many to the distance
MARGIN = 4.5 * BLUR  # that a site keeps from the image's edge
DARKEST, LIGHTEST = 10, 245  # clipping erases noise, which would make any two brightened copies look like close kin


class Probe:
    """One image's band, and the ways in which tone, blur and misalignment could change it."""

    def __init__(self, decoded: DecodedImage, chart: Affine) -> None:
        level = decoded.level_for(BLUR / scale_of(chart) / 1.6)
        self._to_level = decoded.to_level(level)
        spread = BLUR * np.linalg.norm((self._to_level @ np.linalg.inv(chart))[:2, :2], axis=1)
        spread = np.sqrt((spread**2 - (1 - 0.25**level) / 3).clip(0.1, 100))  # halving blurred it already
        across, down = [cv2.getGaussianKernel(2 * round(3.2 * each) + 1, each, cv2.CV_32F) for each in spread.tolist()]
        self._fine = cv2.sepFilter2D(decoded.pyramid[level], cv2.CV_32F, across, down)
        self._chart = chart

    def signature(self, chart: Affine) -> Array:
        """Shape (POINTS,), with NaN where the image says nothing."""
        values, inside = self._sample(chart, ALL_SITES, _STAR)
        return np.where(inside, values[0] - values[1:].mean(axis=0), np.nan).astype(np.float16)

    def glance_sites(self) -> Array:
        """The first few sites that this image shows, however small a crop it is."""
        _, inside = self._sample(self._chart, ALL_SITES, _STAR[:, :1])
        return np.argsort(~inside, kind="stable")[:GLANCE]

    def distances(self, signatures: Array, sites: Array | slice = ALL_SITES, passes: int = 2) -> Array:
        """How much of each signature, shape (n, sites), is left once this image has explained what it can."""
        terms, calm, inside = self._terms(sites)
        band, targets = terms[0], signatures.astype(np.float32, order="C")
        valid = inside & ~np.isnan(targets)
        cv2.patchNaNs(targets)

        products = np.concatenate([term * terms[first:] for first, term in enumerate(terms)]).T
        gram = np.empty((len(targets), UNKNOWNS, UNKNOWNS), np.float32)
        errors = np.square(targets - band) * (calm / 8)  # with nothing fitted yet, much is forgiven
        for _ in range(passes):
            weights = calm * _trust(errors, valid)
            gram[:, _FIRST, _SECOND] = gram[:, _SECOND, _FIRST] = weights @ products
            fitted = least_squares.solve(gram, ((weights * targets) @ terms.T)[..., None])[..., 0] @ terms
            errors = np.square(targets - fitted) * calm

        gain = least_squares.mean(np.square(fitted), weights) / (least_squares.mean(np.square(band), weights) + 1e-6)
        noise = least_squares.mean(np.sqrt(errors), _trust(errors, valid)) ** 2 / gain.clip(0.05, 20) ** GAIN_POWER
        marked = least_squares.mean(1 - _trust(errors, valid), valid)
        noise = noise.clip(CLOSEST) * np.exp(MARK_COST * marked)
        has_enough = valid.sum(axis=1) > 2 * UNKNOWNS + len(band) // 64
        return np.where(has_enough, noise.clip(max=UNRELATED), UNRELATED)

    def _terms(self, sites: Array | slice) -> tuple[Array, Array, Array]:
        """What each unknown adds at each site, the band itself first; each site's weight; and whether it is usable."""
        values, inside = self._sample(self._chart, sites, _STARS)
        stars = values.reshape(5, 5, -1)
        centre, east, south, west, north = stars[0]
        band, right, below, left, above = stars[:, 0] - stars[:, 1:].mean(axis=1)
        (x, y), level = _SITES[:, sites] - 0.5, centre / 128 - 1
        steepness = np.square(east - west) + np.square(south - north)
        tones = band, band * level, band * level**2, steepness / 256
        blurs = right + left - 2 * band, below + above - 2 * band, east + west - north - south
        moves = [slope * place for slope in (right - left, below - above) for place in (1, x, y)]
        return np.array([*tones, *blurs, *moves]), 1 / (1 + (steepness / 16 + band**2) / CALM_EDGE), inside

    def _sample(self, chart: Affine, sites: Array | slice, offsets: Array) -> tuple[Array, Array]:
        """The blurred luma at these offsets from each site, and whether the site is unclipped and in the image."""
        to_level = self._to_level @ np.linalg.inv(chart)
        linear, (height, width) = to_level[:2, :2].astype(np.float32), self._fine.shape
        centres = linear @ _SITES[:, sites] + to_level[:2, 2:].astype(np.float32)
        x, y = centres[:, None] + (linear @ offsets)[..., None]
        margin = MARGIN * np.abs(linear).max()
        inside = (x[0] > margin) & (x[0] < width - 1 - margin) & (y[0] > margin) & (y[0] < height - 1 - margin)
        values = cv2.remap(self._fine, x, y, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
        return values, inside & (values[:5].min(axis=0) > DARKEST) & (values[:5].max(axis=0) < LIGHTEST)


def _trust(errors: Array, valid: Array) -> Array:
    """Near 0 under a logo or a caption."""
    return valid / (1 + np.square(errors / (30 * least_squares.median(errors[:, :GLANCE], valid[:, :GLANCE]) + 0.2)))
