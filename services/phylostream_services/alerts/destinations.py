"""Check where alerts are to go, and send them there. No error quotes a destination, since most hold a secret."""

import asyncio
import base64
import contextlib
import json
import secrets
import sys
from dataclasses import fields
from datetime import UTC, datetime

from standardwebhooks import Webhook

from phylostream.alert_messages import Alert
from phylostream.connections import port_of
from phylostream.errors import RejectedError
from phylostream.fetching import parse_url
from phylostream_services.alerts import prose
from phylostream_services.settings import FetchSettings

WEBHOOK_SECONDS = 15.0
APPRISE_SECONDS = 45.0
APPRISE_PROCESSES = 2
# The addresses that these services hand out take only their own format, which Apprise knows.
CHAT_WEBHOOKS = ("https://hooks.slack.com/", "https://discord.com/api/webhooks/", "https://chat.googleapis.com/")


def is_webhook(to: str) -> bool:
    return to.lower().startswith(("http://", "https://")) and not to.lower().startswith(CHAT_WEBHOOKS)


def new_secret() -> str:
    return "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()


class Destinations:
    def __init__(self, settings: FetchSettings) -> None:
        self._fetching = {field.name: getattr(settings, field.name) for field in fields(FetchSettings)}
        self._fetcher = settings.fetcher(timeout=WEBHOOK_SECONDS)
        self._processes = asyncio.Semaphore(APPRISE_PROCESSES)

    async def check(self, to: str) -> str:
        """What may be shown of a destination. One that is malformed, or that the guard forbids, is refused."""
        if not is_webhook(to):
            return await self._run_apprise(to, None)
        url = parse_url(to)
        with contextlib.suppress(OSError, UnicodeError):  # a name may resolve later, and each delivery checks it again
            await asyncio.wait_for(self._fetcher.guard.route(url, port_of(url)), WEBHOOK_SECONDS)
        return f"{url.scheme}://{url.netloc.decode()}/…"

    async def send(self, to: str, secret: str | None, alert: Alert) -> None:
        if secret is None:
            await self._run_apprise(to, {"title": prose.title(alert), "body": prose.body(alert)})
            return
        body, now = alert.model_dump_json(), datetime.now(UTC)
        headers = {
            "Content-Type": "application/cloudevents+json",
            "webhook-id": alert.id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": Webhook(secret).sign(alert.id, now, body),
        }
        await self._fetcher.post(to, body.encode(), headers)

    async def _run_apprise(self, to: str, message: dict[str, str] | None) -> str:
        request = json.dumps({"to": to, "message": message, "fetching": self._fetching}).encode()
        pipe = asyncio.subprocess.PIPE
        async with self._processes:
            process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", "-m", "phylostream_services.alerts.apprise_process"),
                stdin=pipe,
                stdout=pipe,
                stderr=asyncio.subprocess.DEVNULL,
            )
            try:
                answer = json.loads((await asyncio.wait_for(process.communicate(request), APPRISE_SECONDS))[0])
            except TimeoutError:
                raise RejectedError("delivery_failed", "the destination took too long to answer") from None
            except ValueError:
                raise RejectedError("delivery_failed", "Apprise failed on this destination") from None
            finally:
                if process.returncode is None:
                    process.kill()
                    await process.wait()
        if "reason" in answer:
            raise RejectedError(answer["code"], answer["reason"])
        return str(answer["service"])
