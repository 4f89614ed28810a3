"""Find a part that two different pictures have in common, and weigh which of them took it from the other."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from phylostream.detection.composites.seams import find_cuts
from phylostream.detection.verification.agreement import SAME_SHAPES, agreeing_tiles, displaced_share
from phylostream.detection.verification.keypoint_pairs import Pairs, Proposal, is_plausible
from phylostream.detection.verification.overlap import COARSE_AREA, EXACT_SHIFT, Overlap
from phylostream.detection.verification.tiles import Tiles, compare_tiles
from phylostream.detection.verification.view import View
from phylostream.detection.verification.warps import bounds, box_area, box_corners, inside, project
from phylostream.geometry import Affine, Array, transform

MIN_REACH = 20  # pixels round the matching keypoints that are looked at
AMPLE_INLIERS = 10
GLIMPSE, MIN_GLIMPSE = 30, 0.72  # pixels, and a correlation
MIN_SEED, MIN_TILES = 3, 6
MIN_CORRELATION, MIN_GRAIN = 0.84, 0.6  # medians over the part; a pasted part is the very same pixels
MIN_TEXTURE = 1.0  # grey levels
LETTER_TEXTURE = 20.0  # outlined lettering has more than this, and so agrees whatever lies behind it
MAX_ELSEWHERE, CHANCE_SHARE = 0.3, 0.04  # of the part, and of all tiles, that may be alike outside it
MIN_PHOTO = 0.45  # of the part; lettering, logos and emoji are nobody's donor
MAX_DISPLACED, MAX_DISPLACED_KEYPOINTS = 0.1, 0.3  # another shot of the same thing has parallax
MIN_DONOR_SHARE = 0.012
MAX_PART = 0.7  # of the larger image; what spans both, and is no copy, is a shared setting

# Log-odds for each unit of the `clues`; `python -m benchmarks.direction PHOTOS --fit` prints them.
CLUE_WEIGHTS = np.array([2.16, 2.26, 0.68])


@dataclass(frozen=True, eq=False)
class SharedPart:
    overlap: Overlap
    leaning: float  # the log-odds that the first image took it from the second, rather than the other way
    is_certain: bool = False  # whether one of them shows nothing but the part, so that it cannot have taken it
    seconds: float | None = None  # at which it appears in whichever of the two is a clip

    @property
    def box(self) -> Array:
        return self.overlap.box()

    @property
    def other_box(self) -> Array:
        return self.overlap.reversed().box()

    def reversed(self) -> "SharedPart":
        return replace(self, overlap=self.overlap.reversed(), leaning=-self.leaning)


def find_part(first: View, second: View, pairs: Pairs, proposal: Proposal) -> Overlap | None:
    """The region round some matching keypoints in which two images have the very same photograph."""
    if (
        _in_photograph(first, second, proposal.points, proposal.affine).mean() < MIN_PHOTO / 2
        or (tiles := _grown(first, second, proposal)) is None
    ):
        return None
    part = _largest_blob(tiles)
    if not _is_same_photograph(first, second, tiles, part):
        return None
    larger = max(first.luma.size, second.luma.size / abs(np.linalg.det(tiles.affine)))
    if box_area(bounds(tiles.centres[part])) > MAX_PART * larger:
        return None
    whole = compare_tiles(first.luma, second.luma, tiles.warp, area=2 * COARSE_AREA)
    is_exact = np.median(tiles.shift[part]) < EXACT_SHIFT
    if not is_exact and pairs.displaced_share(tiles.warp) > MAX_DISPLACED_KEYPOINTS:
        return None
    return None if whole and _share_more(whole, tiles.centres[part]) else Overlap.of(tiles, part, float(part.mean()))


def _in_photograph(first: View, second: View, points: Array, affine: Affine) -> Array:
    """A thing that was pasted on a plain sky looks like a graphic there, so in a spot the donor alone decides."""
    theirs = transform(affine, points)
    ours_is, theirs_is = first.is_picture(points), second.is_picture(theirs)
    return (ours_is & (theirs_is | second.is_in_spot(theirs))) | (theirs_is & first.is_in_spot(points))


def _grown(first: View, second: View, proposal: Proposal) -> Tiles | None:
    """The tiles round a part, which may reach well beyond its keypoints."""
    box, is_hunch = _widened(bounds(proposal.points)), len(proposal.points) == 1
    tiles = compare_tiles(first.luma, second.luma, proposal.affine, within=box, hopeful=is_hunch)
    for _ in range(2 if len(proposal.points) >= AMPLE_INLIERS else 3):
        if tiles is None or (part := _largest_blob(tiles)).sum() < MIN_SEED or not is_plausible(tiles.affine):
            return None
        tiles = compare_tiles(first.luma, second.luma, tiles.warp, within=_widened(bounds(tiles.centres[part]), 0.4))
    return tiles


def is_promising(first: View, second: View, proposal: Proposal) -> bool:
    """Whether the detail round a lone pair of keypoints is alike too. It is finer than what their descriptors saw."""
    step = max(1, abs(np.linalg.det(proposal.affine)) ** -0.5)
    to_first = np.diag([step, step, 1.0])
    to_first[:2, 2] = proposal.points[0] - step * GLIMPSE / 2
    flags, details = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, []
    for view, affine in [(first, to_first), (second, proposal.affine @ to_first)]:
        patch = cv2.warpAffine(view.luma, affine[:2], (GLIMPSE, GLIMPSE), None, flags, cv2.BORDER_REPLICATE).astype(
            np.float32
        )
        details.append(cv2.GaussianBlur(patch, (0, 0), 1) - cv2.GaussianBlur(patch, (0, 0), 2.5))
    return bool(cv2.matchTemplate(details[0], details[1][1:-1, 1:-1], cv2.TM_CCORR_NORMED).max() > MIN_GLIMPSE)


def weigh(first: View, second: View, overlap: Overlap) -> SharedPart:
    return SharedPart(overlap, float(CLUE_WEIGHTS @ clues(first, second, overlap)))


def clues(first: View, second: View, overlap: Overlap) -> Array:
    """Signs that the first image is the composite, each of which changes sign if the two are swapped:
    the part takes up less of it, has a sharper rim in it, and has more straight cuts round it.

    There are none if it is tiny or cut out in both, for then both may have taken it from elsewhere.
    """
    back = overlap.reversed()
    cuts = [_cuts_round(first, second, overlap), _cuts_round(second, first, back)]
    shares = [
        len(overlap.agreeing) * each.tile_area / view.luma.size for view, each in [(first, overlap), (second, back)]
    ]
    if min(cuts) >= 2 or (min(cuts) and max(cuts) < 2) or max(shares) < MIN_DONOR_SHARE:
        return np.zeros(len(CLUE_WEIGHTS))
    return np.array([np.log(shares[1] / shares[0]), _rim_contrast(first, second, overlap), np.sign(cuts[0] - cuts[1])])


def _cuts_round(view: View, other: View, overlap: Overlap) -> int:
    """How many sides of the part lie along a straight cut that has a picture beyond it."""
    cuts, count = find_cuts(view, other, overlap), set()
    rows, columns = np.nonzero(view.pictures)
    pictured = transform(np.linalg.inv(view.to_cells), np.column_stack([columns, rows]))
    for cut in cuts / np.linalg.norm(cuts[:, :2], axis=1, keepdims=True):
        touches = (overlap.agreeing @ cut[:2] + cut[2]).max() > -2 * overlap.tile
        if touches and (pictured @ cut[:2] + cut[2] > overlap.tile).mean() > 0.05 if len(pictured) else False:
            count.add(round(np.arctan2(cut[1], cut[0]) * 2 / np.pi) % 4)
    return len(count)


def _rim_contrast(first: View, second: View, overlap: Overlap) -> float:
    """The logarithm of how much more the first image changes across the part's rim than the second does."""
    tiles = compare_tiles(first.luma, second.luma, overlap.warp, within=_widened(overlap.box(), 0.2))
    if tiles is None or not (part := _largest_blob(tiles)).any():
        return 0.0
    ours, theirs = tiles.details
    theirs = theirs * np.float32(np.median((tiles.texture[0] / tiles.texture[1])[part]))
    energy, error = (cv2.GaussianBlur(each, (0, 0), 2) for each in (ours**2 + theirs**2, (ours - theirs) ** 2))

    def spread(chosen: Array) -> Array:
        return cv2.resize(tiles.grid(chosen), ours.shape[::-1], interpolation=cv2.INTER_NEAREST)

    square = np.ones((3, 3), np.uint8)
    near = cv2.dilate(spread(part), square, iterations=10)
    same = cv2.morphologyEx(near & (error < 0.3 * energy + 0.5) | spread(part), cv2.MORPH_OPEN, square, iterations=2)
    rim = (cv2.dilate(same, square, iterations=6) > same) & (spread(np.ones_like(part)) > 0)
    if not rim.any():
        return 0.0
    strengths = [cv2.dilate(np.abs(each), square, iterations=2)[rim] + 1 for each in (ours, theirs)]
    return float(np.log(strengths[0] / strengths[1]).mean())


