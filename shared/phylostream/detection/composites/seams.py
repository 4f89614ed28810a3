"""Find the straight seams round what two images share. One may part the panels of a collage."""

import cv2
import numpy as np

from phylostream.detection.verification.overlap import Overlap
from phylostream.detection.verification.view import View
from phylostream.detection.verification.warps import bounds, box_area, inside, project
from phylostream.geometry import Array, corners, transform

MIN_BEYOND = 0.1  # of the image's width or height; a panel is no thinner
NOISE = 2.0
REACH = 3  # pixels on each side of a line that its sharpness reads
# A line's sharpness is the mean logarithm of how much more the rows change there than beside it. Photographs have
# straight edges too, so far from where the other image ends a line must be sharper to count.
NEAR_SHARPNESS, FAR_SHARPNESS = 0.4, 1.3
CUT_SHARPNESS, UNCUT_SHARE = 0.6, 0.45  # the second is of a cut's sharpness, which the other image may have there
DIFFERS = 0.25  # of what both images have beyond a line, for it to be a cut even if both have the line
CUT_REACH = 6  # reads past a thin gutter
SMOOTHING, SMOOTHED_SHARPNESS = 15, 0.5
MIN_PANEL = 0.25  # of the image's width or height, beyond a seam that no other image vouches for
PANEL_SHARE = 0.75  # of each image; if both show more than this shares, neither is a plain crop of the other
BORDER = 10  # pixels round the other image's frame, in which to look for its edge


def find_seams(first: View, second: View, overlap: Overlap) -> Array:
    """Shape (2, 4, 3): each image's seam on each side, as a line (a, b, c) in the first image.

    ax + by + c > 0 on its far side, so nothing lies beyond a line of zeros. The edge of a frame is a seam too.
    """
    theirs = _seams_in(second, first, overlap.reversed())
    return np.array([_seams_in(first, second, overlap), theirs @ overlap.affine])


def find_cuts(view: View, other: View, overlap: Overlap) -> Array:
    """Shape (cuts, 3): the seams in `view` at which the shared picture was surely cut off, as lines like those above.

    The picture's own straight edges are not among them, since the other image has those too.
    """
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    theirs = cv2.warpPerspective(other.luma, overlap.warp, view.size, None, flags, cv2.BORDER_REPLICATE)
    outline = bounds(project(np.linalg.inv(overlap.warp), corners(other.size)))
    box, cuts, in_photo = overlap.box(), [], other.is_picture(project(overlap.warp, overlap.differing))
    for axis, (image, other_image) in enumerate([(view.luma, theirs), (view.luma.T, theirs.T)]):
        rows = slice(max(0, int(box[0, 1 - axis])), int(box[1, 1 - axis]) + 1)
        alongside = inside(overlap.differing[:, [1 - axis]], box[:, [1 - axis]])
        for end, outward in enumerate((-1, 1)):
            first, last = sorted([box[end, axis] - outward * overlap.tile, outline[end, axis] + outward * 2])
            lines, sharpness = _sharpness(image[rows], int(first), int(last) + 1, CUT_REACH)
            _, theirs_too = _sharpness(other_image[rows], int(first), int(last) + 1, CUT_REACH)
            beyond = alongside & (outward * (overlap.differing[:, axis] - lines[:, None]) > 0)
            depth = np.abs(np.clip(outline[end, axis], 0, image.shape[1]) - lines)
            room = np.maximum(depth, overlap.tile) * np.ptp(box[:, 1 - axis]) / overlap.tile_area
            differs, is_other_photo = beyond.sum(axis=1) / room, (beyond & in_photo).sum(axis=1) > DIFFERS * room
            is_new = (theirs_too < UNCUT_SHARE * sharpness) & ((depth < 1.5 * overlap.tile) | (differs > DIFFERS / 2))
            is_cut = (sharpness > CUT_SHARPNESS) & (is_new | is_other_photo)
            if is_cut.any():
                cuts.append([*outward * np.eye(2)[axis], -(outward * lines[is_cut]).min()])
    return np.array([*cuts, *_cuts_at_frame(view, other, overlap), *_cuts_beyond(view, outline)]).reshape(-1, 3)


