"""Weigh the tiles of an overlap. Agreement must be in the picture, and not only in what was put on or round it."""

import numpy as np

from phylostream.detection.verification.tiles import Tiles
from phylostream.geometry import Array

# A tile agrees if its detail correlates and lies in the very same place. Another shot of a scene has parallax.
MIN_CORRELATION, MAX_SHIFT = 0.7, 0.3
MIN_TEXTURE = 0.3  # grey levels, below which a tile cannot agree
CLEAR_TEXTURE = 2.0  # and below which compression may have wiped its detail out
LETTER_TEXTURE = 5.0  # above which the detail may be lettering, which also shifts the tone
MIN_AGREEING = 6

MIN_PHOTO_SHARE = 0.08  # of the overlap, that must be photograph and agree; more than an avatar or a badge
EDGE_WEIGHT = 0.25  # banners, frames and logos keep to the edges
# What a tile that does not agree counts against, where one that agrees counts 1 in favour.
COVERED = 0.2  # a photograph in one image, and graphic in the other
OVERLAID = 0.3  # light and dark fall alike, but one image has far more detail, such as a watermark
FOREIGN = 1.4  # even light and dark differ
FOREIGN_SMOOTH = 2.5  # and neither has detail there, as what is pasted in would have
DISPLACED = 5.0  # the very same detail has moved on its own, as between two shots from nearly one spot
SAME_DETAIL, MIN_PARALLAX = 0.85, 0.27
OVERLAY_RATIO = 2.5
MAX_MARKED = 0.7  # tiles, for each that agrees
DISPLACED_GAIN = 0.1  # in correlation
SAME_SHAPES = 0.55  # a correlation

FAINT_TONE, TONE_TOLERANCE, OVERLAY_TONE_TOLERANCE = 2, 14, 35  # grey levels
FOREIGN_SHAPES = 0.4
MIN_BACKDROP = 0.62  # a strong colour filter can bring a true copy down to about this
# Any two sets of stripes correlate, and from afar lines of text are stripes.
MIN_PHOTO_GRAIN, MIN_GRAPHIC_GRAIN = 0.3, 0.7


def agreeing_tiles(tiles: Tiles) -> Array:
    return (tiles.correlation > MIN_CORRELATION) & (tiles.shift < MAX_SHIFT) & (tiles.texture.min(axis=0) > MIN_TEXTURE)


def backdrops_agree(tiles: Tiles, agrees: Array) -> bool:
    """Equal lettering all over two smooth pictures makes every tile agree, but what lies behind it does not."""
    (ours, shared), (_, theirs) = np.cov(tiles.brightness[:, agrees]) + 1
    shapes = np.median(tiles.envelope_correlation[:, agrees], axis=1).min()
    return bool((shapes + shared / np.sqrt(ours * theirs)) / 2 > MIN_BACKDROP)


def photo_agreement(tiles: Tiles, agrees: Array, photos: Array) -> float:
    """The share of the photograph that agrees. An equal frame or caption counts for nothing, as does a different one.

    `photos` says for each tile in how many of the two images it is photographic.
    """
    weights = _centrality(tiles)
    support = (weights * photos / 2)[agrees].sum()
    if support < max(MIN_AGREEING, MIN_PHOTO_SHARE * weights.sum()):
        return 0.0
    if np.median(tiles.grain_correlation[agrees]) < MIN_PHOTO_GRAIN:
        return 0.0
    textured = tiles.texture.max(axis=0) > CLEAR_TEXTURE
    ratio = tiles.texture[1] / tiles.texture[0]
    overlaid = np.abs(np.log(ratio / np.median(ratio[agrees]))) > np.log(OVERLAY_RATIO)
    lettered = overlaid & (tiles.texture.max(axis=0) > LETTER_TEXTURE)
    foreign = np.where(lettered, _tone_error(tiles, agrees) > OVERLAY_TONE_TOLERANCE, _is_foreign(tiles, agrees))
    if np.median(photos[agrees]) < 1:  # a shared page fixes the tone, and the rim of any picture in it seems to agree
        foreign |= ~textured & _is_off_tone(tiles)
    displaced = textured & (tiles.correlation > SAME_DETAIL) & (tiles.parallax > MIN_PARALLAX)
    kinds, costs = zip(  # the first that applies
        (photos < 2, COVERED * photos * textured),
        (displaced, DISPLACED),
        (foreign & textured, FOREIGN),
        (foreign, FOREIGN_SMOOTH),
        (textured & overlaid, OVERLAID),
        (textured, 1.0),
        strict=True,
    )
    against = np.select(kinds, costs)
    return float(support / (support + (weights * against)[~agrees].sum()))


