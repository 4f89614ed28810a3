"""SIFT's detector: blobs, as the extrema of differences of Gaussians.

Lowe, "Distinctive Image Features from Scale-Invariant Keypoints" (2004), sections 3 and 4. It is put together from
OpenCV's filters because `cv2.SIFT` doubles the image and cannot choose among its blobs before it describes them.
"""

import itertools
from dataclasses import dataclass

import cv2
import numpy as np

from phylostream.geometry import Array

LAYERS = 2  # searched in each octave; Lowe's 3 found copies no better
BASE_BLUR = 1.5
SMALLEST_OCTAVE = 14  # pixels on the shorter side
MIN_CONTRAST = 0.3  # grey levels; a tenth of Lowe's, so that fog and night have blobs too
MAX_ELONGATION = 15.0  # ratio of curvatures beyond which a blob is an edge, along which it would slide

_BLURS = BASE_BLUR * 2 ** (np.arange(LAYERS + 3) / LAYERS)
_STEPS = np.sqrt(np.diff(_BLURS**2, prepend=0.5**2))
_KERNELS = [cv2.getGaussianKernel(2 * round(2.7 * step) + 1, step, cv2.CV_32F) for step in _STEPS]
_NEIGHBOURS = np.ones((3, 3), np.uint8)


@dataclass(frozen=True, eq=False)
class Blobs:
    position: Array  # complex, x + iy
    scale: Array  # the Gaussian's deviation, in pixels
    contrast: Array
    octave: Array
    layer: Array

    def __getitem__(self, chosen: Array) -> "Blobs":
        return Blobs(*(values[chosen] for values in vars(self).values()))


def build_pyramid(luma: Array) -> list[Array]:
    """Octaves of shape (LAYERS + 3, rows, columns), each half the size of the one before."""
    octaves: list[Array] = []
    base = cv2.sepFilter2D(luma.astype(np.float32), -1, _KERNELS[0], _KERNELS[0])
    while min(base.shape) >= SMALLEST_OCTAVE:
        octave = np.empty((LAYERS + 3, *base.shape), np.float32)
        octave[0] = base
        for layer in range(1, LAYERS + 2):
            cv2.sepFilter2D(octave[layer - 1], -1, _KERNELS[layer], _KERNELS[layer], dst=octave[layer])
        octaves.append(octave)
        base = octave[LAYERS, ::2, ::2]
    # The last blur is the dearest, and the next octave has it already at half the size.
    for octave, smaller in itertools.pairwise(octaves):
        cv2.pyrUp(smaller[2], dst=octave[-1], dstsize=octave.shape[:0:-1])
    if octaves:
        cv2.sepFilter2D(octaves[-1][-2], -1, _KERNELS[-1], _KERNELS[-1], dst=octaves[-1][-1])
    return octaves


def find_blobs(pyramid: list[Array]) -> Blobs:
    """Every extremum that is not on an edge, located between pixels and layers."""
    found = [_extrema(octave) for octave in pyramid]
    octave = np.repeat(np.arange(len(found)), [len(cubes) for _, cubes in found])
    layer, row, column = np.concatenate([places for places, _ in found], axis=1)
    cube = np.concatenate([cubes for _, cubes in found]).transpose(1, 2, 3, 0)
    peak, plane = cube[1, 1, 1], cube[1]

    dx, dy, ds = (plane[1, 2] - plane[1, 0]) / 2, (plane[2, 1] - plane[0, 1]) / 2, (cube[2, 1, 1] - cube[0, 1, 1]) / 2
    dxx, dyy = plane[1, 2] + plane[1, 0] - 2 * peak, plane[2, 1] + plane[0, 1] - 2 * peak
    dss = cube[2, 1, 1] + cube[0, 1, 1] - 2 * peak
    dxy = (plane[2, 2] + plane[0, 0] - plane[0, 2] - plane[2, 0]) / 4
    determinant = dxx * dyy - dxy**2
    compact = (dxx + dyy) ** 2 * MAX_ELONGATION < (MAX_ELONGATION + 1) ** 2 * determinant

    with np.errstate(all="ignore"):
        shift = ((dxy * dy - dyy * dx) + 1j * (dxy * dx - dxx * dy)) / determinant
        scale = BASE_BLUR * 2 ** (octave + (layer - ds / dss) / LAYERS)
        blobs = Blobs((column + 1j * row + shift) * 2.0**octave, scale, np.abs(peak), octave, layer)
    return blobs[compact & (np.abs(shift) < 1.5) & (dss != 0)]


def _extrema(octave: Array) -> tuple[Array, Array]:
    """The (layer, row, column) of each extremum, and the 3×3×3 differences round it."""
    _, rows, columns = octave.shape
    strength = cv2.absdiff(octave[1:].reshape(-1, columns), octave[:-1].reshape(-1, columns)).reshape(-1, rows, columns)
    searched = strength[1:-1].reshape(-1, columns)
    # Whole images are compared only within a layer; the few survivors are then compared across layers.
    peaks = (searched >= cv2.dilate(searched, _NEIGHBOURS)).reshape(LAYERS, rows, columns)
    peaks[:, :2] = peaks[:, -2:] = peaks[:, :, :2] = peaks[:, :, -2:] = False
    flat, plane = strength.ravel(), rows * columns
    places = np.flatnonzero(peaks) + plane
    heights = flat[places]
    places = places[(heights > MIN_CONTRAST) & (heights >= flat[places - plane]) & (heights >= flat[places + plane])]
    step = np.arange(-1, 2)
    blurs = octave.take(
        places[:, None] + (np.arange(-1, 3)[:, None, None] * plane + step[:, None] * columns + step).ravel()
    )
    cubes = blurs[:, 9:] - blurs[:, :-9]
    highest = np.abs(cubes).max(axis=1) <= flat[places]
    return np.array(np.unravel_index(places[highest], strength.shape)), cubes[highest].reshape(-1, 3, 3, 3)
