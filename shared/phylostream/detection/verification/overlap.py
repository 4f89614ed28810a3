"""Decide from the pixels whether two images show one picture. The posterior proposes, and this decides."""

from dataclasses import dataclass, replace

import numpy as np

from phylostream.detection.verification.agreement import (
    CLEAR_TEXTURE,
    MAX_SHIFT,
    MIN_AGREEING,
    MIN_CORRELATION,
    MIN_PARALLAX,
    MIN_PHOTO_SHARE,
    SAME_DETAIL,
    SAME_SHAPES,
    agreeing_tiles,
    backdrops_agree,
    displaced_share,
    graphic_agreement,
    photo_agreement,
    softness,
)
from phylostream.detection.verification.documents import say_different_things
from phylostream.detection.verification.keypoint_pairs import Pairs, Proposal, is_plausible
from phylostream.detection.verification.templates import is_another_post, pictured
from phylostream.detection.verification.tiles import Tiles, compare_tiles
from phylostream.detection.verification.view import View
from phylostream.detection.verification.warps import Warp, project
from phylostream.geometry import Affine, Array

MIN_OVERLAP = 0.3  # of the smaller image; a sliver may be one's top caption lying on the other's bottom one
MIN_PHOTO_AGREEMENT = 0.5  # retouching, logos and captions may take the rest
PARALLAX_PENALTY = 0.5  # added to that for keypoints that are all displaced; a flat backdrop agrees between shots
MAX_PARALLAX = 0.5
# Without a photograph to go by, nearly all must agree, over most of one image.
MIN_GRAPHIC_AGREEMENT, MIN_GRAPHIC_OVERLAP = 0.94, 0.6
MAX_DOCUMENT_PHOTO = 0.25  # of what agrees between two pages; with more, they are two posts of a photograph
UNRELATED_CORRELATION = 0.4
CHANGED_BELOW = 0.25  # the usual correlation, for a tile of which a part was replaced
LETTER_TEXTURE, LETTER_RATIO = 14.0, 2.5  # lettering has more detail than this, and than this many times what it covers
BLEND_AGREEMENT = 0.6  # when this much is photograph and agrees, other light and shade are a second one blended in

# A copy that is blurred, noisy, tilted or much covered gets a second look, from further off. There it need agree
# less, but nearly nothing may be out of place.
MIN_WORN_INLIERS, MIN_ALIKE = 7, 0.12  # it takes this many keypoints, or this share of the tiles
BENT_SHARE = 0.2
COARSE_AREA = 10_000
MIN_WORN_AGREEMENT = 0.26
MAX_COARSE_DISPLACED, MAX_COARSE_SHIFT = 0.075, 0.21
EXACT_SHIFT, EXACT_LEEWAY = 0.08, 0.25  # no second shot lines up this well; an overlay's edges can pass for parallax
MAX_FINE_DISPLACED, MAX_FINE_PARALLAX = 0.1, 0.06
SCAN_AGREEMENT, SCAN_ALLOWANCE = 0.85, 0.1  # two scans of one print agree nearly everywhere from afar, but are bent
USUAL_SOFTNESS, SOFTNESS_ALLOWANCE = 0.15, 0.9  # for each unit of `softness`, since blur moves detail too


