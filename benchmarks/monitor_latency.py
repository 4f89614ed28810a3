"""How long the monitor takes to answer with a large store.

    python -m benchmarks.monitor_latency PHOTOS DONORS

Half of the first PHOTOS, each with a few copies, and one viral family are really published to an embedded `serve`;
the other half are searched for as new pictures. The rest of the store is written directly: rows that were all sighted
in the last day, and index entries generated from DONORS (see `filler`). Those have no files, so a search that takes
one for a candidate is spared checking its pixels.
"""

import asyncio
import hashlib
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from random import Random
from typing import Annotated, Any

import numpy as np
import typer
from PIL import Image
from sqlalchemy import Table, func, select

from benchmarks.filler import Filler
from benchmarks.reporting import print_table
from benchmarks.timed_requests import serving, timed
from phylostream.client import HttpClient
from phylostream.features.extraction import CODEBOOK, extract
from phylostream.imaging.decoding import decode
from phylostream.imaging.encoding import encode
from phylostream.imaging.files import find_files
from phylostream.messages import Sighting
from phylostream.store import tables
from phylostream.store.rows import State, pack_affine
from phylostream.store.store import Store
from phylostream.synthetic.reposts import repost
from phylostream.tuning import tune_process
from tests.servers.processes import wait_for
from tests.servers.service import Service

FAMILIES, FAMILY_SIZE = 30, 5
COPIED_SHARE = 0.2  # of the generated groups; their sizes have a long tail
SOURCES = 500
REPEATS = 30


def main(
    photos: Path,
    donors: Path,
    images: int = 100_000,
    viral: int = 2000,
    keep: Annotated[Path | None, typer.Option(help="Build the store here, or use the one built here before.")] = None,
) -> None:
    tune_process()
    rng = Random(0)
    originals = [_web_sized(path) for path in find_files([photos])[: 2 * FAMILIES + 1]]
    popular, held, new = originals[0], originals[1::2], originals[2::2]
    with tempfile.TemporaryDirectory() as scratch:
        folder = keep or Path(scratch)
        if not (folder / "data").exists():
            with serving(folder, "serve") as service:
                families = [_family(original, FAMILY_SIZE, rng) for original in held] + [_family(popular, viral, rng)]
                asyncio.run(_publish(service.url, families, rng))
                wait_for(lambda: not any(service.http.get("/v1/status").json()["waiting"].values()), timeout=3600)
            _fill(Store.at(folder / "data"), images, find_files([donors])[:200], rng)
        with serving(folder, "monitor") as service:
            print_table(f"{images:,} images", list(_measure(service, popular, held, new)))


def _measure(service: Service, popular: bytes, held: list[bytes], new: list[bytes]) -> Iterator[dict[str, object]]:
    rng = Random(1)
    ranked = service.http.get("/v1/monitor/spreading").json()["groups"]
    largest, usual = ranked[0], ranked[-1]
    pages = {
        "Spreading now, a day": "/v1/monitor/spreading",
        "Spreading now, an hour": "/v1/monitor/spreading?hours=1",
        "Spreading now, the busiest source": "/v1/monitor/spreading?source=outlet-1.example",
        "Spreading now, a rare source": f"/v1/monitor/spreading?source=outlet-{SOURCES - 1}.example",
        "GET /v1/groups": "/v1/groups",
    }
    for group in (usual, largest):
        pages[f"The page's group of {group['versions']:,}"] = f"/v1/monitor/groups/{group['id']}"
        pages[f"GET /v1/groups/ID of {group['versions']:,}"] = f"/v1/groups/{group['id']}"
    for name, path in pages.items():
        yield timed(service, name, "GET", path, [None] * REPEATS)
    searches = {
        "a new picture": new,
        f"a copy, in a group of {FAMILY_SIZE}": [repost(data, "query", "A caption", rng) for data in held],
        f"a copy, in the group of {largest['versions']:,}": [repost(popular, "query", "A caption", rng) for _ in held],
    }
    for name, queries in searches.items():
        yield timed(service, f"POST /v1/search, {name}", "POST", "/v1/search", queries)


