"""Everything that the detector needs to know of one image."""

import hashlib
import io
import struct
from dataclasses import dataclass, field, replace

import cv2
import numpy as np

from phylostream.features import framing, miniatures
from phylostream.features.graphics import is_page, picture_box
from phylostream.features.keypoints import KEYPOINTS, find_keypoints, read_luma, to_working_size
from phylostream.features.moments import Moment, choose_keyframes, read_moments
from phylostream.features.quantizer import DIMENSIONS, SHIPPED, shipped_quantizer
from phylostream.features.sections import join_sections, split_sections
from phylostream.geometry import Array, Size, resizing, transform
from phylostream.imaging.camera_raw import refuse_camera_raw

__all__ = ["CODEBOOK", "INDEXED_KEYPOINTS", "MODEL", "Features", "extract"]

INDEXED_KEYPOINTS = 128  # each takes about 46 bytes of memory in the index
CLOSE_UP_KEYPOINTS = 128
MIN_CLOSE_UP = 12  # pixels a side
SAME_BLOB = 0.6  # of its scale, by which one blob's position and axis may differ between two looks

KEYPOINT = np.dtype([("position", "<c8"), ("axis", "<c8"), ("flipped", "?"), ("descriptor", "i1", DIMENSIONS)])
_HEADER = struct.Struct("<II8s4H")  # the size, the format, the lengths of keypoints and entries, the paper's shape

# Stored features can be read and compared only if they have this fingerprint.
CODEBOOK = hashlib.sha256(SHIPPED.read_bytes() + f"{KEYPOINT.descr}{_HEADER.format}".encode()).hexdigest()[:12]
REVISION = 3  # raise it when extraction changes, so that the service recomputes what it holds
MODEL = f"{CODEBOOK}-{REVISION}"


@dataclass(frozen=True, eq=False)
class Features:
    size: Size
    format: str
    keypoints: Array  # of KEYPOINT, best first, in the preview's pixels
    entries: bytes  # the FAISS codes of the keypoints that stand for it in the index
    paper: Array  # see `graphics.paper_map`
    preview: bytes  # the luma at the working size, as a JPEG, for checking a match pixel by pixel
    page: bytes = b""  # of a document or a screenshot: a JPEG in colour, large enough to read
    opacity: bytes = b""  # of an image with transparency: a PNG of the preview's size
    moments: list[Moment] = field(default_factory=list)  # of a clip
    keyframes: dict[int, "Features"] = field(default_factory=dict)  # of a clip, by their number in `moments`

    def luma(self) -> Array:
        return miniatures.unpack(self.preview)

    def to_bytes(self) -> bytes:
        lengths = len(self.keypoints), len(self.entries), *self.paper.shape
        header = _HEADER.pack(*self.size, self.format.encode(), *lengths)
        sections = [(b"page", 0.0, self.page), (b"opac", 0.0, self.opacity)]
        sections += [(b"time", *moment) for moment in self.moments]
        sections += [(b"keyf", number, keyframe.to_bytes()) for number, keyframe in self.keyframes.items()]
        fixed = [header, self.keypoints.tobytes(), self.entries, self.paper.tobytes(), self.preview]
        return b"".join([*fixed, join_sections(sections)])

    @classmethod
    def from_bytes(cls, data: bytes) -> "Features":
        fixed, sections = split_sections(data)
        read = io.BytesIO(fixed).read
        width, height, file_format, count, length, rows, columns = _HEADER.unpack(read(_HEADER.size))
        return cls(
            size=(width, height),
            format=file_format.rstrip(b"\0").decode(),
            keypoints=np.frombuffer(read(count * KEYPOINT.itemsize), KEYPOINT),
            entries=read(length),
            paper=np.frombuffer(read(rows * columns), np.uint8).reshape(rows, columns),
            preview=read(),
            page=b"".join(body for _, body in sections[b"page"]),
            opacity=b"".join(body for _, body in sections[b"opac"]),
            moments=[Moment(*section) for section in sections[b"time"]],
            keyframes={int(number): cls.from_bytes(body) for number, body in sections[b"keyf"]},
        )


def extract(data: bytes) -> Features:
    """Decode a file and describe it. Raises `RejectedError` if it cannot be used."""
    refuse_camera_raw(data)
    luma, picture = read_luma(data)
    features = describe(luma, picture.size, picture.format)
    if picture.is_moving and len(moments := read_moments(data)) > 1:
        return _with_moments(features, moments)
    if picture.is_transparent:
        features = _with_opacity(features, luma, read_luma(data, backdrop="black")[0])
    return _with_page(features, luma, miniatures.read_page(data)) if is_page(features.paper, luma) else features


