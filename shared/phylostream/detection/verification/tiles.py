"""Lay two images over each other exactly, and compare their fine detail tile by tile."""

import functools
import itertools
from dataclasses import dataclass

import cv2
import numpy as np

from phylostream.detection.verification.canvas import MAX_AREA, TILE, Canvas
from phylostream.detection.verification.warps import Warp, nearest_affine, project
from phylostream.geometry import Affine, Array, transform

FINE_BLUR, COARSE_BLUR = 0.8, 2.5  # the band that is compared: above noise, below lighting and tone
ENVELOPE_NOISE = 0.5  # squared grey levels; two envelopes that are this flat count as alike
MAX_REFINEMENTS = 3
SETTLED = 0.25  # pixels of the canvas
FIRST_SIGHT, MIN_SIGHTED, SIGHTED_SHARE = 0.55, 3, 0.06  # a correlation, and the tiles that reach it
NEARBY = 3  # pixels of the canvas
TINY = 1e-3  # keeps a flat tile from dividing by zero
_CROSS = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))


@dataclass(frozen=True, eq=False)
class Tiles:
    """One value for each tile of the overlap. A leading axis of 2 is for the first and the second image."""

    warp: Warp  # from the first image to the second, refined
    used: Array  # (rows, columns): where in their grid the tiles lie
    centres: Array  # (tiles, 2), in the first image
    area: float  # of one tile, in the first image
    correlation: Array
    grain_correlation: Array  # along the direction of least change, where any two sets of stripes would differ
    shift: Array  # how far the second image's detail lies from the first's, in pixels of the canvas
    parallax: Array  # the part of that which no gentle bend explains, as it would in a scan of a print
    texture: Array  # (2, tiles), the detail's root mean square in grey levels
    brightness: Array  # (2, tiles)
    envelope_correlation: Array  # (2, tiles), of the broad shapes behind light lettering and behind dark
    details: tuple[Array, Array]  # the two canvases that were compared

    @functools.cached_property
    def affine(self) -> Affine:
        return nearest_affine(self.warp, self.centres)

    def grid(self, chosen: Array) -> Array:
        """These tiles as a mask of shape (rows, columns)."""
        grid = np.zeros(self.used.shape, np.uint8)
        grid[self.used] = chosen
        return grid

    def inner(self, chosen: Array) -> Array:
        """Those of these tiles that have such a one on all four sides."""
        return cv2.erode(self.grid(chosen), _CROSS, borderValue=(0,))[self.used] > 0

    def blobs(self, chosen: Array) -> Array:
        """For each of these tiles a number from 1, which those that touch have in common. For the others, 0."""
        return cv2.connectedComponents(self.grid(chosen))[1][self.used]

    @functools.cached_property
    def correlation_nearby(self) -> Array:
        """The best that each tile reaches a few pixels from its place. Parallax shows as a gain over `correlation`."""
        ours, theirs = self.details
        (rows, columns), padded = ours.shape, np.pad(theirs, NEARBY)

        def means(values: Array) -> Array:
            return cv2.resize(values, self.used.shape[::-1], interpolation=cv2.INTER_AREA)[self.used]

        steps = itertools.product(range(2 * NEARBY + 1), repeat=2)
        moved = (padded[y : y + rows, x : x + columns] for y, x in steps)
        return np.max([means(ours * each) / np.sqrt(means(each**2) + TINY) for each in moved], axis=0) / self.texture[0]


def compare_tiles(
    first: Array,
    second: Array,
    warp: Warp,
    *,
    area: int = MAX_AREA,
    within: Array | None = None,
    perspective: bool = False,
    hopeful: bool = True,
) -> Tiles | None:
    """Compare two lumas under a rough map from the first to the second. None if they hardly overlap.

    `area` and `within` are the canvas's. With `perspective`, refining may tilt the map. Unless `hopeful`, it
    gives up with None if nothing is alike at first sight.
    """
    if (canvas := Canvas.over(first, second, warp, area, within)) is None:
        return None
    to_second = warp @ canvas.to_first
    ours = _Layer(canvas, _antialias(first, canvas.to_first), canvas.to_first)
    second = _antialias(second, nearest_affine(to_second, canvas.centres))
    across, down = ours.slopes
    xx, xy, yy = canvas.means(across**2) + TINY, canvas.means(across * down), canvas.means(down**2) + TINY
    structure = np.array([[xx, xy], [xy, yy]]).transpose(2, 0, 1)

    for attempt in range(MAX_REFINEMENTS + 1):
        theirs = _Layer(canvas, second, to_second)
        correlation = canvas.means(ours.detail * theirs.detail) / (ours.texture * theirs.texture)
        if not hopeful and (correlation > FIRST_SIGHT).sum() < max(
            MIN_SIGHTED, SIGHTED_SHARE * (ours.texture > 1).sum()
        ):
            return None
        error = ours.detail - canvas.spread(ours.texture / theirs.texture) * theirs.detail
        pull = np.column_stack([canvas.means(across * error), canvas.means(down * error)])
        weights = np.maximum(correlation, 0) ** 4 / (ours.texture**2 + 4)  # the tiles that already agree decide
        step = (_perspective_step if perspective else _affine_step)(canvas.centres, structure, pull, weights)
        if attempt == MAX_REFINEMENTS or np.abs(project(step, canvas.centres) - canvas.centres).max() < SETTLED:
            break
        to_second = to_second @ step

    grain = np.arctan2(2 * xy, xx - yy) / 2 + np.pi / 2
    grain_x, grain_y = canvas.spread(np.cos(grain)), canvas.spread(np.sin(grain))
    our_grain, their_grain = (x * grain_x + y * grain_y for x, y in (ours.slopes, theirs.slopes))
    envelopes = zip(ours.envelopes(), theirs.envelopes(), strict=True)
    return Tiles(
        warp=to_second @ step @ np.linalg.inv(canvas.to_first),
        used=canvas.used,
        centres=transform(canvas.to_first, canvas.centres),
        area=abs(np.linalg.det(canvas.to_first)) * TILE**2,
        correlation=correlation,
        grain_correlation=canvas.correlate(our_grain, their_grain, TINY**2),
        shift=_shift(structure, pull),
        parallax=_shift(structure, _unbent(canvas.centres, structure, pull, weights)),
        texture=np.array([ours.texture, theirs.texture]),
        brightness=np.array([canvas.means(ours.coarse), canvas.means(theirs.coarse)]),
        envelope_correlation=np.array([canvas.correlate(one, other, ENVELOPE_NOISE) for one, other in envelopes]),
        details=(ours.detail, theirs.detail),
    )