def _cuts_beyond(view: View, outline: Array) -> list[Array]:
    """Seams right across the image, beyond the other's frame. A crop of a source can lie well inside its panel."""
    cuts = []
    for axis, image in enumerate([view.luma, view.luma.T]):
        margin, length = MIN_PANEL * image.shape[1], image.shape[1]
        for outward, first, last in [(-1, margin, outline[0, axis]), (1, outline[1, axis], length - margin)]:
            if first < last and len(image) >= 3:
                found = [_sharpness(part, int(first), int(last), CUT_REACH) for part in np.array_split(image, 3)]
                lines, thirds = found[0][0], np.array([sharpness for _, sharpness in found])
                if (is_cut := (thirds.mean(axis=0) > FAR_SHARPNESS) & (thirds.min(axis=0) > CUT_SHARPNESS)).any():
                    cuts.append(np.append(outward * np.eye(2)[axis], -(outward * lines[is_cut]).min()))
    return cuts


def _cuts_at_frame(view: View, other: View, overlap: Overlap) -> list[Array]:
    """Where the other image's own edge is to be seen, at whatever angle it lies."""
    scale = abs(np.linalg.det(overlap.affine)) ** -0.5
    to_sheet = np.array([[scale, 0, BORDER], [0, scale, BORDER], [0, 0, 1]])
    frame = transform(to_sheet, other.frame)
    if (frame[1] > 4 * max(view.size)).any():
        return []
    size = np.rint(frame[1] + BORDER).astype(int).tolist()
    sheet = cv2.warpPerspective(view.luma, to_sheet @ overlap.warp, size, borderMode=cv2.BORDER_REPLICATE)
    shown = transform(to_sheet, overlap.reversed().box()).astype(int)
    shares = box_area(overlap.box()) / view.luma.size, box_area(overlap.reversed().box()) / other.luma.size
    cuts, is_suspect = [], max(shares) < PANEL_SHARE
    for axis, image in enumerate([sheet, sheet.T]):
        strip = image[max(0, shown[0, 1 - axis]) : shown[1, 1 - axis] + 1]
        for edge, outward in zip(frame[:, axis], (-1, 1), strict=True):
            if _is_cut_at(strip, round(edge), is_suspect):
                cuts.append(outward * np.append(np.eye(2)[axis], -edge) @ to_sheet @ overlap.warp)
    return cuts


def _is_cut_at(strip: Array, column: int, is_suspect: bool) -> bool:
    """Between two rough textures, a cut shows only once they are smoothed along it."""
    if _sharpness(strip, column - 1, column + 2)[1].max(initial=0) > CUT_SHARPNESS:
        return True
    if not (is_suspect and strip.size):
        return False
    smoothed = cv2.blur(np.ascontiguousarray(strip), (1, SMOOTHING))
    return bool(_sharpness(smoothed, column - 1, column + 2, CUT_REACH)[1].max(initial=0) > SMOOTHED_SHARPNESS)


def _seams_in(view: View, other: View, overlap: Overlap) -> Array:
    """The nearest on each side."""
    tile, (start, end), found = overlap.tile_area**0.5, overlap.box(), np.zeros((4, 3))
    outline = transform(np.linalg.inv(overlap.affine), corners(other.size))
    near_start, near_end = outline.min(axis=0) - tile / 2, outline.max(axis=0) + tile / 2
    for axis, image in enumerate([view.luma, view.luma.T]):
        strip, margin = image[max(0, int(start[1 - axis])) : int(end[1 - axis]) + 1], MIN_BEYOND * image.shape[1]
        for outward, first, last in [(-1, margin, start[axis] + tile), (1, end[axis] - tile, image.shape[1] - margin)]:
            if first >= last:
                continue
            lines, sharpness = _sharpness(strip, int(first), int(last))
            near = (lines > near_start[axis]) & (lines < near_end[axis])
            if len(seams := outward * lines[sharpness > np.where(near, NEAR_SHARPNESS, FAR_SHARPNESS)]):
                found[2 * axis + (outward > 0)] = *outward * np.eye(2)[axis], -seams.min()
    return found


def _sharpness(strip: Array, first: int, last: int, reach: int = REACH) -> tuple[Array, Array]:
    """The columns in a range, and how sharp a vertical line at each is."""
    first = max(first, reach)
    part = strip[:, first - reach : max(0, last + reach)].astype(np.float32)
    if not len(part) or part.shape[1] <= 2 * reach:
        return np.empty(0, int), np.empty(0)
    steps = np.abs(part[:, 2:] - part[:, :-2]) + NOISE  # over two pixels, since resampling smears a seam
    aside = reach - 1
    sharpness = np.log(2 * steps[:, aside:-aside] / (steps[:, : -2 * aside] + steps[:, 2 * aside :])).mean(axis=0)
    return first + np.arange(len(sharpness)), sharpness
