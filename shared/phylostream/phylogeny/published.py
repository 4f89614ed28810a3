"""The method of Dias, Rocha and Goldenstein (2012) as published, with SIFT for SURF. It compares all pairs."""

from collections.abc import Mapping, Sequence

import cv2
import numpy as np
from PIL import Image, JpegImagePlugin

from phylostream.geometry import Affine, Array
from phylostream.imaging.decoding import decode, open_image
from phylostream.imaging.encoding import encode
from phylostream.phylogeny.decode.decoded import DecodedImages
from phylostream.phylogeny.describe.changes import describe
from phylostream.phylogeny.lineage import Placement
from phylostream.phylogeny.solve.kruskal import oriented_kruskal

KEYPOINTS = 1000
RATIO = 0.8  # Lowe's test for a distinctive match
LONGEST = 1024  # a JPEG over twice this long is compared at a reduced size, since all the images are held at once


class Subject:
    """An image with its keypoints and its encoder's settings."""

    def __init__(self, data: bytes) -> None:
        picture = decode(data, longest=LONGEST)
        self.pixels, self.tables = picture.pixels, list(picture.quantization.values())
        self.subsampling = JpegImagePlugin.get_sampling(open_image(data)) if self.tables else -1
        self.to_pixels = np.diag([*np.divide(self.pixels.shape[1::-1], picture.size), 1])
        grey = cv2.cvtColor(self.pixels, cv2.COLOR_RGB2GRAY)
        keypoints, self.descriptors = cv2.SIFT.create(KEYPOINTS).detectAndCompute(grey, None)
        self.points = np.array([keypoint.pt for keypoint in keypoints], np.float32)


def register(source: Subject, target: Subject) -> Affine | None:
    """The affine map between the two, by matched keypoints and RANSAC."""
    if min(len(source.points), len(target.points)) < 3:
        return None
    neighbours = cv2.BFMatcher().knnMatch(source.descriptors, target.descriptors, k=2)
    matches = [(best.queryIdx, best.trainIdx) for best, other in neighbours if best.distance < RATIO * other.distance]
    if len(matches) < 3:
        return None
    ours, theirs = np.transpose(matches)
    fit, _ = cv2.estimateAffine2D(source.points[ours], target.points[theirs])
    return None if fit is None or not abs(np.linalg.det(fit[:, :2])) > 1e-4 else np.vstack([fit, [0, 0, 1]])


def dissimilarity(source: Subject, target: Subject) -> float:
    """The mean squared error once the source is warped, colour-matched and compressed like the target."""
    if (affine := register(source, target)) is None:
        return np.inf
    size = target.pixels.shape[1::-1]
    shared = cv2.warpAffine(np.ones(source.pixels.shape[:2], np.uint8), affine[:2], size, flags=cv2.INTER_NEAREST)
    if not shared.any():
        return np.inf
    estimate = cv2.warpAffine(source.pixels, affine[:2], size, borderMode=cv2.BORDER_REPLICATE)
    mean, deviation = cv2.meanStdDev(estimate, mask=shared)
    wanted_mean, wanted_deviation = cv2.meanStdDev(target.pixels, mask=shared)
    gain = wanted_deviation / np.maximum(deviation, 1e-3)
    estimate = cv2.transform(estimate, np.column_stack([np.diag(gain.ravel()), wanted_mean - gain * mean]))
    if target.tables:
        saved = encode(Image.fromarray(estimate), qtables=target.tables, subsampling=target.subsampling)
        estimate = decode(saved).pixels
    return cv2.norm(estimate, target.pixels, cv2.NORM_L2SQR, shared) / (3 * cv2.countNonZero(shared))


def published_matrix(subjects: Sequence[Subject]) -> Array:
    """Rows are parents. A pair that cannot be registered costs infinity."""
    return np.array(
        [[np.inf if row is column else dissimilarity(row, column) for column in subjects] for row in subjects]
    )


def published_tree(files: Mapping[str, bytes], trees: int = 1) -> dict[str, Placement]:
    """Each file's place. The method gives no confidences, so they are None."""
    ids, images = list(files), DecodedImages(files.__getitem__)
    if len(ids) < 2:
        return dict.fromkeys(ids, Placement(None, None, None))
    subjects = [Subject(data) for data in files.values()]
    matrix = published_matrix(subjects)
    placements = {}
    for child, parent in enumerate(oriented_kruskal(matrix, trees)):
        edits = None
        if parent is not None and (affine := register(subjects[parent], subjects[child])) is not None:
            affine = np.linalg.inv(subjects[child].to_pixels) @ affine @ subjects[parent].to_pixels
            edits = describe(images[ids[parent]], images[ids[child]], affine)
        placements[ids[child]] = Placement(None if parent is None else ids[parent], None, edits)
    return placements
