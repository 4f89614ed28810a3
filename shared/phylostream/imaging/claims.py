"""What a file's metadata says of its date and author. Anyone can write these, so they are only claims."""

import contextlib
import re

from PIL import ExifTags, Image, IptcImagePlugin
from PIL.ImageFile import ImageFile

from phylostream.imaging.decoding import open_image

MAX_CLAIM_LENGTH = 300

IPTC_FIELDS = {"date": (2, 55), "author": (2, 80), "credit": (2, 110), "copyright": (2, 116)}


def claims(data: bytes) -> dict[str, str]:
    """Those of `date`, `author`, `credit` and `copyright` that the file states. EXIF goes before IPTC."""
    image = open_image(data)
    found: dict[str, str] = {}
    for read in (_iptc, _exif):
        with contextlib.suppress(Exception):  # Pillow raises all sorts on damaged metadata
            found |= {name: text for name, value in read(image).items() if (text := _text(value))}
    if "date" in found:
        found["date"] = re.sub(r"^(\d{4}):?(\d\d):?(\d\d)", r"\1-\2-\3", found["date"])
    return found


def _exif(image: ImageFile) -> dict[str, object]:
    # The base class reads what the header held; PNG's own method would decode the whole image to look further.
    exif, tag = Image.Image.getexif(image), ExifTags.Base
    values = {
        "date": exif.get_ifd(ExifTags.IFD.Exif).get(tag.DateTimeOriginal),
        "author": exif.get(tag.Artist),
        "copyright": exif.get(tag.Copyright),
    }
    # Pillow reads EXIF text as Latin-1, but programs write UTF-8.
    return {name: value.encode("latin-1") if isinstance(value, str) else value for name, value in values.items()}


def _iptc(image: ImageFile) -> dict[str, object]:
    record = IptcImagePlugin.getiptcinfo(image) or {}
    return {name: record.get(key) for name, key in IPTC_FIELDS.items()}


def _text(value: object) -> str:
    if isinstance(value, list):
        value = b", ".join(value)
    if not isinstance(value, bytes):
        return ""
    return " ".join(value.decode(errors="replace").replace("\0", " ").split())[:MAX_CLAIM_LENGTH]
