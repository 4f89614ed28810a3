"""`phylostream demo`."""

import contextlib
import itertools
import os
import signal
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from phylostream.errors import PhylostreamError
from phylostream_services.settings import DEFAULT_PORT

if TYPE_CHECKING:
    from phylostream_services.demo.stories import Story

POSTS = 400  # after the past day's; a demo that is left running then stops growing
PAUSE = 2.5  # seconds between them
START_SECONDS = 120


def demo(
    photos: Annotated[Path | None, typer.Option(help="A folder of your own photos.", exists=True)] = None,
    port: Annotated[
        int | None, typer.Option(help=f"{DEFAULT_PORT} if that is free.", envvar="PHYLOSTREAM_PORT", min=1, max=65535)
    ] = None,
    browser: Annotated[bool, typer.Option(help="Open the page.")] = True,
) -> None:
    """Watch made-up outlets spread sample photos through a service of its own. Keeps nothing."""
    import asyncio

    from phylostream_services.demo.stories import load_stories

    stories = load_stories(photos)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with contextlib.suppress(KeyboardInterrupt), _service(port or _free_port()) as url:
        print(f"The monitor is at {url}/ . Press Ctrl-C to stop.", flush=True)
        asyncio.run(_stream(stories, url, browser))


async def _stream(stories: "list[Story]", url: str, browser: bool) -> None:
    import asyncio
    import threading
    import webbrowser
    from random import Random

    from phylostream.client import HttpClient
    from phylostream_services.demo.stories import history, news

    if browser and (sys.platform != "linux" or {"DISPLAY", "WAYLAND_DISPLAY", "BROWSER"} & set(os.environ)):
        threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
    rng = Random(0)
    async with HttpClient(url) as client:
        for data, sighting in history(stories, rng):
            await client.publish(data, sighting)
        for data, sighting in itertools.islice(news(stories, rng), POSTS):
            await client.publish(data, sighting)
            print(f"{sighting.source}: {sighting.text}", flush=True)
            await asyncio.sleep(PAUSE)
    print("That was the last post. The monitor stays up until you stop it.", flush=True)
    await asyncio.Event().wait()


@contextlib.contextmanager
def _service(port: int) -> Iterator[str]:
    """An embedded `serve` on a temporary folder, deaf to any settings that point at a real deployment."""
    import subprocess
    import tempfile
    import time

    import httpx

    url = f"http://127.0.0.1:{port}"
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PHYLOSTREAM_")}
    command = [sys.executable, "-m", "phylostream_services", "serve", "--port", str(port), "--log-level", "warning"]
    if not _is_free(port):
        raise PhylostreamError(f"port {port} is in use")
    with (
        tempfile.TemporaryDirectory(prefix="phylostream-demo-") as data,
        subprocess.Popen([*command, "--data", data], env=environment) as process,
    ):
        try:
            deadline = time.monotonic() + START_SECONDS
            while process.poll() is None and time.monotonic() < deadline:
                with contextlib.suppress(httpx.TransportError):
                    if httpx.get(f"{url}/readyz", trust_env=False).is_success:
                        break
                time.sleep(0.1)
            else:
                raise PhylostreamError("the service did not start")
            yield url
        finally:
            process.terminate()
            process.wait()


def _is_free(port: int) -> bool:
    import socket

    with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
        return True
    return False


def _free_port() -> int:
    return next(filter(_is_free, range(DEFAULT_PORT, 2**16)))
