"""Turn pixels into a file."""

import io
from typing import Any

from PIL import Image


def encode(image: Image.Image, file_format: str = "JPEG", **options: Any) -> bytes:
    """`options` are those of Pillow's writer for the format."""
    file = io.BytesIO()
    image.save(file, file_format, **options)
    return file.getvalue()
