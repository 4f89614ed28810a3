"""What people put on and round pictures."""

import random

from PIL import Image, ImageDraw, ImageFont, ImageOps

WORDS = ["harbour", "council", "vote", "flood", "warning", "latest", "rescue", "bridge", "at", "in", "north", "update"]


def page(size, seed, font_size=24, paper="white", ink="black"):
    image, rng = Image.new("RGB", size, paper), random.Random(seed)
    for top in range(4, size[1] - font_size, font_size * 3 // 2):
        line = " ".join(rng.choices(WORDS, k=16))
        ImageDraw.Draw(image).text((8, top), line, font=ImageFont.load_default(font_size), fill=ink)
    return image


def screenshot(image, app):
    shot = app.copy()
    shot.paste(ImageOps.fit(image, (700, 525)), (10, 380))
    return shot


def with_banner(image):
    image = ImageOps.fit(image, (640, 400))
    image.paste(page((640, 100), 7, 30, "navy", "white"), (0, 300))
    return image


def with_bar(image, colour):
    """Outlined lettering on a bar below the picture."""
    framed = ImageOps.expand(image, (0, 0, 0, image.height // 6), colour)
    font = ImageFont.load_default(image.height // 10)
    words = " ".join(random.Random(image.width).choices(WORDS, k=12)).upper()
    ImageDraw.Draw(framed).text((8, image.height + 4), words, "white", font, stroke_width=1, stroke_fill="black")
    return framed


def with_caption(image):
    image, font = image.copy(), ImageFont.load_default(image.width // 11)
    for top in (4, image.height * 0.8):
        ImageDraw.Draw(image).text((8, top), "FLOOD WARNING", "white", font, stroke_width=3, stroke_fill="black")
    return image


def with_watermark(image):
    layer = Image.new("RGBA", image.size)
    for top in range(10, image.height, 110):
        ImageDraw.Draw(layer).text((top % 70, top), "SAMPLE        SAMPLE", (255, 255, 255, 90), font_size=44)
    return Image.alpha_composite(image.convert("RGBA"), layer).convert("RGB")


def with_inset(image, inset):
    image = image.copy()
    image.paste(ImageOps.fit(inset, (image.width * 2 // 5, image.height * 2 // 5)), (image.width * 11 // 20, 12))
    return image


def side_by_side(left, right, gutter=0):
    collage = Image.new("RGB", (900 + gutter, 450), "white")
    collage.paste(ImageOps.fit(left, (450, 450)), (0, 0))
    collage.paste(ImageOps.fit(right, (450, 450)), (450 + gutter, 0))
    return collage
