"""An S3 server: SeaweedFS, confined to loopback."""

import json
import shutil
import uuid
from pathlib import Path

import obstore.exceptions
from obstore.store import S3Store

from tests.servers.processes import Program, free_port, from_conda_forge, is_listening

KEY, SECRET = "phylostream", "s3-secret-for-tests"
BUCKET = "phylostream"


class S3:
    def __init__(self, folder: Path) -> None:
        weed = shutil.which("weed") or from_conda_forge("seaweedfs", "seaweedfs") / "bin/weed"
        folder.mkdir(parents=True, exist_ok=True)
        credentials = [{"accessKey": KEY, "secretKey": SECRET}]
        identity = {"name": KEY, "credentials": credentials, "actions": ["Admin", "Read", "Write", "List"]}
        (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        ports = {
            f"{part}.port{kind}": free_port() for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")
        }
        options = ports | {
            "dir": folder,
            "ip": "127.0.0.1",
            "ip.bind": "127.0.0.1",
            "master.telemetry": "false",
            "master.volumeSizeLimitMB": 256,
            "master.raftHashicorp": "true",
            "master.electionTimeout": "500ms",
            "master.heartbeatInterval": "100ms",
            "volume.max": 100,
            "s3.config": folder / "s3.json",
            "s3.port.iceberg": 0,
            "s3.localSocket": "s3.sock",
            "filer.localSocket": "filer.sock",
        }
        command = [weed, "server", "-s3", *(f"-{name}={value}" for name, value in options.items())]
        self.program = Program(command, folder / "log", cwd=folder)
        self._port = ports["s3.port"]
        self.environment = {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self._port}",
            "AWS_ACCESS_KEY_ID": KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_REGION": "us-east-1",
        }
        self.bucket = S3Store(
            BUCKET,
            endpoint=self.environment["AWS_ENDPOINT_URL"],
            access_key_id=KEY,
            secret_access_key=SECRET,
            client_options={"allow_http": True},
        )

    def start(self) -> None:
        self.program.start()
        self.program.wait_until(lambda: is_listening(self._port) and self._takes_files())

    def restart(self) -> None:
        self.stop()
        self.start()

    def stop(self) -> None:
        self.program.stop()

    def new_location(self) -> str:
        return f"s3://{BUCKET}/{uuid.uuid4().hex}"

    def _takes_files(self) -> bool:
        try:
            self.bucket.put("ready", b"yes")  # an administrator's first file makes the bucket
        except (obstore.exceptions.BaseError, OSError):
            return False
        return True
