"""Small JPEG renditions for pages and reports."""

import io

from PIL import Image

from phylostream.imaging.decoding import decode


def thumbnail(data: bytes, longest: int = 320) -> bytes:
    """An upright JPEG with no metadata, at most `longest` pixels a side."""
    image = Image.fromarray(decode(data, longest=longest).pixels)
    image.thumbnail((longest, longest), Image.Resampling.LANCZOS)
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=82)
    return buffer.getvalue()
