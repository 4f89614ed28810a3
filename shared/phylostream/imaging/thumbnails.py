"""Small JPEG renditions for pages and reports."""

from PIL import Image

from phylostream.imaging.decoding import decode
from phylostream.imaging.encoding import encode


def thumbnail(data: bytes, longest: int = 320) -> bytes:
    """An upright JPEG with no metadata, at most `longest` pixels a side."""
    image = Image.fromarray(decode(data, longest=longest).pixels)
    image.thumbnail((longest, longest), Image.Resampling.LANCZOS)
    return encode(image, quality=82)
