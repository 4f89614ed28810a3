"""PgBouncer in transaction mode, in front of one database."""

import os
import shutil
import tempfile
from pathlib import Path
from urllib.parse import urlsplit

from tests.servers.processes import CannotStartError, Program, free_port, is_listening


class PgBouncer:
    def __init__(self, database_url: str) -> None:
        if not (found := shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")):
            raise CannotStartError("PgBouncer is not installed (on Debian: apt-get install pgbouncer)")
        behind, self._port = urlsplit(database_url), free_port()
        self.url = f"postgresql://{behind.username}@127.0.0.1:{self._port}/pooled"
        self._folder = Path(tempfile.mkdtemp(prefix="phylostream-pgbouncer-"))
        self._folder.chmod(0o755)
        login = f"user={behind.username} password={behind.password}"
        (self._folder / "pgbouncer.ini").write_text(
            f"[databases]\npooled = host=127.0.0.1 port={behind.port} dbname={behind.path[1:]} {login}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {self._port}\nunix_socket_dir =\n"
            "auth_type = any\npool_mode = transaction\nserver_round_robin = 1\n"
        )
        as_user = ["--user", "nobody"] if os.geteuid() == 0 else []  # it refuses to run as root
        self._program = Program([found, *as_user, self._folder / "pgbouncer.ini"], self._folder / "log")

    def start(self) -> None:
        self._program.start()
        self._program.wait_until(lambda: is_listening(self._port))

    def stop(self) -> None:
        self._program.stop()
        shutil.rmtree(self._folder)
