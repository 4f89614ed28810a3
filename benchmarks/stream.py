"""As long a stream of web-sized images as is wanted, made from a folder of photos."""

import random
from collections import deque
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from phylostream.geometry import Array
from phylostream.imaging.decoding import decode
from phylostream.imaging.files import find_files

SIZE = (512, 384)
COPY_SHARE = 0.2
RECENT = 500  # a copy is of one of this many latest images


def stream(folder: Path, seed: int = 0) -> Iterator[tuple[bytes, bool]]:
    """Files, each with whether it is a copy of an earlier one."""
    photos = [cv2.resize(decode(path.read_bytes(), longest=640).pixels, (640, 640)) for path in find_files([folder])]
    rng, recent = random.Random(seed), deque[bytes](maxlen=RECENT)
    while True:
        is_copy = bool(recent) and rng.random() < COPY_SHARE
        pixels = _repost(rng.choice(recent), rng) if is_copy else _picture(photos, rng)
        recent.append(
            cv2.imencode(".jpg", pixels[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, rng.randint(70, 92)])[1].tobytes()
        )
        yield recent[-1], is_copy


def _picture(photos: list[Array], rng: random.Random) -> Array:
    """Three photos, each turned and bent, laid over one another: real texture, but a copy of no other picture."""
    layers = [_bend(photo, rng).astype(np.float32) for photo in rng.sample(photos, 3)]
    mixed = sum(layer - layer.mean() for layer in layers) / 3**0.5
    return np.clip(128 + mixed, 0, 255).astype(np.uint8)


def _bend(photo: Array, rng: random.Random) -> Array:
    turn = np.exp(1j * rng.uniform(0, 2 * np.pi)) * rng.uniform(0.7, 1.3)
    grid = np.linspace(-256, 256, 9) + 1j * np.linspace(-192, 192, 7)[:, None]
    jitter = np.random.default_rng(rng.getrandbits(32)).normal(0, 14, (7, 9, 2))
    points = grid * turn + complex(rng.uniform(200, 440), rng.uniform(200, 440))
    coarse = (np.dstack([points.real, points.imag]) + jitter).astype(np.float32)
    dense = cv2.resize(coarse, SIZE, interpolation=cv2.INTER_CUBIC)
    return cv2.remap(photo, dense[..., 0], dense[..., 1], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)


def _repost(data: bytes, rng: random.Random) -> Array:
    pixels = decode(data).pixels
    top, bottom, left, right = (rng.randint(1, pixels.shape[0] // 12) for _ in range(4))
    scale = rng.uniform(0.85, 1.1)
    return cv2.resize(pixels[top:-bottom, left:-right], None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
