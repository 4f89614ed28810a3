"""Random edits, as the many programs that handle a photo make them.

Each returns the edited image and the map from the old pixels to the new. The variety is the point: a model that
has seen one resampler or one kind of caption knows only that one.
"""

import math
from collections.abc import Callable
from random import Random

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageOps
from scipy import sparse

from phylostream.geometry import Affine, Array, Size, resizing
from phylostream.synthetic.lettering import WHITE, backdrop, font, words

Edited = tuple[Image.Image, Affine]
Edit = Callable[[Image.Image, Random], Edited]
SAME = np.eye(3)
SMALLEST = 110  # nothing is cropped or shrunk below this many pixels a side
LARGEST = 1400  # or enlarged beyond this


def shift(x: float, y: float) -> Affine:
    return np.array([[1, 0, x], [0, 1, y], [0, 0, 1]], float)


def resize(image: Image.Image, rng: Random) -> Edited:
    pick = rng.random()
    if pick < 0.14 or min(image.size) < 200:
        scale = (
            rng.uniform(1.05, 1.5) if rng.random() < 0.7 else rng.choice([2, rng.uniform(1.5, 3), rng.uniform(3, 7)])
        )
        scale = min(scale, LARGEST / max(image.size))
    else:
        scale = rng.uniform(0.55, 0.97) if pick < 0.86 else rng.choice([0.5, 0.75, *(rng.uniform(0.1, 0.55),) * 2])
    scale = max(scale, SMALLEST / min(image.size))
    size = round(image.width * scale), round(image.height * scale)
    return _resample(image, size, rng, soft=rng.random() < 0.12), resizing(image.size, size)


def stretch(image: Image.Image, rng: Random) -> Edited:
    both, each = rng.choice([(0.1, 0), (0, 0.1), (0.1, 0.1)])
    scale = 1 + rng.uniform(-both, both)
    width, height = (round(side * scale * (1 + rng.uniform(-each, each))) for side in image.size)
    return _resample(image, (width, height), rng, soft=rng.random() < 0.75), resizing(image.size, (width, height))


def tilt(image: Image.Image, rng: Random) -> Edited:
    """Rotate or shear about the centre, leaving blank corners."""
    turn, shear = rng.choice([(5, 0), (0, 0.05), (5, 0.05)])
    angle, affine = math.radians(rng.uniform(-turn, turn)), np.eye(3)
    affine[:2, :2] = [
        [math.cos(angle), -math.sin(angle) + rng.uniform(-shear, shear)],
        [math.sin(angle) + rng.uniform(-shear, shear), math.cos(angle)],
    ]
    x, y = (image.width - 1) / 2, (image.height - 1) / 2
    affine = shift(x, y) @ affine @ shift(-x, -y)
    pixels, blank = np.asarray(image), (rng.choice([0, 0, 0, 0, 255]),) * 3
    if rng.random() < 0.25:
        inverse = shift(0.5, 0.5) @ np.linalg.inv(affine) @ shift(-0.5, -0.5)
        terms = inverse[:2].ravel().tolist()
        return image.transform(image.size, Image.Transform.AFFINE, terms, Image.Resampling.BICUBIC), affine
    method = rng.choice([cv2.INTER_LINEAR, cv2.INTER_CUBIC, cv2.INTER_CUBIC])
    if method == cv2.INTER_CUBIC:  # elliptical resamplers are a little soft
        pixels = cv2.GaussianBlur(pixels, (3, 3), rng.uniform(0.35, 0.55))
    return Image.fromarray(cv2.warpAffine(pixels, affine[:2], image.size, flags=method, borderValue=blank)), affine


def trim(image: Image.Image, rng: Random) -> Edited:
    share = rng.uniform(0, 0.025)
    x, y = round(image.width * share), round(image.height * share)
    return image.crop((x, y, image.width - x, image.height - y)), shift(-x, -y)


