"""`phylostream find` and `report`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from phylostream.plain_text import printable
from phylostream_services.cli.calling import ask, picture_of, print_line
from phylostream_services.cli.decide import Picture
from phylostream_services.settings import HttpSettings

if TYPE_CHECKING:
    from phylostream.client import HttpClient
    from phylostream.messages import FoundSighting, GroupSummary

CAPTION_SHOWN = 140  # characters


def find(
    settings: HttpSettings,
    words: Annotated[list[str] | None, typer.Argument(help="Words of a caption or a source, or a URL.")] = None,
    source: Annotated[str | None, typer.Option(help="An outlet's name, or a part of it.")] = None,
    since: Annotated[str | None, typer.Option(help="Seen at this date or later.")] = None,
    until: Annotated[str | None, typer.Option(help="Seen at this date or earlier.")] = None,
    verdict: Annotated[str | None, typer.Option(help="A verdict's name, any or none.")] = None,
    doctored: Annotated[bool, typer.Option("--doctored", help="Some version looks doctored.")] = False,
    resurfaced: Annotated[bool, typer.Option("--resurfaced", help="Seen again after a long silence.")] = False,
    sort: Annotated[str, typer.Option(help="spread, first_seen or last_seen.")] = "spread",
    within: Annotated[str | None, typer.Option(help="List this group's matching sightings.", metavar="GROUP")] = None,
    limit: Annotated[int, typer.Option(help="Stop after this many; 0 lists them all.", min=0)] = 20,
    as_json: Annotated[bool, typer.Option("--json", help="Print a line of JSON for each.")] = False,
) -> None:
    """Search a running service's archive of pictures."""
    wanted = {"q": " ".join(words or []), "source": source, "since": since, "until": until}
    group_id = picture_of(settings, within) if within else ""
    traits = {"verdict": verdict, "doctored": doctored or None, "resurfaced": resurfaced or None, "sort": sort}

    async def print_found(client: "HttpClient") -> None:
        count = 0
        found: Any = client.sightings(group_id, **wanted) if within else client.groups(**wanted, **traits)
        async for each in found:
            if count == limit > 0:
                return typer.echo("There are more; --limit 0 lists them all.", err=True)
            count += 1
            if as_json:
                print_line(each)
            else:
                typer.echo(f"{each.image_id}  {_sighting(each)}" if within else _group(each))
        return None if count else typer.echo("Nothing matches.", err=True)

    ask(settings, print_found)


def report(group: Picture, settings: HttpSettings) -> None:
    """Print a picture's report, as one HTML file."""
    group_id = picture_of(settings, group)
    typer.echo(ask(settings, lambda client: client.report(group_id)).encode())


def _group(group: "GroupSummary") -> str:
    flags = [str(each.verdict) for each in group.verdicts if not (each.image_id or each.caption)]
    flags += ["has a version that looks doctored"] * group.doctored + ["resurfaced"] * bool(group.returned_at)
    counts = f"{group.sighting_count:,} sightings, {group.source_count:,} sources, {group.size:,} versions"
    return f"{group.id}\n  {'; '.join([counts, *flags])}\n  {_sighting(group.sighting) if group.sighting else ''}"


def _sighting(sighting: "FoundSighting") -> str:
    line = f"{sighting.seen_at:%Y-%m-%d %H:%M} UTC  {sighting.source or 'an unnamed source'}"
    line += f": {sighting.text[:CAPTION_SHOWN]}" if sighting.text else ""
    return printable(line)
