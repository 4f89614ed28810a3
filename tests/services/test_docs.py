import dataclasses
import os
import re
import subprocess
import sys
from pathlib import Path

from phylostream_services.settings import ClientSettings, Settings
from tests.pictures import copies
from tests.servers.service import environment

DOCS = Path(__file__).parents[2] / "docs"


def test_the_examples_of_publishing_run(cluster, kcat, start_service, tmp_path):
    service = start_service(**cluster)
    for name, data in zip(("photo.jpg", "copy.jpg"), copies(1, 2), strict=True):
        (tmp_path / name).write_bytes(data)
    prefix, path = cluster["topic_prefix"], f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    variables = environment({"topic_prefix": prefix, "BROKER": cluster["broker"], "URL": service.url, "PATH": path})
    printed = []
    for language, code in re.findall(r"```(sh|python)\n(.*?)```", (DOCS / "publishing.md").read_text(), re.DOTALL):
        # The broker is shared with other tests, so the topics are this test's own.
        code = code.replace("-t phylostream.", f"-t {prefix}.")
        code = code.replace('os.environ["BROKER"]', f"Broker({cluster['broker']!r}, {prefix!r})")
        code = code.replace("import Filter,", "import Broker, Filter,")
        command = ["sh", "-ec", code] if language == "sh" else [sys.executable, "-c", code]
        done = subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True, timeout=60)
        assert done.returncode == 0, done.stderr
        printed.append(done.stdout)
    *from_shell, from_python = printed
    assert [text.count("Daily Planet") > 0 and "image.sighted.v1" in text for text in from_shell] == [True] * 3
    assert from_python.startswith("One of 2 versions")


def test_the_page_of_settings_lists_exactly_those_that_there_are():
    names = {field.name for kind in (Settings, ClientSettings) for field in dataclasses.fields(kind)}
    cells = re.findall(r"^\| (`--.*?) \|", (DOCS / "settings.md").read_text(), re.MULTILINE)
    listed = {flag.removeprefix("no-").replace("-", "_") for cell in cells for flag in re.findall(r"--([\w-]+)", cell)}
    assert listed == names
