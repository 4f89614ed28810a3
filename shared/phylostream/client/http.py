"""The client that talks to a running `serve` or `monitor`."""

import asyncio
import contextlib
import time
from collections.abc import AsyncGenerator
from typing import Any
from urllib.parse import quote

import httpx

from phylostream.alert_messages import AlertRule, AlertRules, Occasion
from phylostream.client.base import Client, UnreachableError
from phylostream.client.filters import Filter
from phylostream.errors import PhylostreamError, RejectedError
from phylostream.messages import Event, Receipt, Sighting
from phylostream.redaction import redact
from phylostream.sighting_fields import stated_fields
from phylostream.source_health import SourceHealth, Sources

PATIENCE = 10  # seconds spent on a service that does not answer: enough for a restart, short for a wrong address


class HttpClient(Client):
    """Waits for as long as the service says that it is busy."""

    def __init__(self, url: str = "http://127.0.0.1:8000", token: str | None = None) -> None:
        self._url = url if "://" in url else f"http://{url}"
        headers = {"Authorization": f"Bearer {token.strip()}".encode().decode("latin-1")} if token else {}
        self._http = httpx.AsyncClient(base_url=self._url, headers=headers, timeout=60, follow_redirects=True)

    async def request(self, method: str, path: str, **options: Any) -> httpx.Response:
        """Call any route, with httpx's options. A refusal is raised with the service's own reason."""
        deadline = time.monotonic() + PATIENCE
        while True:
            try:
                response = await self._http.request(method, path, **options)
                if response.status_code != 429:
                    return _checked(response)
                await asyncio.sleep(float(response.headers.get("Retry-After", 1)))
                deadline = time.monotonic() + PATIENCE
            except (httpx.TransportError, UnreachableError) as error:
                if time.monotonic() > deadline:
                    raise self._unreachable(error) from error
                await asyncio.sleep(0.5)

    async def remove_sighting(self, sighting_id: str) -> None:
        await self.request("DELETE", f"/v1/sightings/{quote(sighting_id, safe='')}")

    async def hide_sighting(self, sighting_id: str, hidden: bool = True) -> None:
        await self.request("PUT" if hidden else "DELETE", f"/v1/hidden-sightings/{quote(sighting_id, safe='')}")

    async def edits(self, image_id: str, against: str = "cleanest") -> dict[str, Any]:
        """How an image differs from another version of it."""
        response = await self.request(
            "GET", f"/v1/images/{quote(image_id, safe='')}/edits", params={"against": against}
        )
        return dict(response.json())

    async def search_page(self, url: str) -> dict[str, Any]:
        """The answer of `POST /v1/search` for a page's lead picture, with those for all its pictures under `page`."""
        return dict((await self.request("POST", "/v1/search", json={"page_url": url})).json())

    async def report_source(self, health: SourceHealth) -> None:
        await self.request("POST", "/v1/sources", json=health.model_dump(mode="json"))

    async def sources(self) -> list[SourceHealth]:
        return Sources.model_validate_json((await self.request("GET", "/v1/sources")).content).sources

    async def add_alert(
        self, when: Occasion, to: str, *, name: str | None = None, monitor_url: str | None = None
    ) -> AlertRule:
        """A webhook's signing secret is in this answer, and in no other."""
        rule = {"when": when, "to": to, "name": name, "monitor_url": monitor_url}
        return AlertRule.model_validate_json((await self.request("POST", "/v1/alerts", json=rule)).content)

    async def alerts(self) -> list[AlertRule]:
        return AlertRules.model_validate_json((await self.request("GET", "/v1/alerts")).content).alerts

    async def test_alert(self, rule_id: str) -> None:
        await self.request("POST", f"/v1/alerts/{quote(rule_id, safe='')}/test")

    async def delete_alert(self, rule_id: str) -> None:
        await self.request("DELETE", f"/v1/alerts/{quote(rule_id, safe='')}")

    async def events(self, only: Filter | None = None, *, from_start: bool = False) -> AsyncGenerator[Event, None]:
        only = only or Filter()
        query: dict[str, Any] = {"group": list(only.groups), "source": list(only.sources), "watched": only.watched}
        query["from_start"] = from_start
        headers: dict[str, str] = {}
        deadline = time.monotonic() + PATIENCE
        while True:
            try:
                async with self._http.stream("GET", "/v1/events", params=query, headers=headers) as response:
                    if response.is_error:
                        await response.aread()
                        _checked(response)
                    deadline, unfinished = float("inf"), b""
                    async for chunk in response.aiter_bytes():  # aiter_lines would also split a caption at U+2028
                        *blocks, unfinished = (unfinished + chunk).split(b"\n\n")
                        for block in blocks:
                            fields = dict(line.partition(b": ")[::2] for line in block.split(b"\n"))
                            if b"id" in fields:
                                headers["Last-Event-ID"] = fields[b"id"].decode()
                            if b"data" in fields:
                                yield Event.model_validate_json(fields[b"data"])
            except (httpx.TransportError, UnreachableError) as error:
                if time.monotonic() > deadline:
                    raise self._unreachable(error) from error
            await asyncio.sleep(0.5)

    async def close(self) -> None:
        await self._http.aclose()

    async def _send(self, image: bytes | None, sighting: Sighting) -> Receipt:
        fields = stated_fields(sighting)
        options = {"json": fields} if image is None else {"params": fields, "content": image}
        try:
            response = await self.request("POST", "/v1/images", **options)
        except httpx.InvalidURL:
            raise RejectedError("bad_sighting", "the sighting is too long for a query string") from None
        return Receipt.model_validate_json(response.content)

    def _unreachable(self, error: Exception) -> UnreachableError:
        return UnreachableError(f"cannot reach {redact(self._url)} ({error}); is `phylostream serve` running there?")


def _checked(response: httpx.Response) -> httpx.Response:
    if not response.is_error:
        return response
    code, reason = "refused", f"the service answered {response.status_code} {response.reason_phrase}"
    with contextlib.suppress(ValueError, KeyError, TypeError):  # a proxy may have answered instead
        code, reason = response.json()["code"], response.json()["reason"]
    if response.is_server_error:
        raise UnreachableError(reason)
    if response.status_code in (401, 403, 404):
        raise PhylostreamError(reason)
    raise RejectedError(code, reason)