def describe(luma: Array, size: Size, file_format: str) -> Features:
    """The features of a luma that is at the working size."""
    blobs, paper = _compact_keypoints(luma)
    positions, descriptors = framing.describe_frame(luma)
    frame = _compacted(positions, framing.AXIS, descriptors)[: len(blobs)]
    last = INDEXED_KEYPOINTS - len(frame)  # they are indexed, but come too late to be probed
    keypoints = np.concatenate([blobs[:last], frame, blobs[last:]])
    entries = shipped_quantizer().encode(keypoints["descriptor"][:INDEXED_KEYPOINTS])
    return Features(size, file_format, keypoints, entries, paper, miniatures.pack(luma))


def close_up(luma: Array, box: Array, size: Size) -> Array:
    """The best keypoints of an enlarged part of a luma. They and `box` are in the pixels of a preview of `size`."""
    to_luma = resizing(size, (luma.shape[1], luma.shape[0]))
    (left, top), (right, bottom) = np.rint(transform(to_luma, box) + 0.5).clip(0, luma.shape[::-1]).astype(int)
    if min(right - left, bottom - top) < MIN_CLOSE_UP:
        return np.empty(0, KEYPOINT)
    working = to_working_size(part := luma[top:bottom, left:right])
    keypoints, _ = _compact_keypoints(working, CLOSE_UP_KEYPOINTS)
    from_part = np.linalg.inv(to_luma) @ [[1, 0, left], [0, 1, top], [0, 0, 1]]
    to_preview = from_part @ resizing((working.shape[1], working.shape[0]), (part.shape[1], part.shape[0]))
    keypoints["position"] = transform(to_preview, places(keypoints)) @ [1, 1j]
    keypoints["axis"] *= to_preview[0, 0]
    return keypoints


def places(keypoints: Array) -> Array:
    """Shape (keypoints, 2)."""
    return np.column_stack([keypoints["position"].real, keypoints["position"].imag])


def merged(keypoints: Array, more: Array) -> Array:
    """Both, less those that are there already: two of one blob would both fail the ratio test."""
    scales = np.abs(more["axis"])[:, None]
    near = np.abs(more["position"][:, None] - keypoints["position"]) < SAME_BLOB * scales
    alike = np.abs(more["axis"][:, None] - keypoints["axis"]) < SAME_BLOB * scales
    return np.concatenate([keypoints, more[~(near & alike).any(axis=1)]])


def _compact_keypoints(luma: Array, most: int = KEYPOINTS) -> tuple[Array, Array]:
    found = find_keypoints(luma, most)
    return _compacted(found.positions, found.axes, found.descriptors), found.paper


def _compacted(positions: Array, axes: Array | complex, descriptors: Array) -> Array:
    keypoints = np.empty(len(positions), KEYPOINT)
    keypoints["position"], keypoints["axis"] = positions, axes
    keypoints["descriptor"], keypoints["flipped"] = shipped_quantizer().compact(descriptors)
    return keypoints


def _with_first(features: Features, first: Array) -> Features:
    """With more keypoints, which are indexed too, and take turns with the best of the others."""
    keypoints = merged(first, features.keypoints)
    turns = np.concatenate([np.arange(len(first)) + 0.5, np.arange(len(keypoints) - len(first))])
    keypoints = keypoints[np.argsort(turns)]
    entries = shipped_quantizer().encode(keypoints["descriptor"][: INDEXED_KEYPOINTS + len(first)])
    return replace(features, keypoints=keypoints, entries=entries)


def _with_opacity(features: Features, on_white: Array, on_black: Array) -> Features:
    """A copy may have been flattened on any colour, and looks much as it does on white or on black."""
    keypoints = merged(features.keypoints, _compact_keypoints(on_black)[0])[len(features.keypoints) :]
    opacity = miniatures.pack(255 - cv2.subtract(on_white, on_black), ".png")
    return replace(_with_first(features, keypoints[:CLOSE_UP_KEYPOINTS]), opacity=opacity)


def _with_page(features: Features, luma: Array, page: Array) -> Features:
    """A photo in a screenshot is too small at the working size, so it gets keypoints of its own."""
    if (box := picture_box(features.paper, luma)) is not None:
        keypoints = close_up(cv2.cvtColor(page, cv2.COLOR_BGR2GRAY), box, (luma.shape[1], luma.shape[0]))
        features = _with_first(features, keypoints)
    return replace(features, page=miniatures.pack(page))


def _with_moments(features: Features, moments: list[Moment]) -> Features:
    keyframes = {
        number: describe(miniatures.unpack(moments[number].preview), features.size, features.format)
        for number in choose_keyframes(moments)
    }
    entries = b"".join(keyframe.entries for keyframe in keyframes.values())
    return replace(features, entries=entries, moments=moments, keyframes=keyframes)
