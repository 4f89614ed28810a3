"""Tell two documents that share a layout from two copies of one. In a document, one digit or one colour is the point.

A copy may have been marked: ringed, highlighted, blacked out or watermarked. That adds to one image only, and in
another ink or at another size than the writing.
"""

import cv2
import numpy as np

from phylostream.detection.verification.view import View
from phylostream.detection.verification.warps import Warp, nearest_affine
from phylostream.geometry import Array, corners, resizing

BLUR = 0.7  # pixels; evens out how the two were resampled
MIN_INK = 40  # grey levels from the paper
OWN_INK, BARE_PAPER = 0.55, 0.22  # of the strongest ink nearby
NEARBY = np.ones((7, 7), np.uint8)
MIN_STROKE = 3  # pixels
MIN_REWRITTEN, MIN_WRITTEN = 3, 12  # pixels of ink that each has of its own, and that one alone has
MIN_LETTER, MAX_LETTER = 4, 40  # pixels
MIN_WORDS = 8  # blobs of that height, that a document has
SHADING, MAX_SHADED = 6, 0.1  # grey levels from the paper, and the share of a document's blank part that has them
NEW_LETTER = 0.6  # of a blob, that only one has; coarse resampling drops a stroke here and there
SAME_INK = 50  # levels of colour

RECOLOURED = 32  # levels of colour
MIN_REGION, MIN_OUTLINED = 0.001, 0.7  # of the page, and of the region's rim
OUTLINE = 14  # levels of colour


def say_different_things(first: View, second: View, warp: Warp) -> bool:
    """Whether two pages, which agree under this map from afar, differ in their words, figures or colours."""
    ours, theirs, shared = _aligned(first, second, warp)
    return bool(shared[::4, ::4].any()) and (
        _is_rewritten(ours, theirs, shared) or _is_recoloured(ours, theirs, shared)
    )


def _aligned(first: View, second: View, warp: Warp) -> tuple[Array, Array, Array]:
    """Both pages on the coarser one's pixels, and where they overlap."""
    pages = [first.page, second.page]
    sizes = [(page.shape[1], page.shape[0]) for page in pages]
    warp = resizing(second.size, sizes[1]) @ warp @ resizing(sizes[0], first.size)
    scale = abs(np.linalg.det(nearest_affine(warp, corners(sizes[0])))) ** 0.5
    if scale < 1:
        pages, sizes, warp, scale = pages[::-1], sizes[::-1], np.linalg.inv(warp), 1 / scale

    def drawn(image: Array) -> Array:
        return cv2.warpPerspective(image, warp, sizes[0], flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)

    ours, theirs = (cv2.GaussianBlur(page, (0, 0), BLUR * size) for page, size in zip(pages, (1, scale), strict=True))
    shared = cv2.erode(drawn(np.ones(theirs.shape[:2], np.uint8)), NEARBY, borderValue=(0,))
    return ours, cv2.copyTo(drawn(theirs), shared, ours.copy()), shared > 0


def _is_rewritten(ours: Array, theirs: Array, shared: Array) -> bool:
    """Whether each has ink where the other has bare paper, or one has more writing in the document's own ink."""
    (our_ink, our_paper), (their_ink, their_paper) = _ink(ours), _ink(theirs)
    inks, tone = [our_ink, their_ink], our_paper.astype(np.int16) - their_paper
    shared = shared & (np.abs(tone - np.median(tone[::4, ::4][shared[::4, ::4]])) < MIN_INK)  # not under a banner
    blank = shared & (cv2.dilate(our_ink, NEARBY, iterations=3) < MIN_INK)  # beyond the reach of ringing
    if (blank & (our_ink > SHADING)).sum() > MAX_SHADED * blank.sum():
        return False  # a photograph
    common = shared & (np.minimum(*inks) > MIN_INK / 2)
    _, _, blobs, _ = cv2.connectedComponentsWithStats(common.astype(np.uint8))
    heights = blobs[1:, cv2.CC_STAT_HEIGHT]
    if ((heights >= MIN_LETTER) & (heights <= MAX_LETTER)).sum() < MIN_WORDS:
        return False  # a drawing, or a thing on a plain backdrop
    inks[1] = cv2.convertScaleAbs(inks[1], alpha=float(np.median(inks[0][common] / inks[1][common])))
    strongest = cv2.dilate(np.maximum(*inks), NEARBY)
    inked = [shared & (ink > MIN_INK) & (ink > cv2.convertScaleAbs(strongest, alpha=OWN_INK)) for ink in inks]
    bare = [ink < cv2.convertScaleAbs(strongest, alpha=BARE_PAPER) for ink in inks]
    own = [_strokes(inked[0] & bare[1]), _strokes(inked[1] & bare[0])]
    if min(each.sum() for each in own) >= MIN_REWRITTEN:
        return True
    sides = zip((ours, theirs), own, inked, strict=True)
    return any(_is_writing(page, added, ink, inked[0] & inked[1]) for page, added, ink in sides)


