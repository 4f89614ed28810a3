"""Fit the densities as the paper does (section 3.1): index originals, probe with edited copies, sort the distances."""

import random
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from PIL import Image
from scipy import optimize, stats

from phylostream.detection.densities import Chi, Densities, Density, Normal
from phylostream.detection.search.belief import background
from phylostream.detection.search.index import GROUPS, Hit, Index
from phylostream.errors import PhylostreamError
from phylostream.features.extraction import extract
from phylostream.geometry import Array
from phylostream.imaging.decoding import decode, image_id
from phylostream.imaging.thumbnails import shrunk
from phylostream.synthetic.distortions import DISTORTIONS, distort

MIN_PHOTOS = 20
PROBES = 32  # for each copy
MAX_DISTORTIONS = 4  # in one copy
LONGEST = 640  # pixels; larger photos are decoded smaller before they are edited


@dataclass(frozen=True, eq=False)
class Trial:
    """What the probes of one edited copy found."""

    probes: int
    correct: list[float]  # the distances of the probes whose nearest group was the original's
    incorrect: list[float]  # to the nearest other group, divided by the background
    backgrounds: list[float]


@dataclass(frozen=True)
class Misfit:
    """Kolmogorov-Smirnov distances between the densities and some trials: 0 is a perfect fit, and 1 is none."""

    correct: float
    incorrect: float


class Calibration:
    def __init__(self) -> None:
        self._index = Index()
        self._copies: dict[str, Array] = {}

    def add(self, data: bytes) -> None:
        """Index a photo and make an edited copy of it. Raises `RejectedError` if it cannot be used."""
        photo_id = image_id(data)
        self._index.put(photo_id, photo_id, extract(data).entries)
        rng = random.Random(photo_id)
        photo = shrunk(Image.fromarray(decode(data, longest=LONGEST).pixels), 2 * LONGEST)
        copy = extract(distort(photo, rng.sample(DISTORTIONS, rng.randint(1, MAX_DISTORTIONS)), rng))
        if len(copy.keypoints) >= PROBES:
            self._copies[photo_id] = copy.keypoints["descriptor"][:PROBES].copy()

    def trials(self) -> list[Trial]:
        if len(self._copies) < MIN_PHOTOS:
            raise PhylostreamError(f"calibration needs {MIN_PHOTOS} different photos, and found {len(self._copies)}")
        return [_sort_hits(photo_id, self._index.probe(probes)) for photo_id, probes in sorted(self._copies.items())]


def fit_densities(trials: list[Trial], family: str) -> Densities:
    correct, incorrect = _pooled(trials)
    far = float(np.percentile([value for trial in trials for value in trial.backgrounds], 90))
    return Densities(family, _fit(correct, family), _fit(incorrect, family), far, _fit_hit_rate(trials))


def measure_misfit(densities: Densities, trials: list[Trial]) -> Misfit:
    def distance(density: Density, values: Array) -> float:
        if isinstance(density, Chi):
            return float(stats.kstest(values, stats.chi(density.freedom, scale=density.scale).cdf).statistic)
        return float(stats.kstest(values, stats.norm(density.mode, density.scale).cdf).statistic)

    return Misfit(*map(distance, (densities.correct, densities.incorrect), _pooled(trials)))


def _sort_hits(photo_id: str, probes: list[list[Hit]]) -> Trial:
    correct = [hits[0].distance for hits in probes if hits and hits[0].group_id == photo_id]
    missed = [hits for hits in probes if len(hits) == GROUPS and hits[0].group_id != photo_id]
    backgrounds = [background(hits, np.nan) for hits in missed]
    incorrect = [hits[0].distance / far for hits, far in zip(missed, backgrounds, strict=True)]
    return Trial(len(probes), correct, incorrect, backgrounds)


def _pooled(trials: Iterable[Trial]) -> tuple[Array, Array]:
    correct, incorrect = zip(*((trial.correct, trial.incorrect) for trial in trials), strict=True)
    return np.concatenate(correct), np.concatenate(incorrect)


def _fit(values: Array, family: str) -> Density:
    if family == "normal":
        return Normal(float(values.mean()), float(values.std()))
    # The square of a Chi variable has a Gamma density, whose maximum likelihood SciPy finds directly.
    shape, _, scale = stats.gamma.fit(values**2 + 1e-9, floc=0)
    return Chi(float(2 * shape), float((scale / 2) ** 0.5))


def _fit_hit_rate(trials: list[Trial]) -> tuple[float, float]:
    hits, probes = [len(trial.correct) for trial in trials], [trial.probes for trial in trials]
    fitted = optimize.minimize(
        lambda beta: -stats.betabinom.logpmf(hits, probes, *beta).sum(), [2.0, 2.0], bounds=[(0.5, 50)] * 2
    )
    return float(fitted.x[0]), float(fitted.x[1])
