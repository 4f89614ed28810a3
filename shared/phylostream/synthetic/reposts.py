"""What outlets and accounts do to a photo before they post it."""

import io
from random import Random

from PIL import Image, ImageDraw, ImageEnhance, ImageFont, ImageOps

from phylostream.imaging.encoding import encode

SMALLEST = 300  # pixels on the longer side, below which a copy is not shrunk or cropped further
ODDS = {"resize": 5, "crop": 5, "mirror": 1, "grey": 1, "filter": 2, "logo": 3, "caption": 3}  # in the order applied


def repost(data: bytes, outlet: str, caption: str, rng: Random) -> bytes:
    """A copy with one or two edits, saved again."""
    image = Image.open(io.BytesIO(data)).convert("RGB")
    odds = {
        edit: weight for edit, weight in ODDS.items() if max(image.size) > SMALLEST or edit not in ("crop", "resize")
    }
    chosen = rng.choices(list(odds), list(odds.values()), k=rng.choice([1, 1, 2]))
    for edit in [edit for edit in ODDS if edit in chosen]:
        image = _apply(edit, image, outlet, caption, rng)
    return encode(image, rng.choice(["JPEG", "JPEG", "JPEG", "WEBP"]), quality=rng.randint(68, 88))


def _apply(edit: str, image: Image.Image, outlet: str, caption: str, rng: Random) -> Image.Image:
    width, height = image.size
    match edit:
        case "crop":
            kept_width, kept_height = int(width * rng.uniform(0.72, 0.92)), int(height * rng.uniform(0.72, 0.92))
            left, top = rng.randint(0, width - kept_width), rng.randint(0, height - kept_height)
            return image.crop((left, top, left + kept_width, top + kept_height))
        case "resize":
            return ImageOps.scale(image, rng.uniform(0.65, 0.85), Image.Resampling.LANCZOS)
        case "filter":
            return ImageEnhance.Contrast(ImageEnhance.Color(image).enhance(rng.uniform(1.3, 1.7))).enhance(1.15)
        case "grey":
            return image.convert("L").convert("RGB")
        case "mirror":
            return ImageOps.mirror(image)
        case "logo":
            font = ImageFont.load_default(max(10, width // 26))
            draw, place = ImageDraw.Draw(image), (width * 0.05, height * rng.uniform(0.05, 0.2))
            name = outlet.lstrip("@").partition(".")[0].upper()
            draw.rectangle(draw.textbbox(place, name, font, stroke_width=5), rng.choice(["#c0281b", "#14407a", "#111"]))
            draw.text(place, name, "white", font)
            return image
        case _:
            band = max(16, height // 8)
            image = ImageOps.expand(image, (0, 0, 0, band), "#111")
            font = ImageFont.load_default(max(8, min(band // 2, int(1.8 * width / len(caption)))))
            ImageDraw.Draw(image).text((width / 2, height + band / 2), caption, "white", font, anchor="mm")
            return image
