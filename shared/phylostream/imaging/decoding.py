"""Decode any accepted file to upright, opaque, 8-bit pixels, or say why it cannot be used."""

import contextlib
import hashlib
import io
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pi_heif
from PIL import ExifTags, Image, PngImagePlugin, UnidentifiedImageError
from PIL.ImageFile import ImageFile

from phylostream.errors import RejectedError
from phylostream.geometry import Array, Size
from phylostream.imaging import jpeg_xl, moving, video
from phylostream.imaging.camera_raw import refuse_camera_raw
from phylostream.limits import MAX_BYTES, MAX_PIXELS, MAX_SIDE

pi_heif.register_heif_opener()
jpeg_xl.register()
video.register()
Image.MAX_IMAGE_PIXELS = MAX_PIXELS
PngImagePlugin.MAX_TEXT_CHUNK = PngImagePlugin.MAX_TEXT_MEMORY  # an editor's history can take megabytes of XMP
# Pillow warns of damaged metadata and of large images; the first is harmless and the second is refused below.
warnings.filterwarnings("ignore", module=r"PIL\.")

Mode = Literal["RGB", "L"]

# Listed, because some of Pillow's other readers start programs (EPS runs Ghostscript).
SIGNED_FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "TIFF", "AVIF", "HEIF", "JPEG2000", "QOI", "JXL", "VIDEO")
FORMATS = (*SIGNED_FORMATS, "BMP", "ICO", "PPM", "TGA")  # other files often begin as these do

STRIP_PIXELS = 2**17  # few enough to stay in the processor's cache

SCAN_START, JPEG_END = b"\xff\xda", b"\xff\xd9"
MAX_LOST_SHARE, BLOCK_ROWS = 0.02, 16  # of a JPEG's rows, besides its last row of blocks

UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


@dataclass(frozen=True, eq=False)
class Picture:
    """A decoded image, and what its file says of how it was encoded."""

    pixels: Array  # uint8, (rows, columns, 3), or (rows, columns) in mode "L"; smaller than `size` if reduced
    size: Size  # of the full-size, upright image
    format: str  # Pillow's name for it, such as "JPEG"
    orientation: int  # the EXIF orientation that was undone; a JPEG's block grid starts at the stored top left
    quantization: dict[int, list[int]]  # a JPEG's tables, in row order as stored; otherwise empty
    is_transparent: bool = False  # whether the backdrop shows anywhere
    is_moving: bool = False  # whether this is one frame of several


def image_id(data: bytes) -> str:
    """The SHA-256 of a file's bytes, in hex."""
    return hashlib.sha256(data).hexdigest()


def check_length(length: int) -> None:
    """Refuse a file by its number of bytes, which a caller may know before it has read them."""
    if length == 0:
        raise RejectedError("empty", "the file is empty")
    if length > MAX_BYTES:
        raise RejectedError("too_many_bytes", f"the file is larger than the limit of {MAX_BYTES // 2**20} MiB")


def open_image(data: bytes) -> ImageFile:
    """Read a file's header and check it against the limits. No pixels are decoded."""
    check_length(len(data))
    with _rejecting(data):
        image = Image.open(io.BytesIO(data), formats=FORMATS)
        if image.width * image.height > MAX_PIXELS:
            raise Image.DecompressionBombError
    if max(image.size) > MAX_SIDE:
        raise RejectedError("too_many_pixels", f"a side of the image is longer than the limit of {MAX_SIDE:,} pixels")
    return image


