"""What a file's EXIF, XMP and IPTC say of it. Anyone can write these, so they are only claims."""

import contextlib
import re

from bs4.dammit import UnicodeDammit
from lxml import etree
from PIL import ExifTags, Image, IptcImagePlugin
from PIL.ImageFile import ImageFile

from phylostream.errors import RejectedError
from phylostream.imaging.decoding import open_image

MAX_CLAIM_LENGTH = 300
MAX_XMP_BYTES = 4 * 2**20

NAMES = ("date", "author", "credit", "copyright", "caption", "camera", "software", "source_type")
# Those of IPTC's digital source types that mean generative AI.
AI_SOURCE_TYPES = ("trainedAlgorithmicMedia", "compositeWithTrainedAlgorithmicMedia", "compositeSynthetic")

IPTC_FIELDS = {
    "date": (2, 55),
    "software": (2, 65),
    "author": (2, 80),
    "credit": (2, 110),
    "copyright": (2, 116),
    "caption": (2, 120),
}
_DC, _PHOTOSHOP = "{http://purl.org/dc/elements/1.1/}", "{http://ns.adobe.com/photoshop/1.0/}"
_RDF, _XMP = "{http://www.w3.org/1999/02/22-rdf-syntax-ns#}", "{http://ns.adobe.com/xap/1.0/}"
XMP_FIELDS = {  # of several, the first that is stated
    "date": [f"{_PHOTOSHOP}DateCreated", "{http://ns.adobe.com/exif/1.0/}DateTimeOriginal", f"{_XMP}CreateDate"],
    "author": [f"{_DC}creator"],
    "credit": [f"{_PHOTOSHOP}Credit"],
    "copyright": [f"{_DC}rights"],
    "caption": [f"{_DC}description"],
    "camera": ["{http://ns.adobe.com/tiff/1.0/}Model"],
    "software": [f"{_XMP}CreatorTool"],
    "source_type": ["{http://iptc.org/std/Iptc4xmpExt/2008-02-29/}DigitalSourceType"],
}


def claims(data: bytes) -> dict[str, str]:
    """Those of `NAMES` that the file states. EXIF goes before XMP, and XMP before IPTC."""
    try:
        image = open_image(data)
    except RejectedError:  # a clip
        return {}
    found: dict[str, str] = {}
    for read in (_iptc, _xmp, _exif):
        with contextlib.suppress(Exception):  # Pillow raises all sorts on damaged metadata
            found |= {name: text for name, value in read(image).items() if (text := tidy(value))}
    if "date" in found:
        found["date"] = re.sub(r"^(\d{4})[:-]?(\d\d)[:-]?(\d\d)T?\s*", r"\1-\2-\3 ", found["date"]).strip()
    if "source_type" in found:
        found["source_type"] = found["source_type"].rpartition("/")[2]
    return {name: found[name] for name in NAMES if name in found}


def tidy(text: str) -> str:
    return " ".join(text.replace("\0", " ").split())[:MAX_CLAIM_LENGTH]


def _exif(image: ImageFile) -> dict[str, str]:
    # The base class reads what the header held; PNG's own method would decode the whole image to look further.
    exif, tag = Image.Image.getexif(image), ExifTags.Base
    make, model = tidy(_text(exif.get(tag.Make))), tidy(_text(exif.get(tag.Model)))
    return {
        "date": _text(exif.get_ifd(ExifTags.IFD.Exif).get(tag.DateTimeOriginal)),
        "author": _text(exif.get(tag.Artist)),
        "copyright": _text(exif.get(tag.Copyright)),
        "caption": _text(exif.get(tag.ImageDescription)),
        "camera": model if model.lower().startswith(make.lower().partition(" ")[0]) else f"{make} {model}",
        "software": _text(exif.get(tag.Software)),
    }


def _iptc(image: ImageFile) -> dict[str, str]:
    record = IptcImagePlugin.getiptcinfo(image) or {}
    return {name: _text(record.get(key)) for name, key in IPTC_FIELDS.items()}


def _xmp(image: ImageFile) -> dict[str, str]:
    if not (packet := image.info.get("xmp")):
        return {}
    parser = etree.XMLParser(recover=True, resolve_entities=False, no_network=True, remove_comments=True)
    # Only the outermost descriptions are of this file; an editor nests those of the files that went into it.
    descriptions = etree.fromstring(packet[:MAX_XMP_BYTES], parser).xpath("(//*[local-name()='RDF'])[1]/*")
    stated = {name: value for description in descriptions for name, value in description.items()}
    stated |= {element.tag: _xmp_value(element) for description in descriptions for element in description}
    return {name: next(filter(None, map(stated.get, tags)), "") for name, tags in XMP_FIELDS.items()}


def _xmp_value(element: etree._Element) -> str:
    items = [item.text or "" for item in element.iterfind(f"*/{_RDF}li")]
    if element.find(f"{_RDF}Alt") is not None:  # translations, of which the default comes first
        items = items[:1]
    return ", ".join(items) or element.get(f"{_RDF}resource") or (element.text or "").strip()


def _text(value: object) -> str:
    """Both formats were specified for older encodings, and are now mostly written in UTF-8 without saying so."""
    if isinstance(value, list):
        value = b", ".join(value)
    if isinstance(value, str):
        value = value.encode("latin-1")  # as Pillow read it
    if not isinstance(value, bytes):
        return ""
    return UnicodeDammit(value, ["utf-8", "cp1252", "latin-1"]).unicode_markup or ""
