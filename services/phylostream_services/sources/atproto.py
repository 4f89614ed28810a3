"""The parts of the AT Protocol that lead from a Bluesky post to its uploaded files."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote, urlencode

import orjson
from cachetools import TTLCache

from phylostream.errors import RejectedError
from phylostream.fetching import Fetcher

ACCOUNT_SECONDS = 3600  # how long a look-up is trusted if no identity event comes
LOOKUP_BYTES, LOOKUP_SECONDS = 2**20, 10.0  # the limits of one look-up, during which the stream waits
MAX_EMBED_PARTS = 32  # well above a gallery; Jetstream does not check records against their schemas
_DID = re.compile(r"did:(plc|web):([\w.%-]+)", re.ASCII)


@dataclass(frozen=True)
class Account:
    did: str
    name: str  # "@handle" if the handle really is this account's, and otherwise the DID
    server: str  # its personal data server, which holds the files as they were uploaded

    def blob_url(self, cid: str) -> str:
        return f"{self.server.rstrip('/')}/xrpc/com.atproto.sync.getBlob?{urlencode({'did': self.did, 'cid': cid})}"


class Directory:
    """Looks accounts up in a PLC directory, and handles at a server that offers `resolveHandle`."""

    def __init__(self, fetcher: Fetcher, plc_url: str, resolver_url: str) -> None:
        self._fetcher = fetcher
        self._plc_url = plc_url.rstrip("/")
        self._resolver_url = resolver_url.rstrip("/")
        self._accounts: TTLCache[str, Account] = TTLCache(50_000, ACCOUNT_SECONDS)

    async def did_of(self, handle: str) -> str:
        query = urlencode({"handle": handle.removeprefix("@").lower()})
        return str(
            (await self._get(f"{self._resolver_url}/xrpc/com.atproto.identity.resolveHandle?{query}")).get("did")
        )

    async def account(self, did: str) -> Account:
        if account := self._accounts.get(did):
            return account
        if not (parts := _DID.fullmatch(did)):
            raise RejectedError("bad_account", "the account's DID is of an unknown kind")
        url = f"{self._plc_url}/{did}" if parts[1] == "plc" else f"https://{unquote(parts[2])}/.well-known/did.json"
        document = await self._get(url)
        try:
            server = next(
                entry["serviceEndpoint"] for entry in document["service"] if entry["id"].endswith("#atproto_pds")
            )
            handle = next((alias[5:] for alias in document.get("alsoKnownAs", []) if alias.startswith("at://")), None)
        except (LookupError, TypeError, AttributeError, StopIteration):
            raise RejectedError("bad_account", "the account's DID document names no data server") from None
        account = Account(did, f"@{handle}" if handle and await self._owns(did, handle) else did, str(server))
        self._accounts[did] = account
        return account

    def forget(self, did: str) -> None:
        self._accounts.pop(did, None)

    async def _owns(self, did: str, handle: str) -> bool:
        """A DID document can claim any handle, a news agency's included, so the handle must point back."""
        try:
            return await self.did_of(handle) == did
        except RejectedError:
            return False

    async def _get(self, url: str) -> dict[str, Any]:
        try:
            return dict(orjson.loads((await self._fetcher.fetch(url)).body))
        except (ValueError, TypeError):
            raise RejectedError("bad_account", "the answer is not a JSON object") from None


def embedded_images(embed: Any) -> Iterator[tuple[str, str]]:
    """The CID and description of each image in a post's `embed`, be it a photo or a link card's picture."""
    parts = [embed]
    for part in itertools.islice(parts, MAX_EMBED_PARTS):
        match part:
            case {"images": list(items)} | {"items": list(items)} | {"media": list(items)}:
                parts += items
            case {"media": dict(inner)} | {"external": dict(inner)}:
                parts.append(inner)
            case {"image": {"ref": {"$link": str(cid)}} | {"cid": str(cid)}}:  # the second is a blob's older form
                yield cid, str(part.get("alt") or "")
            case {"thumb": {"ref": {"$link": str(cid)}} | {"cid": str(cid)}}:
                yield cid, str(part.get("title") or "")
