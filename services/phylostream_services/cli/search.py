"""`phylostream search`."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated, Any

import typer

from phylostream.plain_text import printable
from phylostream_services.cli.calling import ask, print_json
from phylostream_services.settings import HttpSettings


def search(
    image: Annotated[
        str, typer.Argument(help="An image file, or the address of one or of a page.", metavar="PATH|URL")
    ],
    as_json: Annotated[bool, typer.Option("--json", help="Print the service's answer as JSON.")] = False,
    *,
    settings: HttpSettings,
) -> None:
    """Ask a running service whether it has seen a picture, and where this copy would sit. Stores nothing."""

    from phylostream.imaging.files import read_file

    is_url = image.lower().startswith(("http://", "https://"))
    body: dict[str, Any] = {"json": {"page_url": image}} if is_url else {"content": read_file(Path(image))}

    path = "/v1/search" if as_json else "/v1/monitor/check"
    response = ask(settings, lambda client: client.request("POST", path, **body))
    if as_json:
        print_json(response.text)
    else:
        for line in _accounts(response.json(), str(response.url).removesuffix("v1/monitor/check")):
            print(printable(line))


def _accounts(answer: dict[str, Any], monitor: str) -> Iterator[str]:
    if not (page := answer["page"]):
        yield from _account(answer, monitor)
        return
    yield ", ".join(filter(None, [page["title"], page["outlet"], (page["published_at"] or "")[:10]]))
    for picture in page["pictures"]:
        yield from ("", picture["image_url"], *_account(picture, monitor))
    for url in page["unavailable"]:
        yield from ("", url, "It could not be had just now.")


def _account(answer: dict[str, Any], page: str) -> Iterator[str]:
    from phylostream_services.cli.link_display import link_lines

    links = [f"{says}: {_sighting(seen)}  {address}" for says, seen, address in link_lines(answer["links"], page)]
    if links and not answer["group_id"]:
        yield "No copy of the whole picture is held, but it has a part in common with others."
    else:
        yield from _copies(answer, page)
    yield from links


def _copies(answer: dict[str, Any], page: str) -> Iterator[str]:
    if not answer["group_id"]:
        searched = answer["searched"]
        first, last = searched["first_seen_at"], searched["last_seen_at"]
        yield f"No match among {searched['images']:,} images" + (
            f", seen from {first[:10]} to {last[:10]}." if first else "."
        )
        return
    group, placement, relative = answer["group"], answer["placement"], answer["relative"]
    yield f"Seen before. Versions held: {group['versions']:,}."
    if group["earliest"]:
        yield f"Earliest sighting: {_sighting(group['earliest'])}"
    for verdict in answer["verdicts"]:
        about = f'the caption "{verdict["caption"]}"' if verdict["caption"] else "the picture"
        said = filter(None, [verdict["verdict"], verdict["note"], verdict["url"]])
        yield f"Verdict on {'this version' if verdict['image_id'] else about}: {'; '.join(said)}"
    if answer["known"]:
        yield f"This very file is held: {_sighting(relative['first'])}"
    elif placement:
        yield from _place(placement, _sighting(relative["first"]))
    yield f"Tree: {page}#/groups/{group['id']}?image={relative['id']}"


def _place(placement: dict[str, Any], relative: str) -> Iterator[str]:
    from phylostream.messages import Change
    from phylostream.phylogeny.narration import UNSEEN, is_stray, is_sure, sentence

    placed = Change.model_validate(placement)
    if not placed.parent:
        yield (
            "This copy looks less edited than any that is held."
            if is_sure(placed)
            else "No held copy seems its source."
        )
        return
    if is_stray(placed):
        yield f"This copy probably comes from {UNSEEN}. Its nearest relative: {relative}"
    else:
        yield f"Likeliest parent ({min(placed.confidence or 0, 0.99):.0%}): {relative}"
    yield f"{'Edits' if is_sure(placed) else 'Beside that'}: {sentence(placed) or 'unknown'}"


def _sighting(sighting: dict[str, Any] | None) -> str:
    if not sighting:
        return "no sighting of it is kept"
    time = datetime.fromtimestamp(0, UTC) + timedelta(seconds=sighting["at"])
    caption = f', "{sighting["text"][:200]}"' if sighting["text"] else ""
    return f"{sighting['source'] or 'an unnamed source'}, {time:%Y-%m-%d %H:%M} UTC{caption}"
