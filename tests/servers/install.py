"""Install from conda-forge, ahead of the tests, what they would otherwise install when they first need it."""

import tempfile
from pathlib import Path

from tests.servers.kafka import Kafka
from tests.servers.processes import from_conda_forge
from tests.servers.s3 import S3

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for server in (Kafka, S3):
            server(Path(folder))  # which installs it, and starts nothing
    for program in ("kustomize", "docker-compose"):
        from_conda_forge(program, program)
