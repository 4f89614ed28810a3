"""A Pillow reader for MP4, MOV and WebM clips, on FFmpeg.

FFmpeg is told the container and may open nothing, so it cannot be led to a playlist, another file or the network.
"""

import contextlib
import io
import itertools
import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

from PIL import Image
from PIL.ImageFile import ImageFile

from phylostream.errors import RejectedError
from phylostream.limits import MAX_DECODED_FRAMES, MAX_DECODED_VIDEO_PIXELS, MAX_VIDEO_PIXELS

if TYPE_CHECKING:
    import av

MATROSKA = b"\x1a\x45\xdf\xa3"
FIRST_BOXES = (b"ftyp", b"moov", b"mdat", b"wide", b"free")
STILL_BRANDS = (b"avi", b"hei", b"hev", b"mif", b"msf", b"crx")  # AVIF, HEIF and Canon's RAW have the same boxes
DECODERS = ("h264", "hevc", "vp8", "vp9", "libdav1d", "mpeg4", "h263", "prores", "mjpeg")
CONFINED = {
    "protocol_whitelist": "none",
    "enable_drefs": "0",
    "codec_whitelist": ",".join(DECODERS),
    "max_pixels": str(2 * MAX_VIDEO_PIXELS),  # a stream can change its size; decoders count their padding too
    "threads": "1",
}
MAX_PACKETS = 500_000  # that are looked at
MAX_PIXEL_ASPECT = 3


class VideoFile(ImageFile):
    """It has no pixels of its own: see `frames`."""

    format = "MP4"

    def _open(self) -> None:
        assert self.fp
        self._data = self.fp.read()
        is_mp4 = self._data[4:8] == b"ftyp" and self._data[8:10] != b"qt"
        self.format = "WEBM" if self._data.startswith(MATROSKA) else "MP4" if is_mp4 else "MOV"
        with self._stream() as stream:
            self._size, self._mode = (stream.cctx.width, stream.cctx.height), "RGB"

    def frames(self, most: int) -> Iterator[tuple[float, Image.Image]]:
        """Upright frames and their seconds, evenly spread. A clip too long to decode gives only its key frames."""
        affordable = min(MAX_DECODED_FRAMES, MAX_DECODED_VIDEO_PIXELS // math.prod(self.size))
        with self._stream() as stream:
            is_key = [packet.is_keyframe for packet in self._packets(stream)]
        with self._stream() as stream:
            packets, stride = self._packets(stream), math.ceil(len(is_key) / most)
            if len(is_key) > affordable:
                keys = (packet for packet in packets if packet.is_keyframe)
                step = max(1, math.ceil(sum(is_key) / min(most, affordable)))
                packets, stride = itertools.islice(keys, 0, None, step), 1
            start = float((stream.start_time or 0) * (stream.time_base or 0))
            aspect = min(max(float(stream.sample_aspect_ratio or 1), 1 / MAX_PIXEL_ASPECT), MAX_PIXEL_ASPECT)
            width, height = max(1, round(self.width * aspect)), self.height
            for frame in itertools.islice(_decoded(stream, packets), 0, most * stride, max(1, stride)):
                image = Image.fromarray(frame.to_ndarray(format="rgb24", width=width, height=height, threads=1))
                turn = round(frame.rotation / 90) * 90
                yield max(0.0, (frame.time or 0) - start), image.rotate(turn, expand=True) if turn else image

    @contextlib.contextmanager
    def _stream(self) -> Iterator["av.VideoStream"]:
        import av  # slow to import, and seldom needed

        demuxer = "matroska" if self.format == "WEBM" else "mov"
        with av.open(io.BytesIO(self._data), "r", demuxer, CONFINED) as container:
            streams = (each for each in container.streams.video if not each.disposition & each.disposition.attached_pic)
            if (stream := next(streams, None)) is None:
                raise RejectedError("not_an_image", "the file has no video track")
            if not stream.cctx or stream.cctx.name not in DECODERS:
                reason = "the clip's codec is not H.263, H.264, HEVC, VP8, VP9, AV1, MPEG-4, ProRes or Motion JPEG"
                raise RejectedError("not_an_image", reason)
            if stream.cctx.width * stream.cctx.height > MAX_VIDEO_PIXELS:
                raise RejectedError("too_many_pixels", "the clip's frames are larger than the limit of 4096 × 2304")
            stream.cctx.options = {"max_pixels": CONFINED["max_pixels"]}
            stream.cctx.thread_count = 1
            yield stream

    @staticmethod
    def _packets(stream: "av.VideoStream") -> Iterator["av.Packet[av.VideoStream]"]:
        packets = itertools.islice(stream.container.demux(stream), MAX_PACKETS)  # type: ignore[attr-defined]
        return (packet for packet in packets if packet.size)


def register() -> None:
    def accepts(start: bytes) -> bool:
        return start.startswith(MATROSKA) or (start[4:8] in FIRST_BOXES and start[8:11] not in STILL_BRANDS)

    Image.register_open("VIDEO", VideoFile, accepts)
    Image.MIME.update(MP4="video/mp4", MOV="video/quicktime", WEBM="video/webm")


def _decoded(stream: "av.VideoStream", packets: Iterator["av.Packet[av.VideoStream]"]) -> Iterator["av.VideoFrame"]:
    """Like a player, it passes over what it cannot decode. It stops once the limit of pixels is spent."""
    import av

    spent = 0
    for packet in itertools.chain(packets, [None]):
        with contextlib.suppress(av.InvalidDataError):
            for frame in stream.decode(packet):
                if (spent := spent + frame.width * frame.height) > MAX_DECODED_VIDEO_PIXELS:
                    return
                yield frame
