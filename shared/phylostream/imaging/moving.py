"""The frames of an animation or a clip."""

import math
from collections.abc import Iterator

from PIL import Image, ImageStat

from phylostream.imaging.video import VideoFile
from phylostream.limits import MAX_DECODED_ANIMATION_PIXELS, MAX_DECODED_FRAMES

ANIMATED_FORMATS = ("GIF", "WEBP", "PNG", "AVIF")  # the further frames of a TIFF or a JPEG are pages or previews
MAX_FRAMES = 240  # that are looked at
BLANK_SPREAD = 12  # grey levels; a fade from black has passed this once there is something to see


def is_moving(image: Image.Image) -> bool:
    return isinstance(image, VideoFile) or (image.format in ANIMATED_FORMATS and getattr(image, "is_animated", False))


def frames(image: Image.Image) -> Iterator[tuple[float, Image.Image]]:
    """Frames spread over its length, each with the second at which it appears. Each is valid until the next."""
    return image.frames(MAX_FRAMES) if isinstance(image, VideoFile) else _animation_frames(image)


def representative(image: Image.Image) -> Image.Image:
    """The first frame that is not blank, or else the very first."""
    first = None
    for _, frame in frames(image):
        if ImageStat.Stat(frame.resize((64, 64), Image.Resampling.NEAREST).convert("L")).stddev[0] > BLANK_SPREAD:
            return frame
        first = first or frame.copy()
    if first is None:
        raise ValueError("none of its frames can be decoded")
    return first


def _animation_frames(image: Image.Image) -> Iterator[tuple[float, Image.Image]]:
    """Each frame is drawn over the last, so none can be skipped. A damaged one ends it, as in a browser."""
    seconds, spent, stride = 0.0, 0, 1
    for number in range(MAX_DECODED_FRAMES):
        try:
            if number == 0:
                stride = math.ceil(min(getattr(image, "n_frames", 1), MAX_DECODED_FRAMES) / MAX_FRAMES)
            image.seek(number)
            image.load()
        except (EOFError, OSError, SyntaxError):
            if number == 0:
                raise
            return
        if number % stride == 0:
            yield seconds, image
        seconds += (image.info.get("duration") or 100) / 1000  # browsers show a frame of no length for this long
        if (spent := spent + image.width * image.height) > MAX_DECODED_ANIMATION_PIXELS:
            return
