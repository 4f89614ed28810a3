"""Weigh the tiles of an overlap. Agreement must be in the picture, and not only in what was put on or round it."""

import numpy as np

from phylostream.detection.tiles import Tiles
from phylostream.geometry import Array

# A tile agrees if its detail correlates and lies in the very same place. Another shot of a scene has parallax.
MIN_CORRELATION, MAX_SHIFT = 0.7, 0.3
MIN_TEXTURE = 0.3  # grey levels, below which a tile cannot agree
CLEAR_TEXTURE = 2.0  # and below which compression may have wiped its detail out
MIN_AGREEING = 6

MIN_PHOTO_SHARE = 0.08  # of the overlap, that must be photograph and agree; more than an avatar or a badge
EDGE_WEIGHT = 0.25  # banners, frames and logos keep to the edges
# What a tile that does not agree counts against, where one that agrees counts 1 in favour.
COVERED = 0.2  # a photograph in one image, and graphic in the other
OVERLAID = 0.3  # light and dark fall alike, but one image has far more detail, such as a watermark
FOREIGN, FOREIGN_SMOOTH = 1.4, 1.0  # even light and dark differ
ALIKE_CORRELATION, OVERLAY_RATIO = 0.7, 2.5

TONE_TOLERANCE = 20  # grey levels
# Any two sets of stripes correlate, and from afar lines of text are stripes.
MIN_PHOTO_GRAIN, MIN_GRAPHIC_GRAIN = 0.3, 0.7


def agreeing_tiles(tiles: Tiles) -> Array:
    return (tiles.correlation > MIN_CORRELATION) & (tiles.shift < MAX_SHIFT) & (tiles.texture.min(axis=0) > MIN_TEXTURE)


def photo_agreement(tiles: Tiles, agrees: Array, photos: Array) -> float:
    """The share of the photograph that agrees. An equal frame or caption counts for nothing, as does a different one.

    `photos` says for each tile in how many of the two images it is photographic.
    """
    spread = (tiles.centres - tiles.centres.min(axis=0)) / (np.ptp(tiles.centres, axis=0) + 1e-9)
    weights = 1 - (1 - EDGE_WEIGHT) * np.abs(2 * spread - 1).max(axis=1) ** 2
    support = weights[agrees & (photos == 2)].sum()
    if support < max(MIN_AGREEING, MIN_PHOTO_SHARE * weights.sum()):
        return 0.0
    if np.median(tiles.grain_correlation[agrees]) < MIN_PHOTO_GRAIN:
        return 0.0
    textured = tiles.texture.max(axis=0) > CLEAR_TEXTURE
    if _rest_is_alike(tiles, ~agrees, photos):
        ratio = tiles.texture[1] / tiles.texture[0]
        overlaid = np.abs(np.log(ratio / np.median(ratio[agrees]))) > np.log(OVERLAY_RATIO)
        against = textured * np.where(overlaid, OVERLAID, 1)
    else:
        against = np.where(textured, FOREIGN, FOREIGN_SMOOTH)
    against = np.where(photos == 2, against, COVERED * photos * textured)
    return float(support / (support + (weights * against)[~agrees].sum()))


def graphic_agreement(tiles: Tiles, agrees: Array, photos: Array) -> float:
    """The share of everything that agrees, for drawings, pages and silhouettes.

    Plain areas count too: one frame round two smooth pictures differs only there.
    """
    ours, theirs = tiles.brightness
    gain, offset = np.linalg.lstsq(np.column_stack([ours, np.ones(len(ours))]), theirs)[0]
    off_tone = np.abs(gain * ours + offset - theirs) > TONE_TOLERANCE
    differs = ~agrees & (off_tone | (tiles.texture.max(axis=0) > CLEAR_TEXTURE))
    if (differs & (photos == 2)).sum() > max(MIN_AGREEING / 2, (agrees & (photos == 2)).sum()):
        return 0.0  # the same page round another photograph
    if np.median(tiles.grain_correlation[agrees]) < MIN_GRAPHIC_GRAIN:
        return 0.0
    return float(agrees.sum() / (agrees.sum() + differs.sum()))


def _rest_is_alike(tiles: Tiles, rest: Array, photos: Array) -> bool:
    """Whether light and dark still fall alike where the detail does not agree."""
    for least in (2, 1):
        if (chosen := rest & (photos >= least)).sum() > MIN_AGREEING:
            (ours, shared), (_, theirs) = np.cov(tiles.brightness[:, chosen])
            return bool(shared >= ALIKE_CORRELATION * np.sqrt(ours * theirs))
    return True
