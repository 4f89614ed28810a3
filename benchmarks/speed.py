"""Time each interface, and the peers, on the same images.

    python -m benchmarks.speed PHOTOS --peers PYTHON

PHOTOS holds 400 different photos or more. Commands are timed whole, start-up included. The library and the services
are timed warm; a service's CPU leaves out the broker and the publisher.
"""

import asyncio
import contextlib
import itertools
import json
import os
import resource
import statistics
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import typer
from PIL import Image

from benchmarks.load import Run, cpu_seconds
from benchmarks.reporting import print_table
from benchmarks.workloads import WORKLOADS, Workload, pictures
from phylostream.analysis import analyze
from phylostream.client import Client, HttpClient, KafkaClient
from phylostream.imaging.files import find_files
from tests.servers.kafka import Kafka
from tests.servers.service import PHYLOSTREAM, Service

PEERS = Path(__file__).with_name("peers.py")
# The peers' idle threads spin, which would only add to the CPU time that is compared.
ONE_THREAD = "env", "OMP_NUM_THREADS=1", "OPENBLAS_NUM_THREADS=1", "OPENCV_FOR_THREADS_NUM=1"
REPEATS = 5  # of each fixed cost, whose median is given
ALL_PAIRS, MAX_ALL_PAIRS_GROUP = ("2012", "perception"), 100  # their time grows as the square of a group's size


@dataclass(frozen=True)
class Timing:
    wall: float
    cpu: float
    groups: list[dict[str, Any]] | None = None  # as `analyze --json` prints them


def time_command(*command: object, cores: int | None = None) -> Timing:
    def children_cpu() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    pin = ["taskset", "--cpu-list", ",".join(map(str, sorted(os.sched_getaffinity(0))[:cores]))]
    wall, cpu = time.perf_counter(), children_cpu()
    output = subprocess.run([*pin, *map(str, command)], capture_output=True, check=True).stdout
    wall, cpu = time.perf_counter() - wall, children_cpu() - cpu
    return Timing(wall, cpu, json.loads(output)["groups"] if output.startswith(b"{") else None)


def time_library(folder: Path) -> Timing:
    wall, cpu = time.perf_counter(), time.process_time()
    analysis = analyze(folder)
    return Timing(time.perf_counter() - wall, time.process_time() - cpu, analysis.model_dump()["groups"])


def time_service(folder: Path, *, kafka: bool, warm_up: Path) -> Timing:
    async def publish(client: Client) -> Timing:
        async with client:
            run = Run(client)
            listening = asyncio.create_task(run.listen())
            await run.publish(find_files([warm_up]))
            cpu, wall = cpu_seconds(service), await run.publish(find_files([folder]))
            listening.cancel()
            await asyncio.wait([listening])
            return Timing(wall, cpu_seconds(service) - cpu)

    with contextlib.ExitStack() as stack:
        scratch, settings = Path(stack.enter_context(tempfile.TemporaryDirectory())), {}
        if kafka:
            stack.callback((broker := Kafka(scratch / "kafka")).stop)
            broker.start()
            settings["broker"] = broker.address
        stack.callback((service := Service(scratch, **settings)).stop)
        service.start()
        service.wait_ready()
        return asyncio.run(publish(KafkaClient(broker.address) if kafka else HttpClient(service.url)))


def accuracy(groups: list[dict[str, Any]], labels: dict[str, str | None]) -> dict[str, object]:
    """Of the joins needed to assemble each picture's copies, the share made; and pairs wrongly in one group."""
    found = [
        Counter(label for image in group["images"] if (label := labels[Path(image["sightings"][0]["source"]).name]))
        for group in groups
    ]
    total, needed = sum(group.total() for group in found), len(set().union(*found))
    wrong = sum(first * second for group in found for first, second in itertools.combinations(group.values(), 2))
    recall = {"recall": (total - sum(map(len, found))) / (total - needed)} if total > needed else {}
    return recall | {"wrong pairs": wrong} if total else {}