@dataclass(frozen=True, eq=False)
class Overlap:
    """What two images have in common."""

    warp: Warp  # from the first view to the second
    affine: Affine  # the nearest to that
    agreement: float
    likeness: float  # the mean correlation of the tiles with detail
    agreeing: Array  # (tiles, 2), the centres of the tiles that agree, in the first view
    differing: Array  # and of those that show different things
    replaced: Array  # those that differ even in part, and do not look like lettering in either image
    tile_area: float
    is_worn: bool = False  # whether it took the second look

    @classmethod
    def of(cls, tiles: Tiles, agrees: Array, agreement: float) -> "Overlap":
        textured = agrees | (tiles.texture.max(axis=0) > CLEAR_TEXTURE)
        differs = textured & (tiles.correlation < UNRELATED_CORRELATION)
        likeness, centres = float(tiles.correlation[textured].mean()), tiles.centres
        faint, strong = np.sort(tiles.texture, axis=0)
        is_changed = textured & (tiles.correlation < min(MIN_CORRELATION, likeness - CHANGED_BELOW))
        replaced = centres[(differs | is_changed) & (strong < np.maximum(LETTER_TEXTURE, LETTER_RATIO * faint))]
        return cls(
            tiles.warp, tiles.affine, agreement, likeness, centres[agrees], centres[differs], replaced, tiles.area
        )

    @property
    def tile(self) -> float:
        return self.tile_area**0.5

    def reversed(self) -> "Overlap":
        return replace(
            self,
            warp=np.linalg.inv(self.warp),
            affine=np.linalg.inv(self.affine),
            agreeing=project(self.warp, self.agreeing),
            differing=project(self.warp, self.differing),
            replaced=project(self.warp, self.replaced),
            tile_area=self.tile_area * abs(np.linalg.det(self.affine)),
        )

    def box(self) -> Array:
        """The top left and bottom right of what agrees, less the odd tile that agrees by chance."""
        ordered, strays = np.sort(self.agreeing, axis=0), len(self.agreeing) // 50
        return ordered[[strays, -1 - strays]] + self.tile * np.array([[-0.5], [0.5]])

    def covers(self, positions: Array, reach: float = 1.5) -> Array:
        """Which of these complex positions are within `reach` tiles of the centre of one that agrees."""
        return np.abs(positions[:, None] - self.agreeing @ [1, 1j]).min(axis=1) < reach * self.tile


def verify(first: View, second: View, pairs: Pairs, proposal: Proposal) -> Overlap | None:
    """The overlap under a map that is known to within a few pixels, if the two show one picture there."""
    if first.features.opacity and not second.features.opacity:
        first = first.flattened_like(second, proposal.affine)
    elif second.features.opacity and not first.features.opacity:
        second = second.flattened_like(first, np.linalg.inv(proposal.affine))
    tiles = compare_tiles(first.luma, second.luma, proposal.affine, hopeful=len(proposal.points) >= MIN_WORN_INLIERS)
    if tiles is None:
        return None
    if overlap := _judge(first, second, tiles, MIN_PHOTO_AGREEMENT):
        parallax = min(pairs.displaced_share(overlap.warp), MAX_PARALLAX)
        least = MIN_PHOTO_AGREEMENT + PARALLAX_PENALTY * parallax
        overlap = None if overlap.agreement < least or is_another_post(first, second, tiles) else overlap
    # Under perspective, only a part agrees with an affine map.
    is_plausible_copy = len(proposal.points) >= MIN_WORN_INLIERS or (tiles.correlation > SAME_SHAPES).mean() > MIN_ALIKE
    if is_plausible_copy and (not overlap or _is_bent(tiles)):
        worn = _second_look(first, second, pairs.with_perspective(proposal.affine))
        if worn and (not overlap or worn.likeness > overlap.likeness):
            overlap = replace(worn, is_worn=not overlap)
    if overlap and _are_documents(first, second, overlap) and say_different_things(first, second, overlap.warp):
        return None
    return overlap


def contradicts(first: View, second: View, affine: Affine) -> bool:
    """Whether, under this map, the second shows another photograph over most of the first."""
    tiles = compare_tiles(first.luma, second.luma, affine)
    if tiles is None:
        return False
    foreign = first.is_photo(tiles.centres) & (tiles.correlation < UNRELATED_CORRELATION)
    return bool(agreeing_tiles(tiles).sum() < MIN_AGREEING and foreign.sum() * tiles.area > first.luma.size / 3)


