"""A Pillow reader for JPEG XL. It reads the size from the header, so that a huge image is refused undecoded."""

import struct
from typing import Any

import numpy as np
from PIL import Image
from PIL.ImageFile import ImageFile

from phylostream.geometry import Size

CODESTREAM, CONTAINER = b"\xff\x0a", b"\0\0\0\x0cJXL \r\n\x87\n"
# From the SizeHeader of ISO/IEC 18181-1.
SIDE_BITS = (9, 13, 18, 30)
ASPECTS = ((1, 1), (12, 10), (4, 3), (3, 2), (16, 9), (5, 4), (2, 1))


class JpegXlFile(ImageFile):
    format = "JXL"

    def _open(self) -> None:
        assert self.fp
        self._data = self.fp.read()
        self._size, self._mode = _stored_size(_codestream(self._data)), "RGB"

    def load(self) -> Any:
        if self._data:
            import imagecodecs  # slow to import, and seldom needed

            pixels = imagecodecs.jpegxl_decode(self._data, index=0, numthreads=1)  # upright
            if pixels.dtype != np.uint8:
                pixels = pixels >> 8 if pixels.dtype.kind == "u" else np.rint(np.nan_to_num(pixels).clip(0, 1) * 255)
            image = Image.fromarray(np.asarray(pixels[..., :4] if pixels.ndim == 3 else pixels, np.uint8))
            self.im, self._size, self._mode, self._data = image.im, image.size, image.mode, b""
        return Image.Image.load(self)


def register() -> None:
    Image.register_open("JXL", JpegXlFile, lambda start: start.startswith((CODESTREAM, CONTAINER)))


def _codestream(data: bytes) -> bytes:
    """Its first bytes, whether it is bare or in a container's boxes."""
    if data.startswith(CODESTREAM):
        return data[:16]
    place = 0
    while True:
        length, kind = struct.unpack_from(">I4s", data, place)
        body = place + 8
        if length == 1:
            length, body = struct.unpack_from(">Q", data, body)[0], body + 8
        if kind in (b"jxlc", b"jxlp"):
            body += 4 * (kind == b"jxlp")  # a part starts with its number
            return data[body : body + 16]
        if length < 8:
            raise SyntaxError("it has no codestream")
        place += length


def _stored_size(codestream: bytes) -> Size:
    if not codestream.startswith(CODESTREAM) or len(codestream) < 11:
        raise SyntaxError("its codestream has no header")
    bits = int.from_bytes(codestream[2:], "little")

    def take(count: int) -> int:
        nonlocal bits
        bits, value = divmod(bits, 1 << count)
        return value

    def side() -> int:
        return 8 * (take(5) + 1) if in_eights else take(SIDE_BITS[take(2)]) + 1

    in_eights = take(1)
    height, aspect = side(), take(3)
    return height * ASPECTS[aspect - 1][0] // ASPECTS[aspect - 1][1] if aspect else side(), height
