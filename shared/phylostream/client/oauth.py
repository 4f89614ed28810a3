"""Tokens for Kafka's OAUTHBEARER mechanism."""

import asyncio
import time
from pathlib import Path

import httpx
from aiokafka.abc import AbstractTokenProvider
from aiokafka.errors import AuthenticationFailedError

TIMEOUT = 10  # seconds
RENEW_AFTER = 0.5  # of a token's life


class TokenFile(AbstractTokenProvider):  # type: ignore[misc]
    """A file that something else keeps fresh, as Kubernetes does a projected token."""

    def __init__(self, path: Path) -> None:
        self._path = path

    async def token(self) -> str:
        try:
            return (await asyncio.to_thread(self._path.read_text, "utf-8-sig")).strip()
        except OSError as error:
            raise AuthenticationFailedError(f"cannot read the token in {self._path}: {error.strerror}") from None


class ClientCredentials(AbstractTokenProvider):  # type: ignore[misc]
    """OAuth 2's client credentials grant (RFC 6749, section 4.4)."""

    def __init__(self, url: str, client_id: str, secret: str, scope: str | None) -> None:
        self._url, self._login = url, (client_id, secret)
        self._form = {"grant_type": "client_credentials"} | ({"scope": scope} if scope else {})
        self._token, self._renew_at = "", 0.0

    async def token(self) -> str:
        if time.monotonic() >= self._renew_at:
            try:
                async with httpx.AsyncClient(timeout=TIMEOUT) as http:
                    grant = (await http.post(self._url, data=self._form, auth=self._login)).raise_for_status().json()
                self._token = grant["access_token"]
                self._renew_at = time.monotonic() + RENEW_AFTER * float(grant.get("expires_in", 0))
            except (httpx.HTTPError, ValueError, KeyError) as error:
                raise AuthenticationFailedError(f"the token endpoint gave no token: {error!r}") from None
        return self._token
