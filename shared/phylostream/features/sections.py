"""Optional parts of stored features. They follow the fixed ones, so features that have none are read alike."""

import struct
from collections import defaultdict
from collections.abc import Iterable

_SECTION = struct.Struct("<4sdI")  # its tag, a number that goes with it, and its length
_FOOTER = struct.Struct("<I4s")  # the length of all sections, and the mark
MARK = b"more"  # the fixed part ends as a JPEG does, and so never with this


def join_sections(sections: Iterable[tuple[bytes, float, bytes]]) -> bytes:
    joined = b"".join(_SECTION.pack(tag, number, len(body)) + body for tag, number, body in sections if body)
    return joined and joined + _FOOTER.pack(len(joined), MARK)


def split_sections(data: bytes) -> tuple[bytes, dict[bytes, list[tuple[float, bytes]]]]:
    """The fixed part, and the sections by their tag."""
    sections: dict[bytes, list[tuple[float, bytes]]] = defaultdict(list)
    if not data.endswith(MARK):
        return data, sections
    end = len(data) - _FOOTER.size
    start = place = end - _FOOTER.unpack_from(data, end)[0]
    while place < end:
        tag, number, length = _SECTION.unpack_from(data, place)
        place += _SECTION.size + length
        sections[tag].append((number, data[place - length : place]))
    return data[:start], sections
