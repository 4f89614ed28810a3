"""Start, wait for and stop a program."""

import contextlib
import os
import secrets
import shutil
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import filelock

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "phylostream-tests"
PORTS = range(20_000, 32_000)  # below those that the kernel hands out, so that none is taken during a restart

Value = TypeVar("Value")
_given: set[int] = set()


class CannotStartError(Exception):
    """This machine lacks something that a server needs."""


def free_port() -> int:
    while True:
        port = secrets.choice(PORTS)
        with socket.socket() as probe, contextlib.suppress(OSError):
            probe.bind(("127.0.0.1", port))
            if port not in _given:
                _given.add(port)
                return port


def wait_for(condition: Callable[[], Value | None], what: str = "", timeout: float = 90) -> Value:
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what or condition} after {timeout} s")
        time.sleep(0.05)
    return value


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def from_conda_forge(name: str, *packages: str, prepare: Callable[[Path], None] | None = None) -> Path:
    """Install packages under the cache, once, and return where."""
    prefix = CACHE / name
    with filelock.FileLock(CACHE / f"{name}.lock"):
        if not (prefix / "ready").exists():
            if not shutil.which("micromamba"):
                raise CannotStartError(f"installing {name} needs micromamba on the PATH")
            shutil.rmtree(prefix, ignore_errors=True)
            command = ["micromamba", "create", "-qy", "-p", str(prefix), "-c", "conda-forge", *packages]
            if (done := subprocess.run(command, capture_output=True, text=True)).returncode:
                raise CannotStartError(f"micromamba could not install {name}: {done.stderr[-300:]}")
            if prepare:
                prepare(prefix)
            (prefix / "ready").touch()
    return prefix


class Program:
    """A process that can be started again after it is stopped, and appends to one log."""

    def __init__(self, command: Sequence[object], log: Path, **options: Any) -> None:
        self.command, self.log, self._options = [str(part) for part in command], log, options
        self.process: subprocess.Popen[bytes] | None = None

    @property
    def running(self) -> bool:
        return self.process is not None and self.process.poll() is None

    def start(self) -> None:
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                self.command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, **self._options
            )

    def wait_until(self, condition: Callable[[], object]) -> None:
        wait_for(lambda: condition() or not self.running, f"{self.log} to start")
        if not self.running:
            raise RuntimeError(f"{self.command[0]} ended: {self.log.read_text(errors='replace')[-2000:]}")

    def stop(self, how: int = signal.SIGKILL) -> int | None:
        if self.process is None:
            return None
        self.process.send_signal(how)
        try:
            return self.process.wait(40)
        finally:
            self.process.kill()
