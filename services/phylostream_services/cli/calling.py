"""What the commands that talk to a running service share."""

import re
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from phylostream.errors import PhylostreamError
from phylostream_services.settings import HttpSettings

if TYPE_CHECKING:
    from pydantic import BaseModel

    from phylostream.client import HttpClient

Result = TypeVar("Result")
Reason = Annotated[str | None, typer.Option(help="Why, for the log.")]


def call(settings: HttpSettings, method: str, path: str, **options: Any) -> Any:
    response = ask(settings, lambda client: client.request(method, path, **options))
    return response.json() if response.content else None


def ask(settings: HttpSettings, question: Callable[["HttpClient"], Awaitable[Result]]) -> Result:
    import asyncio

    from phylostream.client import HttpClient

    async def call() -> Result:
        async with HttpClient(settings.url, settings.token) as client:
            return await question(client)

    return asyncio.run(call())


def print_line(document: "BaseModel") -> None:
    print_json(document.model_dump_json(exclude_none=True))


def print_json(text: str) -> None:
    from phylostream.plain_text import escape_controls

    typer.echo(escape_controls(text).encode())


def picture_of(settings: HttpSettings, given: str) -> str:
    """An id as it is, or a file's group. A file's own id may be that of a group which it has since left."""
    return group_of(settings, id_of(given)) if Path(given).is_file() else id_of(given)


def group_of(settings: HttpSettings, image_id: str) -> str:
    image = call(settings, "GET", f"/v1/images/{image_id}")
    if not image["group_id"]:
        raise PhylostreamError(f"image {image_id} is in no group, as it is {image['status']}")
    return str(image["group_id"])


def id_of(image: str) -> str:
    if re.fullmatch("[0-9a-fA-F]{64}", image):
        return image.lower()
    if not Path(image).is_file():
        raise PhylostreamError(f"{image} is neither a file nor an id, which is 64 hexadecimal digits")
    from phylostream.imaging.decoding import image_id
    from phylostream.imaging.files import read_file

    return image_id(read_file(Path(image)))
