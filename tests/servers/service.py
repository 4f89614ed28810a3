"""Phylostream's own processes, run as a user would run them."""

import json
import os
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import httpx
from prometheus_client.parser import text_string_to_metric_families

from tests.servers.processes import Program, free_port, is_listening, wait_for

PHYLOSTREAM = str(Path(sys.executable).with_name("phylostream"))
Json = dict[str, Any]


def environment(settings: Mapping[str, object]) -> dict[str, str]:
    """Lower-case names are settings. The developer's own settings are left out."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("PHYLOSTREAM_", "AWS_"))}
    named = {name if name.isupper() else f"PHYLOSTREAM_{name.upper()}": str(value) for name, value in settings.items()}
    return inherited | named


def run(*arguments: object, **settings: object) -> subprocess.CompletedProcess[str]:
    command = [PHYLOSTREAM, *map(str, arguments)]
    return subprocess.run(command, env=environment(settings), capture_output=True, text=True, timeout=120)


class Service(Program):
    """`serve`, `monitor` or a worker, on a port of its own. Its data folder is `folder / "data"` unless set."""

    def __init__(self, folder: Path, *arguments: str, **settings: object) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.port, self.data = free_port(), Path(str(settings.get("data", folder / "data")))
        self.url = f"http://127.0.0.1:{self.port}"
        self.http = httpx.Client(base_url=self.url, timeout=60, trust_env=False, verify=False)
        variables = environment({"data": self.data, "port": self.port} | settings)
        super().__init__(
            [PHYLOSTREAM, *(arguments or ["serve"])], folder / f"{self.port}.log", env=variables, cwd=folder
        )

    def set(self, **variables: str) -> None:
        """Change its environment, from its next start."""
        self._options["env"] |= variables

    def wait_ready(self) -> None:
        self.wait_until(lambda: is_listening(self.port) and self.http.get("/readyz").is_success)

    def publish(self, data: bytes, **sighting: Any) -> str:
        """Returns the image's id."""
        receipt = self.http.post("/v1/images", content=data, params=sighting).raise_for_status().json()
        return str(receipt["image_id"])

    def image(self, image_id: str) -> Json:
        """What has become of an image, once that is decided."""

        def decided() -> Json | None:
            image: Json = self.http.get(f"/v1/images/{image_id}").json()
            return image if image.get("status", "pending") != "pending" else None

        return wait_for(decided, f"image {image_id}")

    def group_of(self, image_id: str) -> Json:
        return dict(self.http.get(f"/v1/groups/{self.image(image_id)['group_id']}").raise_for_status().json())

    def groups(self) -> list[Json]:
        groups, after = [], 0
        while after is not None:
            page = self.http.get("/v1/groups", params={"after": after}).raise_for_status().json()
            groups += [self.http.get(f"/v1/groups/{group['id']}").raise_for_status().json() for group in page["groups"]]
            after = page["next"]
        return groups

    def events(self, **filters: Any) -> list[Json]:
        """The stored events."""
        with self.http.stream("GET", "/v1/events", params={"from_start": True, "follow": False} | filters) as response:
            lines = response.raise_for_status().read().split(b"\n")
        return [json.loads(line.removeprefix(b"data: ")) for line in lines if line.startswith(b"data: ")]

    def settle(self) -> None:
        """Wait until all that has reached the store is published."""
        wait_for(lambda: not any(self.http.get("/v1/status").json()["waiting"].values()), "the pipeline to empty")

    def wait_upgraded(self) -> None:
        wait_for(lambda: not any(self.http.get("/v1/status").json()["rebuild"].values()), "the rebuild", timeout=900)
        self.settle()

    def peak_memory(self) -> int:
        assert self.process
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return 1024 * int(status.partition("VmHWM:")[2].split()[0])

    def metric(self, name: str, **labels: str) -> float:
        families = text_string_to_metric_families(self.http.get("/metrics").raise_for_status().text)
        samples = [sample for family in families for sample in family.samples if sample.name == name]
        return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())
