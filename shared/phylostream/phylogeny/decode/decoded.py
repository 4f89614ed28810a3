"""Images decoded for comparison, and the cache that holds them."""

import copy
import threading
from collections.abc import Callable
from dataclasses import replace
from typing import Self

import cv2
import numpy as np
from cachetools import LRUCache

from phylostream.errors import UnreadableImageError
from phylostream.geometry import Affine, Array, resizing
from phylostream.imaging.colour import in_srgb
from phylostream.imaging.decoding import decode, open_image
from phylostream.phylogeny.decode import blocks, quantization

DEFAULT_CACHE_BYTES = 256 * 2**20
FULL_SIDE = 3200  # a picture over twice this long is reduced, and loses the evidence of its block grid
SMALLEST_SIDE = 32  # a picture under this is enlarged, so that it has some blocks
OVERVIEW_SIDE = 320  # the most that an overview measures
COLOUR_SIDE = 1500  # down to this, colour is shrunk roughly and quickly, since the overview cannot show the difference
SKETCH_SIDE = 84
CODINGS = ("jpeg", "webp", "lossy", "lossless")
TRAITS = (
    *CODINGS,
    *("coarse_step", "fine_step"),
    *("coarse_energy", "middle_energy", "fine_energy"),
    *("bits_per_pixel", "blocks", "vividness", "extremes", "level_share", "brightness"),
)

_EXTREME = np.array([255 * (not 10 < level < 243) for level in range(256)], np.uint8)


