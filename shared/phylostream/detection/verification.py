"""Decide from the pixels whether two images show one picture. The posterior proposes, and this decides."""

import functools
from dataclasses import dataclass

import cv2
import numpy as np

from phylostream.detection.registration import is_plausible, propose_maps
from phylostream.detection.tiles import Tiles, compare_tiles
from phylostream.features.extraction import Features
from phylostream.features.graphics import graphic_map
from phylostream.geometry import Affine, Array, resizing, transform

# A tile agrees if its detail correlates and lies in the very same place. Another shot of a scene has parallax.
MIN_CORRELATION, MAX_SHIFT = 0.75, 0.25
MIN_TEXTURE = 0.3  # grey levels, below which a tile cannot agree
CLEAR_TEXTURE = 2.0  # and below which it cannot disagree, since compression wipes out such detail
GRAPHIC = 170  # on the graphic map

# Photographs: the share that must agree, where retouching, logos and captions take the rest.
MIN_AGREEMENT = 0.6
COVERED_WEIGHT = 0.25  # of a tile that is a photograph in one image and graphic in the other
MIN_PHOTO_TILES, MIN_PHOTO_SHARE = 10, 0.08  # so that an avatar or a badge is not enough

# Drawings, text and silhouettes: nearly all must agree, over most of one image.
MIN_GRAPHIC_AGREEMENT, MIN_GRAPHIC_OVERLAP, MIN_GRAPHIC_TILES = 0.9, 0.6, 6
TONE_TOLERANCE = 20  # grey levels


class View:
    """An image's preview, decoded when first needed. Maps between views are in the previews' pixels."""

    def __init__(self, features: Features) -> None:
        self.features = features

    @functools.cached_property
    def luma(self) -> Array:
        return self.features.luma()

    @functools.cached_property
    def graphic(self) -> Array:
        return cv2.blur(graphic_map(self.luma), (15, 15)) > GRAPHIC

    @functools.cached_property
    def to_full_size(self) -> Affine:
        return resizing(self.luma.shape[::-1], self.features.size)

    def is_graphic(self, points: Array) -> Array:
        x, y = np.clip(points, 0, np.array(self.luma.shape[::-1]) - 1).astype(int).T
        return self.graphic[y, x]


@dataclass(frozen=True, eq=False)
class Overlap:
    """What two copies have in common."""

    affine: Affine  # from the first view to the second
    agreement: float
    agreeing: Array  # (tiles, 2), the centres of the tiles that agree, in the first view
    tile_area: float


def verify(first: View, second: View) -> tuple[Overlap, int] | None:
    """The overlap of two copies of one picture and their number of matching keypoints, or None if they are not."""
    for affine, inliers in propose_maps(first.features.keypoints, second.features.keypoints):
        if overlap := check_overlap(first, second, affine):
            return overlap, inliers
    return None


def check_overlap(first: View, second: View, affine: Affine) -> Overlap | None:
    """As `verify`, under a map that is known to within a few pixels."""
    tiles = compare_tiles(first.luma, second.luma, affine)
    if tiles is None or not is_plausible(tiles.affine):
        return None
    agrees = (tiles.correlation > MIN_CORRELATION) & (tiles.shift < MAX_SHIFT)
    agrees &= tiles.texture.min(axis=0) > MIN_TEXTURE
    if agrees.sum() < MIN_GRAPHIC_TILES:
        return None
    differs = ~agrees & (tiles.texture.max(axis=0) > CLEAR_TEXTURE)
    graphic = np.array([first.is_graphic(tiles.centres), second.is_graphic(transform(tiles.affine, tiles.centres))])
    smaller_area = min(first.luma.size, second.luma.size / abs(np.linalg.det(tiles.affine)))
    agreement = _photo_agreement(agrees, differs, graphic)
    if agreement < MIN_AGREEMENT:
        agreement = _graphic_agreement(tiles, agrees, differs)
        if agreement < MIN_GRAPHIC_AGREEMENT or len(agrees) * tiles.area < MIN_GRAPHIC_OVERLAP * smaller_area:
            return None
    return Overlap(tiles.affine, agreement, tiles.centres[agrees], tiles.area)


def _photo_agreement(agrees: Array, differs: Array, graphic: Array) -> float:
    """Agreement within the picture alone: an equal frame or caption counts for nothing, and so does a different one."""
    photos = 2 - graphic.sum(axis=0)
    support = (agrees & (photos == 2)).sum()
    if support < max(MIN_PHOTO_TILES, MIN_PHOTO_SHARE * len(agrees)):
        return 0.0
    against = (differs & (photos == 2)).sum() + COVERED_WEIGHT * (differs & (photos == 1)).sum()
    return float(support / (support + against))


def _graphic_agreement(tiles: Tiles, agrees: Array, differs: Array) -> float:
    """Agreement over everything, plain areas included: one frame round two smooth pictures differs only there."""
    ours, theirs = tiles.brightness
    line = np.linalg.lstsq(np.column_stack([ours, np.ones(len(ours))]), theirs)[0]
    against = differs | (~agrees & (np.abs(line[0] * ours + line[1] - theirs) > TONE_TOLERANCE))
    return float(agrees.sum() / (agrees.sum() + against.sum()))
