"""`phylostream watch`: publish what a source brings, until stopped."""

from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from phylostream.errors import PhylostreamError
from phylostream_services.cli.flags import with_flags
from phylostream_services.settings import ClientSettings, FetchSettings, setting

if TYPE_CHECKING:
    from phylostream_services.sources.ledger import Ledger
    from phylostream_services.sources.publisher import Publisher


@dataclass(frozen=True, kw_only=True)
class WatchSettings(FetchSettings, ClientSettings):
    """Source"""

    data: Path = setting(Path("phylostream-data"), "The folder in which progress is kept.", metavar="DIR")  # noqa: RUF009


@dataclass(frozen=True, kw_only=True)
class BlueskySettings(WatchSettings):
    """Bluesky"""

    jetstream: str = setting("wss://jetstream.us-east.bsky.network/subscribe", "A Jetstream instance.", metavar="URL")
    plc_directory: str = setting("https://plc.directory", "Where accounts are looked up.", metavar="URL")
    handle_resolver: str = setting("https://public.api.bsky.app", "Where handles are checked.", metavar="URL")


def feed(
    urls: Annotated[list[str], typer.Argument(help="Feeds, sitemaps, sites or OPML lists.", metavar="URL...")],
    interval: Annotated[
        float, typer.Option(help="Seconds between polls.", min=0.1, envvar="PHYLOSTREAM_INTERVAL")
    ] = 120,
    *,
    settings: WatchSettings,
) -> None:
    """RSS and Atom feeds, Mastodon's among them, and news sitemaps."""
    from phylostream_services.sources.feeds.polling import Feeds

    feeds = [address for text in urls for address in _feed_addresses(text)]
    fetcher = settings.fetcher(_given_as_addresses(feeds))
    _run(settings, lambda publisher, ledger: Feeds(interval, fetcher, publisher, ledger).follow(feeds))


def bluesky(
    words: Annotated[list[str] | None, typer.Option("--word", help="Take posts with this word or phrase.")] = None,
    accounts: Annotated[list[str] | None, typer.Option("--account", help="Take posts by this handle or DID.")] = None,
    *,
    settings: BlueskySettings,
) -> None:
    """Bluesky posts. Repeat either filter to widen it; with both, a post must pass both."""
    if not words and not accounts:
        raise PhylostreamError("give at least one --word or --account; the whole network is more than can be followed")
    from phylostream_services.sources.bluesky.accounts import LOOKUP_BYTES, LOOKUP_SECONDS, Directory
    from phylostream_services.sources.bluesky.jetstream import Bluesky

    hosts = _given_as_addresses([settings.plc_directory, settings.handle_resolver])

    async def follow(publisher: "Publisher", ledger: "Ledger") -> None:
        fetcher = settings.fetcher(hosts, max_bytes=LOOKUP_BYTES, timeout=LOOKUP_SECONDS)
        directory, dids = Directory(fetcher, settings.plc_directory, settings.handle_resolver), []
        for account in accounts or []:
            try:
                dids.append(account if account.startswith("did:") else await directory.did_of(account))
            except PhylostreamError as error:
                raise PhylostreamError(f"cannot find the account {account}: {error}") from None
        await Bluesky(
            settings.jetstream, words or [], dids, directory, settings.fetcher(hosts), publisher, ledger
        ).follow()

    _run(settings, follow)


def folder(
    path: Annotated[Path, typer.Argument(help="Searched at any depth.", exists=True, file_okay=False)],
    interval: Annotated[float, typer.Option(help="Seconds between scans.", min=0.1, envvar="PHYLOSTREAM_INTERVAL")] = 2,
    *,
    settings: WatchSettings,
) -> None:
    """The images in a folder, and those that are added to it."""
    from phylostream_services.sources.folder import Folder

    _run(settings, lambda publisher, ledger: Folder(path, interval, publisher, ledger, settings.data).follow())


def _feed_addresses(text: str) -> list[str]:
    """A feed's or a site's address, or those in an OPML file."""
    from phylostream.fetching import parse_url
    from phylostream_services.sources.feeds.listings import read_list

    if "://" not in text and (Path(text).expanduser().is_file() or text.lower().endswith(".opml")):
        return read_list(Path(text).expanduser())
    address = text.strip() if "://" in text else f"https://{text.strip()}"
    parse_url(address)
    return [address]


def _given_as_addresses(urls: list[str]) -> list[str]:
    """The hosts that the user gave in a way that no name server can point elsewhere, and that may so be private."""
    from phylostream.addresses import is_address
    from phylostream.connections import port_of
    from phylostream.fetching import parse_url

    return [f"{url.host}:{port_of(url)}" for url in map(parse_url, urls) if is_address(url.host)]


def _run(settings: WatchSettings, follow: Callable[["Publisher", "Ledger"], Coroutine[Any, Any, None]]) -> None:
    import asyncio
    import contextlib
    import signal

    from phylostream_services.sources.ledger import Ledger
    from phylostream_services.sources.publisher import Publisher

    async def main() -> None:
        # Stopping at any `await` is safe. An exception raised by the signal itself could land inside a library.
        loop, task = asyncio.get_running_loop(), asyncio.current_task()
        assert task
        signal.signal(signal.SIGTERM, lambda *_: loop.call_soon_threadsafe(task.cancel))
        async with settings.client() as client:
            with contextlib.closing(Ledger(settings.data.expanduser() / "sources.db")) as ledger:
                await follow(Publisher(client), ledger)

    with contextlib.suppress(KeyboardInterrupt, asyncio.CancelledError):
        asyncio.run(main())


watch = typer.Typer(help="Publish the images of feeds, of Bluesky or of a folder as they appear.", no_args_is_help=True)
for source in (feed, bluesky, folder):
    watch.command()(with_flags(source))
