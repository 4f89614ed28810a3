"""Look up an account's handle, and the server that holds its files."""

import re
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote, urlencode

import orjson
from cachetools import LRUCache, TTLCache

from phylostream.errors import RejectedError
from phylostream.fetching import Fetcher, TemporaryFetchError

ACCOUNT_SECONDS = 3600  # how long a look-up is trusted if no identity event comes
LOOKUP_BYTES, LOOKUP_SECONDS = 2**20, 5.0  # the limits of one look-up, for which later posts wait
HANDLE_TRIES = 2
ACCOUNTS_KEPT = 50_000
_DID = re.compile(r"did:(plc|web):([\w.%-]+)", re.ASCII)


@dataclass(frozen=True)
class Account:
    did: str
    handle: str | None  # as the account claims it
    server: str  # its personal data server, which holds the files as they were uploaded

    def blob_url(self, cid: str) -> str:
        return f"{self.server.rstrip('/')}/xrpc/com.atproto.sync.getBlob?{urlencode({'did': self.did, 'cid': cid})}"


class Directory:
    """Looks accounts up in a PLC directory, and handles at a server that offers `resolveHandle`."""

    def __init__(self, fetcher: Fetcher, plc_url: str, resolver_url: str) -> None:
        self._fetcher = fetcher
        self._plc_url = plc_url.rstrip("/")
        self._resolver_url = resolver_url.rstrip("/")
        self._accounts: TTLCache[str, Account] = TTLCache(ACCOUNTS_KEPT, ACCOUNT_SECONDS)
        self._owners: TTLCache[str, str] = TTLCache(ACCOUNTS_KEPT, ACCOUNT_SECONDS)  # each handle's DID
        self._last_owners: LRUCache[str, str] = LRUCache(ACCOUNTS_KEPT)  # for when the resolver is down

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
        account = Account(did, handle, str(server))
        self._accounts[did] = account
        return account

    async def name_of(self, account: Account) -> str:
        """Its handle, or else its DID. An account can claim any handle, a news agency's too, so it must point back."""
        owned = account.handle and await self._owner(account.handle) == account.did
        return f"@{account.handle}" if owned else account.did

    def forget(self, did: str) -> None:
        if (account := self._accounts.pop(did, None)) and account.handle:
            self._owners.pop(account.handle, None)

    async def _owner(self, handle: str) -> str | None:
        """A failure is never remembered, so the account's next post asks again."""
        if owner := self._owners.get(handle):
            return owner
        for _ in range(HANDLE_TRIES):
            try:
                owner = self._owners[handle] = self._last_owners[handle] = await self.did_of(handle)
            except TemporaryFetchError:
                continue
            except RejectedError:
                return None
            return owner
        return self._last_owners.get(handle)

    async def _get(self, url: str) -> dict[str, Any]:
        try:
            return dict(orjson.loads((await self._fetcher.fetch(url)).body))
        except (ValueError, TypeError):
            raise RejectedError("bad_account", "the answer is not a JSON object") from None
