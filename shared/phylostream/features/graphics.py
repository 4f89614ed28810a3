"""Tell what was put on or round a picture (text, bars, app frames) from the picture itself."""

import cv2
import numpy as np

from phylostream.geometry import Array

WINDOW = 17  # pixels; about a line and a half of a screenshot's text at the working size
PAPER_TOLERANCE = 0.06  # of the window's contrast; allows for compression noise
CELL = 8  # pixels to a value of the map
GRAPHIC_SHARE = 0.35  # text has half its pixels on paper or more; an eighth of a photograph reaches this

FLAT_LEVELS, FILL_LEVELS = 2, 5  # how much a fill varies from pixel to pixel and in all, after compression
MIN_FILL, SPIKE_SHARE = 0.012, 0.7  # of all pixels, and of the flat ones within five times that width
FILL_SHARE = 0.3  # of a cell's neighbourhood

PAGE_DETAIL, PICTURE_DETAIL = 2.0, 0.35  # grey levels; a blurred backdrop has less than the second
NOISE_SHAPES = 0.25  # noise has much detail, and little contrast between cells
MIN_MEAN_PAPER = 0.25  # spares most photographs a closer look
MIN_PAGE_PAPER = 0.45  # of all cells
MIN_PAGE_SHARE = 0.5  # of the cells with detail
MIN_FLAT_SHARE = 0.35  # of what is not paper
MIN_PICTURE_CELLS, SMALL_PICTURE = 16, 0.3


def paper_map(luma: Array) -> Array:
    """A coarse map of how much of each neighbourhood is plain paper, from 0 to 255.

    Paper is the pixels at their window's very brightest or darkest, of which a photograph has few.
    """
    window = np.ones((WINDOW, WINDOW), np.uint8)
    brightest, darkest = cv2.dilate(luma, window), cv2.erode(luma, window)
    tolerance = cv2.convertScaleAbs(brightest - darkest, alpha=PAPER_TOLERANCE)
    paper = cv2.compare(cv2.min(brightest - luma, luma - darkest), tolerance, cv2.CMP_LE)
    size = 1 + luma.shape[1] // CELL, 1 + luma.shape[0] // CELL
    return cv2.resize(cv2.blur(paper, (WINDOW + 6, WINDOW + 6)), size, interpolation=cv2.INTER_LINEAR)


def graphic_degree(paper: Array, fractions: Array) -> Array:
    """At points given as (x, y) fractions of the image's size: 0 in a photograph, and 1 or more in graphics."""
    size = np.array(paper.shape[::-1])
    x, y = np.clip(fractions * size, 0, size - 1).astype(int).T
    return paper[y, x] / (255 * GRAPHIC_SHARE)


def detail_map(luma: Array, shape: tuple[int, ...]) -> Array:
    """For each cell of a map of this shape, how far its pixels are from their neighbours, in grey levels."""
    return _cell_means(cv2.absdiff(luma, cv2.blur(luma, (3, 3))), shape)


def fill_map(luma: Array, shape: tuple[int, ...]) -> Array:
    """The cells that lie on a flat fill, such as a bar or a bubble, whatever is written there.

    A fill is a spike in the histogram of the flat pixels. A sky shades off, unless it is burnt out.
    """
    half = np.ascontiguousarray(luma[::2, ::2])
    counts = cv2.calcHist([half], [0], _flat(half, FLAT_LEVELS), [256], [0, 256]).ravel()
    near, wide = (np.convolve(counts, np.ones(width), "same") for width in (FILL_LEVELS, 5 * FILL_LEVELS))
    spikes = (near > MIN_FILL * half.size) & (near > SPIKE_SHARE * wide)
    if not spikes.any():
        return np.zeros(shape, bool)
    is_fill = np.convolve(spikes, np.ones(FILL_LEVELS), "same") > 0
    return cv2.blur(_cell_means(cv2.LUT(luma, is_fill.astype(np.uint8)), shape), (3, 3)) > FILL_SHARE


def _flat(half: Array, levels: int) -> Array:
    """A mask of the pixels that are within so many levels of their neighbours."""
    return cv2.inRange(cv2.morphologyEx(half, cv2.MORPH_GRADIENT, np.ones((2, 4), np.uint8)), (0,), (levels,))


def _cell_means(values: Array, shape: tuple[int, ...]) -> Array:
    return cv2.resize(cv2.boxFilter(values, cv2.CV_32F, (CELL, CELL)), shape[::-1], interpolation=cv2.INTER_LINEAR)


def graphic_cells(paper: Array, luma: Array) -> Array:
    """The cells that show paper, a fill, or what is written on them."""
    return (paper >= 255 * GRAPHIC_SHARE) | fill_map(luma, paper.shape)


def is_page(paper: Array, luma: Array) -> bool:
    """Whether most of what there is to see is lettering or drawing, as in a document, a chart or a screenshot."""
    if paper.mean() < 255 * MIN_MEAN_PAPER:
        return False
    graphic = graphic_cells(paper, luma)
    if graphic.mean() < MIN_PAGE_PAPER or graphic.all():
        return bool(graphic.all())
    detailed = detail_map(luma, paper.shape) > PAGE_DETAIL
    if (graphic & detailed).sum() > MIN_PAGE_SHARE * detailed.sum():
        return True
    flat = _flat(np.ascontiguousarray(luma[::2, ::2]), 3 * FLAT_LEVELS)  # as a map's regions are, once compressed
    return bool(_cell_means(flat, paper.shape)[~graphic].mean() > 255 * MIN_FLAT_SHARE)


def picture_cells(graphic: Array, luma: Array) -> Array:
    """The cells that show a photograph with something in it, and one larger than an avatar."""
    means, detail = _cell_means(luma, graphic.shape), cv2.blur(detail_map(luma, graphic.shape), (3, 3))
    shapes = cv2.blur(np.abs(means - cv2.blur(means, (3, 3))), (3, 3))
    cells = ~graphic & (detail > PICTURE_DETAIL) & (shapes > NOISE_SHAPES * detail)
    return cv2.morphologyEx(cells.astype(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3), np.uint8)) > 0


def picture_box(paper: Array, luma: Array) -> Array | None:
    """The top left and bottom right of the largest photograph on a page, if it is a small one."""
    count, _, blobs, _ = cv2.connectedComponentsWithStats(
        picture_cells(graphic_cells(paper, luma), luma).astype(np.uint8)
    )
    if count < 2:
        return None
    left, top, width, height, cells = blobs[1 + blobs[1:, cv2.CC_STAT_AREA].argmax()]
    if cells < MIN_PICTURE_CELLS or width * height > SMALL_PICTURE * paper.size:
        return None
    cell = np.divide(luma.shape, paper.shape)[::-1]
    return np.array([[left - 1, top - 1], [left + width + 1, top + height + 1]]) * cell
