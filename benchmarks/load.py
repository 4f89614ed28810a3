"""Throughput, memory, latency and each stage's capacity, on a real broker. A fifth of the images are copies.

python -m benchmarks.load PHOTOS --images 20000
"""

import argparse
import asyncio
import contextlib
import itertools
import os
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from benchmarks.reporting import print_table, resident_bytes
from benchmarks.stream import stream
from phylostream.client import Client, HttpClient, KafkaClient
from phylostream.messages import Sighting
from tests.servers.kafka import Kafka
from tests.servers.postgresql import Postgresql
from tests.servers.processes import Program
from tests.servers.s3 import S3
from tests.servers.service import Service

STAGES = ("feature", "detector", "phylogeny")
IN_FLIGHT = 64  # enough to keep every stage busy
WARM_UP = 50  # images
CHECKPOINTS = 10


class Run:
    """Publishes files, and notes when each one's event comes."""

    def __init__(self, client: Client) -> None:
        self.latencies: list[float] = []
        self.found = 0  # images that joined a group
        self._client = client
        self._sent: dict[str, float] = {}
        self._names = map(str, itertools.count())

    async def listen(self) -> None:
        async for event in self._client.events(from_start=True):
            if (sighting := event.data.sighting) and sighting.sighting_id in self._sent:
                self.latencies.append(time.monotonic() - self._sent.pop(sighting.sighting_id))
                self.found += event.data.size > 1

    async def publish(self, files: Sequence[Path], rate: float | None = None) -> float:
        """As fast as they are taken, or at a steady rate. Returns the seconds until the last event."""
        started = time.monotonic()
        for number, path in enumerate(files):
            due = started + number / rate if rate else time.monotonic()
            await asyncio.sleep(due - time.monotonic())
            while not rate and len(self._sent) >= IN_FLIGHT:
                await asyncio.sleep(0.1)
            self._sent[name := next(self._names)] = due
            await self._client.publish(path.read_bytes(), Sighting(sighting_id=name, source=f"outlet {number % 50}"))
        while self._sent:
            await asyncio.sleep(0.01)
        return time.monotonic() - started


def cpu_seconds(program: Program) -> float:
    assert program.process
    fields = Path(f"/proc/{program.process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def stage_totals(services: Sequence[Service]) -> np.ndarray:
    """For each stage: seconds of its own CPU, and seconds from taking a record to acknowledging it."""
    names = ("phylostream_stage_cpu_seconds_total", "phylostream_stage_seconds_sum")
    return np.array([[sum(each.metric(name, stage=stage) for each in services) for name in names] for stage in STAGES])


async def measure(
    client: Client, services: list[Service], others: list[Program], files: list[Path], paced: int
) -> None:
    run = Run(client)
    listening = asyncio.create_task(run.listen())
    await run.publish(files[:WARM_UP])
    steady, rows = files[WARM_UP:-paced], []
    programs = [*services, *others]
    cpu_before, own_before, seconds = [cpu_seconds(program) for program in programs], time.process_time(), 0.0
    for part in np.array_split(np.arange(len(steady)), min(CHECKPOINTS, max(1, len(steady) // 200))):
        seconds += (taken := await run.publish([steady[number] for number in part]))
        row: dict[str, object] = {"images": WARM_UP + int(part[-1]) + 1, "images/s": len(part) / taken}
        for number, service in enumerate(services):
            assert service.process
            row[f"{number}: {service.command[-1]} MB"] = resident_bytes(service.process.pid) / 2**20
        rows.append(row | {"indexed": int(max(service.metric("phylostream_index_images") for service in services))})
    print_table(f"Steady run: {len(steady) / seconds:.1f} images/s; {run.found / len(run.latencies):.1%} joined", rows)
    spent = {
        f"{number}: {Path(program.command[-1]).stem}": cpu_seconds(program) - before
        for number, (program, before) in enumerate(zip(programs, cpu_before, strict=True))
    }
    spent["this benchmark"] = time.process_time() - own_before
    per_image = {name: 1000 * total / len(steady) for name, total in spent.items()}
    print_table("CPU for an image, in ms", [per_image | {"all": sum(per_image.values())}])

    before, run.latencies = stage_totals(services), []
    rate = min(20, len(steady) / seconds / 2)
    await run.publish(files[-paced:], rate)
    quantiles = {f"p{level}": 1000 * float(np.percentile(run.latencies, level)) for level in (50, 95, 99)}
    print_table(f"From publish to event at {rate:.0f} images/s, in ms", [quantiles])
    costs = 1000 * (stage_totals(services) - before) / paced
    print_table(
        "Each stage at that rate",
        [
            {"stage": stage, "CPU ms": float(cpu), "ms": float(busy), "images/s for one worker": 1000 / float(busy)}
            for stage, (cpu, busy) in zip(STAGES, costs, strict=True)
        ],
    )

    before = stage_totals(services)
    await run.publish(files[-paced:], rate * 2)
    cpu, busy = 1000 * (stage_totals(services) - before)[0] / paced
    print_table("The feature stage on bytes seen before", [{"CPU ms": float(cpu), "ms": float(busy)}])
    listening.cancel()
    await asyncio.wait([listening])
    await client.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--images", type=int, default=2000)
    parser.add_argument("--layout", choices=["workers", "serve", "embedded"], default="workers")
    parser.add_argument("--feature-workers", type=int, default=2)
    parser.add_argument("--shared-store", action="store_true", help="PostgreSQL and S3, in place of a data folder")
    parser.add_argument("--one-key", action="store_true", help="keep the order, so that one feature worker has it all")
    options = parser.parse_args()
    with contextlib.ExitStack() as stack:
        folder, paced = Path(stack.enter_context(tempfile.TemporaryDirectory())), min(600, options.images // 2)
        files = [folder / f"{number}.jpg" for number in range(WARM_UP + options.images + paced)]
        for path, (data, _) in zip(files, stream(options.photos), strict=False):
            path.write_bytes(data)
        settings: dict[str, object] = {}
        servers: list[Kafka | Postgresql | S3] = []
        if options.layout != "embedded":
            servers.append(kafka := Kafka(folder / "kafka"))
            settings["broker"] = kafka.address
        if options.shared_store:
            servers += [postgresql := Postgresql(), s3 := S3(folder / "s3")]
        for server in servers:
            stack.callback(server.stop)
            server.start()
        if options.shared_store:
            settings |= s3.environment | {"database": postgresql.new_database(), "objects": s3.new_location()}
        workers = [("worker", role) for role in ["feature"] * options.feature_workers + ["detector", "phylogeny"]]
        commands = workers if options.layout == "workers" else [("serve",)]
        services = [Service(folder, *command, **settings) for command in commands]
        for service in services:
            stack.callback(service.stop)
            service.start()
            service.wait_ready()
        client = (
            KafkaClient(kafka.address, ordered=options.one_key) if "broker" in settings else HttpClient(services[0].url)
        )
        brokers = [server.program for server in servers if isinstance(server, Kafka)]
        asyncio.run(measure(client, services, brokers, files, paced))


if __name__ == "__main__":
    main()
