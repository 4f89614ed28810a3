"""Lay two images over each other exactly, and compare their fine detail tile by tile."""

from dataclasses import dataclass

import cv2
import numpy as np

from phylostream.geometry import Affine, Array, corners, transform

TILE = 12  # pixels of the canvas
CANVAS_AREA = 40_000  # pixels; more tells near shots of a scene apart better, and costs time in proportion
MIN_CANVAS_AREA, MAX_ENLARGEMENT = 8_000, 1.6  # a tiny overlap is enlarged, to have tiles enough to judge by
MIN_TILES = 12
FINE_BLUR, COARSE_BLUR = 0.8, 2.5  # the band that is compared: above noise, below lighting and tone
ENVELOPE_NOISE = 0.5  # squared grey levels; two envelopes that are this flat count as alike
MAX_REFINEMENTS = 3
SETTLED = 0.25  # pixels of the canvas


@dataclass(frozen=True, eq=False)
class Tiles:
    """One value for each tile of the overlap. A leading axis of 2 is for the first and the second image."""

    affine: Affine  # from the first image to the second, refined
    centres: Array  # (tiles, 2), in the first image
    area: float  # of one tile, in the first image
    correlation: Array
    grain_correlation: Array  # along the direction of least change, where any two sets of stripes would differ
    shift: Array  # how far the second image's detail lies from the first's, in pixels of the canvas
    texture: Array  # (2, tiles), the detail's root mean square in grey levels
    brightness: Array  # (2, tiles)
    envelope_correlation: Array  # (2, tiles), of the broad shapes behind light lettering and behind dark


def compare_tiles(first: Array, second: Array, affine: Affine) -> Tiles | None:
    """Compare two lumas under a rough map from the first to the second. None if they hardly overlap."""
    if (canvas := _canvas(first, second, affine)) is None:
        return None
    to_first, (rows, columns) = canvas
    grid = np.stack(np.meshgrid(np.arange(columns), np.arange(rows)), axis=-1).reshape(-1, 2) * TILE + (TILE - 1) / 2
    to_second = affine @ to_first
    inside = _within(grid, to_first, first) & _within(grid, to_second, second)
    if inside.sum() < MIN_TILES:
        return None
    grid, size = grid[inside], (columns * TILE, rows * TILE)

    def means(image: Array) -> Array:
        return cv2.resize(image, (columns, rows), interpolation=cv2.INTER_AREA).ravel()[inside].astype(float)

    ours, our_base = _detail(_antialias(first, to_first), to_first, size)
    second = _antialias(second, to_second)
    slopes = _slopes(ours)
    xx, xy, yy = means(slopes[0] ** 2), means(slopes[0] * slopes[1]), means(slopes[1] ** 2)
    structure = np.array([[xx + 1e-3, xy], [xy, yy + 1e-3]]).transpose(2, 0, 1)
    our_energy, our_pull = means(ours**2) + 1e-3, np.column_stack([means(slope * ours) for slope in slopes])

    for attempt in range(MAX_REFINEMENTS + 1):
        theirs, their_base = _detail(second, to_second, size)
        their_energy, shared = means(theirs**2) + 1e-3, means(ours * theirs)
        correlation = shared / np.sqrt(our_energy * their_energy)
        gain = np.sqrt(our_energy / their_energy)[:, None]
        pull = our_pull - gain * np.column_stack([means(slope * theirs) for slope in slopes])
        step = _affine_step(grid, structure, pull, np.maximum(correlation, 0) ** 4 / (our_energy + 4))
        if attempt == MAX_REFINEMENTS or np.abs(transform(step, grid) - grid).max() < SETTLED:
            break
        to_second = to_second @ step

    grain = np.zeros(rows * columns, np.float32)
    grain[inside] = np.arctan2(2 * xy, xx - yy) / 2 + np.pi / 2
    across, down = (_spread(part(grain).reshape(rows, columns)) for part in (np.cos, np.sin))
    our_grain, their_grain = (x * across + y * down for x, y in (slopes, _slopes(theirs)))
    envelopes = zip(_envelopes(ours + our_base), _envelopes(theirs + their_base), strict=True)

    def correlate(one: Array, other: Array, noise: float) -> Array:
        return (means(one * other) + noise) / np.sqrt((means(one**2) + noise) * (means(other**2) + noise))

    explained = (pull * np.linalg.solve(structure, pull[..., None])[..., 0]).sum(axis=1)
    return Tiles(
        affine=to_second @ step @ np.linalg.inv(to_first),
        centres=transform(to_first, grid),
        area=abs(np.linalg.det(to_first)) * TILE**2,
        correlation=correlation,
        grain_correlation=correlate(our_grain, their_grain, 1e-6),
        shift=np.sqrt(np.maximum(explained, 0) / (xx + yy + 1e-3)),
        texture=np.sqrt([our_energy, their_energy]),
        brightness=np.array([means(our_base), means(their_base)]),
        envelope_correlation=np.array([correlate(one, other, ENVELOPE_NOISE) for one, other in envelopes]),
    )


