"""How long a search of the archive takes over HTTP, with a million sightings.

    python -m benchmarks.archive_search [--postgresql]

The rows are written directly. Captions are made-up words with Zipf's frequencies, outlets and group sizes have long
tails, and a group's sightings mostly repeat its first caption within days, at some time in ten years.
"""

import contextlib
import itertools
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from random import Random
from typing import Annotated, Any

import typer
from sqlalchemy import Table, text

from benchmarks.reporting import print_table
from benchmarks.timed_requests import serving, timed
from phylostream import terms
from phylostream.curation.opening import open_store
from phylostream.store import tables
from phylostream.store.rows import digest
from phylostream.store.store import Store
from tests.servers.postgresql import Postgresql

WORDS, OUTLETS, CAPTION_WORDS, LARGEST = 50_000, 20_000, 12, 20_000
START, SPAN = 1.45e9, 10 * 365 * 86_400
REPEATS = 10
SEARCHES = {
    "Most seen": "sort=spread",
    "Oldest": "sort=first_seen",
    "The commonest word": "q=w1&sort=spread",
    "The commonest word, latest first": "q=w1&sort=last_seen",
    "A word in about 1 caption of 100": "q=w100&sort=spread",
    "A word in about 1 of 200": "q=w200&sort=spread",
    "A word in about 1 of 1,000": "q=w1000&sort=spread",
    "A rare word": "q=w40000&sort=spread",
    "Two common words": "q=w2+w9&sort=spread",
    "No such word": "q=absent&sort=spread",
    "The busiest outlet": "source=OUTLET-1.example&sort=spread",
    "Part of every outlet's name": "source=outlet&sort=spread",
    "Part of a rare outlet's name": "source=let-7777&sort=spread",
    "A URL": "q=https://outlet-1.example/posts/77",
    "A day": "since=2020-03-01&until=2020-03-01&sort=spread",
    "A year": "since=2020-01-01&until=2020-12-31&sort=spread",
    "A common word in one week": "q=w3&since=2020-03-01&until=2020-03-07&sort=spread",
    "A common word in one year, latest first": "q=w3&since=2018-01-01&until=2018-12-31&sort=last_seen",
    "A common word at a busy outlet": "q=w3&source=outlet-2.example&sort=spread",
    "A common word, in doctored pictures": "q=w3&doctored=true&sort=spread",
}


def main(
    sightings: int = 1_000_000,
    postgresql: bool = False,
    keep: Annotated[Path | None, typer.Option(help="Build SQLite's store here, or use the one built here.")] = None,
) -> None:
    with contextlib.ExitStack() as stack:
        folder, settings = keep or Path(stack.enter_context(tempfile.TemporaryDirectory())), {}
        if postgresql:
            (server := Postgresql()).start()
            stack.callback(server.stop)
            settings["database"] = server.new_database()
        if not (folder / "data").exists():
            _fill(Store.at(folder / "data", database=settings.get("database")), sightings)
        service = stack.enter_context(serving(folder, "monitor", **settings))
        largest = service.http.get("/v1/groups?sort=spread&limit=1").json()["groups"][0]
        paths = {name: f"/v1/groups?limit=40&{query}" for name, query in SEARCHES.items()}
        paths[f"A word within a group of {largest['sighting_count']:,}"] = f"/v1/groups/{largest['id']}/sightings?q=w5"
        rows = [timed(service, name, "GET", path, [None] * REPEATS) for name, path in paths.items()]
        print_table(f"{sightings:,} sightings", rows)


def _fill(store: Store, total: int) -> None:
    open_store(store)
    groups = _groups(total, Random(0))
    while batch := list(itertools.islice(groups, 5000)):
        rows: dict[Table, list[dict[str, Any]]] = defaultdict(list)
        for group, seen in batch:
            rows[tables.groups].append(group)
            rows[tables.sightings] += seen
        for each in rows[tables.sightings]:
            found_by = terms.of_sighting(each["text"], each["source"], each["page_url"], None)
            rows[tables.sighting_terms].append({"number": each["number"], "terms": " ".join(found_by)})
        with store.database.write() as connection:
            for table, values in rows.items():
                connection.execute(table.insert(), values)
    if store.database.engine.dialect.name == "postgresql":  # as its autovacuum would have, long since
        with store.database.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
            connection.execute(text("VACUUM ANALYZE"))


def _groups(total: int, rng: Random) -> Iterator[tuple[dict[str, Any], list[dict[str, Any]]]]:
    def caption() -> str:
        return " ".join(f"w{int(WORDS ** rng.random())}" for _ in range(CAPTION_WORDS))

    count = 0
    while count < total:
        size, group_id = min(int(rng.paretovariate(1.1)), LARGEST, total - count), digest(str(count))
        began, usual, seen = START + SPAN * count / total, caption(), list[dict[str, Any]]()
        for number in range(count + 1, count + size + 1):
            at, source = began + rng.expovariate(1 / 86_400), f"outlet-{int(OUTLETS ** rng.random())}.example"
            seen.append(
                {"number": number, "sighting_id": str(number), "image_id": group_id, "group_id": group_id}
                | {"seen_at": at, "observed_at": at, "source": source, "page_url": f"https://{source}/posts/{number}"}
                | {"text": usual if rng.random() < 0.7 else caption()}
            )
        times, count = [each["seen_at"] for each in seen], count + size
        group = {
            "id": group_id,
            "root_id": group_id,
            "size": 1,
            "sighting_count": size,
            "doctored": rng.random() < 0.02,
        }
        totals = {"source_count": len({each["source"] for each in seen}), "first_seen_at": min(times)}
        yield group | totals | {"last_seen_at": max(times)}, seen


if __name__ == "__main__":
    typer.run(main)
