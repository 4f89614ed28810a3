"""The client that talks to a running `serve` or `monitor`."""

import asyncio
import contextlib
import time
from collections.abc import AsyncGenerator
from typing import Any, TypeVar
from urllib.parse import quote

import httpx
from pydantic import BaseModel

from phylostream.alert_messages import AlertRule, AlertRules, Occasion
from phylostream.client.base import Client, UnreachableError
from phylostream.client.filters import Filter
from phylostream.decisions import Decision, Kind
from phylostream.errors import PhylostreamError, RejectedError
from phylostream.messages import Event, FoundSighting, GroupSummary, Receipt, Sighting
from phylostream.redaction import redact
from phylostream.sighting_fields import stated_fields
from phylostream.source_health import SourceHealth, Sources

PATIENCE = 10  # seconds spent on a service that does not answer: enough for a restart, short for a wrong address

Item = TypeVar("Item", bound=BaseModel)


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

    def groups(self, **filters: Any) -> AsyncGenerator[GroupSummary, None]:
        """Every group that meets the parameters of `GET /v1/groups`, such as `q`, `source`, `since` or `sort`."""
        return self._paged("/v1/groups", "groups", GroupSummary, filters)

    def sightings(self, group_id: str, **filters: Any) -> AsyncGenerator[FoundSighting, None]:
        """A group's sightings that meet `q`, `source`, `since`, `until` and `image`, from the earliest on."""
        return self._paged(f"/v1/groups/{quote(group_id, safe='')}/sightings", "sightings", FoundSighting, filters)

    async def decide(self, kind: Kind, **fields: Any) -> Decision:
        """The fields are those of a `phylostream.decisions.Proposal`."""
        proposal = {name: value for name, value in fields.items() if value is not None} | {"kind": kind}
        return Decision.model_validate_json((await self.request("POST", "/v1/decisions", json=proposal)).content)

    async def undo(self, decision_id: int, reason: str | None = None) -> Decision:
        response = await self.request("DELETE", f"/v1/decisions/{decision_id:d}", params=_given({"reason": reason}))
        return Decision.model_validate_json(response.content)

    def decisions(self, group_id: str | None = None) -> AsyncGenerator[Decision, None]:
        """The log, oldest first."""
        return self._paged("/v1/decisions", "decisions", Decision, {"group": group_id})

    async def watch_photo(self, photo: bytes, label: str = "") -> str:
        """Watch for copies of a photo without publishing it. Returns its id."""
        response = await self.request("POST", "/v1/watches", content=photo, params={"label": label})
        return str(response.json()["image_id"])

    async def report(self, group_id: str) -> str:
        """A group's report, as one HTML file."""
        return (await self.request("GET", f"/v1/groups/{quote(group_id, safe='')}/export.html")).text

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

    async def _paged(
        self, path: str, name: str, kind: type[Item], filters: dict[str, Any]
    ) -> AsyncGenerator[Item, None]:
        after = 0
        while after is not None:
            page = (await self.request("GET", path, params=_given(filters) | {"after": after})).json()
            for item in page[name]:
                yield kind.model_validate(item)
            after = page["next"]

    def _unreachable(self, error: Exception) -> UnreachableError:
        return UnreachableError(f"cannot reach {redact(self._url)} ({error}); is `phylostream serve` running there?")


def _given(parameters: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in parameters.items() if value is not None}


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