def _judge(first: View, second: View, tiles: Tiles, least: float, *, graphics: bool = True) -> Overlap | None:
    """The overlap, if at least this share of its photograph agrees, or nearly all of its graphics."""
    if not is_plausible(tiles.affine) or (agrees := agreeing_tiles(tiles)).sum() < MIN_AGREEING:
        return None
    overlap = len(agrees) * tiles.area / min(first.luma.size, second.luma.size / abs(np.linalg.det(tiles.affine)))
    if overlap < MIN_OVERLAP:
        return None
    if not backdrops_agree(tiles, agrees) and (agrees & pictured(first, second, tiles)).mean() < BLEND_AGREEMENT:
        return None
    photos = _photos(first, second, tiles)
    are_pages = bool(first.features.page and second.features.page)
    if are_pages and not graphics and (agrees & pictured(first, second, tiles)).mean() < MIN_PHOTO_SHARE:
        return None  # from afar, text passes for a photograph
    agreement = photo_agreement(tiles, agrees, photos)
    if agreement < (MIN_PHOTO_AGREEMENT if are_pages else least):
        agreement = graphic_agreement(tiles, agrees, photos, excuse_marks=are_pages)
        if not graphics or agreement < MIN_GRAPHIC_AGREEMENT or overlap < MIN_GRAPHIC_OVERLAP:
            return None
    return Overlap.of(tiles, agrees, agreement)


def _photos(first: View, second: View, tiles: Tiles) -> Array:
    """For each tile, in how many of the two images it is photographic."""
    return np.sum([first.is_photo(tiles.centres), second.is_photo(project(tiles.warp, tiles.centres))], axis=0)


def _is_bent(tiles: Tiles) -> bool:
    """Whether much of the detail is there, but not quite in place."""
    textured = tiles.texture.min(axis=0) > CLEAR_TEXTURE
    return bool((textured & (tiles.correlation > 0) & (tiles.shift > MAX_SHIFT)).sum() > BENT_SHARE * textured.sum())


def _second_look(first: View, second: View, warp: Warp) -> Overlap | None:
    rough = _from_afar(first, second, warp)  # a tilt takes more steps than one comparison allows
    if rough is None or (coarse := _from_afar(first, second, rough.warp)) is None:
        return None
    agrees = agreeing_tiles(coarse)
    shift = np.median(coarse.shift[agrees])
    leeway = EXACT_LEEWAY * (shift < EXACT_SHIFT)
    if shift > MAX_COARSE_SHIFT or displaced_share(coarse) > MAX_COARSE_DISPLACED + leeway:
        return None
    fine = compare_tiles(first.luma, second.luma, coarse.warp, perspective=True)
    leeway = max(leeway / 2, SCAN_ALLOWANCE * (agrees.mean() > SCAN_AGREEMENT))
    if fine is None or _has_parallax(fine, leeway, softness(coarse, agrees)):
        return None
    if is_another_post(first, second, coarse) or is_another_post(first, second, fine):
        return None
    up_close = _judge(first, second, fine, MIN_WORN_AGREEMENT)
    overlaps = filter(None, [up_close, _judge(first, second, coarse, MIN_WORN_AGREEMENT, graphics=False)])
    return max(overlaps, key=lambda overlap: overlap.agreement / overlap.tile**0.3, default=None)


def _from_afar(first: View, second: View, warp: Warp) -> Tiles | None:
    tiles = compare_tiles(first.luma, second.luma, warp, area=COARSE_AREA, perspective=True)
    return tiles if tiles and is_plausible(tiles.affine) and agreeing_tiles(tiles).sum() >= MIN_AGREEING else None


def _has_parallax(tiles: Tiles, allowance: float, coarse_softness: float) -> bool:
    if not (alike := tiles.correlation > UNRELATED_CORRELATION).any():
        return False
    allowance = SOFTNESS_ALLOWANCE * max(0, max(softness(tiles, alike), coarse_softness) - USUAL_SOFTNESS) + allowance
    moved = (tiles.correlation > SAME_DETAIL) & (tiles.parallax > MIN_PARALLAX) & (tiles.texture[0] > CLEAR_TEXTURE)
    return bool(
        moved.sum() > (MAX_FINE_PARALLAX + allowance) * alike.sum()
        or displaced_share(tiles) > MAX_FINE_DISPLACED + allowance
    )


def _are_documents(first: View, second: View, overlap: Overlap) -> bool:
    if not (first.features.page and second.features.page):
        return False
    pictured = first.is_picture(overlap.agreeing) & second.is_picture(project(overlap.warp, overlap.agreeing))
    return bool(pictured.mean() < MAX_DOCUMENT_PHOTO)
