"""A PostgreSQL server of the machine's own installation."""

import os
import shutil
import signal
import subprocess
import tempfile
import uuid
from pathlib import Path
from typing import Any

import psycopg

from tests.servers.processes import CannotStartError, Program, free_port

PASSWORD = "database-password-for-tests"


class Postgresql:
    def __init__(self) -> None:
        found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
        if not found:
            raise CannotStartError("PostgreSQL is not installed (on Debian: apt-get install postgresql)")
        self.programs, self._port = Path(found).resolve().parent, free_port()
        self._folder = Path(tempfile.mkdtemp(prefix="phylostream-postgresql-"))  # pytest's are closed to other users
        options: dict[str, Any] = {"cwd": self._folder}
        (self._folder / "password").write_text(PASSWORD)
        if os.geteuid() == 0:  # it refuses to run as root
            options["user"] = "nobody"
            for path in (self._folder, self._folder / "password"):
                shutil.chown(path, "nobody")
        initdb = [self.programs / "initdb", "data", "-NU", "phylostream", "-E", "UTF8", "--no-locale", "-A", "password"]
        subprocess.run([*map(str, initdb), "--pwfile=password"], check=True, capture_output=True, **options)
        command = [self.programs / "postgres", "-D", "data", "-h", "127.0.0.1", "-p", self._port, "-k", ""]
        self.program = Program(command, self._folder / "log", **options)

    def start(self) -> None:
        self.program.start()
        ready = [str(self.programs / "pg_isready"), "-q", "-d", self._url("postgres")]
        self.program.wait_until(lambda: subprocess.run(ready).returncode == 0)

    def crash(self) -> None:
        self.program.stop(signal.SIGQUIT)  # no checkpoint and no goodbye, but its children go too

    def restart(self) -> None:
        self.crash()
        self.start()

    def stop(self) -> None:
        self.crash()
        shutil.rmtree(self._folder)

    def new_database(self) -> str:
        name = f"test_{uuid.uuid4().hex}"
        with psycopg.connect(self._url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}".encode())
        return self._url(name)

    def _url(self, name: str) -> str:
        return f"postgresql://phylostream:{PASSWORD}@127.0.0.1:{self._port}/{name}"
