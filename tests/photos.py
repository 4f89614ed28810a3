"""Photographs for tests, from scikit-image's bundled ones, and families of copies grown from them."""

import io
import random
from importlib.resources import files

from PIL import Image, ImageEnhance

NAMES = ["astronaut.png", "coffee.png", "chelsea.png", "rocket.jpg", "camera.png", "ihc.png", "coins.png"]
NAMES += ["motorcycle_left.png", "hubble_deep_field.jpg", "moon.png", "gravel.png", "retina.jpg"]


def photo(which):
    """A bundled photo in RGB, at most 640 px a side, by its number in NAMES or by its name without the suffix."""
    name = NAMES[which] if isinstance(which, int) else next(name for name in NAMES if name.startswith(which))
    with (files("skimage") / "data" / name).open("rb") as file:
        image = Image.open(file).convert("RGB")
    image.thumbnail((640, 640), Image.Resampling.LANCZOS)
    return image


def encode(image, format="JPEG", **options):
    buffer = io.BytesIO()
    image.save(buffer, format, **({"quality": 88} | options))
    return buffer.getvalue()


def family(which, size, seed=0):
    """The original, then copies: number n is a cropped, shrunk and toned copy of number (n - 1) // 2."""
    rng = random.Random(seed)
    members = [encode(photo(which), quality=95)]
    for number in range(1, size):
        image = Image.open(io.BytesIO(members[(number - 1) // 2]))
        left, top, right, bottom = (rng.randint(2, 14) for _ in range(4))
        image = image.crop((left, top, image.width - right, image.height - bottom))
        scale = rng.uniform(0.85, 0.96)
        image = image.resize((round(image.width * scale), round(image.height * scale)), Image.Resampling.LANCZOS)
        image = ImageEnhance.Brightness(image).enhance(rng.uniform(0.93, 1.05))
        members.append(encode(image, quality=rng.randint(70, 90)))
    return members
