"""Choose how to show two files so that they can be compared.

Programs differ over a colour profile, which some apply and some strip, and over what lies behind transparency.
"""

import itertools

import cv2
import numpy as np

from phylostream.geometry import Affine, Array
from phylostream.phylogeny.decode.decoded import SKETCH_SIDE, DecodedImage

NEGATIVE_BELOW = -0.35  # the correlation of two copies' edges


def facing(first: DecodedImage, second: DecodedImage, affine: Affine) -> tuple[DecodedImage, DecodedImage]:
    """The renderings that are most alike, given the map from the first to the second, which may be negated."""
    between = second.to_sketch @ affine @ np.linalg.inv(first.to_sketch)

    def laid(image: DecodedImage) -> Array:
        return cv2.warpAffine(image.sketch, between[:2], (SKETCH_SIDE, SKETCH_SIDE), borderMode=cv2.BORDER_REPLICATE)

    def distance(pair: tuple[DecodedImage, DecodedImage]) -> float:
        return float(np.mean(np.sqrt(cv2.absdiff(laid(pair[0]), pair[1].sketch)[..., :3], dtype=np.float32)))

    if first.other_renderings or second.other_renderings:
        pairs = itertools.product([first, *first.other_renderings], [second, *second.other_renderings])
        first, second = min(pairs, key=distance)
    edges = [np.diff(sketch[::2, ::2, 0].astype(np.float32)).clip(-20, 20) for sketch in (laid(first), second.sketch)]
    correlation = np.vdot(*edges) / (np.linalg.norm(edges[0]) * np.linalg.norm(edges[1]) + 1)
    return first, second.negated() if correlation < NEGATIVE_BELOW else second
