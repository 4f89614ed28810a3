"""A cheap distance between copies, and the shortlist of pairs that it picks for a full comparison.

An image's *chart* maps its pixels to the unit square that the group's first image filled. Its signature is its
band-passed luma at fixed points of that square. Every save adds noise that later copies inherit, so the distance
between signatures grows along the path between two images in the true tree.
"""

import cv2
import numpy as np

from phylostream.geometry import Affine, Array, transform
from phylostream.phylogeny import fitting
from phylostream.phylogeny.registration import scale_of
from phylostream.phylogeny.specimens import Specimen

POINTS = 3072
GLANCE = 256  # the first points, which are enough to pick a pool from a large group
POOL = 48
BLUR = 1 / 330  # of the square: finer sees more coding noise, and more of what resizing does
UNRELATED = 10.0  # the distance between images with too little in common to tell
FEWEST, MOST = 4, 8  # the shortlist's length, and so the cost of an arrival
DETOUR = 1.35  # an image is worth comparing unless others lead to it by steps this much shorter

# The R2 low-discrepancy sequence, so that every prefix covers the square evenly.
_SITES = (np.outer(np.arange(1, POINTS + 1), [0.7548776662466927, 0.5698402909980532]) + 0.5) % 1
_FIRST, _SECOND = np.triu_indices(13)


class Probe:
    """One image's band, and the ways in which tone, blur and misalignment could change it."""

    def __init__(self, specimen: Specimen, chart: Affine) -> None:
        level = specimen.level_for(BLUR / scale_of(chart) / 0.75)
        self._to_level = specimen.to_level(level)
        spread = BLUR * np.linalg.norm((self._to_level @ np.linalg.inv(chart))[:2, :2], axis=1)
        across, down = np.sqrt((spread**2 - (1 - 0.25**level) / 3).clip(0.1, 100))  # halving blurred it already
        self._fine = cv2.GaussianBlur(specimen.pyramid[level].astype(np.float32), (0, 0), across, sigmaY=down)
        self._chart = chart

    def signature(self, chart: Affine) -> Array:
        """Shape (POINTS,), with NaN where the image does not reach."""
        centre, ring, inside = self._sample(chart)
        return np.where(inside, centre - ring.mean(axis=0), np.nan).astype(np.float16)

    def distances(self, signatures: Array) -> Array:
        """How much of each signature, shape (n, at most POINTS), is left once this image has explained what it can."""
        count = signatures.shape[1]
        centre, (east, south, west, north), inside = self._sample(self._chart, count)
        band, tone = centre - (east + south + west + north) / 4, centre / 128 - 1
        shifted = [self._sample(self._chart, count, offset) for offset in ((1, 0), (-1, 0), (0, 1), (0, -1))]
        right, left, below, above = (middle - ring.mean(axis=0) for middle, ring, _ in shifted)
        x, y = (_SITES[:count].T - 0.5).astype(np.float32)
        slopes = [slope * place for slope in (right - left, below - above) for place in (1, x, y)]
        bend = np.square(east - west) + np.square(south - north)
        blurs = right + left - 2 * band, below + above - 2 * band, east + west - north - south
        columns = np.array([band, band * tone, band * tone**2, bend / 256, *blurs, *slopes])
        # Near strong edges the model's own error is larger than the noise.
        calm = 1 / (1 + (bend / 16 + band**2) / 40)

        targets = signatures.astype(np.float32)
        valid = inside & ~np.isnan(targets)
        targets = np.where(valid, targets, 0)
        products, gram = (columns[_FIRST] * columns[_SECOND]).T, np.empty((len(targets), 13, 13), np.float32)
        errors = np.square(targets - band) * (calm / 8)
        for _ in range(2):
            weights = (
                valid
                * calm
                / (1 + np.square(errors / (8 * fitting.median(errors[:, :GLANCE], valid[:, :GLANCE]) + 0.05)))
            )
            gram[:, _FIRST, _SECOND] = gram[:, _SECOND, _FIRST] = weights @ products
            fitted = fitting.solve(gram, ((weights * targets) @ columns.T)[..., None])[..., 0] @ columns
            errors = np.square(targets - fitted) * calm
        gain = fitting.mean(np.square(fitted), weights) / (fitting.mean(np.square(band), weights) + 1e-6)
        # Flat points say nothing: they agree in any two copies.
        telling = valid * (1.02 - calm) ** np.float32(0.25)
        distances = np.exp(fitting.mean(np.log(errors + 0.004), telling)) / np.sqrt(gain.clip(0.05, 20))
        return np.where(valid.sum(axis=1) > 40, distances.clip(max=UNRELATED), UNRELATED)

    def _sample(
        self, chart: Affine, count: int = POINTS, offset: tuple[int, int] = (0, 0)
    ) -> tuple[Array, Array, Array]:
        """The blurred luma at each site and at four points round it, and whether all five are in the image."""
        to_level = self._to_level @ np.linalg.inv(chart)
        star = BLUR * (np.array([[0, 0], [3, 0], [0, 3], [-3, 0], [0, -3]]) + offset) @ to_level[:2, :2].T
        sites = transform(to_level, _SITES[:count]).astype(np.float32).T
        x, y = sites[:, None] + star.T[..., None].astype(np.float32)
        values = cv2.remap(self._fine, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        margin, (height, width) = 1.5 * np.abs(star).max(), self._fine.shape
        inside = (x[0] > margin) & (x[0] < width - 1 - margin) & (y[0] > margin) & (y[0] < height - 1 - margin)
        return values[0], values[1:], inside


def shortlist(distances: Array, links: Array, lengths: Array) -> Array:
    """Which images to compare an arrival with, given its distance to each, and known distances among them.

    The nearest images are often each other's near copies. The ones that matter are those that the arrival would
    join in a minimum spanning tree: no chain of shorter steps, through `links` of shape (m, 2), leads to them.
    """
    starts, ends, lengths = links.T.ravel(), links[:, ::-1].T.ravel(), np.tile(lengths, 2)
    longest_step, round_about = distances, np.full(len(distances), np.inf)
    for _ in range(3):
        np.minimum.at(round_about, ends, np.maximum(longest_step[starts], lengths))
        longest_step = np.minimum(distances, round_about)
    detour = distances / longest_step
    order = np.lexsort((distances, detour))
    return order[: np.clip(np.count_nonzero(detour < DETOUR), FEWEST, MOST)]
