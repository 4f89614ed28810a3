"""Families of copies whose true tree and geometry are known."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random

import cv2
import numpy as np
from PIL import Image, ImageChops, ImageOps

from phylostream.geometry import Affine, Array, Member, Size, resizing
from phylostream.imaging.colour import in_srgb
from phylostream.imaging.decoding import decode, image_id
from phylostream.imaging.encoding import encode
from phylostream.phylogeny.describe.edits import Kind
from phylostream.synthetic import doctoring, editors, encoders, looks, mounts
from phylostream.synthetic.doctoring import Doctoring

Step = editors.Edit | Doctoring

VISIBLE = 12  # levels of 255, by which a pixel must change to be part of a mark
LEAST_VISIBLE = 60  # pixels
MASK_SHRINK = 3
HONOURS_PROFILES = 0.75  # the share of programs that convert a colour profile; the rest strip it
# The edits of the whole picture that also paint on it or round it.
PAINTS: dict[Step, Kind] = {
    editors.logo: "overlay",
    editors.caption: "overlay",
    editors.frame: "frame",
    mounts.letterbox: "frame",
    mounts.mat: "frame",
    editors.tilt: "frame",
}


@dataclass(frozen=True, eq=False)
class Mark:
    """A local change, which all later copies inherit."""

    kind: Kind
    mask: Array
    from_original: Affine  # to the mask's pixels


@dataclass(frozen=True, eq=False)
class Copy:
    id: str
    data: bytes
    size: Size
    parent: str | None
    from_original: Affine
    marks: tuple[Mark, ...] = ()


@dataclass(frozen=True)
class Habits:
    """How the copies in one family get made: each edit, or one from a list, with its chance; and then the saving."""

    edits: tuple[tuple[Step | Sequence[Step], float], ...]
    save: Callable[[Image.Image, Random], bytes] = encoders.any_format
    platforms: Sequence[encoders.Platform] = ()  # if there are any, one of them does the saving
    donor: Image.Image | None = None
    unseen: float = 0  # the chance that a copy is made from a copy that nobody kept
    exported: float = 0  # the chance that an editor saves it before it is uploaded
    idle: float = 1  # the chance that a copy which nothing was done to is kept


# The edits and ranges of Dias, Rocha and Goldenstein (2012), Table I.
SLIGHT = Habits(
    ((editors.tilt, 0.7), (editors.trim, 0.5), (editors.stretch, 0.7), (editors.levels, 0.8)),
    encoders.plain_jpeg,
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
        (looks.FILTERS, 0.03),
        (doctoring.EVERY_KIND, 0.05),
        (editors.resize, 0.53),
        (editors.sharpen, 0.1),
        (editors.degrade, 0.02),
        (editors.logo, 0.14),
        (editors.caption, 0.11),
        (editors.frame, 0.08),
    ),
)
# Sites that only fit a picture to their layout.
REHOSTED = Habits(((editors.crop, 0.12), (editors.resize, 0.55), (editors.sharpen, 0.08)))


def copy_of(parent: Copy, habits: Habits, rng: Random) -> Copy:
    source = copy_of(parent, replace(habits, unseen=habits.unseen / 2), rng) if _happens(habits.unseen, rng) else parent
    picture = decode(source.data)
    managed = in_srgb(source.data, picture)
    opened = Image.fromarray(picture.pixels if managed is None or rng.random() > HONOURS_PROFILES else managed)
    while True:
        image, affine, marks = opened, source.from_original, source.marks
        for choices, chance in habits.edits:
            if rng.random() < chance:
                step = rng.choice(choices) if isinstance(choices, Sequence) else choices
                image, affine, mark = _apply(step, image, affine, habits.donor or image, rng)
                marks += (mark,) if mark else ()
        if _happens(habits.exported, rng):
            image = Image.fromarray(decode(encoders.editor_export(image, rng)).pixels)
        platform = rng.choice(habits.platforms) if habits.platforms else None
        final = platform.shrink(image) if platform else image
        if final is not opened or not _happens(1 - habits.idle, rng):
            data = platform.save(final) if platform else habits.save(final, rng)
            return Copy(image_id(data), data, final.size, parent.id, resizing(image.size, final.size) @ affine, marks)


def _happens(chance: float, rng: Random) -> bool:
    return chance > 0 and rng.random() < chance


def _apply(
    step: Step, image: Image.Image, from_original: Affine, donor: Image.Image, rng: Random
) -> tuple[Image.Image, Affine, Mark | None]:
    if isinstance(step, Doctoring):
        edited = image.copy()
        step.paint(edited, donor, rng)
        mark = _mark(step.kind, _differing(image, edited), from_original)
        return edited if mark else image, from_original, mark
    edited, moved = step(image, rng)
    if step not in PAINTS:
        return edited, moved @ from_original, None
    painted = cv2.warpAffine(np.ones(image.size[::-1], np.uint8), moved[:2], edited.size) == 0
    if step is not editors.tilt:
        painted |= _differing(Image.fromarray(cv2.warpAffine(np.asarray(image), moved[:2], edited.size)), edited)
    return edited, moved @ from_original, _mark(PAINTS[step], painted, moved @ from_original)


def _differing(before: Image.Image, after: Image.Image) -> Array:
    red, green, blue = ImageChops.difference(before, after).split()
    return np.asarray(ImageChops.lighter(ImageChops.lighter(red, green), blue)) > VISIBLE


def _mark(kind: Kind, changed: Array, from_original: Affine) -> Mark | None:
    if np.count_nonzero(changed) < LEAST_VISIBLE:
        return None
    size = changed.shape[1], changed.shape[0]
    small = size[0] // MASK_SHRINK, size[1] // MASK_SHRINK
    mask = cv2.resize(changed * np.uint8(255), small, interpolation=cv2.INTER_AREA)
    return Mark(kind, mask, resizing(size, small) @ from_original)


def read_photo(path: Path) -> Image.Image:
    return Image.fromarray(decode(path.read_bytes()).pixels)


def founder(data: bytes) -> Copy:
    return Copy(image_id(data), data, decode(data, longest=1).size, None, np.eye(3))


def original(image: Image.Image, longest: int, rng: Random) -> Copy:
    """A family's first image."""
    if max(image.size) > longest:
        image = ImageOps.contain(image, (longest, longest), Image.Resampling.LANCZOS)
    return founder(encode(image, "JPEG", quality=rng.randint(70, 100)))


def grow(first: Copy, size: int, habits: Habits, rng: Random, *, favouritism: float = 0) -> list[Copy]:
    """Each new image copies a random earlier one or, with the chance `favouritism`, the family's favourite.

    That is mostly the first, which gives a star. It may be the latest, which gives a chain, or the second, as when a
    forgery spreads further than its original.
    """
    family, favourite = {first.id: first}, rng.choice([0, 0, 0, 0, 0, 1, -1])
    while len(family) < size:
        copies = list(family.values())
        is_favoured = rng.random() < favouritism and len(copies) > 1
        copy = copy_of(copies[favourite] if is_favoured else rng.choice(copies), habits, rng)
        family.setdefault(copy.id, copy)
    return list(family.values())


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
