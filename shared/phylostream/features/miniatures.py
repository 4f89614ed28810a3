"""The small copies of an image that are kept with its features."""

import cv2
import numpy as np

from phylostream.geometry import Array
from phylostream.imaging.decoding import decode

QUALITY = 85
PAGE_AREA = 800_000  # pixels; keeps the digits of an A4 page or a phone's screen apart
MAX_PAGE_SIDE = 8192


def pack(pixels: Array, suffix: str = ".jpg") -> bytes:
    return cv2.imencode(suffix, pixels, [cv2.IMWRITE_JPEG_QUALITY, QUALITY] if suffix == ".jpg" else [])[1].tobytes()


def unpack(data: bytes, flags: int = cv2.IMREAD_GRAYSCALE) -> Array:
    return np.asarray(cv2.imdecode(np.frombuffer(data, np.uint8), flags))


def read_page(data: bytes) -> Array:
    """A file in OpenCV's order of colours, no larger than is needed to read it."""
    pixels = decode(data, longest=round((2 * PAGE_AREA) ** 0.5)).pixels
    rows, columns = pixels.shape[:2]
    if (scale := min((PAGE_AREA / rows / columns) ** 0.5, MAX_PAGE_SIDE / max(rows, columns))) < 0.9:
        size = max(1, round(columns * scale)), max(1, round(rows * scale))
        pixels = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)
    return cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR)
