"""Show a file's colours as its ICC profile says that they look."""

import functools
import io

import numpy as np
from PIL import Image, ImageCms

from phylostream.geometry import Array
from phylostream.imaging.decoding import UPRIGHT, Picture, open_image
from phylostream.limits import MAX_SIDE

SAME_WITHIN = 3  # levels of 255: a profile that moves no test colour further is sRGB by another name

_TEST_COLOURS = np.stack(np.meshgrid(*[[20, 90, 160, 230]] * 3), axis=-1).reshape(8, 8, 3).astype(np.uint8)


def in_srgb(data: bytes, picture: Picture, longest: int = MAX_SIDE) -> Array | None:
    """An RGB picture's pixels in sRGB, or None if they are that already or its profile is of no use.

    Converting is slow, so the pixels may be reduced by a whole factor as long as the longer side keeps `longest`.
    """
    if picture.is_moving:
        return None
    image = open_image(data)
    mode = "CMYK" if image.mode == "CMYK" else "RGB"
    if not (profile := image.info.get("icc_profile")) or not (transform := _transform(profile, mode)):
        return None
    height, width = picture.pixels.shape[:2]
    if mode == "CMYK":
        image.draft(mode, (height, width) if picture.orientation >= 5 else (width, height))
        stored = image.transpose(UPRIGHT[picture.orientation]) if picture.orientation in UPRIGHT else image
    else:
        stored = Image.fromarray(picture.pixels)
    shrink = max(1, max(width, height) // longest)
    size = max(1, width // shrink), max(1, height // shrink)
    return np.asarray(transform.apply(stored.resize(size, Image.Resampling.BOX)))


@functools.lru_cache(maxsize=8)
def _transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    try:
        transform = ImageCms.buildTransform(io.BytesIO(profile), ImageCms.createProfile("sRGB"), mode, "RGB")
    except ImageCms.PyCMSError:  # damaged, or for another kind of image; browsers ignore it too
        return None
    if mode == "RGB":
        moved = np.asarray(transform.apply(Image.fromarray(_TEST_COLOURS)), int) - _TEST_COLOURS
        return transform if np.abs(moved).max() > SAME_WITHIN else None
    return transform