def decode(data: bytes, mode: Mode = "RGB", *, longest: int | None = None, backdrop: str = "white") -> Picture:
    """Decode a file upright, with transparency shown on `backdrop`. Of a clip, the first frame that is not blank.

    With `longest`, a JPEG is decoded at a half, a quarter or an eighth of its size, which is nearly free, as long as
    its longer side keeps that many pixels. A JPEG's "L" is its stored plane, with no trip through RGB.
    """
    is_unended = _is_in_last_scan(data)
    image = open_image(data + JPEG_END if is_unended else data)
    with _rejecting(data):
        stored, shrink = image.size, max(1, max(image.size) // longest) if longest else 1
        drafted = image.draft(mode, (max(1, stored[0] // shrink), max(1, stored[1] // shrink)))
        is_moving = moving.is_moving(image)
        frame = moving.representative(image) if is_moving else image
        frame.load()
        if is_unended and _has_lost_much(frame, stored):
            raise ValueError("its last part is missing")
        flat, is_transparent = _flatten(frame, mode, backdrop)
    width, height = stored if drafted else flat.size
    if drafted and drafted[1][2:] != flat.size:
        # A reduced JPEG is rounded up to whole pixels; without this its far edge would be out of register.
        flat = flat.resize(flat.size, Image.Resampling.BICUBIC, box=drafted[1])
    orientation = _orientation(image)
    if flat is not image:
        image.close()  # frees its pixels before the copies below
    return Picture(
        pixels=_as_array(flat.transpose(UPRIGHT[orientation]) if orientation in UPRIGHT else flat),
        size=(height, width) if orientation >= 5 else (width, height),
        format="JPEG" if image.format == "MPO" else str(image.format),
        orientation=orientation,
        quantization=getattr(image, "quantization", {}),
        is_transparent=is_transparent,
        is_moving=is_moving,
    )


def decode_frames(data: bytes) -> Iterator[tuple[float, Array]]:
    """The upright luma of frames spread over an animation or a clip, each with the second at which it appears."""
    image = open_image(data)
    with _rejecting(data):
        turn = UPRIGHT.get(_orientation(image))
        for seconds, frame in moving.frames(image):
            flat, _ = _flatten(frame, "L", "white")
            yield seconds, np.asarray(flat if turn is None else flat.transpose(turn))


@contextlib.contextmanager
def _rejecting(data: bytes) -> Iterator[None]:
    """Turn the many exceptions of Pillow's decoders into a rejection."""
    try:
        yield
    except UnidentifiedImageError:
        refuse_camera_raw(data)
        if any((starts_like := Image.OPEN[name][1]) and starts_like(data[:16]) for name in SIGNED_FORMATS):
            reason = "the image is truncated, damaged, or a rare variant of its format: its header is unreadable"
            raise RejectedError("truncated", reason) from None
        raise RejectedError("not_an_image", "the file is not an image in a supported format") from None
    except Image.DecompressionBombError:
        reason = f"the image has more pixels than the limit of {MAX_PIXELS // 10**6} million"
        raise RejectedError("too_many_pixels", reason) from None
    except (MemoryError, RejectedError):
        raise
    except Exception as error:
        raise RejectedError("truncated", f"the image is truncated or damaged: {str(error).strip()}") from error


def _is_in_last_scan(data: bytes) -> bool:
    """Whether this is a JPEG that breaks off in a scan which gives the finest detail. Browsers show those."""
    if not data.startswith(b"\xff\xd8") or data.endswith(JPEG_END) or (scan := data.rfind(SCAN_START)) < 0:
        return False
    end = scan + 2 + int.from_bytes(data[scan + 2 : scan + 4])
    if end >= len(data) or data.find(JPEG_END, end) >= 0:
        return False
    last_frequency, precision = data[end - 2 : end]
    return last_frequency == 63 and precision & 15 == 0


def _has_lost_much(image: Image.Image, stored: Size) -> bool:
    """The decoder fills in what is missing with one grey."""
    lost = (MAX_LOST_SHARE + (BLOCK_ROWS + 1) / stored[1]) * image.height
    row = max(0, int(image.height - lost) - 1)
    return bool((np.asarray(image.crop((0, row, image.width, row + 1)).convert("L")) == 128).all())


def _orientation(image: Image.Image) -> int:
    with contextlib.suppress(Exception):  # damaged EXIF is no reason to lose good pixels
        if (orientation := image.getexif().get(ExifTags.Base.Orientation)) in UPRIGHT:
            return int(orientation)
    return 1


def _flatten(image: Image.Image, mode: Mode, backdrop: str) -> tuple[Image.Image, bool]:
    """The image in this mode, and whether the backdrop shows. It goes in strips, because each step takes a copy,
    and one of the largest image is 480 MB."""
    if image.mode == mode and not image.has_transparency_data:
        return image, False
    white = 65535 if image.mode.startswith("I;16") else image.getextrema()[1] if image.mode in ("I", "F") else None
    flat, is_transparent = Image.new(mode, image.size), False
    for top, strip in _strips(image):
        if isinstance(white, int | float):  # Pillow would clip deep values to 255 rather than scale them
            values = np.nan_to_num(np.asarray(strip, np.float32) * (255 / max(white, 1e-9)))
            strip = Image.fromarray(np.rint(values).clip(0, 255).astype(np.uint8))
        if strip.has_transparency_data:
            strip = strip.convert("RGBA")
            is_transparent |= strip.getchannel("A").getextrema() != (255, 255)
            strip = Image.alpha_composite(Image.new("RGBA", strip.size, backdrop), strip)
        flat.paste((strip if strip.mode in ("RGB", "L") else strip.convert("RGB")).convert(mode), (0, top))
    return flat, is_transparent


def _as_array(image: Image.Image) -> Array:
    """NumPy's own conversion goes through two more whole copies."""
    if image.width * image.height <= 2 * STRIP_PIXELS:
        return np.array(image)
    pixels = np.empty((image.height, image.width) if image.mode == "L" else (image.height, image.width, 3), np.uint8)
    for top, strip in _strips(image):
        pixels[top : top + strip.height] = np.asarray(strip)
    return pixels


def _strips(image: Image.Image) -> Iterator[tuple[int, Image.Image]]:
    rows = max(1, STRIP_PIXELS // image.width)
    for top in range(0, image.height, rows):
        yield top, image.crop((0, top, image.width, min(top + rows, image.height)))