class DecodedImage:
    """What the comparisons need of one image.

    `pyramid` is the luma and its halvings. `overview` is a small copy whose channels are Y, Cr, Cb and the share
    of pure black or white, which is what overlays and clipping leave; `sketch` is that in a small square.
    Colours follow the file's profile, and transparency is on white. `other_renderings` are as other programs show it.
    """

    def __init__(self, data: bytes) -> None:
        picture = decode(data, longest=FULL_SIDE)
        self.size, self.format, self.is_moving = picture.size, picture.format, picture.is_moving
        self.is_negated = False
        self.coding, self.steps = quantization.steps(picture, data)
        self._orientation, self._length = picture.orientation, len(data)
        self.other_renderings: list[DecodedImage] = []
        self._read_luma(picture.pixels)
        self._read_colour(picture.pixels)
        others = []
        if (managed := in_srgb(data, picture, COLOUR_SIDE)) is not None:
            others.append(copy.copy(self))  # as when the profile is stripped
            # An RGB file's stored luma is near enough, and holds the evidence of its coding.
            if open_image(data).mode == "CMYK":
                self._read_luma(managed)
            self._read_colour(managed)
        if picture.is_transparent:
            dark = decode(data, longest=FULL_SIDE, backdrop="black").pixels
            others.append(backed := copy.copy(self))
            backed._read_luma(dark)
            backed._read_colour(dark)
        self.other_renderings = others
        held = [
            (*each.pyramid, each.overview, each.sketch, each.blocks.jumps, each.blocks.terms)
            for each in (self, *others)
        ]
        self.nbytes = sum({id(array): array.nbytes for arrays in held for array in arrays}.values())

    def _read_luma(self, rgb: Array) -> None:
        shrink = max(1, max(rgb.shape) // (2 * FULL_SIDE) + 1)
        width, height = (max(SMALLEST_SIDE, side // shrink) for side in rgb.shape[1::-1])
        if (width, height) != rgb.shape[1::-1]:
            rgb = cv2.resize(rgb, (width, height), interpolation=cv2.INTER_AREA)
        self._to_luma = resizing(self.size, (width, height))
        self.pyramid: list[Array] = [cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)]
        while max(self.pyramid[-1].shape) > OVERVIEW_SIDE:
            self.pyramid.append(cv2.pyrDown(self.pyramid[-1]))
        # Undoing an EXIF orientation can move the corner at which the encoder's grid began.
        origin = width % 8 * (self._orientation in (2, 3, 6, 7)), height % 8 * (self._orientation in (3, 4, 7, 8))
        self.blocks = blocks.choose(self.pyramid[0], rgb, origin)
        self.on_lattice = self.coding == "jpeg" and self._snap_to_lattice()

    def _read_colour(self, rgb: Array) -> None:
        start = next(level for level in self.pyramid if max(level.shape) <= COLOUR_SIDE)
        colour, extreme = cv2.resize(rgb, start.shape[::-1]), cv2.LUT(start, _EXTREME)
        while max(colour.shape) > OVERVIEW_SIDE:
            colour, extreme = cv2.pyrDown(colour), cv2.pyrDown(extreme)
        self.overview: Array = cv2.merge([*cv2.split(cv2.cvtColor(colour, cv2.COLOR_RGB2YCrCb)), extreme])
        self.to_overview = self.to_level(len(self.pyramid) - 1)
        self.sketch: Array = cv2.resize(self.overview, (SKETCH_SIDE, SKETCH_SIDE), interpolation=cv2.INTER_AREA)
        self.to_sketch = resizing(colour.shape[1::-1], (SKETCH_SIDE, SKETCH_SIDE)) @ self.to_overview
        self.vividness = sum(cv2.mean(cv2.absdiff(self.sketch, np.full_like(self.sketch, 128)))[1:3])
        self.traits = self._traits()

    def negated(self) -> Self:
        """With light and dark, and the colours, reversed."""
        negative, flipped = copy.copy(self), np.array([255, 255, 255, 0], np.uint8)
        negative.is_negated, negative.pyramid = True, [~level for level in self.pyramid]
        negative.overview, negative.sketch = self.overview ^ flipped, self.sketch ^ flipped
        negative.blocks = replace(
            self.blocks, jumps=-self.blocks.jumps, terms=-self.blocks.terms, chroma=-self.blocks.chroma
        )
        return negative

    def to_level(self, level: int) -> Affine:
        """The map from full-size pixels to those of `pyramid[level]`."""
        return np.diag([0.5**level, 0.5**level, 1]) @ self._to_luma

    def level_for(self, spacing: float) -> int:
        """The coarsest level whose pixels are at most `spacing` full-size pixels apart, or else the finest."""
        return min(int(np.log2(max(1.0, spacing * self._to_luma[0, 0]))), len(self.pyramid) - 1)

    def _snap_to_lattice(self) -> bool:
        """Restore the terms that the file stores. A CMYK or reduced JPEG's luma is not what its table quantized."""
        terms = self.blocks.terms
        stored = np.rint(terms / self.steps) * self.steps
        fits = bool(np.median(np.abs(terms - stored)[:, :3]) < 0.45)
        if fits:
            terms[:] = stored
        return fits

    def _traits(self) -> Array:
        """What the image says of itself, with no other to compare it to, in the order of TRAITS."""
        pixels, terms = self.size[0] * self.size[1], self.blocks.terms
        coding = "lossy" if self.coding == "jpeg" and not self.on_lattice else self.coding
        bands = [(low < blocks.FREQUENCY) & (high >= blocks.FREQUENCY) for low, high in ((0, 2), (2, 5), (5, 14))]
        return np.array(
            [
                *(coding == kind for kind in CODINGS),
                *(np.log(self.steps[band].mean()) for band in bands[::2]),
                *(np.log(np.square(terms[:, band]).mean() + 0.1) for band in bands),
                np.log(8 * self._length / pixels) if self.format in ("AVIF", "HEIF") else 0,
                np.log(self.blocks.distinct),
                np.log(np.abs(self.blocks.chroma).mean() + 0.3),
                np.sqrt(self.sketch[..., 3].mean() / 255),
                np.mean(
                    np.abs(self.blocks.jumps) < 0.1
                ),  # only a drawing that was never lossy is level beside its edges
                np.log(self.sketch[..., 0].mean() + 4),
            ],
            np.float32,
        )


class DecodedImages:
    """A cache of images, bounded in bytes, that all the lineages of a process can share."""

    def __init__(self, load: Callable[[str], bytes], max_bytes: int = DEFAULT_CACHE_BYTES) -> None:
        self._load = load
        self._cache: LRUCache[str, DecodedImage] = LRUCache(max_bytes, getsizeof=lambda decoded: decoded.nbytes)
        self._lock = threading.Lock()
        self._guests: dict[str, DecodedImage] = {}
        self._on_progress: Callable[[], None] = lambda: None
        self.unreadable: set[str] = set()

    def __getitem__(self, image_id: str) -> DecodedImage:
        with self._lock:
            decoded = self._guests.get(image_id) or self._cache.get(image_id)
        if decoded is None:
            decoded = DecodedImage(self._load(image_id))
            if decoded.nbytes <= self._cache.maxsize:
                with self._lock:
                    self._cache[image_id] = decoded
        return decoded

    def get(self, image_id: str) -> DecodedImage | None:
        """None for an image whose stored file is damaged or gone."""
        self._on_progress()
        if image_id not in self.unreadable:
            try:
                return self[image_id]
            except UnreadableImageError:
                self.unreadable.add(image_id)
        return None

    def for_one_task(self, on_progress: Callable[[], None]) -> Self:
        """A view of the cache that reports each look-up, and has its own memory of what was `unreadable`."""
        view = copy.copy(self)
        view._on_progress, view.unreadable = on_progress, set()
        return view

    def including(self, image_id: str, data: bytes) -> Self:
        """A view of the cache that also has an image which is not stored."""
        view = copy.copy(self)
        view._guests = {image_id: DecodedImage(data)}
        return view

    def forget(self, image_id: str) -> None:
        """Drop the pixels of an image that is taken down, or no longer needed."""
        with self._lock:
            self._cache.pop(image_id, None)
