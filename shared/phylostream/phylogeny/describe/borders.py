"""Say what lies in the margins where a child reaches beyond its parent."""

import numpy as np

from phylostream.geometry import Array
from phylostream.phylogeny.decode.decoded import DecodedImage
from phylostream.phylogeny.describe.edits import Kind, Patch

LEFT, TOP, RIGHT, BOTTOM = range(4)
SAME_COLOUR = 9  # levels of 255, over the three channels
PLAIN, WRITTEN_ON = 0.96, 0.4  # the shares of a margin that are one colour, in a plain bar and in a caption
INK, LEAST_INK = 35, 0.01  # the contrast of lettering, and the share of a caption that it fills
FRINGE = 3  # lines of the overview beside the picture, into which it is blurred
LEAST_BORDER = 4  # pixels; a thinner one is passed over, unless the image is tiny
SEAM = 2.2  # how many times the step across a straight seam exceeds those beside it
LEAST_SCENE = 0.02  # of the side: less of the scene than this is not worth a mention
BLURRED = 1.2  # levels of 255 between neighbours


def border_patches(child: DecodedImage, margins: Array, is_frame: Array) -> list[Patch]:
    """A box or two for each margin. Those in the mask `is_frame` are known to be one."""
    layers = [_layers(child, side, margins, known=bool(is_frame[side])) if margins[side] else [] for side in range(4)]
    bars = sum(kind != "content" for side in layers for kind, *_ in side[:1])
    (width, height), patches = child.size, []
    for side in (TOP, BOTTOM, LEFT, RIGHT):
        for kind, start, end in layers[side]:
            if side in (TOP, BOTTOM):
                patch = Patch(x=0, y=start if side == TOP else height - end, width=width, height=end - start)
            else:
                x, tall = start if side == LEFT else width - end, height - int(margins[TOP] + margins[BOTTOM])
                patch = Patch(x=x, y=int(margins[TOP]), width=end - start, height=tall)
            is_caption = side in (TOP, BOTTOM) and bars <= 2  # with more, it is the page round a screenshot
            patch["kind"] = "frame" if kind == "overlay" and not is_caption else kind
            patches += [patch] if patch["width"] > 0 and patch["height"] > 0 else []
    return patches


def _layers(child: DecodedImage, side: int, margins: Array, *, known: bool) -> list[tuple[Kind, int, int]]:
    """What lies in one margin, from the edge inwards: each kind with the depths at which it starts and ends."""
    depth, scale = int(margins[side]), child.to_overview[0, 0]
    lines, count = _lines(child, side, margins), max(1, round(depth * scale))
    if lines.size == 0 or count >= len(lines):
        return [("content", 0, depth)]
    if depth < min(LEAST_BORDER, LEAST_SCENE * len(lines) / scale / 2):
        return []
    strip = lines[: max(1, count - FRINGE)]
    contrast = np.abs(strip - np.median(strip.reshape(-1, 3)[::3], axis=0)).sum(axis=2)
    if known or _has_seam(lines, count):
        if (contrast < SAME_COLOUR).mean() > WRITTEN_ON:
            has_ink = len(strip) > FRINGE and (contrast[1:, FRINGE:-FRINGE] > INK).sum() > LEAST_INK * contrast.size
            return [("overlay" if has_ink else "frame", 0, depth)]
        is_soft = np.abs(np.diff(strip[..., 0], axis=1)).mean() < BLURRED
        return [("frame" if known or is_soft or count < 0.15 * len(lines) else "picture", 0, depth)]

    is_bar = (np.abs(lines - np.median(lines[0], axis=0)).sum(axis=2) < SAME_COLOUR).mean(axis=1) > PLAIN
    bar = int(np.argmin(is_bar))
    is_stark = not 25 < np.median(lines[0, :, 0]) < 250 and bar < count + 4
    bar_depth = min(depth, round((bar + 1) / scale)) if bar and (is_stark or _has_seam(lines, bar + 1)) else 0
    if depth - bar_depth < LEAST_SCENE * len(lines) / scale:
        return [("frame", 0, depth)] if bar_depth else []
    return [("frame", 0, bar_depth), ("content", bar_depth, depth)]


def _lines(child: DecodedImage, side: int, margins: Array) -> Array:
    """The overview's lines from one side inwards, shape (lines, length, 3), without the neighbouring margins."""
    pixels = child.overview[..., :3] if side in (TOP, BOTTOM) else child.overview[..., :3].transpose(1, 0, 2)
    before, after = np.rint(
        margins[[LEFT, RIGHT] if side in (TOP, BOTTOM) else [TOP, BOTTOM]] * child.to_overview[0, 0]
    )
    pixels = pixels[:, int(before) : pixels.shape[1] - int(after)]
    return (pixels if side in (LEFT, TOP) else pixels[::-1]).astype(np.int16)


def _has_seam(lines: Array, at: int) -> bool:
    """Whether there is a step along most of the line `at`, such as no scene has just there."""

    def step(middle: int) -> float:
        outer, inner = np.clip([middle - 2, middle + 1], 0, len(lines) - 1)
        return float(np.median(np.abs(lines[outer] - lines[inner]).sum(axis=1)))

    return step(at) > SEAM * min(step(at + 4), step(at + 7)) + 5
