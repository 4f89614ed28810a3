"""Random changes to one part of a picture. Each is given a donor, which is another photo."""

from collections.abc import Callable
from dataclasses import dataclass
from random import Random

import cv2
import numpy as np
from PIL import Image, ImageChops, ImageDraw, ImageEnhance, ImageFilter, ImageOps

from phylostream.geometry import Array
from phylostream.phylogeny.describe.edits import Kind
from phylostream.synthetic.lettering import BLACK, WHITE, any_colour, backdrop, font, words

Bounds = tuple[int, int, int, int]  # left, top, right and bottom
Painter = Callable[[Image.Image, Image.Image, Random], None]  # it changes the first image in place


@dataclass(frozen=True)
class Doctoring:
    paint: Painter
    kind: Kind


def credit(image: Image.Image, donor: Image.Image, rng: Random) -> None:
    """A line of small print, mostly in a corner."""
    inset = rng.randint(3, 20)
    x, across = rng.choice([(inset, "l"), (image.width - inset, "r")] * 3 + [(image.width * rng.random(), "m")])
    y, down = rng.choice([(image.height - inset, "d")] * 4 + [(inset, "a"), (image.height * rng.random(), "m")])
    text = rng.choice(["© ", "@", "", "(c) "]) + words(rng.randint(1, 3), rng, capitals=rng.random() < 0.2)
    _letter(image, (x, y), text, rng.uniform(9, 20), across + down, rng)


def headline(image: Image.Image, donor: Image.Image, rng: Random) -> None:
    """Large lettering, as on a meme."""
    places = [(0.02, "ma"), (0.98, "md"), (rng.uniform(0.2, 0.8), "mm")]
    size = min(image.width / rng.uniform(8, 22), image.height / 6)
    for y, anchor in rng.choice([places[:1], places[1:2], places[:2], places[2:]]):
        lines = [words(rng.randint(1, 4), rng, capitals=rng.random() < 0.85) for _ in range(rng.choice([1, 1, 2]))]
        _letter(image, (image.width / 2, y * image.height), "\n".join(lines), size, anchor, rng)


def meme(image: Image.Image, donor: Image.Image, rng: Random) -> None:
    """As a meme maker letters a template: always in the same style and places, so that siblings' words overlap."""
    style = Random(image.width * image.height)
    size, face = min(image.width / style.uniform(9, 18), image.height / 7), style.getrandbits(32)
    places = [(0.02, "ma"), (0.98, "md")]
    for y, anchor in rng.choice([places[:1], places[1:], places]):
        text = words(rng.randint(2, 4), rng, capitals=True)
        _letter(image, (image.width / 2, y * image.height), text, size, anchor, Random(face))


def watermark(image: Image.Image, donor: Image.Image, rng: Random) -> None:
    """See-through lettering, once or all over."""
    draw, text, face = ImageDraw.Draw(image, "RGBA"), words(1, rng), font(image.width / rng.uniform(7, 24), rng)
    ink, count = (*rng.choice([WHITE, WHITE, BLACK]), rng.randint(60, 170)), rng.choice([1, 1, 1, 3])
    x, y = rng.uniform(0, 0.7), rng.uniform(0, 0.85)
    for column, row in np.ndindex(count, count):
        draw.text((image.width * (x + column) / count, image.height * (y + row) / count), text, ink, face)


def scribble(image: Image.Image, donor: Image.Image, rng: Random) -> None:
    """A ring, a box, an arrow or a stroke, drawn to point something out."""
    left, top, right, bottom = bounds = _somewhere(image, 0.08, 0.4, rng)
    ink = rng.choice([(255, 0, 0), (255, 0, 0), (230, 30, 30), (255, 230, 0), (0, 220, 0), WHITE, any_colour(rng)])
    draw, width = ImageDraw.Draw(image), max(2, round(image.width / rng.uniform(60, 220)))
    match rng.choice(["ring", "ring", "ring", "box", "arrow", "stroke"]):
        case "ring":
            draw.ellipse(bounds, outline=ink, width=width)
        case "box":
            draw.rectangle(bounds, outline=ink, width=width)
        case "arrow":
            draw.line(bounds, ink, width)
            draw.regular_polygon((right, bottom, 4 * width), 3, rng.randrange(120), fill=ink)
        case _:
            draw.line([(rng.randint(left, right), rng.randint(top, bottom)) for _ in range(5)], ink, width, "curve")


