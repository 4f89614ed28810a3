"""What was done to a parent to make its child. A key other than `scale` and `summary` is there only if it applies."""

from typing import Literal, NotRequired

from typing_extensions import TypedDict

# Text, a logo or a drawing; blurred, pixelated or blacked out; put in, taken out or replaced; another photo; a border.
Kind = Literal["overlay", "hidden", "content", "picture", "frame"]


class Box(TypedDict):
    """A rectangle in pixels, from the top left corner of an upright image."""

    x: int
    y: int
    width: int
    height: int


class Patch(Box):
    """A part of the child that the parent does not explain."""

    kind: NotRequired[Kind]
    marked: NotRequired[Literal["child", "parent"]]  # which of the two looks worked on there, if that is clear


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
    transform: list[float]  # a, b, c, d, e, f: the parent's pixel (x, y) is the child's (ax + by + c, dx + ey + f)
    scene: float  # how much of the scene the child shows, over how much the parent does
    unaligned: bool  # the two cannot be laid exactly over each other, so nothing is known of local changes
    negative: bool
    tone: Tone
    colour: Colour
    filtered: bool  # tone and colour were changed in a way that those two do not capture
    reencoded: Encoding
    added: list[Patch]  # where the child reaches beyond the parent, in the child's pixels
    altered: list[Patch]  # where it shows something other than the parent does, in the child's pixels
    summary: str  # in words, as things done
    differences: str  # in words that hold whichever came first