def _canvas(first: Array, second: Array, affine: Affine) -> tuple[Affine, tuple[int, int]] | None:
    """A grid of tiles over the overlap, as fine as the coarser image: its map to the first, and its shape."""
    outline = transform(np.linalg.inv(affine), corners(second.shape[::-1]))
    start, end = np.maximum(outline.min(axis=0), -0.5), np.minimum(outline.max(axis=0), corners(first.shape[::-1])[2])
    extent = end - start
    if (extent <= 0).any():
        return None
    coarser = max(1, abs(np.linalg.det(affine)) ** -0.5)
    pixel = np.clip(coarser, (extent.prod() / CANVAS_AREA) ** 0.5, (extent.prod() / MIN_CANVAS_AREA) ** 0.5)
    pixel = max(pixel, coarser / MAX_ENLARGEMENT)
    counts = (extent / (pixel * TILE)).astype(int)
    if counts.prod() < MIN_TILES:
        return None
    steps = extent / (counts * TILE)
    to_first = np.diag([*steps, 1.0])
    to_first[:2, 2] = start + steps / 2
    return to_first, (int(counts[1]), int(counts[0]))


def _within(centres: Array, to_image: Affine, image: Array) -> Array:
    margin = 0.4 * TILE * np.abs(to_image[:2, :2]).sum(axis=1)
    places = transform(to_image, centres)
    return ((places > margin - 0.5) & (places < np.array(image.shape[::-1]) - 0.5 - margin)).all(axis=1)


def _antialias(image: Array, to_image: Affine) -> Array:
    """Blur an image so that, on the canvas, it has FINE_BLUR whatever its own resolution."""
    across, down = np.sqrt(np.maximum((FINE_BLUR * np.linalg.norm(to_image[:2, :2], axis=1)) ** 2 - 0.3, 0.1))
    window = 2 * round(2.5 * across) + 1, 2 * round(2.5 * down) + 1
    return cv2.GaussianBlur(image.astype(np.float32), window, across, sigmaY=down)


def _detail(image: Array, to_image: Affine, size: tuple[int, int]) -> tuple[Array, Array]:
    """An image on the canvas, split into its detail and what lies beneath."""
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    fine = cv2.warpAffine(image, to_image[:2], size, flags=flags, borderMode=cv2.BORDER_REPLICATE)
    coarse = cv2.GaussianBlur(fine, (11, 11), COARSE_BLUR)
    return fine - coarse, coarse


def _envelopes(image: Array) -> list[Array]:
    """The broad shapes of an image's floor, which light lettering leaves alone, and of its ceiling, for dark."""
    window = np.ones((TILE + 1, TILE + 1), np.uint8)
    sides = [side(image, window)[1::3, 1::3] for side in (cv2.erode, cv2.dilate)]
    return [side - cv2.blur(side, (13, 13)) for side in sides]


def _slopes(image: Array) -> tuple[Array, Array]:
    return cv2.Sobel(image, -1, 1, 0, ksize=1, scale=0.5), cv2.Sobel(image, -1, 0, 1, ksize=1, scale=0.5)


def _spread(by_tile: Array) -> Array:
    return cv2.resize(by_tile, None, fx=TILE, fy=TILE, interpolation=cv2.INTER_NEAREST)


def _affine_step(centres: Array, structure: Array, pull: Array, weights: Array) -> Affine:
    """One Lucas-Kanade step over all tiles; the weights let those that already agree decide."""
    middle, reach = centres.mean(axis=0), float(np.ptp(centres))
    basis = np.column_stack([(centres - middle) / reach, np.ones(len(centres))])
    outer = (basis[:, :, None] * basis[:, None]).reshape(-1, 9)
    normal = ((structure.reshape(-1, 4).T * weights) @ outer).reshape(2, 2, 3, 3).transpose(0, 2, 1, 3).reshape(6, 6)
    motion = np.linalg.solve(normal + 1e-3 * np.eye(6), ((pull.T * weights) @ basis).ravel()).reshape(2, 3)
    step = np.eye(3)
    step[:2, :2] += motion[:, :2] / reach
    step[:2, 2] = motion[:, 2] - motion[:, :2] @ middle / reach
    return step
