"""`phylostream publish`."""

import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from phylostream.errors import PhylostreamError, RejectedError
from phylostream_services.settings import ClientSettings

if TYPE_CHECKING:
    from phylostream.messages import Sighting

    Item = tuple[
        Path | None, Sighting
    ]  # with no path, the sighting's image_url, or else its page_url, is to be fetched


def publish(
    settings: ClientSettings,
    targets: Annotated[list[str] | None, typer.Argument(help="Files, folders and URLs.", metavar="PATH|URL...")] = None,
    manifest: Annotated[Path | None, typer.Option(help="A CSV file with a sighting to a row.")] = None,
    sighting_id: Annotated[str | None, typer.Option(help="By default, made from the image and the rest.")] = None,
    source: Annotated[str | None, typer.Option(help="The outlet or account; by default, the file's path.")] = None,
    page_url: Annotated[str | None, typer.Option(help="The page that shows it. Alone: publish its pictures.")] = None,
    image_url: Annotated[str | None, typer.Option(help="Where a file was downloaded from.")] = None,
    text: Annotated[str | None, typer.Option(help="The caption.")] = None,
    published_at: Annotated[str | None, typer.Option(help="ISO 8601, RFC 2822 or epoch time.")] = None,
    archived: Annotated[bool, typer.Option("--archived", help="Alert nobody, as with any manifest.")] = False,
    spread: Annotated[bool, typer.Option("--spread", help="Use all of Kafka's partitions, giving up order.")] = False,
) -> None:
    """Send images to a broker or to a running service, and print a line of JSON for each."""
    import asyncio

    from phylostream.sighting_fields import parse_sighting

    stated = {"sighting_id": sighting_id, "source": source, "page_url": page_url, "image_url": image_url, "text": text}
    shared = parse_sighting(stated | {"published_at": published_at, "archived": archived})
    items = list(_find(targets or [], shared))
    if manifest:
        from phylostream_services.sources.manifest import read_manifest

        defaults = shared.model_dump(exclude_none=True) | {"archived": True}
        items += [
            (path, shared.model_copy(update=defaults | row.model_dump(exclude_none=True)))
            for path, row in read_manifest(manifest)
        ]
    if page_url and not (targets or manifest):
        items = [(None, shared)]
    if not items:
        raise PhylostreamError(
            "there is nothing to publish: name some files, folders or URLs, or give --page-url or --manifest"
        )
    if sighting_id and len(items) > 1:
        raise PhylostreamError("--sighting-id names one sighting, but there are several images")
    if refused := asyncio.run(_send(settings, items, ordered=not spread)):
        raise PhylostreamError(f"{refused} of {len(items)} could not be published")


def _find(targets: Iterable[str], shared: "Sighting") -> Iterator["Item"]:
    from phylostream.imaging.files import find_files
    from phylostream.plain_text import storable

    for target in targets:
        if target.lower().startswith(("http://", "https://", "s3://")):
            yield None, shared.model_copy(update={"image_url": storable(target)})
        else:
            # With paths for sources, a folder's copies would look like a picture taking off.
            archive = {"archived": True} if Path(target).is_dir() and not shared.source else {}
            for path in find_files([target]):
                yield path, shared.model_copy(update={"source": shared.source or storable(str(path))} | archive)


async def _send(settings: ClientSettings, items: Iterable["Item"], *, ordered: bool) -> int:
    """Returns how many were refused."""
    import hashlib

    import orjson

    from phylostream.imaging.files import read_file
    from phylostream.plain_text import escape_controls
    from phylostream.redaction import redact
    from phylostream.sighting_fields import address_of

    refused = 0
    async with settings.client(ordered=ordered) as client:
        for path, sighting in items:
            try:
                data = read_file(path) if path else None
                # The same command run twice makes the same sightings, so an interrupted one can simply be repeated.
                content = sighting.model_dump_json(exclude={"archived"}).encode() + (data or b"")
                sighting.sighting_id = sighting.sighting_id or hashlib.sha256(content).hexdigest()[:32]
                receipt = await client.publish(data, sighting)
            except RejectedError as error:
                print(escape_controls(f"{path or redact(address_of(sighting))}: {error}"), file=sys.stderr)
                refused += 1
            else:
                line = orjson.dumps(receipt.model_dump() | {"source": sighting.source}).decode()
                sys.stdout.buffer.write(escape_controls(line).encode() + b"\n")
                sys.stdout.flush()
    return refused
