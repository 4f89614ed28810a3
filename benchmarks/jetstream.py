"""How many images a second `watch bluesky` sustains, against a made-up network on loopback.

    python -m benchmarks.jetstream --rate 1000 --every 25 --latency 0.3

Every matching post is by a new account, so each costs three slow requests: the directory, the handle and the file.
The service is a stand-in that accepts at once, so that only the source is measured.
"""

import asyncio
import json
import resource
import statistics
import tempfile
import time
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import typer
from websockets.asyncio.server import ServerConnection, serve

from benchmarks.reporting import print_table
from tests.servers.service import PHYLOSTREAM, environment
from tests.website import Website

FILE = bytes(300_000)
WARM_UP = 5.0  # seconds


def main(rate: int = 1000, every: int = 25, latency: float = 0.3, seconds: int = 30) -> None:
    posted: dict[str, float] = {}
    arrived: dict[str, float] = {}
    with Website() as site, tempfile.TemporaryDirectory() as folder:
        _fill(site, range(0, rate * seconds, every), latency, arrived)
        asyncio.run(_run(site.url, Path(folder), rate, every, seconds, posted))
    start = min(posted.values()) + WARM_UP
    delays = [arrived[name] - posted[name] for name in arrived]
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    row = {
        "offered a second": rate / every,
        "published a second": sum(start <= at < start + seconds - WARM_UP for at in arrived.values())
        / (seconds - WARM_UP),
        "missing": len(posted) - len(arrived),
        "median delay, s": statistics.median(delays),
        "longest delay, s": max(delays),
        "cores used": (usage.ru_utime + usage.ru_stime) / seconds,
    }
    print_table(f"{rate:,} events a second, and {latency} s a request", [row])


def _fill(site: Website, numbers: range, latency: float, arrived: dict[str, float]) -> None:
    def slowly(answer: Callable[[BaseHTTPRequestHandler], object]) -> Callable[[BaseHTTPRequestHandler], bytes]:
        def page(request: BaseHTTPRequestHandler) -> bytes:
            time.sleep(latency)
            return body if isinstance(body := answer(request), bytes) else json.dumps(body).encode()

        return page

    def parameter(request: BaseHTTPRequestHandler, name: str) -> str:
        return parse_qs(urlsplit(request.path).query)[name][0]

    def accept(request: BaseHTTPRequestHandler) -> bytes:
        arrived[parameter(request, "page_url").rpartition("/")[2]] = time.time()
        return b'{"image_id": null, "sighting_id": "1"}'

    server = [{"id": "#atproto_pds", "serviceEndpoint": site.url}]
    document = slowly(lambda request: {"alsoKnownAs": [f"at://{request.path[9:]}"], "service": server})
    site.pages = {f"/did:plc:{number}": document for number in numbers} | {
        "/xrpc/com.atproto.identity.resolveHandle": slowly(lambda r: {"did": f"did:plc:{parameter(r, 'handle')}"}),
        "/xrpc/com.atproto.sync.getBlob": slowly(lambda _: FILE),
        "/v1/images": accept,
        "/v1/sources": lambda _: b"{}",
    }


async def _run(url: str, folder: Path, rate: int, every: int, seconds: int, posted: dict[str, float]) -> None:
    finished = asyncio.Event()

    async def stream(socket: ServerConnection) -> None:
        start = time.time()
        for number in range(rate * seconds):
            due = start + number / rate
            if due > time.time():
                await asyncio.sleep(due - time.time())
            if number % every == 0:
                posted[str(number)] = due
            embed = {"images": [{"image": {"ref": {"$link": "file"}}}]}
            record = {"text": "other words " * 20 if number % every else "flood", "embed": embed}
            commit = {"operation": "create", "collection": "app.bsky.feed.post", "rkey": str(number), "record": record}
            await socket.send(json.dumps({"did": f"did:plc:{number}", "time_us": int(due * 1e6), "commit": commit}))
        await asyncio.sleep(WARM_UP)
        finished.set()

    async with serve(stream, "127.0.0.1", 0) as server:
        jetstream = f"ws://127.0.0.1:{next(iter(server.sockets)).getsockname()[1]}"
        settings = {"url": url, "data": folder, "jetstream": jetstream, "plc_directory": url, "handle_resolver": url}
        process = await asyncio.create_subprocess_exec(
            PHYLOSTREAM,
            "watch",
            "bluesky",
            "--word",
            "flood",
            env=environment(settings),
            stdout=asyncio.subprocess.DEVNULL,
        )
        try:
            await asyncio.wait_for(finished.wait(), seconds + 60)
        finally:
            process.terminate()
            await process.wait()


if __name__ == "__main__":
    typer.run(main)
