"""Download photos, each once and at its largest. Addresses and stated sizes mislead, so the files decide."""

import asyncio
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import numpy as np
from PIL import Image

from phylostream.errors import RejectedError
from phylostream.fetching import Fetcher, TemporaryFetchError
from phylostream.geometry import Array, Size
from phylostream.imaging.decoding import decode
from phylostream.pages.renditions import SMALLEST_SIDE, Photo

MAX_TRIES = 4  # renditions of one photo
AT_ONCE = 4  # photos, which is about what a host expects of one visitor
HELD_BYTES = 64 * 2**20  # of one page or entry, after which its other photos are left as addresses
MINIATURE = (48, 48)
# Grey levels by which a miniature's worst pixel may differ. Resizing and compression stay below; a retouch does not.
RESIZING_NOISE = 14

_decoders = ThreadPoolExecutor(2, "miniatures")  # each may hold the largest image, decoded


@dataclass(frozen=True)
class Download:
    photo: Photo
    url: str
    data: bytes | None = field(default=None, repr=False)  # None if it is left for later, as when its host is failing
    size: Size = (0, 0)
    miniature: Array | None = field(default=None, repr=False, compare=False)


@dataclass(frozen=True)
class Downloads:
    files: list[Download]
    failures: list[RejectedError]  # of the photos that will never be had


async def download_photos(fetcher: Fetcher, photos: Sequence[Photo]) -> Downloads:
    turns, held = asyncio.Semaphore(AT_ONCE), 0

    async def attempt(photo: Photo) -> Download | RejectedError:
        nonlocal held
        async with turns:
            try:
                file = await _download_largest(fetcher, photo) if held < HELD_BYTES else Download(photo, photo.url)
            except RejectedError as error:
                return error
            held += len(file.data or b"")
            return file

    results = await asyncio.gather(*map(attempt, photos))
    files = [result for result in results if isinstance(result, Download)]
    return Downloads(
        without_resized_copies(file for file in files if file.data is None or min(file.size) >= SMALLEST_SIDE),
        [result for result in results if isinstance(result, RejectedError)],
    )


def without_resized_copies(files: Iterable[Download]) -> list[Download]:
    """Of the sizes of one photo, the largest takes the place of the first."""
    kept: list[Download] = []
    for file in files:
        twin = next((index for index, other in enumerate(kept) if _is_resized(file, other)), None)
        if twin is None:
            kept.append(file)
        else:
            larger = max(kept[twin], file, key=lambda each: each.size)
            photo = Photo(kept[twin].photo.renditions + file.photo.renditions)
            kept[twin] = Download(photo, larger.url, larger.data, larger.size, larger.miniature)
    return kept


async def _download_largest(fetcher: Fetcher, photo: Photo) -> Download:
    best: Download | None = None
    failures: list[RejectedError] = []
    for rendition in photo.renditions[:MAX_TRIES]:
        if best and (rendition.width <= best.size[0] if rendition.width else rendition.is_thumbnail):
            continue
        try:
            data = (await fetcher.fetch(rendition.url)).body
            size, miniature = await asyncio.wrap_future(_decoders.submit(_measure, data))
            file = Download(photo, rendition.url, data, size, miniature)
        except TemporaryFetchError:
            return best or Download(photo, rendition.url)
        except RejectedError as error:
            failures.append(error)
        else:
            best = file if best is None or file.size > best.size else best
    if best is None:
        raise failures[0]
    return best


def _measure(data: bytes) -> tuple[Size, Array]:
    picture = decode(data, "L", longest=4 * MINIATURE[0])
    miniature = Image.fromarray(picture.pixels).resize(MINIATURE, Image.Resampling.BILINEAR)
    return picture.size, np.asarray(miniature, np.int16)


def _is_resized(one: Download, other: Download) -> bool:
    """Two files of one size stay apart, however alike: they may be a fact check's before and after."""
    if one.miniature is None or other.miniature is None:
        return False
    if one.size == other.size:
        return one.data == other.data
    return bool(np.abs(one.miniature - other.miniature).max() <= RESIZING_NOISE)
