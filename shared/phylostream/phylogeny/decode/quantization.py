"""How coarsely a file's encoder rounded the picture."""

from collections.abc import Iterator
from statistics import fmean

import numpy as np

from phylostream.geometry import Array
from phylostream.imaging.decoding import Picture

UNKNOWN_STEP = 6.0  # a typical step, for lossy files that do not state theirs
LOSSY_FORMATS = ("AVIF", "HEIF", "JPEG", "JPEG2000", "GIF")
# The luminance table of ITU-T T.81 Annex K, which most encoders scale by their quality setting, sums to this.
STANDARD_TABLE_SUM = 3688


def steps(picture: Picture, data: bytes) -> tuple[str, Array]:
    """The kind of coding ("jpeg", "webp", "lossy" or "lossless") and the step of each of the 64 luma DCT terms.

    Only a JPEG's steps are exact. The others are those of a JPEG with about as much noise.
    """
    if picture.quantization:
        table = np.array(picture.quantization[min(picture.quantization)], np.float32).reshape(8, 8).clip(1)
        return "jpeg", (table.T if picture.orientation >= 5 else table).ravel()
    if picture.format == "WEBP" and (index := _webp_quantizer(data)) is not None:
        return "webp", np.full(64, 2.3 + 0.58 * index + (index / 54) ** 5, np.float32)
    if picture.format in LOSSY_FORMATS:
        return "lossy", np.full(64, UNKNOWN_STEP, np.float32)
    return "lossless", np.ones(64, np.float32)


def jpeg_quality(table: Array) -> int:
    """The libjpeg quality setting whose luma table is about as coarse as this one."""
    percent = 100 * float(table.sum()) / STANDARD_TABLE_SUM
    return 100 if table.max() == 1 else round(100 - percent / 2 if percent <= 100 else 5000 / percent)


def _webp_quantizer(data: bytes) -> float | None:
    """The mean quantizer index, 0 to 127, in a lossy WebP's frame header (RFC 6386, section 9)."""
    at = 12
    while data[at : at + 4] != b"VP8 ":
        if at >= len(data):
            return None
        at += 8 + (int.from_bytes(data[at + 4 : at + 8], "little") + 1) // 2 * 2
    bits = _even_bits(data[at + 18 : at + 82])

    def read(count: int) -> int:
        return sum(next(bits) << place for place in reversed(range(count)))

    def optional(count: int) -> int:
        return read(count) * (1 - 2 * read(1)) if read(1) else 0

    read(2)  # colour space and clamping
    segments, absolute = [0], 0
    if read(1):
        has_map, has_values = read(1), read(1)
        if has_values:
            absolute, segments, _ = read(1), [optional(7) for _ in range(4)], [optional(6) for _ in range(4)]
        for _ in range(3 * has_map):
            read(8 * read(1))
    read(10)  # the loop filter
    if read(1) and read(1):
        for _ in range(8):
            optional(6)
    read(2)  # the number of partitions
    return max(0, fmean(segments) + (0 if absolute else read(7)))


def _even_bits(data: bytes) -> Iterator[int]:
    """VP8's arithmetic decoder, for bits that are as likely 0 as 1."""
    value, width, spare = int.from_bytes(data.ljust(64, b"\0")), 255, 8 * 63
    while True:
        split = (width + 1) // 2
        bit = int(value >= split << spare)
        value, width = (value - (split << spare), width - split) if bit else (value, split)
        if width < 128:
            width, spare = 2 * width, spare - 1
        yield bit