class _Layer:
    """An image on the canvas, split into its detail and what lies beneath."""

    def __init__(self, canvas: Canvas, image: Array, to_image: Warp) -> None:
        self.fine = canvas.draw(image, to_image)
        self.coarse: Array = cv2.GaussianBlur(self.fine, (11, 11), COARSE_BLUR)
        self.detail = self.fine - self.coarse
        self.texture = np.sqrt(canvas.means(self.detail**2) + TINY)

    @functools.cached_property
    def slopes(self) -> list[Array]:
        return [cv2.Sobel(self.detail, -1, across, 1 - across, ksize=1, scale=0.5) for across in (1, 0)]

    def envelopes(self) -> list[Array]:
        """The broad shapes of the floor, which light lettering leaves alone, and of the ceiling, for dark."""
        window = np.ones((TILE + 1, TILE + 1), np.uint8)
        sides = [side(self.fine, window)[1::3, 1::3] for side in (cv2.erode, cv2.dilate)]
        return [side - cv2.blur(side, (13, 13)) for side in sides]


def _antialias(image: Array, to_image: Affine) -> Array:
    """Blur an image so that, on the canvas, it has FINE_BLUR whatever its own resolution."""
    across, down = np.sqrt(np.maximum((FINE_BLUR * np.linalg.norm(to_image[:2, :2], axis=1)) ** 2 - 0.3, 0.1))
    window = 2 * round(2.5 * across) + 1, 2 * round(2.5 * down) + 1
    return cv2.GaussianBlur(image.astype(np.float32), window, across, sigmaY=down)


def _affine_step(centres: Array, structure: Array, pull: Array, weights: Array) -> Affine:
    middle, reach = centres.mean(axis=0), float(np.ptp(centres))
    motion = _fit_motion(np.column_stack([(centres - middle) / reach, np.ones(len(centres))]), structure, pull, weights)
    step = np.eye(3)
    step[:2, :2] += motion[:, :2] / reach
    step[:2, 2] = motion[:, 2] - motion[:, :2] @ middle / reach
    return step


def _perspective_step(centres: Array, structure: Array, pull: Array, weights: Array) -> Warp:
    middle, reach = centres.mean(axis=0), float(np.ptp(centres))
    x, y = ((centres - middle) / reach).T
    one, zero = np.ones_like(x), np.zeros_like(x)
    # How each tile moves with each of the eight free entries, shape (tiles, 2, 8).
    moves = np.array([[x, y, one, zero, zero, zero, -x * x, -x * y], [zero, zero, zero, x, y, one, -x * y, -y * y]])
    moves = moves.transpose(2, 0, 1)
    weighted = (moves * weights[:, None, None]).reshape(-1, 8).T
    change = np.linalg.solve(weighted @ (structure @ moves).reshape(-1, 8) + TINY * np.eye(8), weighted @ pull.ravel())
    from_unit = np.array([[reach, 0, middle[0]], [0, reach, middle[1]], [0, 0, 1]])
    return from_unit @ (np.eye(3) + np.append(change / reach, 0).reshape(3, 3)) @ np.linalg.inv(from_unit)


def _unbent(centres: Array, structure: Array, pull: Array, weights: Array) -> Array:
    """What is left of each tile's pull once a gentle bend of the whole picture is allowed."""
    x, y = ((centres - centres.mean(axis=0)) / np.ptp(centres)).T
    basis = np.column_stack([np.ones_like(x), x, y, x * x, x * y, y * y])
    return pull - (structure @ (basis @ _fit_motion(basis, structure, pull, weights).T)[..., None])[..., 0]


def _fit_motion(basis: Array, structure: Array, pull: Array, weights: Array) -> Array:
    """One Lucas-Kanade step over all tiles, as coefficients of the basis for x and for y."""
    terms = basis.shape[1]
    outer = (basis[:, :, None] * basis[:, None]).reshape(len(basis), -1)
    normal = ((structure.reshape(-1, 4).T * weights) @ outer).reshape(2, 2, terms, terms).transpose(0, 2, 1, 3)
    normal = normal.reshape(2 * terms, -1) + TINY * np.eye(2 * terms)
    return np.linalg.solve(normal, ((pull.T * weights) @ basis).ravel()).reshape(2, terms)


def _shift(structure: Array, pull: Array) -> Array:
    """The move that each tile's pull implies, counting little along an edge, where it cannot be measured."""
    (xx, xy), (_, yy) = structure.transpose(1, 2, 0)
    x, y = pull.T
    return np.sqrt(np.maximum((yy * x * x - 2 * xy * x * y + xx * y * y) / (xx * yy - xy * xy), 0) / (xx + yy))
