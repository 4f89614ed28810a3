"""Other duplicate finders at their defaults, printing groups as `phylostream analyze --json` does.

    PYTHON benchmarks/peers.py pdq|perception FOLDER

`perception` needs another build of OpenCV, so PYTHON is that of its own environment: see docs/benchmarks.md.
"""

import json
import sys
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.cluster.hierarchy import DisjointSet

PDQ_DISTANCE = 31


def pdq(paths: list[str]) -> Iterable[tuple[str, str]]:
    import faiss
    import pdqhash

    index = faiss.IndexBinaryFlat(256)
    for path in paths:
        hashes = np.packbits(np.array(pdqhash.compute_dihedral(np.asarray(Image.open(path).convert("RGB")))[0]), axis=1)
        yield from ((path, paths[other]) for other in index.range_search(hashes, PDQ_DISTANCE + 1)[2])
        index.add(hashes[:1])


def perception(paths: list[str]) -> Iterable[tuple[str, str]]:
    from perception.local_descriptor_deduplication import deduplicate

    return deduplicate(paths)


def main(peer: str, folder: str) -> None:
    paths = sorted(map(str, Path(folder).iterdir()))
    groups = DisjointSet(paths)
    for first, second in {"pdq": pdq, "perception": perception}[peer](paths):
        groups.merge(first, second)
    images = [[{"sightings": [{"source": path}]} for path in group] for group in groups.subsets()]
    print(json.dumps({"groups": [{"images": members} for members in images]}))


if __name__ == "__main__":
    main(*sys.argv[1:])