def _is_same_photograph(first: View, second: View, tiles: Tiles, part: Array) -> bool:
    return bool(
        part.sum() >= MIN_TILES
        and is_plausible(tiles.affine)
        and np.median(tiles.correlation[part]) > MIN_CORRELATION
        and np.median(tiles.grain_correlation[part]) > MIN_GRAIN
        and np.median(tiles.texture.min(axis=0)[part]) > MIN_TEXTURE
        and _in_photograph(first, second, tiles.centres[part], tiles.affine).mean() > MIN_PHOTO
        and (np.median(tiles.texture.min(axis=0)[part]) < LETTER_TEXTURE or _is_tall(tiles, part))
        and not first.is_writing(box := bounds(tiles.centres[part]) + tiles.area**0.5 * np.array([[-0.5], [0.5]]))
        and not second.is_writing(bounds(project(tiles.warp, box_corners(box))))
        and not _has_moved(tiles)
    )


def _is_tall(tiles: Tiles, part: Array) -> bool:
    """Whether it is thicker than a line of text, in any direction."""
    return bool(tiles.inner(part).sum() >= MIN_TILES / 2)


def _share_more(whole: Tiles, part: Array) -> bool:
    """Whether the images are alike outside the part too, as two shots of a scene or two pages of one app are."""
    outside = ~inside(whole.centres, bounds(part) + whole.area**0.5 * np.array([[-1], [1]]))
    is_nearly_alike = (whole.correlation > 0.6) & ~agreeing_tiles(whole)
    elsewhere = (outside & agreeing_tiles(whole)).sum() + is_nearly_alike.sum() - CHANCE_SHARE * len(outside)
    return bool(elsewhere > max(3, MAX_ELSEWHERE * (~outside).sum()) or _has_moved(whole))


def _has_moved(tiles: Tiles) -> bool:
    """A few tiles find a likeness nearby by chance."""
    found = (tiles.correlation_nearby > 0.7).sum()
    return bool(displaced_share(tiles) * found > MAX_DISPLACED * found + 0.02 * len(tiles.centres))


def _largest_blob(tiles: Tiles) -> Array:
    blobs = tiles.blobs((agrees := agreeing_tiles(tiles)) | (tiles.correlation > SAME_SHAPES))
    return agrees & (blobs == np.bincount(blobs, agrees).argmax())


def _widened(box: Array, share: float = 0.0) -> Array:
    return box + max(MIN_REACH, share * box_area(box) ** 0.5) * np.array([[-1], [1]])