def badge(image: Image.Image, donor: Image.Image, rng: Random) -> None:
    """A logo or an emoji."""
    left, top, right, bottom = _somewhere(image, 0.05, 0.18, rng)
    draw, side = ImageDraw.Draw(image, "RGBA"), right - left
    if rng.random() < 0.4:
        draw.ellipse((left, top, right, top + side), rng.choice([(255, 205, 50), any_colour(rng)]))
        for x in (0.25, 0.6):
            draw.ellipse((left + x * side, top + 0.3 * side, left + (x + 0.14) * side, top + 0.5 * side), (70, 40, 0))
        draw.arc((left + 0.2 * side, top, right - 0.2 * side, top + 0.8 * side), 40, 140, (70, 40, 0), 1 + side // 14)
    else:
        text, face = words(1, rng, capitals=True), font((bottom - top) / 2, rng)
        x0, y0, x1, y1 = draw.textbbox((left, top), text, face)
        draw.rounded_rectangle((x0 - 5, y0 - 5, x1 + 5, y1 + 5), 4, (*backdrop(rng), rng.choice([255, 255, 150])))
        draw.text((left, top), text, rng.choice([WHITE, WHITE, BLACK, any_colour(rng)]), face)


def pixelate(image: Image.Image, donor: Image.Image, rng: Random) -> None:
    patch = image.crop(bounds := _somewhere(image, 0.05, 0.3, rng))
    tile = rng.randint(5, 20)
    tiles = max(2, patch.width // tile), max(2, patch.height // tile)
    coarse = patch.resize(tiles, rng.choice([Image.Resampling.BOX, Image.Resampling.BOX, Image.Resampling.NEAREST]))
    image.paste(coarse.resize(patch.size, Image.Resampling.NEAREST), bounds, _cover(patch, rng))


def smudge(image: Image.Image, donor: Image.Image, rng: Random) -> None:
    bounds, blur = _somewhere(image, 0.05, 0.3, rng), ImageFilter.GaussianBlur(rng.uniform(2.5, 14))
    patch = image.crop(bounds).filter(blur) if rng.random() < 0.6 else image.filter(blur).crop(bounds)
    image.paste(patch, bounds, _cover(patch, rng))


def black_out(image: Image.Image, donor: Image.Image, rng: Random) -> None:
    left, top, right, bottom = _somewhere(image, 0.07, 0.3, rng)
    bar = left, top, right, top + (bottom - top) // rng.choice([1, 2, 3])
    ImageDraw.Draw(image).rectangle(bar, rng.choice([BLACK, BLACK, BLACK, WHITE, (128, 128, 128)]))


def splice(image: Image.Image, donor: Image.Image, rng: Random) -> None:
    """Paste in a part of another photo, which is sometimes blended to suit its new place."""
    bounds = _somewhere(image, 0.08, rng.choice([0.3, 0.45, 0.75]), rng)
    scale = max(image.width / donor.width, image.height / donor.height) * rng.uniform(0.8, 1.3)
    width, height = bounds[2] - bounds[0], bounds[3] - bounds[1]
    taken = min(donor.width, round(width / scale)), min(donor.height, round(height / scale))
    x, y = rng.randint(0, donor.width - taken[0]), rng.randint(0, donor.height - taken[1])
    patch = donor.crop((x, y, x + taken[0], y + taken[1])).resize((width, height), Image.Resampling.BICUBIC)
    mask = _outline(patch, rng)
    if rng.random() < 0.2:
        shift = np.asarray(image.crop(bounds)).mean(axis=(0, 1)) - np.asarray(patch).mean(axis=(0, 1))
        patch = Image.fromarray((np.asarray(patch) + shift * rng.uniform(0.5, 1)).clip(0, 255).astype(np.uint8))
    image.paste(patch, bounds, mask)


def clone(image: Image.Image, donor: Image.Image, rng: Random) -> None:
    left, top, right, bottom = _somewhere(image, 0.08, 0.42, rng)
    x, y = rng.randint(0, image.width - (right - left)), rng.randint(0, image.height - (bottom - top))
    patch = image.crop((x, y, x + right - left, y + bottom - top))
    image.paste(ImageOps.mirror(patch) if rng.random() < 0.2 else patch, (left, top), _outline(patch, rng))


def erase(image: Image.Image, donor: Image.Image, rng: Random) -> None:
    """Take something out, and fill the hole from round about."""
    left, top, right, bottom = _somewhere(image, 0.06, 0.22, rng)
    mask = Image.new("L", image.size)
    mask.paste(_outline(image.crop((left, top, right, bottom)), rng), (left, top))
    around = max(0, left - 12), max(0, top - 12), min(image.width, right + 12), min(image.height, bottom + 12)
    patch, hole = np.asarray(image.crop(around).reduce(2)), np.asarray(mask.crop(around).reduce(2)) > 0
    filled = cv2.inpaint(patch, hole.view(np.uint8), 3, rng.choice([cv2.INPAINT_TELEA, cv2.INPAINT_NS]))
    image.paste(Image.fromarray(filled).resize(mask.crop(around).size), around, mask.crop(around))


def vanish(image: Image.Image, donor: Image.Image, rng: Random) -> None:
    """Cover something that stands out with the background beside it. The original is then the odd-looking one."""
    shrink = 1 + max(image.size) // 128
    small = np.asarray(image.reduce(shrink), np.float32)
    oddness = np.linalg.norm(cv2.blur(small, (3, 3)) - cv2.blur(small, (41, 41)), axis=2)
    rows, columns = oddness.shape
    y, x = max(((rng.randrange(rows), rng.randrange(columns)) for _ in range(40)), key=lambda at: float(oddness[at]))
    near = cv2.circle(np.zeros(oddness.shape, np.uint8), (x, y), rng.randint(7, 24), (1,), -1)
    _, parts = cv2.connectedComponents(near * (oddness >= 0.45 * oddness[y, x]))
    hole = cv2.dilate((parts == parts[y, x]).view(np.uint8), np.ones((5, 5), np.uint8))
    rim = cv2.dilate(hole, np.ones((5, 5), np.uint8)) > hole

    def misfit(offset: tuple[int, int]) -> float:
        return float(np.abs(np.roll(small, offset, (0, 1)) - small)[rim].sum() / (rim.sum() + 1))

    _, _, width, height = cv2.boundingRect(hole)
    down, across = min(
        ((rng.randint(-1, 1) * height + rng.randint(-4, 4), rng.choice([-1, 1]) * width) for _ in range(8)), key=misfit
    )
    cover = ImageChops.offset(image, across * shrink, down * shrink)
    image.paste(cover, mask=Image.fromarray(cv2.resize(cv2.blur(255 * hole, (3, 3)), image.size)))


def liquify(image: Image.Image, donor: Image.Image, rng: Random) -> None:
    """Swell or pinch a part."""
    patch = np.asarray(image.crop(bounds := _somewhere(image, 0.15, 0.4, rng)))
    grid = np.mgrid[: patch.shape[0], : patch.shape[1]].astype(np.float32)
    middle = np.array(patch.shape[:2], np.float32)[:, None, None] / 2
    nearness = (1 - np.square((grid - middle) / middle).sum(axis=0)).clip(0) ** 2
    y, x = grid - (grid - middle) * nearness * rng.choice([-1, 1]) * rng.uniform(0.25, 0.6)
    image.paste(Image.fromarray(cv2.remap(patch, x, y, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)), bounds)


def repaint(image: Image.Image, donor: Image.Image, rng: Random) -> None:
    """Give one thing another colour."""
    patch = image.crop(bounds := _somewhere(image, 0.1, 0.35, rng))
    tinted = ImageOps.colorize(patch.convert("L"), BLACK, WHITE, any_colour(rng))
    image.paste(ImageEnhance.Brightness(tinted).enhance(rng.uniform(0.6, 1.3)), bounds, _outline(patch, rng))


def inset(image: Image.Image, donor: Image.Image, rng: Random) -> None:
    left, top, right, bottom = _somewhere(image, 0.2, 0.4, rng)
    picture = ImageOps.fit(donor, (right - left, bottom - top))
    image.paste(ImageOps.expand(picture, rng.choice([0, 2, 4]), backdrop(rng)), (left, top))


OVERLAYS = [
    Doctoring(paint, "overlay") for paint in (credit, credit, headline, headline, watermark, scribble, scribble, badge)
]
MEMES = [Doctoring(meme, "overlay")]
HIDINGS = [Doctoring(paint, "hidden") for paint in (pixelate, pixelate, smudge, smudge, black_out)]
FORGERIES = [
    *(Doctoring(paint, "content") for paint in (*[splice] * 6, *[clone] * 3, vanish, vanish, erase, liquify, repaint)),
    Doctoring(inset, "picture"),
]
EVERY_KIND = [*OVERLAYS, *OVERLAYS, *HIDINGS, *HIDINGS, *FORGERIES]


def _somewhere(image: Image.Image, least: float, most: float, rng: Random) -> Bounds:
    share = rng.uniform(least, most)
    width, height = (min(side, max(12, round(side * share * rng.uniform(0.7, 1.3)))) for side in image.size)
    left, top = rng.randint(0, image.width - width), rng.randint(0, image.height - height)
    return left, top, left + width, top + height


def _letter(image: Image.Image, at: tuple[float, float], text: str, size: float, anchor: str, rng: Random) -> None:
    ink = rng.choice([WHITE] * 6 + [BLACK, (255, 230, 0), any_colour(rng)])
    stroke = 0 if ink == BLACK or rng.random() < 0.35 else 1 + int(size / rng.uniform(16, 40))
    ImageDraw.Draw(image).text(
        at, text, ink, font(size, rng), anchor, align="center", stroke_width=stroke, stroke_fill=BLACK
    )


def _cover(patch: Image.Image, rng: Random) -> Image.Image:
    """The mask of a box, or of an oval."""
    return Image.new("L", patch.size, 255) if rng.random() < 0.7 else _feathered(_oval(patch), rng)


def _outline(patch: Image.Image, rng: Random) -> Image.Image:
    """The mask of a cut-out: an oval, a lasso's loop, or something in the patch traced along its own edges."""
    style, oval = rng.random(), _oval(patch)
    if style < 0.3:
        return _feathered(oval, rng)
    if style < 0.6:
        knots = np.random.default_rng(rng.getrandbits(32)).random((5, 5), np.float32)
        field = cv2.resize(knots, patch.size, interpolation=cv2.INTER_CUBIC)
    else:
        colours = cv2.GaussianBlur(np.asarray(patch, np.float32), (0, 0), 1.2)
        field = -np.linalg.norm(colours - colours[patch.height // 2, patch.width // 2], axis=2)
    y, x = np.linspace(-1, 1, patch.height)[:, None], np.linspace(-1, 1, patch.width)
    field = field / (field.std() + 1e-3) - 2.5 * (x**4 + y**4)
    shape = (field > np.quantile(field, rng.uniform(0.45, 0.65))).view(np.uint8)
    contours, _ = cv2.findContours(shape, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    mask = np.zeros_like(shape)
    cv2.fillPoly(mask, sorted(contours, key=cv2.contourArea)[-1:], (255,))
    return _feathered(mask, rng)


def _oval(patch: Image.Image) -> Array:
    y, x = np.linspace(-1.06, 1.06, patch.height)[:, None], np.linspace(-1.06, 1.06, patch.width)
    return (x**2 + y**2 < 1) * np.uint8(255)


def _feathered(mask: Array, rng: Random) -> Image.Image:
    spread = rng.choice([0.3, 0.6, 1, 1.5, 2, min(mask.shape) / rng.uniform(12, 30)])
    return Image.fromarray(cv2.GaussianBlur(mask, (0, 0), spread, borderType=cv2.BORDER_CONSTANT))