def graphic_agreement(tiles: Tiles, agrees: Array, photos: Array, *, excuse_marks: bool = False) -> float:
    """The share of everything that agrees, for drawings, pages and silhouettes.

    Plain areas count too: one frame round two smooth pictures differs only there. With `excuse_marks`, the
    tiles in which one image has something drawn on it do not.
    """
    differs = ~agrees & (_is_foreign(tiles, agrees) | _is_off_tone(tiles) | (tiles.texture.max(axis=0) > CLEAR_TEXTURE))
    if (differs & (photos == 2)).sum() > max(MIN_AGREEING / 2, (agrees & (photos == 2)).sum()):
        return 0.0  # the same page round another photograph
    if np.median(tiles.grain_correlation[agrees]) < MIN_GRAPHIC_GRAIN:
        return 0.0
    if excuse_marks:
        richer = (tiles.texture > np.maximum(tiles.texture[::-1], CLEAR_TEXTURE)) & differs
        marked = richer[richer.sum(axis=1).argmax()]
        differs &= ~marked | (marked.sum() > MAX_MARKED * agrees.sum())
    weights = _centrality(tiles)
    return float(weights[agrees].sum() / weights[agrees | differs].sum())


def displaced_share(tiles: Tiles) -> float:
    """Of the tiles whose detail is to be found in the other image, the share that have it a few pixels away.

    The outermost are left out, since moving them away from a frame improves them too.
    """
    found = (tiles.correlation_nearby > MIN_CORRELATION) & tiles.inner(np.ones(len(tiles.centres), bool))
    return float((found & (tiles.correlation_nearby > tiles.correlation + DISPLACED_GAIN)).sum() / max(1, found.sum()))


def softness(tiles: Tiles, agrees: Array) -> float:
    """The logarithm of how much more detail one image has than the other."""
    return float(abs(np.median(np.log(tiles.texture[0] / tiles.texture[1])[agrees])))


def _centrality(tiles: Tiles) -> Array:
    spread = (tiles.centres - tiles.centres.min(axis=0)) / (np.ptp(tiles.centres, axis=0) + 1e-9)
    return 1 - (1 - EDGE_WEIGHT) * np.abs(2 * spread - 1).max(axis=1) ** 2


def _is_foreign(tiles: Tiles, agrees: Array) -> Array:
    """Where even light and dark, or the broad shapes, differ."""
    return (_tone_error(tiles, agrees) > TONE_TOLERANCE) | (tiles.envelope_correlation.max(axis=0) < FOREIGN_SHAPES)


def _is_off_tone(tiles: Tiles) -> Array:
    """Where brightness strays from the curve that most tiles follow, however faintly."""
    curve = np.vander(tiles.brightness[0] / 255, 3)
    errors = np.abs(tiles.brightness[1] - curve @ np.linalg.lstsq(curve, tiles.brightness[1])[0])
    return errors > FAINT_TONE + 3 * np.median(errors)


def _tone_error(tiles: Tiles, agrees: Array) -> Array:
    """How much lighter or darker each tile is than the change of tone in the agreeing ones explains."""
    means, deviations = (
        tiles.brightness[:, agrees].mean(axis=1),
        tiles.brightness[:, agrees].std(axis=1) + TONE_TOLERANCE,
    )
    ours, theirs = (tiles.brightness - means[:, None]) / deviations[:, None]
    return np.abs(ours - theirs) * deviations.min()