def _web_sized(path: Path) -> bytes:
    image = Image.fromarray(decode(path.read_bytes()).pixels)
    image.thumbnail((640, 640))
    return encode(image, quality=92)


def _family(original: bytes, size: int, rng: Random) -> list[bytes]:
    """Most copies are made from the few early ones, as on the web."""
    family = {original: None}
    while len(family) < size:
        parent = list(family)[int(len(family) ** rng.random() ** 2) - 1]
        family[repost(parent, f"outlet-{rng.randrange(SOURCES)}", "A caption", rng)] = None
    return list(family)


async def _publish(url: str, families: list[list[bytes]], rng: Random) -> None:
    async with HttpClient(url) as client:
        for family in families:
            for number, data in enumerate(family):
                hours = 20 * (1 - number / len(family))
                seen = {
                    "source": _source(rng),
                    "text": f"Caption {rng.randrange(20)}",
                    "published_at": time.time() - 3600 * hours,
                }
                await client.publish(data, Sighting.model_validate(seen))


def _source(rng: Random) -> str:
    return f"outlet-{int(SOURCES ** rng.random())}.example"


def _fill(store: Store, total: int, donors: list[Path], rng: Random) -> None:
    filler = Filler([extract(path.read_bytes()) for path in donors], np.random.default_rng(0))
    with store.database.write() as connection:
        count = connection.scalar(select(func.count()).select_from(tables.images)) or 0
        sequence = connection.scalar(select(func.max(tables.index_log.c.sequence))) or 0
        while count < total:
            rows: dict[Table, list[dict[str, Any]]] = defaultdict(list)
            while count < total and len(rows[tables.images]) < 5000:
                size = min(int(2 * rng.paretovariate(1.5)), 300, total - count) if rng.random() < COPIED_SHARE else 1
                ids = [hashlib.sha256(b"%d" % number).hexdigest() for number in range(count, count + size)]
                _add_group(rows, ids, rng)
                for position, image_id in enumerate(ids):
                    count, sequence = count + 1, sequence + 1
                    entries = filler.entries(count) if position < 3 else b""
                    logged = {"sequence": sequence, "image_id": image_id, "group_id": ids[0], "entries": entries}
                    rows[tables.index_log].append(logged)
            for table, batch in rows.items():
                connection.execute(table.insert(), batch)


def _add_group(rows: dict[Table, list[dict[str, Any]]], ids: list[str], rng: Random) -> None:
    times = sorted(time.time() - rng.uniform(0, 20 * 3600) for _ in ids)
    sources = [_source(rng) for _ in ids]
    rows[tables.groups].append(
        dict.fromkeys(["member_count", "size", "revision", "sighting_count"], len(ids))
        | {"id": ids[0], "root_id": ids[0], "source_count": len(set(sources))}
        | {"first_seen_at": times[0], "last_seen_at": times[-1]}
    )
    for position, (image_id, at, source) in enumerate(zip(ids, times, sources, strict=True)):
        member = {
            "group_id": ids[0],
            "position": position,
            "width": 640,
            "height": 480,
            "to_frame": pack_affine(np.eye(3)),
        }
        rows[tables.images].append(
            member | {"id": image_id, "state": State.GROUPED, "codebook": CODEBOOK, "changed_at": at}
        )
        edge = {"parent_id": ids[(position - 1) // 2], "confidence": 0.9, "edits": {"scale": 0.5, "summary": "halved"}}
        rows[tables.placements].append(member | {"image_id": image_id} | (edge if position else dict.fromkeys(edge)))
        rows[tables.sightings].append(
            {"sighting_id": image_id, "image_id": image_id, "group_id": ids[0], "seen_at": at, "observed_at": at}
            | {"source": source, "page_url": f"https://{source}/{image_id}", "text": "A caption of an ordinary length"}
        )


if __name__ == "__main__":
    typer.run(main)
