"""The kinds of family that the tree model is fitted on: who copies from whom, and what they do on the way."""

import io
from dataclasses import replace
from random import Random

from PIL import Image, ImageChops, ImageCms, ImageFilter, ImageOps

from phylostream.imaging.encoding import encode
from phylostream.synthetic import artwork, doctoring, editors, encoders, looks, mounts
from phylostream.synthetic.encoders import Platform
from phylostream.synthetic.families import REHOSTED, REPOSTED, SLIGHT, Copy, Habits, copy_of, founder, grow

SHARES = {
    "slight": 15,
    "reposted": 21,
    "rehosted": 3,
    "platforms": 22,
    "memes": 2,
    "apps": 9,
    "forged": 22,
    "tidied": 5,
    "drawn": 8,
}
LARGEST_FAMILY = 24


def random_family(photo: Image.Image, donor: Image.Image, rng: Random) -> list[Copy]:
    """A family of any kind, original first. Forgers take their parts from `donor`."""
    kind = rng.choices(list(SHARES), list(SHARES.values()))[0]
    longest = rng.choice([400, 512, 512] if kind == "slight" else [384, 480, 640, 800, 1024, 1024])
    image = artwork.drawing(photo, rng) if kind == "drawn" else _varied(photo, longest, rng)
    size = rng.choice([rng.randint(2, 5), rng.randint(5, 12), rng.randint(10, LARGEST_FAMILY)])
    platforms = _platforms(max(image.size), rng)
    first, favouritism = _master(image, rng), rng.choice([0, 0, 0, 0.4])
    match kind:
        case "tidied":
            return _tidied(image, donor, platforms[0], rng)
        case "slight" | "reposted" | "rehosted":
            habits = {"slight": SLIGHT, "reposted": REPOSTED, "rehosted": REHOSTED}[kind]
        case "platforms":
            habits, favouritism = _on_platforms(platforms, rng), rng.choice([0, 0.3, 0.5, 0.5, 0.6, 0.9])
            first = platforms[0].save(image) if rng.random() < 0.3 else first
        case "memes":
            habits, favouritism = Habits(((doctoring.MEMES, 1),), platforms=platforms[:1]), rng.choice([0.8, 1, 1])
            first, size = platforms[0].save(image) if rng.random() < 0.5 else first, max(size, 6)
        case "apps":
            habits, favouritism = _through_apps(max(image.size), rng), rng.choice([0, 0.4, 0.7])
        case "forged":
            habits, size, favouritism = _forging(platforms[0], rng), rng.choice([2, 2, 2, 3, 3, 4, 6]), 0.5
            first = platforms[0].save(image) if rng.random() < 0.7 else first
        case _:
            habits, size = rng.choice([REPOSTED, REHOSTED, _on_platforms(platforms, rng)]), min(size, 8)
            first = encode(image, "PNG", compress_level=1) if rng.random() < 0.85 else first
    return grow(founder(first), size, replace(habits, donor=donor), rng, favouritism=favouritism)


def doctored_family(photo: Image.Image, donor: Image.Image, rng: Random) -> list[Copy]:
    """An original and a few copies of it, each with several marks."""
    image = _varied(photo, rng.choice([384, 480, 640, 1024]), rng)
    edits = (
        (doctoring.FORGERIES, 0.9),
        (doctoring.EVERY_KIND, 0.6),
        (doctoring.HIDINGS, 0.15),
        (doctoring.MEMES, rng.choice([0, 0, 0, 0, 1])),
        (looks.FILTERS, 0.3),
        ([editors.crop, editors.resize], 0.15),
    )
    habits = Habits(edits, encoders.editor_export, _platforms(max(image.size), rng) * rng.randrange(2), donor)
    return grow(founder(_master(image, rng)), 5, habits, rng, favouritism=0.7)


def _tidied(image: Image.Image, donor: Image.Image, platform: Platform, rng: Random) -> list[Copy]:
    """A flawless removal, made as a splice in reverse: the version with the odd thing in it is the original."""
    crowded = image.copy()
    doctoring.splice(crowded, donor, rng)
    first = founder(
        replace(platform, longest=max(image.size)).save(crowded) if rng.random() < 0.7 else _master(crowded, rng)
    )
    thing = ImageChops.difference(crowded, image).convert("L").point(lambda level: 255 * (level > 0))

    def remove(copy: Image.Image, _: Image.Image, rng: Random) -> None:
        copy.paste(image, mask=thing.filter(ImageFilter.MaxFilter(5)))

    edits = ((doctoring.Doctoring(remove, "content"), 1), (doctoring.FORGERIES, 0.2))
    habits = Habits(edits, encoders.editor_export, [platform] * (rng.random() < 0.2), donor, exported=0.4)
    return [first, copy_of(first, habits, rng)]


