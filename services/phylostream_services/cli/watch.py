"""`phylostream watch`: publish what a source brings, until stopped."""

from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from phylostream.errors import PhylostreamError
from phylostream_services.cli.flags import with_flags
from phylostream_services.settings import ClientSettings, listed, setting

if TYPE_CHECKING:
    from phylostream_services.sources.ledger import Ledger
    from phylostream_services.sources.publisher import Publisher


@dataclass(frozen=True, kw_only=True)
class WatchSettings(ClientSettings):
    """Source"""

    data: Path = setting(Path("phylostream-data"), "The folder in which progress is kept.", metavar="DIR")  # noqa: RUF009
    fetch_hosts: str | None = setting(None, "Private hosts that may be fetched from, with commas between.")


@dataclass(frozen=True, kw_only=True)
class BlueskySettings(WatchSettings):
    """Bluesky"""

    jetstream: str = setting("wss://jetstream2.us-east.bsky.network/subscribe", "A Jetstream instance.", metavar="URL")
    plc_directory: str = setting("https://plc.directory", "Where accounts are looked up.", metavar="URL")
    handle_resolver: str = setting("https://public.api.bsky.app", "Where handles are checked.", metavar="URL")


def feed(
    urls: Annotated[list[str], typer.Argument(help="The feeds' addresses.", metavar="URL...")],
    interval: Annotated[
        float, typer.Option(help="Seconds between polls.", min=0.1, envvar="PHYLOSTREAM_INTERVAL")
    ] = 120,
    *,
    settings: WatchSettings,
) -> None:
    """RSS and Atom feeds, Mastodon's among them."""
    import asyncio

    from phylostream.fetching import Fetcher
    from phylostream_services.sources.feeds import MAX_FEED_BYTES, Feed

    hosts = _allowed_hosts(settings, urls)

    async def follow(publisher: "Publisher", ledger: "Ledger") -> None:
        fetcher = Fetcher(hosts, max_bytes=MAX_FEED_BYTES)
        await asyncio.gather(*(Feed(url, interval, fetcher, publisher, ledger).follow() for url in dict.fromkeys(urls)))

    _run(settings, hosts, follow)


def bluesky(
    words: Annotated[list[str] | None, typer.Option("--word", help="Take posts with this word or phrase.")] = None,
    accounts: Annotated[list[str] | None, typer.Option("--account", help="Take posts by this handle or DID.")] = None,
    *,
    settings: BlueskySettings,
) -> None:
    """Bluesky posts. Repeat either filter to widen it; with both, a post must pass both."""
    if not words and not accounts:
        raise PhylostreamError("give at least one --word or --account; the whole network is more than can be followed")
    from phylostream.fetching import Fetcher
    from phylostream_services.sources.atproto import LOOKUP_BYTES, LOOKUP_SECONDS, Directory
    from phylostream_services.sources.bluesky import Bluesky

    hosts = _allowed_hosts(settings, [settings.plc_directory, settings.handle_resolver])

    async def follow(publisher: "Publisher", ledger: "Ledger") -> None:
        fetcher = Fetcher(hosts, max_bytes=LOOKUP_BYTES, timeout=LOOKUP_SECONDS)
        directory, dids = Directory(fetcher, settings.plc_directory, settings.handle_resolver), []
        for account in accounts or []:
            try:
                dids.append(account if account.startswith("did:") else await directory.did_of(account))
            except PhylostreamError as error:
                raise PhylostreamError(f"cannot find the account {account}: {error}") from None
        await Bluesky(settings.jetstream, words or [], dids, directory, publisher, ledger).follow()

    _run(settings, hosts, follow)


def folder(
    path: Annotated[Path, typer.Argument(help="Searched at any depth.", exists=True, file_okay=False)],
    interval: Annotated[float, typer.Option(help="Seconds between scans.", min=0.1, envvar="PHYLOSTREAM_INTERVAL")] = 2,
    *,
    settings: WatchSettings,
) -> None:
    """The images in a folder, and those that are added to it."""
    from phylostream_services.sources.folder import Folder

    _run(settings, [], lambda publisher, ledger: Folder(path, interval, publisher, ledger, settings.data).follow())


def _allowed_hosts(settings: WatchSettings, urls: list[str]) -> list[str]:
    """The listed hosts, and any that the user gave as an address, which no name server can point elsewhere."""
    import re

    from phylostream.connections import PORTS
    from phylostream.fetching import parse_url

    named = [parse_url(url) for url in urls]
    literal = [url for url in named if re.fullmatch(r"localhost|[\d.]+|.*:.*", url.host)]
    return [*listed(settings.fetch_hosts), *(f"{url.host}:{url.port or PORTS[url.scheme]}" for url in literal)]


def _run(
    settings: WatchSettings, hosts: list[str], follow: Callable[["Publisher", "Ledger"], Coroutine[Any, Any, None]]
) -> None:
    import asyncio
    import contextlib
    import signal

    from phylostream.fetching import Fetcher
    from phylostream_services.sources.ledger import Ledger
    from phylostream_services.sources.publisher import Publisher

    async def main() -> None:
        async with settings.client() as client:
            with contextlib.closing(Ledger(settings.data.expanduser() / "sources.db")) as ledger:
                await follow(Publisher(client, Fetcher(hosts)), ledger)

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # stopping anywhere is safe
    with contextlib.suppress(KeyboardInterrupt):
        asyncio.run(main())


watch = typer.Typer(help="Publish the images of feeds, of Bluesky or of a folder as they appear.", no_args_is_help=True)
for source in (feed, bluesky, folder):
    watch.command()(with_flags(source))