def _ink(page: Array) -> tuple[Array, Array]:
    """How far each pixel's brightness is from the paper round it, and that paper's."""
    luma = cv2.cvtColor(page, cv2.COLOR_BGR2GRAY)
    paper = cv2.medianBlur(np.ascontiguousarray(luma[::3, ::3]), 13)
    paper = cv2.resize(paper, luma.shape[::-1], interpolation=cv2.INTER_NEAREST)
    return cv2.absdiff(luma, paper), paper


def _strokes(mask: Array) -> Array:
    """Without its specks."""
    if not mask.any():
        return mask
    _, labels, blobs, _ = cv2.connectedComponentsWithStats(mask.astype(np.uint8))
    return mask & (blobs[:, cv2.CC_STAT_AREA] >= MIN_STROKE)[np.asarray(labels)]


def _is_writing(page: Array, added: Array, inked: Array, common: Array) -> bool:
    """Whether what only this page has is of the size of letters, and in the ink of those that both have."""
    if added.sum() < MIN_WRITTEN or not common.any():
        return False
    _, labels, blobs, _ = cv2.connectedComponentsWithStats(inked.astype(np.uint8))
    is_new = np.bincount(labels[added], minlength=len(blobs)) > NEW_LETTER * blobs[:, cv2.CC_STAT_AREA]
    letters = added & (is_new & (blobs[:, cv2.CC_STAT_HEIGHT] <= MAX_LETTER))[np.asarray(labels)]
    if letters.sum() < max(MIN_WRITTEN, added.sum() / 2):
        return False
    colour = np.median(page[letters], axis=0)
    return bool((np.abs(page[common] - colour).max(axis=1) < SAME_INK / 2).mean() > 0.1)


def _is_recoloured(ours: Array, theirs: Array, shared: Array) -> bool:
    """Whether a region that both outline has another colour, beyond what a filter on the whole would give it."""
    ours, theirs = (page[::2, ::2].astype(np.float32) for page in (ours, theirs))
    shared, square = shared[::2, ::2], np.ones((3, 3), np.uint8)
    edges = [_largest(cv2.morphologyEx(page, cv2.MORPH_GRADIENT, square)) > OUTLINE for page in (ours, theirs)]
    if not (flat := shared & ~edges[0] & ~edges[1]).any():
        return False
    # A filter may take colour away, so the more colourful page predicts the other.
    source, target = sorted((ours, theirs), key=lambda page: -np.ptp(page[flat][::16], axis=1).mean())
    changed = flat & (_largest(np.abs(target - _filtered(source, target, flat))) > RECOLOURED)
    count, labels, blobs, _ = cv2.connectedComponentsWithStats(changed.astype(np.uint8))
    outlined = cv2.dilate((edges[0] & edges[1]).astype(np.uint8), square, iterations=2) > 0
    rim = changed & (cv2.erode(changed.astype(np.uint8), square) == 0)
    rims, shared_rims = (np.bincount(labels[each], minlength=count) for each in (rim, rim & outlined))
    return bool(((blobs[:, cv2.CC_STAT_AREA] > MIN_REGION * shared.sum()) & (shared_rims > MIN_OUTLINED * rims)).any())


def _largest(colours: Array) -> Array:
    return np.maximum(np.maximum(colours[..., 0], colours[..., 1]), colours[..., 2])


def _filtered(source: Array, target: Array, flat: Array) -> Array:
    """The source under the change of brightness, contrast, saturation and cast that suits most of the target."""
    grey = cv2.cvtColor(source, cv2.COLOR_BGR2GRAY)[..., None]
    step = 1 + int(flat.sum()) // 4000
    greys, colours, wanted = (each[flat][::step] for each in (grey, source - grey, target - source))
    casts = [np.broadcast_to(cast, colours.shape) for cast in 255 * np.eye(3)]
    terms = np.stack([greys.repeat(3, axis=1), colours, *casts], axis=-1)
    weights = np.ones(len(terms))
    for _ in range(4):
        weighted = (terms * weights[:, None, None]).reshape(-1, 5).T
        change = np.linalg.solve(weighted @ terms.reshape(-1, 5) + 1e3 * np.eye(5), weighted @ wanted.ravel())
        weights = 1 / (1 + (np.abs(wanted - terms @ change).max(axis=1) / 8) ** 2)
    gain, saturation, *cast = change.astype(np.float32)
    return (source + gain * grey + max(saturation, np.float32(-1)) * (source - grey) + 255 * np.array(cast)).clip(
        0, 255
    )
