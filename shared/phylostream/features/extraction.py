"""Everything that the detector needs to know of one image."""

import io
import struct
from dataclasses import dataclass

import numpy as np
from PIL import Image

from phylostream.features.keypoints import find_keypoints, read_luma
from phylostream.features.quantizer import DIMENSIONS, MODEL, shipped_quantizer
from phylostream.geometry import Array, Size

__all__ = ["INDEXED_KEYPOINTS", "MODEL", "Features", "extract"]

INDEXED_KEYPOINTS = 128  # each takes about 46 bytes of memory in the index
PREVIEW_QUALITY = 85

KEYPOINT = np.dtype([("position", "<c8"), ("axis", "<c8"), ("flipped", "?"), ("descriptor", "i1", DIMENSIONS)])
_HEADER = struct.Struct("<II8sII")  # width, height, format, and the lengths of the keypoints and the entries


@dataclass(frozen=True, eq=False)
class Features:
    size: Size
    format: str
    keypoints: Array  # of KEYPOINT, best first, in the preview's pixels
    entries: bytes  # the FAISS codes of the first keypoints
    preview: bytes  # the luma at the working size, as a JPEG, for checking a match pixel by pixel

    def luma(self) -> Array:
        return np.asarray(Image.open(io.BytesIO(self.preview), formats=["JPEG"]))

    def to_bytes(self) -> bytes:
        header = _HEADER.pack(*self.size, self.format.encode(), len(self.keypoints), len(self.entries))
        return header + self.keypoints.tobytes() + self.entries + self.preview

    @classmethod
    def from_bytes(cls, data: bytes) -> "Features":
        width, height, file_format, count, length = _HEADER.unpack_from(data)
        keypoints = np.frombuffer(data, KEYPOINT, count, _HEADER.size)
        rest = data[_HEADER.size + keypoints.nbytes :]
        return cls((width, height), file_format.rstrip(b"\0").decode(), keypoints, rest[:length], rest[length:])


def extract(data: bytes) -> Features:
    """Decode a file and describe it. Raises `RejectedError` if it cannot be used."""
    luma, size, file_format = read_luma(data)
    found, quantizer = find_keypoints(luma), shipped_quantizer()
    keypoints = np.empty(len(found.positions), KEYPOINT)
    keypoints["position"], keypoints["axis"] = found.positions, found.axes
    keypoints["descriptor"], keypoints["flipped"] = quantizer.compact(found.descriptors)
    preview = io.BytesIO()
    Image.fromarray(luma).save(preview, "JPEG", quality=PREVIEW_QUALITY)
    entries = quantizer.encode(keypoints["descriptor"][:INDEXED_KEYPOINTS])
    return Features(size, file_format, keypoints, entries, preview.getvalue())
