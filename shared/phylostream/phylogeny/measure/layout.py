"""Evidence from the whole picture: what the child has that the candidate parent could not have given it.

Edits lose things. Content beyond the parent's edge, colour that it lacks, or scenery where it has a caption
mean that the child came from elsewhere; a flat border or white lettering is only something added.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from phylostream.geometry import Affine, Array, corners, transform
from phylostream.phylogeny import least_squares
from phylostream.phylogeny.columns import in_order
from phylostream.phylogeny.decode.decoded import SKETCH_SIDE, DecodedImage

SIZES = ("luma_left", "chroma_left")  # how much is left unexplained
GEOMETRY = ("scale", "rescaled", "stretched", "skewed", "overhang", "sides_beyond", "sides_flush")
COLUMNS = (
    *("outside", "outside_scenery", "outside_flat", "outside_flatness", "outside_extremes"),
    *("altered", "altered_extremes", "altered_flatness", "altered_texture", "altered_contrast"),
    *("extremes_gained", "extremes_lost", "more_colour", "colour_change"),
    *SIZES,
    *GEOMETRY,
)
SCALE_GAIN = 5  # the column "scale" is compressed beyond a change of about its inverse
GRID = SKETCH_SIDE // 3

_CELLS = np.mgrid[:GRID, :GRID][::-1].reshape(2, -1).T * 3 + 1.0


def measure(pairs: Sequence[tuple[DecodedImage, DecodedImage]], maps: Array) -> Array:
    """Shape (c, COLUMNS), for each (parent, child) and its map from child to parent."""
    between = np.array([parent.to_sketch for parent, _ in pairs]) @ maps
    between = between @ np.linalg.inv([child.to_sketch for _, child in pairs])
    flags, square = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, (SKETCH_SIDE, SKETCH_SIDE)
    warped = [
        cv2.warpAffine(parent.sketch, affine[:2], square, flags=flags, borderMode=cv2.BORDER_REPLICATE)
        for (parent, _), affine in zip(pairs, between, strict=True)
    ]
    (luma, red, blue, extreme), texture = _cells([child.sketch for _, child in pairs])
    (old_luma, old_red, old_blue, old_extreme), old_texture = _cells(warped)
    beyond = np.abs(between[:, :2, :2] @ _CELLS.T + between[:, :2, 2:] - (SKETCH_SIDE - 1) / 2).max(axis=1)
    inside, outside = beyond < SKETCH_SIDE / 2 - 1.5, beyond > SKETCH_SIDE / 2 + 0.5

    level = old_luma / 128
    columns = np.stack([np.ones_like(level), level, level**2, old_red / 64, old_blue / 64], axis=1)
    targets, slack = np.stack([luma, red, blue], axis=1), 1 + np.minimum(texture, old_texture) / 8
    weights = inside / (1 + np.square((luma - old_luma) / 40)) ** 2
    for _ in range(2):
        left = least_squares.regress(columns, targets, weights)[1]
        errors = np.square(left).sum(axis=1) / slack**2
        weights = least_squares.trust(errors, inside, floor=4)
    altered = inside * errors / (errors + 60) * (errors > 20)
    flat, old_flat = 1 / (1 + np.square(texture)), 1 / (1 + np.square(old_texture))
    colour, old_colour = np.abs(red) + np.abs(blue), np.abs(old_red) + np.abs(old_blue)
    gained = (extreme - old_extreme) / 255

    def share(values: Array) -> Array:
        """Of the picture, on a scale that tells one cell from none."""
        return np.arcsinh(values.sum(axis=1))

    geometry = np.array([_geometry(*pair, affine) for pair, affine in zip(pairs, maps, strict=True)])
    measures = {
        "outside": share(outside),
        "outside_scenery": share(outside * (1 - flat) * (extreme < -120)),
        "outside_flat": share(outside * flat),
        "outside_flatness": least_squares.mean(flat, outside),
        "outside_extremes": least_squares.mean(extreme / 255 + 0.5, outside),
        "altered": share(altered),
        "altered_extremes": share(altered * gained),
        "altered_flatness": share(altered * (flat - old_flat)),
        "altered_texture": share(altered * np.log((texture + 2) / (old_texture + 2))),
        "altered_contrast": share(altered * (np.abs(luma) - np.abs(old_luma)) / 64),
        "extremes_gained": share(inside * np.maximum(gained - 0.1, 0)),
        "extremes_lost": share(inside * np.maximum(-gained - 0.1, 0)),
        "luma_left": least_squares.mean(np.log(np.square(left[:, 0]) + 0.05), inside),
        "chroma_left": least_squares.mean(np.log(np.square(left[:, 1:]).sum(axis=1) + 0.05), inside),
        "more_colour": np.log(
            (least_squares.mean(colour, weights) + 0.3) / (least_squares.mean(old_colour, weights) + 0.3)
        ),
        "colour_change": np.log(least_squares.mean(np.abs(red - old_red) + np.abs(blue - old_blue), weights) + 0.05),
        **dict(zip(GEOMETRY, geometry.T, strict=True)),
    }
    return in_order(COLUMNS, measures)


def _cells(sketches: list[Array]) -> tuple[Array, Array]:
    """Each channel's mean about zero, shape (4, c, GRID²), and the luma's standard deviation, in 3×3 cells."""
    stacked = np.concatenate(sketches)
    means = cv2.boxFilter(stacked, cv2.CV_32F, (3, 3))[1::3, 1::3] - np.float32(128)
    squares = cv2.sqrBoxFilter(cv2.extractChannel(stacked, 0), cv2.CV_32F, (3, 3))[1::3, 1::3]
    deviation = np.sqrt(np.maximum(squares - np.square(means[..., 0] + 128), 0))
    return np.ascontiguousarray(means.reshape(len(sketches), -1, 4).transpose(2, 0, 1)), deviation.reshape(-1, GRID**2)


def _geometry(parent: DecodedImage, child: DecodedImage, affine: Affine) -> list[float]:
    outline = transform(affine, corners(child.size)) + 0.5
    overhang = np.concatenate([-outline.min(axis=0), outline.max(axis=0) - parent.size])
    (a, b), (c, d) = affine[:2, :2].tolist()
    across, down = np.hypot(a, c), np.hypot(b, d)
    scale = np.sqrt(across * down)
    overhang /= max(scale, 1)
    return [
        np.arcsinh(SCALE_GAIN * np.log(scale)),
        np.log(abs(np.log(scale)) + 0.001),
        np.log(abs(np.log(across / down)) + 0.001),
        np.log(min(abs(b) + abs(c), abs(a) + abs(d)) / scale + 0.001),
        np.arcsinh(overhang.max()),
        (overhang > 0.7).sum(),
        (np.abs(overhang) <= 0.7).sum(),
    ]
