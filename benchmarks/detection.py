"""The detector as its index grows, and the table of Bueno, Valle and Torres.

    python -m benchmarks.detection PHOTOS DONORS

Half of PHOTOS are indexed and queried after each of the paper's edits in turn; the other half are new pictures. The
rest of the index is generated from DONORS (see `filler`), on which the two kinds of density are also fitted.
"""

import random
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
import typer
from PIL import Image

from benchmarks.filler import Filler
from benchmarks.reporting import print_table, resident_bytes
from phylostream.detection.calibration.trials import Calibration, fit_densities
from phylostream.detection.densities import FAMILIES
from phylostream.detection.grouping import Grouping
from phylostream.detection.search.index import Index
from phylostream.detection.search.probing import Search
from phylostream.features.extraction import CODEBOOK, Features, extract
from phylostream.geometry import Member
from phylostream.imaging.decoding import decode
from phylostream.imaging.files import find_files
from phylostream.stages.detector.stored_index import StoredIndex
from phylostream.store import index_log, tables
from phylostream.store.rows import State
from phylostream.store.store import Store
from phylostream.synthetic.distortions import PAPER_DISTORTIONS, distort
from phylostream.tuning import tune_process

THRESHOLDS = (0.9, 0.99, 0.999)
Query = tuple[str, Features]  # the right group, and an edited copy


class FilledGrouping(Grouping):
    """A generated image has no pixels, so when it is a candidate a real, unrelated photo is checked in its place."""

    def __init__(self, donors: list[Features]) -> None:
        super().__init__()
        self._donors = donors

    def features(self, image_id: str) -> Features | None:
        return super().features(image_id) or self._donors[int(image_id) % len(self._donors)]

    def member(self, image_id: str) -> Member | None:
        return super().member(image_id) or Member(image_id, (1, 1), np.eye(3))

    def size(self, group_id: str) -> int:
        return 1


def main(photos: Path, donors: Path, sizes: str = "1000,10000,110000", copies: int = 3, seed: int = 0) -> None:
    tune_process()
    rng, files = random.Random(seed), [path.read_bytes() for path in find_files([photos])]
    rng.shuffle(files)
    originals, strangers = files[: len(files) // 2], [extract(data) for data in files[len(files) // 2 :]]
    donor_files = [path.read_bytes() for path in find_files([donors])]
    filler = Filler([extract(data) for data in donor_files], np.random.default_rng(seed))
    counts = [int(size) for size in sizes.split(",")]
    # Ids are as long as real ones, because they take memory too.
    ids = [f"{number:064}" for number in range(max(counts))]

    grouping, queries = FilledGrouping(filler.donors), list[Query]()
    for image_id, data in zip(ids, originals, strict=False):
        group_id = grouping.add(image_id, extract(data)).group_id or image_id
        for _ in range(copies):
            edit = PAPER_DISTORTIONS[len(queries) % len(PAPER_DISTORTIONS)]
            queries.append((group_id, extract(distort(Image.fromarray(decode(data).pixels), [edit], rng))))
    entries = [extract(data).entries for data in originals]
    entries += [filler.entries(number) for number in range(len(entries), len(ids))]

    rows, before = [], resident_bytes()
    for start, end in zip([len(originals), *counts], counts, strict=False):
        for number in range(start, end):
            image_id = f"{number:064}"
            grouping.detector.follow(image_id, image_id, entries[number])
        memory = (resident_bytes() - before) / (end - len(originals)) / 1000
        rows.append({"indexed": end} | _measure(grouping, queries, strangers) | {"KB/image": memory})
    print_table(f"The detector at its defaults: {len(queries)} edited copies, {len(strangers)} new pictures", rows)
    del grouping

    _print_realism(filler, strangers, entries[len(originals) :])
    _print_paper_table(_index_of(entries), donor_files, queries)
    print(f"Ready {_restart_seconds(ids, entries):.1f} s after a restart with {len(ids):,} images in SQLite")


def _measure(grouping: Grouping, queries: list[Query], strangers: list[Features]) -> dict[str, float]:
    start = time.process_time()
    copies = [grouping.detector.decide(features) for _, features in queries]
    middle = time.process_time()
    news = [grouping.detector.decide(features) for features in strangers]
    return {
        "right %": 100 * statistics.fmean(got.group_id == want for got, (want, _) in zip(copies, queries, strict=True)),
        "probes, copy": statistics.fmean(decision.probes for decision in copies),
        "probes, new": statistics.fmean(decision.probes for decision in news),
        "new but joined": sum(decision.group_id is not None for decision in news),
        "ms, copy": 1000 * (middle - start) / len(copies),
        "ms, new": 1000 * (time.process_time() - middle) / len(news),
    }


def _index_of(entries: list[bytes]) -> Index:
    index = Index()
    for number, codes in enumerate(entries):
        index.put(f"{number:064}", f"{number:064}", codes)
    return index


def _print_realism(filler: Filler, strangers: list[Features], generated: list[bytes]) -> None:
    """If generated descriptors lay farther from a probe than real ones, they would flatter the search."""
    probes = np.concatenate([features.keypoints["descriptor"][:8] for features in strangers])
    real = [donor.entries for donor in filler.donors]
    kinds = [("real", real[: len(real) // 10]), ("real", real), ("generated", generated[: len(real)])]
    rows = [
        {"descriptors": kind, "images": len(entries), "median distance": statistics.median(distances)}
        for kind, entries in [*kinds, ("generated", generated)]
        for distances in [[hits[0].distance for hits in _index_of(entries).probe(probes) if hits]]
    ]
    print_table("A new picture's nearest neighbours", rows)


def _print_paper_table(index: Index, donor_files: list[bytes], queries: list[Query]) -> None:
    calibration, rows = Calibration(), []
    for data in donor_files[:300]:
        calibration.add(data)
    for family in FAMILIES:
        densities = fit_densities(calibration.trials(), family)
        for threshold in THRESHOLDS:
            right, probes = 0, 0
            for group_id, features in queries:
                search = Search(index, densities, threshold, features.keypoints["descriptor"], batch=1)
                right += next((candidate.group_id for candidate in search), None) == group_id
                probes += search.probes
            means = {"mean probes": probes / len(queries), "right %": 100 * right / len(queries)}
            rows.append({"density": family, "threshold": f"{threshold:.1%}"} | means)
    print_table(f"The posterior's first answer, with no check of the pixels, among {len(index):,} images", rows)


def _restart_seconds(ids: list[str], entries: list[bytes]) -> float:
    with tempfile.TemporaryDirectory() as folder:
        database = Store.at(Path(folder)).database
        database.migrate()
        with database.write() as connection:
            index_log.append(connection, list(map(index_log.Entry, ids, ids, entries)))
            held = {"state": State.GROUPED, "changed_at": 0, "codebook": CODEBOOK}
            connection.execute(tables.images.insert(), [held | {"id": image_id} for image_id in ids])
        start = time.perf_counter()
        StoredIndex(Store.at(Path(folder)).database).catch_up()
        return time.perf_counter() - start


if __name__ == "__main__":
    typer.run(main)
