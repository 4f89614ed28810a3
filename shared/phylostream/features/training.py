"""Rebuild the shipped quantizer: `python -m phylostream.features.training FOLDER`, on 1,000 photos or more."""

import sys
from pathlib import Path

import numpy as np

from phylostream.features.extraction import INDEXED_KEYPOINTS
from phylostream.features.keypoints import find_keypoints, read_luma
from phylostream.features.quantizer import SHIPPED, fit_quantizer
from phylostream.imaging.files import find_files
from phylostream.tuning import tune_process


def main(folder: Path) -> None:
    tune_process()
    lumas = (read_luma(path.read_bytes())[0] for path in find_files([folder]))
    descriptors = np.concatenate([find_keypoints(luma).descriptors[:INDEXED_KEYPOINTS] for luma in lumas])
    fit_quantizer(descriptors, np.random.default_rng(0)).save(SHIPPED)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
