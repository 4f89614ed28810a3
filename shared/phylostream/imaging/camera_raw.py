"""Recognize a camera's RAW file. Most are TIFFs, of which Pillow would silently read only the small preview."""

import contextlib
import io

from PIL import ExifTags, TiffImagePlugin

from phylostream.errors import RejectedError

SIGNATURES = {  # at this offset
    (8, b"CR\x02\0"): "Canon CR2",
    (4, b"ftypcrx "): "Canon CR3",
    (6, b"HEAPCCDR"): "Canon CRW",
    (0, b"FUJIFILMCCD-RAW"): "Fujifilm RAF",
    (0, b"IIRO"): "Olympus ORF",
    (0, b"IIRS"): "Olympus ORF",
    (0, b"MMOR"): "Olympus ORF",
    (0, b"IIU\0"): "Panasonic RW2",
    (0, b"FOVb"): "Sigma X3F",
}
MAKERS = {"NIKON": "Nikon NEF", "SONY": "Sony ARW", "PENTAX": "Pentax PEF", "RICOH": "Pentax PEF"}
SENSOR_DATA = (32803, 34892)  # photometric interpretations: a colour filter array, and linear raw


def refuse_camera_raw(data: bytes) -> None:
    names = (name for (offset, signature), name in SIGNATURES.items() if data.startswith(signature, offset))
    if name := next(names, None) or _tiff_based(data):
        raise RejectedError("not_an_image", f"it is a camera RAW file ({name}); export it as JPEG, PNG or TIFF first")


def _tiff_based(data: bytes) -> str | None:
    if not data.startswith((b"II*\0", b"MM\0*")):
        return None
    with contextlib.suppress(Exception):  # the decoder reports a damaged TIFF
        tags, file = TiffImagePlugin.ImageFileDirectory_v2(data[:8]), io.BytesIO(data)
        file.seek(tags.next)
        tags.load(file)
        if ExifTags.Base.DNGVersion in tags:
            return "DNG"
        is_preview = tags.get(ExifTags.Base.NewSubfileType, 0) & 1 and ExifTags.Base.SubIFDs in tags
        if is_preview or tags.get(ExifTags.Base.PhotometricInterpretation) in SENSOR_DATA:
            maker = str(tags.get(ExifTags.Base.Make, "")).upper()
            return next((name for start, name in MAKERS.items() if maker.startswith(start)), "based on TIFF")
    return None
