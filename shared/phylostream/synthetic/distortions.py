"""Random edits, from which calibration learns how a copy's descriptors differ from its original's."""

import random
from collections.abc import Callable

import numpy as np
from PIL import Image, ImageEnhance, ImageFilter, ImageOps

from phylostream.imaging.encoding import encode

Distortion = Callable[[Image.Image, random.Random], Image.Image]


def crop(image: Image.Image, rng: random.Random) -> Image.Image:
    width, height = (max(1, round(side * rng.uniform(0.5, 0.95))) for side in image.size)
    left, top = rng.randint(0, image.width - width), rng.randint(0, image.height - height)
    return image.crop((left, top, left + width, top + height))


def shear(image: Image.Image, rng: random.Random) -> Image.Image:
    slant = rng.uniform(-0.25, 0.25)
    matrix = 1, slant, -slant * image.height / 2, 0, 1, 0
    return image.transform(image.size, Image.Transform.AFFINE, matrix, Image.Resampling.BICUBIC)


def rotate(image: Image.Image, rng: random.Random) -> Image.Image:
    return image.rotate(rng.uniform(-90, 90), Image.Resampling.BICUBIC, expand=True)


def rescale(image: Image.Image, rng: random.Random) -> Image.Image:
    return ImageOps.scale(image, 2 ** rng.uniform(-1, 1))


def add_noise(image: Image.Image, rng: random.Random) -> Image.Image:
    noise = np.random.default_rng(rng.getrandbits(32)).normal(0, rng.uniform(4, 16), (image.height, image.width, 3))
    return Image.fromarray((np.asarray(image) + noise).clip(0, 255).astype(np.uint8))


def dither(image: Image.Image, rng: random.Random) -> Image.Image:
    palette = image.quantize(rng.choice([8, 16, 32]), Image.Quantize.FASTOCTREE)
    return image.quantize(palette=palette, dither=Image.Dither.FLOYDSTEINBERG).convert("RGB")


def mirror(image: Image.Image, rng: random.Random) -> Image.Image:
    return ImageOps.mirror(image)


def retone(image: Image.Image, rng: random.Random) -> Image.Image:
    for enhancer in (ImageEnhance.Brightness, ImageEnhance.Contrast, ImageEnhance.Color):
        image = enhancer(image).enhance(rng.uniform(0.6, 1.5))
    return image


def blur(image: Image.Image, rng: random.Random) -> Image.Image:
    return image.filter(ImageFilter.GaussianBlur(rng.uniform(0.001, 0.004) * max(image.size)))


def letterbox(image: Image.Image, rng: random.Random) -> Image.Image:
    border = round(image.width * rng.uniform(0, 0.15)), round(image.height * rng.uniform(0, 0.5))
    return ImageOps.expand(image, border, rng.choice(["black", "white"]))


PAPER_DISTORTIONS: list[Distortion] = [crop, shear, rotate, rescale, add_noise, dither]
DISTORTIONS: list[Distortion] = [*PAPER_DISTORTIONS, crop, mirror, retone, blur, letterbox]


def distort(image: Image.Image, distortions: list[Distortion], rng: random.Random) -> bytes:
    """An RGB image after each of the distortions, as a JPEG of some usual quality."""
    for distortion in distortions:
        image = distortion(image, rng)
    return encode(image, quality=rng.randint(60, 95))
