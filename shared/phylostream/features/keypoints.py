"""Choose and describe the keypoints that a copy is likeliest to share, best first."""

from dataclasses import dataclass

import cv2
import numpy as np

from phylostream.features.descriptors import REACH, describe, orient
from phylostream.features.graphics import graphic_degree, paper_map
from phylostream.features.scale_space import SMALLEST_OCTAVE, Blobs, build_pyramid, find_blobs
from phylostream.geometry import Array
from phylostream.imaging.decoding import Picture, decode

WORKING_AREA = 96_000  # pixels; more finds smaller crops, and costs time in proportion
MAX_ENLARGEMENT = 2.5
MAX_SIDE = 2048
KEYPOINTS = 224

# A blob's worth is its contrast, adjusted by these.
SCALE_POWER = 0.25  # large blobs survive shrinking and blurring
GRAPHIC_DISCOUNT = 0.93  # lettering has the highest contrast, and says the least about the picture
WHOLLY_GRAPHIC = 1.4  # the degree that takes the whole discount
CROWDING_POWER = 0.6  # spreads keypoints, so that any crop keeps some
CROWD_CELLS = 25


@dataclass(frozen=True, eq=False)
class Keypoints:
    positions: Array  # complex, x + iy
    axes: Array  # complex: the modulus is the scale and the argument the orientation
    descriptors: Array  # (keypoints, 128)
    paper: Array  # the `paper_map` that they were chosen by


def read_luma(data: bytes, backdrop: str = "white") -> tuple[Array, Picture]:
    """A file's luma at the working size, and the picture that it was shrunk from."""
    picture = decode(data, "L", longest=round((2 * WORKING_AREA) ** 0.5), backdrop=backdrop)
    return to_working_size(picture.pixels), picture


def to_working_size(luma: Array) -> Array:
    """Shrunk to the working area, if it is larger."""
    return _rescale(luma, at_most=1)


def find_keypoints(luma: Array, most: int = KEYPOINTS) -> Keypoints:
    """Keypoints in the pixels of `luma`. A picture with no texture has none."""
    working = _rescale(luma, at_most=MAX_ENLARGEMENT)
    paper = paper_map(working)
    nothing = Keypoints(np.empty(0, complex), np.empty(0, complex), np.empty((0, 128), np.float32), paper)
    if min(working.shape) < SMALLEST_OCTAVE:
        return nothing
    pyramid = build_pyramid(working)
    blobs = find_blobs(pyramid)
    if not len(blobs.scale):
        return nothing
    worth = _worth(blobs, working, paper)
    best = np.argsort(-worth, kind="stable")[:most]
    blobs = blobs[best]
    axes, clarity = orient(pyramid, blobs)
    descriptors = describe(pyramid, blobs, axes)
    # A close call between two orientations may go the other way in a copy.
    order = np.argsort(-worth[best] * np.minimum(0.5 + 2 * clarity, 1), kind="stable")
    across, down = luma.shape[1] / working.shape[1], luma.shape[0] / working.shape[0]
    positions = (blobs.position.real + 0.5) * across - 0.5 + 1j * ((blobs.position.imag + 0.5) * down - 0.5)
    return Keypoints(positions[order], axes[order] * across, descriptors[order], paper)


def _worth(blobs: Blobs, luma: Array, paper: Array) -> Array:
    rows, columns = luma.shape
    x, y = blobs.position.real.clip(0, columns - 1), blobs.position.imag.clip(0, rows - 1)
    margin = np.minimum(np.minimum(x, columns - 1 - x), np.minimum(y, rows - 1 - y))
    inside = np.minimum((margin + 1) / (REACH * blobs.scale), 1)
    graphic = np.minimum(graphic_degree(paper, np.column_stack([x / columns, y / rows])) / WHOLLY_GRAPHIC, 1)
    worth = blobs.contrast * blobs.scale**SCALE_POWER * inside * (1 - GRAPHIC_DISCOUNT * graphic**2)

    side = (luma.size / CROWD_CELLS) ** 0.5
    cell = (y // side) * columns + x // side
    order = np.lexsort((-worth, cell))
    better_in_cell = np.arange(len(order)) - np.searchsorted(cell[order], cell[order])
    worth[order] /= (1 + better_in_cell) ** CROWDING_POWER
    return worth


def _rescale(luma: Array, at_most: float) -> Array:
    rows, columns = luma.shape
    scale = min((WORKING_AREA / luma.size) ** 0.5, MAX_SIDE / max(rows, columns), at_most)
    if abs(scale - 1) < 0.1:
        return luma
    size = max(1, round(columns * scale)), max(1, round(rows * scale))
    # Averaging by area is slow, and needed only where pixels would otherwise be skipped.
    return cv2.resize(luma, size, interpolation=cv2.INTER_AREA if scale < 0.55 else cv2.INTER_LINEAR)