def crop(image: Image.Image, rng: Random) -> Edited:
    least = rng.choice([0.7, 0.7, 0.7, 0.5, 0.9])
    width, height = (
        side if rng.random() < 0.1 else min(side, max(SMALLEST, round(side * rng.uniform(least, 1))))
        for side in image.size
    )
    x, y = (
        rng.choice([0, spare // 2, *[rng.randint(0, spare)] * 6])
        for spare in (image.width - width, image.height - height)
    )
    return image.crop((x, y, x + width, y + height)), shift(-x, -y)


def mirror(image: Image.Image, rng: Random) -> Edited:
    return ImageOps.mirror(image), np.array([[-1.0, 0, image.width - 1], [0, 1, 0], [0, 0, 1]])


def turn(image: Image.Image, rng: Random) -> Edited:
    return image.transpose(Image.Transpose.ROTATE_90), np.array([[0.0, 1, 0], [-1, 0, image.width - 1], [0, 0, 1]])


def levels(image: Image.Image, rng: Random) -> Edited:
    """Brightness, contrast and gamma: some of them, on each channel."""
    chosen = rng.randint(1, 7)
    offset, slope, power = (
        rng.uniform(-spread, spread) * (chosen >> bit & 1) for bit, spread in enumerate((0.1, 0.17, 0.11))
    )
    curve = ((np.linspace(0, 1, 256) - 0.5 + offset) * (1 + slope) + 0.5).clip(0, 1) ** (1 + power)
    return image.point(np.rint(255 * curve).astype(int).tolist() * 3), SAME


def enhance(image: Image.Image, rng: Random) -> Edited:
    for enhancer in (ImageEnhance.Brightness, ImageEnhance.Contrast, ImageEnhance.Color):
        if rng.random() < 0.8:
            image = enhancer(image).enhance(rng.uniform(0.8, 1.25))
    return image, SAME


def tint(image: Image.Image, rng: Random) -> Edited:
    """A photo app's filter: mixed channels, and sometimes dark corners."""
    mixing = np.eye(3) + np.array([[rng.gauss(0, 0.07) for _ in range(3)] for _ in range(3)])
    pixels = cv2.transform(np.asarray(image), mixing)
    if rng.random() < 0.4:
        x, y = np.linspace(-1, 1, image.width), np.linspace(-1, 1, image.height)[:, None]
        pixels = (pixels * (1 - rng.uniform(0.05, 0.25) * (x**2 + y**2))[..., None]).astype(np.uint8)
    return Image.fromarray(pixels), SAME


def grey(image: Image.Image, rng: Random) -> Edited:
    weights = rng.choice([(0.299, 0.587, 0.114, 0), (0.2126, 0.7152, 0.0722, 0)])
    return image.convert("L", weights).convert("RGB"), SAME


def sharpen(image: Image.Image, rng: Random) -> Edited:
    mask = ImageFilter.UnsharpMask(rng.uniform(0.5, 1.6), rng.randint(30, 120), rng.choice([0, 0, 3]))
    return image.filter(mask), SAME


def degrade(image: Image.Image, rng: Random) -> Edited:
    if rng.random() < 0.6:
        return image.filter(ImageFilter.GaussianBlur(rng.uniform(0.4, 1.5))), SAME
    noise = np.random.default_rng(rng.getrandbits(32)).normal(0, rng.uniform(1, 6), (image.height, image.width, 1))
    return Image.fromarray((np.asarray(image) + noise).clip(0, 255).astype(np.uint8)), SAME


def logo(image: Image.Image, rng: Random) -> Edited:
    image, size = image.copy(), image.height * rng.uniform(0.04, 0.11)
    x, y = image.width * rng.uniform(0, 0.8), image.height * rng.uniform(0, 0.88)
    pick, colour = rng.random(), (*backdrop(rng), rng.choice([255, 255, 140]))
    if pick < 0.15:
        ImageDraw.Draw(image, "RGBA").ellipse((x, y, x + 2 * size, y + 2 * size), fill=colour)
    elif pick < 0.25:
        ImageDraw.Draw(image, "RGBA").rectangle((x, y, x + 3 * size, y + size), fill=colour)
    if pick > 0.1:
        _write(image, (x, y), size, rng.choice([1, 1, 2]), rng)
    return image, SAME


def caption(image: Image.Image, rng: Random) -> Edited:
    bar, on_top, added = round(image.height * rng.uniform(0.06, 0.2)), rng.random() < 0.2, rng.random() < 0.5
    above = bar * (added and on_top)
    image = ImageOps.expand(image, (0, above, 0, bar * added - above))
    y, opacity = 0 if on_top else image.height - bar, 255 if added else rng.choice([255, 255, 255, 150])
    ImageDraw.Draw(image, "RGBA").rectangle((0, y, image.width, y + bar), fill=(*backdrop(rng), opacity))
    _write(image, (rng.uniform(2, 30), y + 2), bar * rng.uniform(0.4, 0.7), rng.randint(2, 6), rng)
    return image, shift(0, above)


def frame(image: Image.Image, rng: Random) -> Edited:
    """A border, letterbox bars, or the page round a picture in a screenshot."""
    side, top, bottom = (round(image.height * rng.uniform(0.01, most)) for most in (0.1, 0.3, 0.3))
    side, top, bottom = rng.choice(
        [(side, top, bottom)] * 3 + [(side,) * 3, (0, top, top), (side, 2 * top, 3 * bottom)]
    )
    picture, image = image, ImageOps.expand(image, (side, top, side, bottom), fill=backdrop(rng))
    if rng.random() < 0.08:  # video sites fill the bars with a blurred copy
        image = picture.reduce(24).resize(image.size, Image.Resampling.BICUBIC)
        image.paste(picture, (side, top))
    for start, room in ((0, top), (image.height - bottom, bottom)):
        for line in range(min(room // 24, rng.choice([0, 1, 1, 5]))):
            _write(image, (side, start + 2 + 24 * line), rng.uniform(12, 20), 6, rng)
    return image, shift(side, top)


def _write(image: Image.Image, at: tuple[float, float], size: float, count: int, rng: Random) -> None:
    text = words(count, rng, capitals=rng.random() < 0.67)
    ink, outline = rng.choice([(WHITE, 1), (WHITE, 1), (WHITE, 0), (backdrop(rng), 0)])
    ImageDraw.Draw(image).text(at, text, ink, font(size, rng), stroke_width=outline, stroke_fill="black")


def _resample(image: Image.Image, size: Size, rng: Random, soft: bool) -> Image.Image:
    if soft:
        spread, pixels = rng.choice([0.5, 0.5, rng.uniform(0.4, 0.7)]), np.asarray(image, np.float32)
        for length in size[::-1]:
            pixels = _gaussian_rows(pixels, length, spread).transpose(1, 0, 2)
        return Image.fromarray(np.rint(pixels).astype(np.uint8))
    if rng.random() < 0.2:  # all but the first of these alias
        method = rng.choice([cv2.INTER_AREA, cv2.INTER_AREA, cv2.INTER_LINEAR, cv2.INTER_CUBIC])
        return Image.fromarray(cv2.resize(np.asarray(image), size, interpolation=method))
    return image.resize(size, Image.Resampling[rng.choice(["LANCZOS", "BICUBIC", "BILINEAR"] * 3 + ["HAMMING"])])


def _gaussian_rows(pixels: Array, rows: int, spread: float) -> Array:
    step = len(pixels) / rows
    centres = (np.arange(rows)[:, None] + 0.5) * step - 0.5
    distance = np.abs(np.arange(len(pixels)) - centres) / (spread * max(step, 1))
    weights = np.exp(-(distance.clip(0, 4) ** 2) / 2) * (distance < 4)
    matrix = sparse.csr_array((weights / weights.sum(1, keepdims=True)).astype(np.float32))
    return (matrix @ pixels.reshape(len(pixels), -1)).reshape(rows, -1, 3)
