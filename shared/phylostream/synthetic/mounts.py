"""Random ways in which apps and cameras cut a picture to shape, and show it inside something else."""

from random import Random

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageOps

from phylostream.geometry import corners, resizing
from phylostream.synthetic.editors import LARGEST, SAME, SMALLEST, Edited, shift
from phylostream.synthetic.lettering import BLACK, WHITE, backdrop


def reshape(image: Image.Image, rng: Random) -> Edited:
    """Crop to one of the shapes that apps ask for."""
    ratio, share = rng.choice([1, 1, 1, 1, 4 / 5, 16 / 9]), rng.choice([1, rng.uniform(0.7, 1), rng.uniform(0.7, 1)])
    height = min(image.height, image.width / ratio) * share
    width, height = (
        min(side, max(SMALLEST, round(cut))) for side, cut in zip(image.size, (height * ratio, height), strict=True)
    )
    x, y = rng.randint(0, image.width - width), rng.randint(0, image.height - height)
    return image.crop((x, y, x + width, y + height)), shift(-x, -y)


def letterbox(image: Image.Image, rng: Random) -> Edited:
    """Bars that make the picture square, as a phone's screenshot of it has."""
    side = round(max(image.size) * (rng.uniform(1.03, 1.2) if image.width == image.height else 1))
    x, y = (side - image.width) // 2, round((side - image.height) * rng.uniform(0.35, 0.65))
    border = x, y, side - image.width - x, side - image.height - y
    return ImageOps.expand(image, border, rng.choice([BLACK, BLACK, WHITE])), shift(x, y)


def mat(image: Image.Image, rng: Random) -> Edited:
    """A frame that is painted over the picture's edge, with round or ragged corners."""
    depth, mask = min(image.size) * rng.uniform(0.01, 0.06), Image.new("L", image.size)
    window = depth, depth, image.width - depth, image.height - depth
    ImageDraw.Draw(mask).rounded_rectangle(window, min(image.size) * rng.choice([0, rng.uniform(0.02, 0.12)]), 255)
    if rng.random() < 0.3:
        knots = np.random.default_rng(rng.getrandbits(32)).uniform(0.6, 1.4, (24, 24)).astype(np.float32)
        soft = cv2.blur(np.asarray(mask), (2 + round(depth),) * 2) * cv2.resize(knots, image.size)
        mask = Image.fromarray((4 * soft - 384).clip(0, 255).astype(np.uint8))
    return Image.composite(image, Image.new("RGB", image.size, rng.choice([BLACK, backdrop(rng)])), mask), SAME


def enlarge(image: Image.Image, rng: Random) -> Edited:
    """As an upscaler does it, with some sharpening and invented grain."""
    scale = min(rng.choice([1.5, 2, 2, 2, 3]), 1.2 * LARGEST / max(image.size))
    size = round(image.width * scale), round(image.height * scale)
    pixels = np.asarray(image.resize(size, rng.choice([Image.Resampling.LANCZOS, Image.Resampling.BICUBIC])))
    if rng.random() < 0.4:
        pixels = cv2.bilateralFilter(pixels, 5, 30, 3)
    amount = rng.choice([0, rng.uniform(0.3, 1.5), rng.uniform(0.3, 1.5)])
    pixels = cv2.addWeighted(pixels, 1 + amount, cv2.GaussianBlur(pixels, (0, 0), rng.uniform(1, 2.5)), -amount, 0)
    return Image.fromarray(_grainy(pixels, rng.choice([0, 0, rng.uniform(1, 4)]), rng)), resizing(image.size, size)


def rephotograph(image: Image.Image, rng: Random) -> Edited:
    """A photo of a screen or a print. The map is only the nearest affine one."""
    size = round(image.width * rng.uniform(1, 1.3)), round(image.height * rng.uniform(1, 1.3))
    slant, margin = rng.choice([0.005, 0.015, 0.03]), rng.uniform(0.03, 0.14)
    jolts = np.array([[rng.gauss(0, slant) for _ in range(2)] for _ in range(4)])
    outline = corners(image.size)
    landing = (margin + (1 - 2 * margin) * (corners((1, 1)) + 0.5) + jolts) * size
    view = cv2.getPerspectiveTransform(outline.astype(np.float32), landing.astype(np.float32))
    bezel = round(image.width * rng.uniform(0, 0.05))
    framed, wall = np.asarray(ImageOps.expand(image, bezel, (15, 15, 15))), [rng.randint(20, 170)] * 3
    pixels = cv2.warpPerspective(framed, view @ shift(-bezel, -bezel), size, borderValue=wall)
    x, y = np.arange(size[0], dtype=np.float32), np.arange(size[1], dtype=np.float32)[:, None]
    moire = 1 + rng.uniform(0, 0.07) * np.sin(x * rng.uniform(0.3, 2) + y * rng.uniform(0, 0.6))
    glare = rng.uniform(0, 30) + rng.uniform(-20, 20) * x / size[0]
    pixels = cv2.GaussianBlur(pixels, (0, 0), rng.uniform(0.4, 1.2)) * (moire * rng.uniform(0.7, 1))[..., None]
    affine = np.eye(3)
    inner = 0.6 * outline + 0.4 * outline.mean(axis=0)
    affine[:2] = np.linalg.lstsq(np.c_[inner, np.ones(4)], cv2.perspectiveTransform(inner[None], view)[0])[0].T
    return Image.fromarray(_grainy(pixels + glare[:, None], rng.uniform(1, 5), rng)), affine


def _grainy(pixels: np.ndarray, spread: float, rng: Random) -> np.ndarray:
    grain = np.random.default_rng(rng.getrandbits(32)).standard_normal((*pixels.shape[:2], 1), np.float32)
    return (pixels + spread * grain + 0.5).clip(0, 255).astype(np.uint8)
