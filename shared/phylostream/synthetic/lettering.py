"""Random words and colours, in whatever typefaces the machine has."""

import functools
import string
from pathlib import Path
from random import Random

from PIL import ImageFont

Colour = tuple[int, int, int]
Font = ImageFont.FreeTypeFont | ImageFont.ImageFont

FONT_FOLDER = Path("/usr/share/fonts")
WHITE, BLACK = (255, 255, 255), (0, 0, 0)


def any_colour(rng: Random) -> Colour:
    return rng.randrange(256), rng.randrange(256), rng.randrange(256)


def backdrop(rng: Random) -> Colour:
    grey = rng.randint(225, 250)
    return rng.choice([BLACK, WHITE, (grey, grey, grey), any_colour(rng), any_colour(rng)])


def words(count: int, rng: Random, *, capitals: bool = False) -> str:
    letters = string.ascii_uppercase if capitals else string.ascii_lowercase
    return " ".join("".join(rng.choices(letters, k=rng.randint(2, 8))) for _ in range(count))


def font(size: float, rng: Random) -> Font:
    pixels = max(8, round(size))
    if _typefaces() and rng.random() < 0.7:
        return ImageFont.truetype(rng.choice(_typefaces()), pixels)
    return ImageFont.load_default(pixels)


@functools.cache
def _typefaces() -> list[Path]:
    latin = ("Sans", "Serif", "Roman", "Gothic", "Bookman")
    found = sorted(FONT_FOLDER.rglob("*.[ot]tf"))
    return [path for path in found if any(word in path.name for word in latin) and "Fallback" not in path.name]
