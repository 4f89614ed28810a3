"""Everything that the detector needs to know of one image."""

import hashlib
import io
import struct
from dataclasses import dataclass

import cv2
import numpy as np

from phylostream.features.keypoints import find_keypoints, read_luma
from phylostream.features.quantizer import DIMENSIONS, SHIPPED, shipped_quantizer
from phylostream.geometry import Array, Size
from phylostream.imaging.camera_raw import refuse_camera_raw

__all__ = ["CODEBOOK", "INDEXED_KEYPOINTS", "MODEL", "Features", "extract"]

INDEXED_KEYPOINTS = 128  # each takes about 46 bytes of memory in the index
PREVIEW_QUALITY = 85

KEYPOINT = np.dtype([("position", "<c8"), ("axis", "<c8"), ("flipped", "?"), ("descriptor", "i1", DIMENSIONS)])
_HEADER = struct.Struct("<II8s4H")  # the size, the format, the lengths of keypoints and entries, the paper's shape

# Stored features can be read and compared only if they have this fingerprint.
CODEBOOK = hashlib.sha256(SHIPPED.read_bytes() + f"{KEYPOINT.descr}{_HEADER.format}".encode()).hexdigest()[:12]
REVISION = 1  # raise it when extraction changes, so that the service recomputes what it holds
MODEL = f"{CODEBOOK}-{REVISION}"


@dataclass(frozen=True, eq=False)
class Features:
    size: Size
    format: str
    keypoints: Array  # of KEYPOINT, best first, in the preview's pixels
    entries: bytes  # the FAISS codes of the first keypoints
    paper: Array  # see `graphics.paper_map`
    preview: bytes  # the luma at the working size, as a JPEG, for checking a match pixel by pixel

    def luma(self) -> Array:
        return np.asarray(cv2.imdecode(np.frombuffer(self.preview, np.uint8), cv2.IMREAD_GRAYSCALE))

    def to_bytes(self) -> bytes:
        lengths = len(self.keypoints), len(self.entries), *self.paper.shape
        header = _HEADER.pack(*self.size, self.format.encode(), *lengths)
        return b"".join([header, self.keypoints.tobytes(), self.entries, self.paper.tobytes(), self.preview])

    @classmethod
    def from_bytes(cls, data: bytes) -> "Features":
        read = io.BytesIO(data).read
        width, height, file_format, count, length, rows, columns = _HEADER.unpack(read(_HEADER.size))
        return cls(
            size=(width, height),
            format=file_format.rstrip(b"\0").decode(),
            keypoints=np.frombuffer(read(count * KEYPOINT.itemsize), KEYPOINT),
            entries=read(length),
            paper=np.frombuffer(read(rows * columns), np.uint8).reshape(rows, columns),
            preview=read(),
        )


def extract(data: bytes) -> Features:
    """Decode a file and describe it. Raises `RejectedError` if it cannot be used."""
    refuse_camera_raw(data)
    luma, size, file_format = read_luma(data)
    found, quantizer = find_keypoints(luma), shipped_quantizer()
    keypoints = np.empty(len(found.positions), KEYPOINT)
    keypoints["position"], keypoints["axis"] = found.positions, found.axes
    keypoints["descriptor"], keypoints["flipped"] = quantizer.compact(found.descriptors)
    _, preview = cv2.imencode(".jpg", luma, [cv2.IMWRITE_JPEG_QUALITY, PREVIEW_QUALITY])
    entries = quantizer.encode(keypoints["descriptor"][:INDEXED_KEYPOINTS])
    return Features(size, file_format, keypoints, entries, found.paper, preview.tobytes())
