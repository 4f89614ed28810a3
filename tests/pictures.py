"""As many small, distinct pictures as a test needs, and copies of them."""

import cv2
import numpy as np

from phylostream.geometry import Array


def drawing(seed: int, width: int = 320, height: int = 240) -> Array:
    """Blobs of colour at several scales, which have keypoints all over."""
    rng = np.random.default_rng(seed)
    layers = [
        cv2.resize(
            rng.normal(0, 28, (height // cell, width // cell, 3)), (width, height), interpolation=cv2.INTER_CUBIC
        )
        for cell in (5, 10, 20, 40)
    ]
    return np.clip(128 + np.sum(layers, axis=0), 0, 255).astype(np.uint8)


def jpeg(pixels: Array, quality: int = 90) -> bytes:
    return cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()


def copies(seed: int, count: int) -> list[bytes]:
    """A drawing, and then each one cropped from the one before."""
    files = [jpeg(drawing(seed), 95)]
    for number in range(1, count):
        pixels = cv2.imdecode(np.frombuffer(files[-1], np.uint8), cv2.IMREAD_COLOR)
        assert pixels is not None
        files.append(jpeg(pixels[3:-2, 5:-3], 90 - 3 * number))
    return files


def halves_then_whole(seed: int) -> list[bytes]:
    """Two parts of a drawing that have nothing in common, and then the drawing, which merges their groups."""
    whole = drawing(seed, 480, 320)
    return [jpeg(whole[:, :235], 85), jpeg(whole[:, 245:], 85), jpeg(whole, 95)]
