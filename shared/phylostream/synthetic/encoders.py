"""Random ways to save a picture: as any one program might, or as a platform does to every upload."""

import struct
from dataclasses import dataclass
from fractions import Fraction
from random import Random
from typing import Literal

import av
import cv2
import numpy as np
from PIL import Image, ImageFilter

from phylostream.imaging.encoding import encode

Library = Literal["pillow", "opencv", "ffmpeg"]
# The red, green and blue primaries in XYZ under D50, and the gamma.
ADOBE_RGB = ((0.6097, 0.3111, 0.0195), (0.2053, 0.6257, 0.0609), (0.1492, 0.0632, 0.7446)), 2.2
PRO_PHOTO = ((0.7977, 0.2880, 0.0), (0.1352, 0.7119, 0.0), (0.0313, 0.0001, 0.8249)), 1.8
D50 = 0.9642, 1.0, 0.8249


def plain_jpeg(image: Image.Image, rng: Random) -> bytes:
    return encode(image, "JPEG", quality=rng.randint(50, 100), subsampling=rng.choice([2, 2, 2, 0]))


def any_format(image: Image.Image, rng: Random) -> bytes:
    pick, quality = rng.random(), rng.choice([*[rng.randint(58, 96)] * 7, rng.randint(30, 100), 75, 85])
    if pick < 0.008:
        return encode(image.quantize(method=Image.Quantize.FASTOCTREE), rng.choice(["GIF", "PNG"]))
    if pick < 0.11:
        return encode(image, "PNG", compress_level=1)
    if pick < 0.26:
        return encode(image, "WEBP", quality=quality, method=rng.choice([2, 3, 4]))
    if pick < 0.28:
        return encode(image, "AVIF", quality=quality - 15, speed=rng.choice([9, 10]), max_threads=1)
    if pick < 0.32:
        return _ffmpeg_jpeg(image, quality)
    if pick < 0.4:
        return encode(image, "JPEG", qtables=[_own_table(quality, rng)] * 2)
    return encode(image, "JPEG", quality=quality, subsampling=rng.choice([2, 2, 2, 2, 1, 0]))


def editor_export(image: Image.Image, rng: Random) -> bytes:
    """People who retouch a picture tend to save it well."""
    quality, pick = rng.choice([100, 98, 95, 92, 90, 80, 75, rng.randint(60, 100)]), rng.random()
    if pick < 0.12:
        return encode(image, "PNG", compress_level=1)
    if pick < 0.4:
        return encode(image, "JPEG", qtables=[_own_table(quality, rng)] * 2, subsampling=0)
    return encode(image, "JPEG", quality=quality, subsampling=rng.choice([0, 2]))


@dataclass(frozen=True)
class Platform:
    """A site that shrinks every upload to one size, and saves it in one way."""

    longest: int
    quality: int
    library: Library = "pillow"
    file_format: str = "JPEG"
    kernel: Image.Resampling = Image.Resampling.LANCZOS
    sharpens: bool = False
    table: tuple[int, ...] = ()

    @classmethod
    def random(cls, longest: int, rng: Random) -> "Platform":
        quality = rng.choice([70, 75, 75, 80, 80, 85, 85, 90, rng.randint(60, 95), rng.randint(68, 93)])
        libraries: list[Library] = ["pillow", "opencv", "ffmpeg"]
        return cls(
            longest,
            quality,
            rng.choices(libraries, [8, 1, 1])[0],
            "WEBP" if rng.random() < 0.07 else "JPEG",
            rng.choice([Image.Resampling.LANCZOS] * 3 + [Image.Resampling.BICUBIC, Image.Resampling.BILINEAR]),
            rng.random() < 0.1,
            tuple(_own_table(quality, rng)) if rng.random() < 0.1 else (),
        )

    def shrink(self, image: Image.Image) -> Image.Image:
        if (scale := self.longest / max(image.size)) >= 1:
            return image
        width, height = (max(1, round(side * scale)) for side in image.size)
        if self.library == "opencv":
            return Image.fromarray(cv2.resize(np.asarray(image), (width, height), interpolation=cv2.INTER_AREA))
        if self.library == "ffmpeg":
            frame = av.VideoFrame.from_ndarray(np.asarray(image), format="rgb24")
            return Image.fromarray(frame.reformat(width, height, interpolation="BICUBIC").to_ndarray())
        image = image.resize((width, height), self.kernel)
        return image.filter(ImageFilter.UnsharpMask(0.7, 60, 0)) if self.sharpens else image

    def save(self, image: Image.Image) -> bytes:
        if self.library == "ffmpeg":
            return _ffmpeg_jpeg(image, self.quality)
        if self.table:
            return encode(image, "JPEG", qtables=[list(self.table)] * 2)
        return encode(image, self.file_format, quality=self.quality, method=2)


def colour_profile(primaries: tuple[tuple[float, float, float], ...], gamma: float) -> bytes:
    """The smallest ICC profile of an RGB space (ICC.1:2001-04, section 6.3.1.2)."""

    def xyz(values: tuple[float, float, float]) -> bytes:
        return b"XYZ \0\0\0\0" + struct.pack(">3i", *(round(value * 2**16) for value in values))

    curve = b"curv\0\0\0\0" + struct.pack(">IHxx", 1, round(gamma * 2**8))
    tags = {b"wtpt": xyz(D50), b"rTRC": curve, b"gTRC": curve, b"bTRC": curve}
    tags |= {name: xyz(primary) for name, primary in zip((b"rXYZ", b"gXYZ", b"bXYZ"), primaries, strict=True)}
    start, directory = 132 + 12 * len(tags), b""
    for name, body in tags.items():
        directory += struct.pack(">4sII", name, start, len(body))
        start += len(body)
    header = struct.pack(">I4xI4s4s4s12x4s28x", start, 0x02100000, b"mntr", b"RGB ", b"XYZ ", b"acsp") + xyz(D50)[8:]
    return header.ljust(128, b"\0") + struct.pack(">I", len(tags)) + directory + b"".join(tags.values())


def _own_table(quality: int, rng: Random) -> list[int]:
    """Cameras, editors and tuned encoders have quantization tables of their own."""
    radius = np.hypot(*np.mgrid[:8, :8]).ravel()
    table = (101 - quality) * rng.uniform(0.25, 0.5) * (1 + rng.uniform(0.1, 0.6) * radius ** rng.uniform(1, 1.4))
    table[0] = rng.choice([8, table[0], table[0]])
    return [int(step) for step in np.rint(table).clip(1, 255)]


def _ffmpeg_jpeg(image: Image.Image, quality: int) -> bytes:
    encoder = av.CodecContext.create("mjpeg", "w")
    encoder.width, encoder.height = image.size
    encoder.pix_fmt, encoder.time_base, encoder.thread_count = "yuvj420p", Fraction(1), 1
    encoder.qmin = encoder.qmax = max(2, (100 - quality) // 4)
    frame = av.VideoFrame.from_ndarray(np.asarray(image), format="rgb24").reformat(format="yuvj420p")
    return b"".join(bytes(packet) for packet in [*encoder.encode(frame), *encoder.encode(None)])
