"""Families of copies whose true tree and geometry are known."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from random import Random

import numpy as np
from PIL import Image, ImageOps

from phylostream.geometry import Affine, Member, Size
from phylostream.imaging.decoding import decode, image_id
from phylostream.imaging.encoding import encode
from phylostream.synthetic import editors


@dataclass(frozen=True, eq=False)
class Copy:
    id: str
    data: bytes
    size: Size
    parent: str | None
    from_original: Affine


@dataclass(frozen=True)
class Habits:
    """How the copies in one family get made: each edit with its chance, in order, and then the saving."""

    edits: tuple[tuple[editors.Edit, float], ...]
    save: Callable[[Image.Image, Random], bytes]


def _plain_jpeg(image: Image.Image, rng: Random) -> bytes:
    return encode(image, "JPEG", quality=rng.randint(50, 100), subsampling=rng.choice([2, 2, 2, 0]))


def _any_format(image: Image.Image, rng: Random) -> bytes:
    pick, quality = rng.random(), rng.choice([*[rng.randint(58, 96)] * 7, rng.randint(30, 100), 75, 85])
    if pick < 0.008:
        return encode(image.quantize(method=Image.Quantize.FASTOCTREE), rng.choice(["GIF", "PNG"]))
    if pick < 0.09:
        return encode(image, "PNG", compress_level=1)
    if pick < 0.25:
        return encode(image, "WEBP", quality=quality, method=rng.choice([2, 3, 4]))
    if pick < 0.28:
        return encode(image, "AVIF", quality=quality - 15, speed=rng.choice([8, 9, 10]), max_threads=1)
    if pick < 0.4:  # video tools, cameras and tuned encoders have tables of their own
        radius = np.hypot(*np.mgrid[:8, :8]).ravel()
        table = (101 - quality) * rng.uniform(0.25, 0.5) * (1 + rng.uniform(0.1, 0.6) * radius ** rng.uniform(1, 1.4))
        table[0] = rng.choice([8, table[0]])
        return encode(image, "JPEG", qtables=[np.rint(table).clip(1, 255).astype(int).tolist()] * 2)
    return encode(image, "JPEG", quality=quality, subsampling=rng.choice([2, 2, 2, 2, 1, 0]))


# The edits and ranges of Dias, Rocha and Goldenstein (2012), Table I.
SLIGHT = Habits(
    ((editors.tilt, 0.7), (editors.trim, 0.5), (editors.stretch, 0.7), (editors.levels, 0.8)),
    _plain_jpeg,
)
REPOSTED = Habits(
    (
        (editors.crop, 0.3),
        (editors.mirror, 0.05),
        (editors.turn, 0.01),
        (editors.tilt, 0.02),
        (editors.enhance, 0.14),
        (editors.levels, 0.07),
        (editors.tint, 0.03),
        (editors.grey, 0.04),
        (editors.retouch, 0.015),
        (editors.resize, 0.53),
        (editors.sharpen, 0.1),
        (editors.degrade, 0.02),
        (editors.logo, 0.14),
        (editors.caption, 0.11),
        (editors.frame, 0.08),
    ),
    _any_format,
)
# Sites that only fit a picture to their layout.
REHOSTED = Habits(((editors.crop, 0.12), (editors.resize, 0.55), (editors.sharpen, 0.08)), _any_format)


def copy_of(parent: Copy, habits: Habits, rng: Random) -> Copy:
    image, affine = Image.fromarray(decode(parent.data).pixels), parent.from_original
    for edit, chance in habits.edits:
        if rng.random() < chance:
            image, step = edit(image, rng)
            affine = step @ affine
    data = habits.save(image, rng)
    return Copy(image_id(data), data, image.size, parent.id, affine)


def read_photo(path: Path) -> Image.Image:
    return Image.fromarray(decode(path.read_bytes()).pixels)


def original(image: Image.Image, longest: int, rng: Random, *, vary: bool = False) -> Copy:
    """A family's first image. With `vary`, one photo gives many different originals."""
    if vary:
        for edit, chance in ((editors.mirror, 0.5), (editors.turn, 0.25), (editors.trim, 0.3), (editors.grey, 0.03)):
            image = edit(image, rng)[0] if rng.random() < chance else image
    if max(image.size) > longest:
        image = ImageOps.contain(image, (longest, longest), Image.Resampling.LANCZOS)
    unusual = vary and rng.random() < 0.15
    data = _any_format(image, rng) if unusual else encode(image, "JPEG", quality=rng.randint(70, 100))
    return Copy(image_id(data), data, image.size, None, np.eye(3))


def grow(first: Copy, size: int, habits: Habits, rng: Random, *, favouritism: float = 0) -> list[Copy]:
    """Each new image copies a random earlier one or, with the chance `favouritism`, the first or the latest."""
    family, favourite = {first.id: first}, rng.choice([0, -1])
    while len(family) < size:
        copies = list(family.values())
        copy = copy_of(copies[favourite] if rng.random() < favouritism else rng.choice(copies), habits, rng)
        family.setdefault(copy.id, copy)
    return list(family.values())


def random_family(photo: Path, rng: Random) -> list[Copy]:
    """A family of any kind, original first."""
    habits = rng.choices([SLIGHT, REPOSTED, REHOSTED], [35, 57, 8])[0]
    longest = rng.choice([400, 512, 512] if habits is SLIGHT else [480, 640, 800, 1024, 1024])
    size = rng.choice([rng.randint(2, 6), rng.randint(6, 16), rng.randint(16, 36)])
    return grow(
        original(read_photo(photo), longest, rng, vary=True), size, habits, rng, favouritism=rng.choice([0, 0, 0, 0.4])
    )


def as_members(copies: list[Copy], rng: Random) -> list[Member]:
    """The copies as a detector would hand them over in this order: anchored to an early one, slightly out."""
    members: list[Member] = []
    for copy in copies:
        to_frame, anchor_id = np.eye(3), None
        if members:
            anchor = rng.randrange(min(3, len(members)))
            error, spread = np.eye(3), max(copy.size) / 3000
            error[:2] += [[rng.gauss(0, spread / extent) for extent in (*copy.size, 1)] for _ in range(2)]
            to_anchor = copies[anchor].from_original @ np.linalg.inv(copy.from_original) @ error
            to_frame, anchor_id = members[anchor].to_frame @ to_anchor, copies[anchor].id
        members.append(Member(copy.id, copy.size, to_frame, anchor_id))
    return members