def _varied(photo: Image.Image, longest: int, rng: Random) -> Image.Image:
    """One photo gives many different originals. Some carry lettering or a border from the start."""
    if max(photo.size) > 1.5 * longest and rng.random() < 0.5:
        photo = editors.crop(photo, rng)[0]
    if max(photo.size) > longest:
        photo = ImageOps.contain(photo, (longest, longest), Image.Resampling.LANCZOS)
    elif max(photo.size) < 0.6 * longest and rng.random() < 0.15:
        photo = ImageOps.scale(photo, rng.uniform(1.3, 2))
    for edit, chance in (
        (editors.mirror, 0.5),
        (editors.turn, 0.15),
        (editors.trim, 0.7),
        (editors.grey, 0.03),
        (looks.darken, 0.05),
        (looks.film, 0.08),
        (editors.logo, 0.04),
        (editors.frame, 0.015),
    ):
        photo = edit(photo, rng)[0] if rng.random() < chance else photo
    return photo


def _master(image: Image.Image, rng: Random) -> bytes:
    pick, quality = rng.random(), rng.choice([rng.randint(70, 100)] * 3 + [90, 95])
    if pick < 0.025:
        profile = encoders.colour_profile(*rng.choice([encoders.ADOBE_RGB, encoders.PRO_PHOTO]))
        wide = ImageCms.profileToProfile(image, ImageCms.createProfile("sRGB"), io.BytesIO(profile)) or image
        return encode(wide, quality=max(quality, 85), icc_profile=profile)
    if pick < 0.035:
        return encode(image.convert("CMYK"), quality=max(quality, 85))
    return encoders.any_format(image, rng) if pick < 0.15 else encode(image, quality=quality)


def _platforms(longest: int, rng: Random) -> list[Platform]:
    """A few, of which the first takes most uploads."""
    sides = [longest * rng.choice([1, 1, 1, 1, 0.8]), longest, longest * rng.choice([0.75, rng.uniform(0.45, 0.9)])]
    main, *others = (Platform.random(round(side), rng) for side in sides)
    return [*[main] * rng.randint(1, 5), *others[: rng.choice([0, 1, 2, 2, 2, 2])]]


def _on_platforms(platforms: list[Platform], rng: Random) -> Habits:
    """Memes and doctored copies, which outside their edits are often the same to the last bit."""
    marks = rng.choice([doctoring.EVERY_KIND] * 5 + [doctoring.OVERLAYS])
    edits = (
        ([mounts.reshape, mounts.reshape, editors.crop], rng.uniform(0.03, 0.25)),
        (looks.FILTERS, rng.uniform(0.05, 0.35)),
        (marks, rng.uniform(0.4, 0.9)),
        (marks, 0.04),
        ([editors.caption, editors.frame, editors.mirror], rng.choice([0, 0.08])),
    )
    return Habits(edits, platforms=platforms, unseen=rng.choice([0, 0, 0.2]), idle=rng.choice([0, 0, 0, 0, 0.3]))


def _through_apps(longest: int, rng: Random) -> Habits:
    """Screenshots, square crops and heavy filters, with most steps never seen."""
    app = replace(Platform.random(round(longest * rng.uniform(0.6, 1)), rng), quality=rng.randint(85, 93), table=())
    edits = (
        ([*doctoring.FORGERIES, *doctoring.OVERLAYS], 0.2),
        ([editors.resize, editors.resize, mounts.enlarge], 0.35),
        ([mounts.letterbox, mounts.letterbox, editors.frame], 0.18),
        ([mounts.reshape, mounts.reshape, editors.crop], 0.4),
        (looks.FILTERS, 0.45),
        ([*looks.FILTERS, editors.sharpen, editors.sharpen, looks.smooth], 0.25),
        (mounts.mat, 0.15),
        (mounts.rephotograph, 0.05),
    )
    platforms = [app, replace(app, longest=max(240, app.longest // 2)), Platform.random(longest, rng)]
    return Habits(edits, platforms=platforms, unseen=rng.uniform(0.2, 0.6))


def _forging(platform: Platform, rng: Random) -> Habits:
    """One careful edit in an image editor, saved there or by the platform that the original came from."""
    if rng.random() < 0.25:
        one = [mounts.enlarge, mounts.enlarge, mounts.rephotograph, mounts.rephotograph, looks.negative, looks.expose]
        return Habits(((one, 1),), encoders.editor_export, idle=0)
    edits = (
        ([*doctoring.FORGERIES, *doctoring.FORGERIES, *doctoring.EVERY_KIND[::3]], 1),
        (doctoring.FORGERIES, 0.2),
        ([editors.crop, editors.resize, editors.enhance, looks.film], 0.15),
    )
    return Habits(edits, encoders.editor_export, platforms=[platform] * (rng.random() < 0.5), exported=0.4, idle=0)
