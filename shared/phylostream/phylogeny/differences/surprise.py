"""How much more two superposed copies differ at each pixel than they usually do."""

from dataclasses import dataclass

import cv2
import numpy as np

from phylostream.geometry import Affine, Array
from phylostream.phylogeny.align.tracking import scale_of
from phylostream.phylogeny.decode.decoded import DecodedImage
from phylostream.phylogeny.differences.superposition import Superposition

DETAIL = 7  # pixels: the width of the blur whose removal leaves the detail
GAIN_REACH = 13  # pixels over which a filter's local gain is taken to be constant
TEXTURED = 4.0  # the least energy of detail, in levels², that says anything about gain or alignment
# However alike two copies are, this much may be an error of measurement.
LEAST_NOISE, LEAST_SLIP, LEAST_DRIFT = 0.2, 0.003, 40.0
# Each trades faint changes that are found for candidates that must be looked at.
SURPRISING_DETAIL, SURPRISING_FINE_DETAIL = 9.0, 14.0
FINE_SIDE = 2100  # the most pixels a side that are searched for small changes
FINE_FROM = 3  # times the overview's resolution; with less, the overview shows all that there is
FINE_CELL = 4
USUAL = ("flat_noise", "slip", "unevenness", "drift")

_BOX = np.ones((5, 5), np.uint8)


@dataclass(frozen=True)
class Noise:
    """What two copies usually differ by."""

    flat: float  # the energy of the residual detail where there is no detail
    slip: float  # what that grows by, as a share of the detail's energy; near 1 if they are not aligned
    unevenness: float  # how much the gain of detail varies from place to place


@dataclass(frozen=True, eq=False)
class Surprise:
    """Maps the size of the view, in which 1 is just worth a look."""

    detail: Array
    level: Array
    fine: Array | None  # from the full resolution, if that was searched
    noise: Noise
    drift: float  # the usual energy of the residual itself

    @property
    def usual(self) -> list[float]:
        """What is named in USUAL, on scales that suit a network."""
        noise = self.noise
        return np.log([noise.flat + 0.05, noise.slip + 0.001, noise.unevenness + 0.005, self.drift + 0.2]).tolist()


def surprise(laid: Superposition, fine: Array | None = None) -> Surprise:
    new = laid.new[0].astype(np.float32)
    left_over = [plane - cv2.blur(plane, (DETAIL, DETAIL)) for plane in laid.residual]
    new_detail = new - cv2.blur(new, (DETAIL, DETAIL))
    old_detail = new_detail - left_over[0]
    products = [cv2.blur(first * second, (3, 3)) for first, second in _pairings(old_detail, new_detail)]
    colour = cv2.blur(np.square(left_over[1]) + np.square(left_over[2]), (3, 3))
    colour_edges = cv2.morphologyEx(cv2.addWeighted(laid.old[1], 0.5, laid.old[2], -0.5, 128), cv2.MORPH_GRADIENT, _BOX)
    # Chroma is stored coarsely, so its edges are forgiven more.
    unexplained_colour = np.maximum(0.4 * colour - 0.03 * np.square(colour_edges, dtype=np.float32), 0)
    detail, noise = _detail_surprise(products, unexplained_colour, laid.samples)

    energy = np.einsum("cij,cij->ij", laid.residual, laid.residual)
    drift = _quantile(energy.take(laid.samples), 0.45)
    level = energy / (
        LEAST_DRIFT * (1 + 2 * laid.is_filtered)
        + 45 * drift
        + (0.3 + 12 * noise.slip) * np.minimum(products[0], products[1])
    )
    return Surprise(detail * laid.covered / np.float32(SURPRISING_DETAIL), level, fine, noise, drift)


