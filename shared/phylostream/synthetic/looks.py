"""Random filters: changes of tone and colour that are smooth across the picture."""

from random import Random

import cv2
import numpy as np
from PIL import Image, ImageEnhance, ImageOps

from phylostream.synthetic.editors import SAME, Edited
from phylostream.synthetic.lettering import any_colour

_LEVELS = np.linspace(0, 1, 256)


def film(image: Image.Image, rng: Random) -> Edited:
    """A curve for each channel, with faded or crushed ends."""
    strength, steepness, tables = rng.uniform(0.3, 1), rng.uniform(-0.3, 1.1), []
    for _ in range(3):
        curve = (_LEVELS - steepness * np.sin(2 * np.pi * _LEVELS) / (2 * np.pi)).clip(0, 1)
        black, white = (
            strength * rng.uniform(-0.06, 0.2),
            1 + strength * rng.uniform(-0.12, 0.08) * (rng.random() < 0.5),
        )
        tables += _table(black + (white - black) * curve ** (2 ** (strength * rng.uniform(-0.55, 0.55))))
    return image.point(tables), SAME


def shade(image: Image.Image, rng: Random) -> Edited:
    """Dark corners, or a glow in the middle."""
    x = np.linspace(-1, 1, image.width, dtype=np.float32) + rng.gauss(0, 0.04)
    y = np.linspace(-1, 1, image.height, dtype=np.float32)[:, None] + rng.gauss(0, 0.04)
    falloff = ((x**2 + y**2) / 2) ** rng.choice([0.7, 1, 1, 1, 1.5, 2])
    gain = rng.choice([1, 1, rng.uniform(1, 1.3)]) * (1 - rng.uniform(0.2, 0.75) * falloff)
    image = Image.fromarray((np.asarray(image) * gain[..., None]).clip(0, 255).astype(np.uint8))
    return film(image, rng) if rng.random() < 0.7 else (image, SAME)


def punch(image: Image.Image, rng: Random) -> Edited:
    """More local contrast, as "HDR" and "clarity" give."""
    forth, back = rng.choice([(cv2.COLOR_RGB2LAB, cv2.COLOR_LAB2RGB), (cv2.COLOR_RGB2YCrCb, cv2.COLOR_YCrCb2RGB)])
    luma, *chroma = cv2.split(cv2.cvtColor(np.asarray(image), forth))
    if rng.random() < 0.7:
        luma = cv2.createCLAHE(rng.uniform(1, 3), (rng.choice([2, 3, 4, 4, 6, 8]),) * 2).apply(luma)
    else:
        reach, amount = 2 * (max(image.size) // rng.randint(12, 80)) + 1, rng.uniform(0.3, 1.1)
        luma = cv2.addWeighted(luma, 1 + amount, cv2.stackBlur(luma, (reach, reach)), -amount, 0)
    image = Image.fromarray(cv2.cvtColor(cv2.merge([luma, *chroma]), back))
    return ImageEnhance.Color(image).enhance(rng.choice([1, 1, rng.uniform(1, 1.7)])), SAME


def wash(image: Image.Image, rng: Random) -> Edited:
    """Sepia, or another two-tone look, mixed in."""
    dark, light = rng.choice(
        [((40, 20, 5), (255, 245, 205)), (tuple(v // 4 for v in any_colour(rng)), (255, 240, 225))]
    )
    return Image.blend(image, ImageOps.colorize(image.convert("L"), dark, light), min(1, rng.uniform(0.3, 1.2))), SAME


def regrade(image: Image.Image, rng: Random) -> Edited:
    """Each hue gets its own turn, strength and lightness, and sometimes coloured light leaks in."""
    hue, saturation, value = np.asarray(cv2.cvtColor(np.asarray(image), cv2.COLOR_RGB2HSV_FULL), np.uint8).transpose(
        2, 0, 1
    )

    def by_hue(spread: float) -> np.ndarray:
        knots = [rng.gauss(0, spread) for _ in range(6)]
        return np.interp(np.arange(256), np.arange(6) * 256 / 6, knots, period=256).astype(np.float32)

    turned = (np.arange(256) + by_hue(10) + rng.choice([0, 0, rng.uniform(0, 256)])).astype(int) % 256
    lighter = value * (1 + by_hue(0.3)[hue] * saturation / 255)
    planes = [turned[hue], saturation * np.exp(by_hue(0.4))[hue], lighter]
    pixels = cv2.cvtColor(np.dstack(planes).clip(0, 255).astype(np.uint8), cv2.COLOR_HSV2RGB_FULL)
    if rng.random() < 0.3:
        leak = np.array([any_colour(rng) for _ in range(9)], np.uint8).reshape(3, 3, 3)
        pixels = cv2.addWeighted(pixels, 0.85, cv2.resize(leak, image.size, interpolation=cv2.INTER_CUBIC), 0.3, 0)
    return Image.fromarray(pixels), SAME


def pop(image: Image.Image, rng: Random) -> Edited:
    for enhancer, most in ((ImageEnhance.Color, 2), (ImageEnhance.Contrast, 1.6), (ImageEnhance.Brightness, 1.4)):
        image = enhancer(image).enhance(rng.uniform(0.9, most))
    return image, SAME


def expose(image: Image.Image, rng: Random) -> Edited:
    """Bring a picture to a usual brightness, which for a night shot is a great change."""
    mean = np.clip(np.asarray(image.reduce(8)).mean() / 255, 0.02, 0.9)
    wanted = max(rng.uniform(0.2, 0.5), min(1.2 * mean, 0.95))
    curve = _LEVELS ** (np.log(wanted) / np.log(mean)) if rng.random() < 0.6 else _LEVELS * wanted / mean
    return image.point(_table(curve) * 3), SAME


def darken(image: Image.Image, rng: Random) -> Edited:
    return image.point(_table(_LEVELS ** rng.uniform(1, 2) * rng.uniform(0.12, 0.5)) * 3), SAME


def smooth(image: Image.Image, rng: Random) -> Edited:
    return Image.fromarray(cv2.bilateralFilter(np.asarray(image), 5, rng.uniform(15, 50), 3)), SAME


def negative(image: Image.Image, rng: Random) -> Edited:
    return ImageOps.invert(image), SAME


FILTERS = [film, film, film, shade, shade, shade, punch, punch, punch, wash, regrade, regrade, pop, expose]


def _table(curve: np.ndarray) -> list[int]:
    return [int(level) for level in np.rint(255 * curve.clip(0, 1))]
