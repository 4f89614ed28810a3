"""What was done to a parent to make its child. A key other than `scale` and `summary` is there only if it applies."""

from typing_extensions import TypedDict


class Box(TypedDict):
    """A rectangle in pixels, from the top left corner of an upright image."""

    x: int
    y: int
    width: int
    height: int


class Tone(TypedDict):
    brightness: float  # the child's mean level over the parent's
    contrast: float  # the child's spread of levels over the parent's


class Colour(TypedDict):
    saturation: float  # the child's over the parent's; 0 is black and white
    cast: float  # the change that saturation does not account for, in levels of 255


class Encoding(TypedDict):
    format: str  # such as "JPEG"
    parent_format: str
    quality: int | None  # a JPEG's, on libjpeg's scale


class Edits(TypedDict, total=False):
    scale: float  # the size of things in the child over their size in the parent
    stretch: float  # the scale along the parent's width over that along its height
    crop: Box  # the part of the parent that was kept, in the parent's pixels
    rotation: float  # degrees anticlockwise, after any mirroring
    mirror: bool  # left to right
    tone: Tone
    colour: Colour
    reencoded: Encoding
    added: list[Box]  # where the child reaches beyond the parent, in the child's pixels
    altered: list[Box]  # where it shows something other than the parent does, in the child's pixels
    summary: str
