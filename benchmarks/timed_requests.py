"""Time requests to a service of our own."""

import contextlib
import os
import signal
import statistics
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from tests.servers.service import Service


def timed(service: Service, name: str, method: str, path: str, bodies: Sequence[bytes | None]) -> dict[str, object]:
    """Milliseconds as a client sees them. The server's CPU time says how much of that a busy machine has added."""
    times, before = [], _cpu_seconds(service)
    for body in bodies:
        start = time.perf_counter()
        service.http.request(method, path, content=body).raise_for_status()
        times.append(1000 * (time.perf_counter() - start))
    return {
        "request": name,
        "first, ms": times[0],
        "median": statistics.median(times),
        "95th percentile": float(np.percentile(times, 95)),
        "mean CPU": 1000 * (_cpu_seconds(service) - before) / len(times),
    }


def _cpu_seconds(service: Service) -> float:
    assert service.process
    fields = Path(f"/proc/{service.process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


@contextlib.contextmanager
def serving(folder: Path, command: str, **settings: object) -> Iterator[Service]:
    service = Service(folder, command, **settings)
    service.start()
    try:
        service.wait_ready()
        yield service
    finally:
        service.stop(signal.SIGTERM)
