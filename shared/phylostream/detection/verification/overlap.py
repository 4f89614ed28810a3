"""Decide from the pixels whether two images show one picture. The posterior proposes, and this decides."""

import functools
from dataclasses import dataclass

import numpy as np

from phylostream.detection.verification.agreement import (
    MIN_AGREEING,
    agreeing_tiles,
    backdrops_agree,
    graphic_agreement,
    photo_agreement,
)
from phylostream.detection.verification.keypoint_pairs import Pairs, is_plausible
from phylostream.detection.verification.tiles import compare_tiles
from phylostream.features.extraction import Features
from phylostream.features.graphics import graphic_degree
from phylostream.geometry import Affine, Array, Size, resizing, transform

MIN_OVERLAP = 0.3  # of the smaller image; a sliver may be one's top caption lying on the other's bottom one
MIN_PHOTO_AGREEMENT = 0.5  # retouching, logos and captions may take the rest
PARALLAX_PENALTY = 0.5  # added to that for keypoints that are all displaced; a flat backdrop agrees between shots
MAX_PARALLAX = 0.5
# Without a photograph to go by, nearly all must agree, over most of one image.
MIN_GRAPHIC_AGREEMENT, MIN_GRAPHIC_OVERLAP = 0.94, 0.6
UNRELATED_CORRELATION = 0.4


class View:
    """An image's preview, decoded when first needed. Maps between views are in the previews' pixels."""

    def __init__(self, features: Features) -> None:
        self.features = features

    @functools.cached_property
    def luma(self) -> Array:
        return self.features.luma()

    @property
    def size(self) -> Size:
        return self.luma.shape[1], self.luma.shape[0]

    @functools.cached_property
    def to_full_size(self) -> Affine:
        return resizing(self.size, self.features.size)

    def is_photo(self, points: Array) -> Array:
        return graphic_degree(self.features.paper, points / self.size) < 1


@dataclass(frozen=True, eq=False)
class Overlap:
    """What two copies have in common."""

    affine: Affine  # from the first view to the second
    agreement: float
    agreeing: Array  # (tiles, 2), the centres of the tiles that agree, in the first view
    tile_area: float

    def reversed(self) -> "Overlap":
        area = self.tile_area * abs(np.linalg.det(self.affine))
        return Overlap(np.linalg.inv(self.affine), self.agreement, transform(self.affine, self.agreeing), area)

    def box(self) -> Array:
        """The top left and bottom right of what agrees, less the odd tile that agrees by chance."""
        ordered, strays = np.sort(self.agreeing, axis=0), len(self.agreeing) // 50
        return ordered[[strays, -1 - strays]] + self.tile_area**0.5 * np.array([[-0.5], [0.5]])

    def covers(self, positions: Array, reach: float = 1.5) -> Array:
        """Which of these complex positions are within `reach` tiles of the centre of one that agrees."""
        return np.abs(positions[:, None] - self.agreeing @ [1, 1j]).min(axis=1) < reach * self.tile_area**0.5


def verify(first: View, second: View) -> tuple[Overlap, int] | None:
    """The overlap of two copies of one picture and their number of matching keypoints, or None if they are not."""
    pairs = Pairs(first.features.keypoints, second.features.keypoints)
    for affine, inliers in pairs.propose_maps():
        if overlap := _check_overlap(first, second, affine):
            parallax = min(pairs.displaced_share(overlap.affine), MAX_PARALLAX)
            if overlap.agreement >= MIN_PHOTO_AGREEMENT + PARALLAX_PENALTY * parallax:
                return overlap, inliers
    return None


def contradicts(first: View, second: View, affine: Affine) -> bool:
    """Whether, under this map, the second shows another photograph over most of the first."""
    tiles = compare_tiles(first.luma, second.luma, affine)
    if tiles is None:
        return False
    foreign = first.is_photo(tiles.centres) & (tiles.correlation < UNRELATED_CORRELATION)
    return bool(agreeing_tiles(tiles).sum() < MIN_AGREEING and foreign.sum() * tiles.area > first.luma.size / 3)


def _check_overlap(first: View, second: View, affine: Affine) -> Overlap | None:
    """The overlap under a map that is known to within a few pixels, if the pictures agree there."""
    tiles = compare_tiles(first.luma, second.luma, affine)
    if tiles is None or not is_plausible(tiles.affine) or (agrees := agreeing_tiles(tiles)).sum() < MIN_AGREEING:
        return None
    overlap = len(agrees) * tiles.area / min(first.luma.size, second.luma.size / abs(np.linalg.det(tiles.affine)))
    if overlap < MIN_OVERLAP or not backdrops_agree(tiles, agrees):
        return None
    photos = np.sum([first.is_photo(tiles.centres), second.is_photo(transform(tiles.affine, tiles.centres))], axis=0)
    agreement = photo_agreement(tiles, agrees, photos)
    if agreement < MIN_PHOTO_AGREEMENT:
        agreement = graphic_agreement(tiles, agrees, photos)
        if agreement < MIN_GRAPHIC_AGREEMENT or overlap < MIN_GRAPHIC_OVERLAP:
            return None
    return Overlap(tiles.affine, agreement, tiles.centres[agrees], tiles.area)
