"""Small JPEG renditions for pages and reports."""

from PIL import Image

from phylostream.imaging.colour import in_srgb
from phylostream.imaging.decoding import decode
from phylostream.imaging.encoding import encode

BLURRED_DETAIL = 7  # patches along the longer side


def thumbnail(data: bytes, longest: int = 320) -> bytes:
    """An upright sRGB JPEG with no metadata, at most `longest` pixels a side."""
    picture = decode(data, longest=longest)
    managed = in_srgb(data, picture, longest)
    return encode(shrunk(Image.fromarray(picture.pixels if managed is None else managed), longest), quality=82)


def blurred(data: bytes, longest: int = 320) -> bytes:
    """A thumbnail of which only patches of colour are left."""
    image = shrunk(Image.fromarray(decode(data, longest=longest).pixels), longest)
    return encode(shrunk(image, BLURRED_DETAIL).resize(image.size, Image.Resampling.BICUBIC), quality=82)


def blank() -> bytes:
    """Stands for an image that is not to be shown."""
    return encode(Image.new("RGB", (48, 32), "gray"), quality=82)


def shrunk(image: Image.Image, longest: int) -> Image.Image:
    """At most `longest` pixels a side, and at least one: Pillow's own `thumbnail` can round a strip down to none."""
    scale = min(1, longest / max(image.size))
    width, height = (max(1, round(side * scale)) for side in image.size)
    return image.resize((width, height), Image.Resampling.LANCZOS, reducing_gap=2)