def fine_surprise(old: DecodedImage, new: DecodedImage, affine: Affine, laid: Superposition) -> Array | None:
    """The surprise in the luma's finest detail, at the resolution of the coarser copy, on the view."""
    level = new.level_for(max(scale_of(affine), 2 * max(new.size) / FINE_SIDE))
    to_view = laid.to_view @ np.linalg.inv(new.to_level(level))
    if scale_of(to_view) * FINE_FROM > 1:
        return None
    height, width = (side // FINE_CELL for side in new.pyramid[level].shape)
    lumas = lumas_together(old, new, affine, level, (0, 0, width * FINE_CELL, height * FINE_CELL))
    details = [
        cv2.subtract(cv2.GaussianBlur(luma, (3, 3), 0), cv2.blur(luma, (DETAIL, DETAIL)), dtype=cv2.CV_32F)
        for luma in lumas
    ]
    products = [
        cv2.resize(first * second, (width, height), interpolation=cv2.INTER_AREA)
        for first, second in _pairings(*details)
    ]
    middle = (FINE_CELL - 1) / 2
    cells_to_view = to_view @ [[FINE_CELL, 0, middle], [0, FINE_CELL, middle], [0, 0, 1]]
    rows, columns = np.divmod(laid.samples, laid.covered.shape[1])
    x, y, _ = np.linalg.inv(cells_to_view) @ [columns, rows, np.ones_like(rows)]
    samples = y.clip(0, height - 1).astype(int) * width + x.clip(0, width - 1).astype(int)
    found, _ = _detail_surprise(products, np.float32(0), samples, least_noise=4 * LEAST_NOISE)
    reach = round(1 / scale_of(cells_to_view))
    peaks = cv2.dilate(found, np.ones((reach | 1, reach | 1), np.uint8))
    pooled = cv2.warpAffine(peaks, cells_to_view[:2], laid.covered.shape[::-1], flags=cv2.INTER_NEAREST)
    return pooled * laid.covered / np.float32(SURPRISING_FINE_DETAIL)


def lumas_together(
    old: DecodedImage, new: DecodedImage, affine: Affine, level: int, window: tuple[int, int, int, int]
) -> tuple[Array, Array]:
    """Both lumas in a window (x, y, width, height) on one level of the new copy's pyramid."""
    x, y, width, height = window
    to_window = np.array([[1, 0, -x], [0, 1, -y], [0, 0, 1]]) @ new.to_level(level) @ affine
    old_level = old.level_for(1.2 / scale_of(to_window))
    between = to_window @ np.linalg.inv(old.to_level(old_level))
    laid = cv2.warpAffine(old.pyramid[old_level], between[:2], (width, height), borderMode=cv2.BORDER_REPLICATE)
    return laid, new.pyramid[level][y : y + height, x : x + width]


def _pairings(old: Array, new: Array) -> list[tuple[Array, Array]]:
    return [(old, old), (new, new), (old, new)]


def _detail_surprise(
    products: list[Array], besides: Array | np.float32, samples: Array, least_noise: float = LEAST_NOISE
) -> tuple[Array, Noise]:
    """The residual detail over its usual size, given the local means of old², new² and old × new.

    Filters and resamplers change the detail's strength, so a gain is allowed, within what is usual for this pair.
    """
    old_energy, new_energy, shared = products
    reach = GAIN_REACH, GAIN_REACH
    gain = (cv2.blur(shared, reach) + 0.5) / (cv2.blur(old_energy, reach) + 0.5)
    energy = np.minimum(old_energy, new_energy)
    energies = energy.take(samples)
    textured = samples[energies >= max(TEXTURED, _quantile(energies, 0.6))]
    usual_gain, unevenness = 1.0, 0.1
    if len(textured) >= 8:
        gains = np.log(gain.take(textured).clip(0.05))
        usual_gain = float(np.exp(middle := _quantile(gains, 0.55)))
        unevenness = _quantile(np.abs(gains - middle), 0.5)
    leeway = 1.08 + min(1.2, 7 * unevenness)
    gain.clip(usual_gain / leeway, usual_gain * leeway, out=gain)
    left = new_energy + gain * (gain * old_energy - 2 * shared) + besides

    flat = max(0.0, _quantile(left.take(samples[energies <= _quantile(energies, 0.5)]), 0.5))
    slip = _quantile(left.take(textured) / new_energy.take(textured), 0.5) if len(textured) >= 8 else 0.02
    expected = (flat + least_noise) + np.float32(max(0.0, slip) + LEAST_SLIP) * cv2.dilate(energy, _BOX[:3, :3])
    return left / expected, Noise(flat, max(0.0, slip), unevenness)


def _quantile(values: Array, share: float) -> float:
    place = int(share * len(values))
    return float(np.partition(values, place)[place])