def compare(name: str, workload: Workload, ways: dict[str, Callable[[Path], Timing]]) -> None:
    count, largest = len(workload.labels), max(Counter(filter(None, workload.labels.values())).values(), default=0)
    too_slow = ALL_PAIRS if largest > MAX_ALL_PAIRS_GROUP else ()
    timings = {way: run(workload.folder) for way, run in ways.items() if way not in too_slow}
    ours = timings.get("command") or next(iter(timings.values()))
    rows = [
        {
            "way": way,
            "images/s": count / timing.wall,
            "CPU ms": 1000 * timing.cpu / count,
            "ratio": timing.cpu / ours.cpu,
        }
        | (accuracy(timing.groups, workload.labels) if timing.groups else {})
        for way, timing in timings.items()
    ]
    print_table(f"{name}: {count:,} images", rows)


def print_fixed_costs(photos: Path, scratch: Path, small: Path) -> None:
    def median_wall(*arguments: object) -> float:
        return statistics.median(time_command(PHYLOSTREAM, *arguments).wall for _ in range(REPEATS))

    def cpu_over_decoding(folder: Path) -> float:
        ratios = []
        for _ in range(REPEATS):
            start = time.process_time()
            for path in folder.iterdir():
                Image.open(path).load()
            decoding = time.process_time() - start
            ratios.append(time_library(folder).cpu / decoding)
        return statistics.median(ratios)

    alone = Workload.write(scratch / "alone", itertools.islice(pictures(photos, 7, [12_000_000], 99), 2, None))
    paired = Workload.write(scratch / "paired", pictures(photos, 3, [12_000_000], 1))
    many = Workload.write(scratch / "many", pictures(photos, 1000, [440 * 330], 5))
    command = PHYLOSTREAM, "analyze", many.folder, "--json"
    runs = [(time_command(*command, cores=1), time_command(*command, cores=2)) for _ in range(REPEATS)]
    figures = {
        "--help, s": median_wall("--help"),
        "analyze of two small copies, s": median_wall("analyze", small),
        "a lone 12 MP JPEG, in decodings": cpu_over_decoding(alone.folder),
        "a 12 MP JPEG with a copy, in decodings": cpu_over_decoding(paired.folder),
        f"two cores over one, {len(many.labels):,} images": statistics.median(one.wall / two.wall for one, two in runs),
        "with the same result": str(all(one.groups == two.groups for one, two in runs)),
    }
    print_table("Fixed costs", [{"figure": name, "value": value} for name, value in figures.items()])


def main(
    photos: Path,
    peers: Path | None = None,
    only: list[str] | None = None,
    way: list[str] | None = None,
    labelled: list[Path] | None = None,
) -> None:
    """Repeat --only to choose workloads (or `fixed`), --way to choose ways, and --labelled to add your own sets."""
    chosen: Sequence[str] = only or ([] if labelled else ["fixed", *WORKLOADS])
    with tempfile.TemporaryDirectory() as temporary:
        scratch = Path(temporary)
        small = Workload.write(scratch / "small", pictures(photos, 1, [400 * 300], 1)).folder
        analyze(small)
        ways: dict[str, Callable[[Path], Timing]] = {
            "library": time_library,
            "command": partial(time_command, PHYLOSTREAM, "analyze", "--json"),
            "http": partial(time_service, kafka=False, warm_up=small),
            "kafka": partial(time_service, kafka=True, warm_up=small),
            "2012": partial(time_command, PHYLOSTREAM, "analyze", "--json", "--dissimilarity=published"),
            **{peer: partial(time_command, *ONE_THREAD, peers, PEERS, peer) for peer in ("pdq", "perception") if peers},
        }
        ways = {name: ways[name] for name in way or ways}
        for folder in labelled or []:
            compare(folder.name, Workload.read(folder), ways)
        for name in chosen:
            if name == "fixed":
                print_fixed_costs(photos, scratch, small)
            else:
                compare(name, Workload.write(scratch / name, WORKLOADS[name](photos)), ways)


if __name__ == "__main__":
    typer.run(main)
