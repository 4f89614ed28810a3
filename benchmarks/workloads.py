"""Folders of images to time, made from a folder of photos, with the picture that each file shows."""

import io
import itertools
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from random import Random

import numpy as np
from PIL import Image, ImageOps

from benchmarks.stream import stream
from phylostream.imaging.decoding import decode, image_id
from phylostream.imaging.encoding import encode
from phylostream.imaging.files import find_files
from phylostream.synthetic import families
from phylostream.synthetic.distortions import crop

Labelled = Iterator[tuple[bytes, str | None]]  # a file, and its picture if that is known
GRAIN = 4  # grey levels; without it an enlarged photo would compress, and so decode, unlike a camera's


@dataclass(frozen=True)
class Workload:
    folder: Path
    labels: dict[str, str | None]  # by file name

    @classmethod
    def write(cls, folder: Path, files: Labelled) -> "Workload":
        """Files are named by their hashes, so they arrive in no useful order."""
        folder.mkdir()
        labels = {}
        for data, label in files:
            labels[name := f"{image_id(data)[:16]}.jpg"] = label
            (folder / name).write_bytes(data)
        return cls(folder, labels)

    @classmethod
    def read(cls, folder: Path) -> "Workload":
        """A folder with FOLDER.json beside it, holding {"group": {file name: label or null}}."""
        return cls(folder, json.loads(folder.with_suffix(".json").read_bytes())["group"])


def pictures(photos: Path, count: int, areas: list[int], copy_every: int) -> Labelled:
    """Photos at these numbers of pixels in turn, and a cropped copy of some."""
    rng, paths = Random(0), find_files([photos])
    for number, path in enumerate(rng.sample(paths, min(count, len(paths)))):
        image = Image.fromarray(decode(path.read_bytes()).pixels)
        scale = (areas[number % len(areas)] / (image.width * image.height)) ** 0.5
        pixels = np.asarray(ImageOps.scale(image, scale), np.int16)
        if scale > 1:
            pixels = pixels + np.random.default_rng(number).integers(
                -GRAIN, GRAIN + 1, (*pixels.shape[:2], 1), np.int16
            )
        data = encode(Image.fromarray(pixels.clip(0, 255).astype(np.uint8)), quality=90)
        yield data, path.name
        if number % copy_every == 0:
            yield encode(crop(Image.open(io.BytesIO(data)), rng), quality=80), path.name


def family(photos: Path, size: int) -> Labelled:
    rng = Random(0)
    photo = Image.fromarray(decode(rng.choice(find_files([photos])).read_bytes()).pixels)
    first = families.original(photo, 512, rng)
    return ((copy.data, "the picture") for copy in families.grow(first, size, families.SLIGHT, rng))


WORKLOADS: dict[str, Callable[[Path], Labelled]] = {
    "ten": lambda photos: pictures(photos, 8, [1200 * 800], 4),
    "thumbnails": lambda photos: pictures(photos, 400, [160 * 120], 4),
    "web": lambda photos: pictures(photos, 160, [1200 * 800], 4),
    "camera": lambda photos: pictures(photos, 8, [12_000_000, 24_000_000, 12_000_000], 4),
    "pairs": lambda photos: pictures(photos, 100, [512 * 384], 1),
    "group-50": lambda photos: family(photos, 50),
    "group-2000": lambda photos: family(photos, 2000),
    "stream-20000": lambda photos: ((data, None) for data, _ in itertools.islice(stream(photos), 20_000)),
}
