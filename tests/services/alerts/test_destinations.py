import asyncio
import json
import re
import socket
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from standardwebhooks import Webhook, WebhookVerificationError

from phylostream.alert_messages import Alert, AlertData
from phylostream.errors import RejectedError
from phylostream.messages import Sighting
from phylostream_services.alerts import destinations, prose
from phylostream_services.alerts.destinations import Destinations, new_secret
from phylostream_services.settings import FetchSettings
from tests.proxy import proxy_server
from tests.website import Website

LINK = "http://127.0.0.1/#/groups/abc"
SIGHTING = Sighting(source="Café", text="<!channel> @everyone flood\r\nBcc: all@news.example")
DATA = AlertData(rule_id="1", when="watched", group_id="abc", url=LINK, summary="It was seen.", sighting=SIGHTING)
ALERT = Alert(id="a1", type="phylostream.alert.watched.v1", subject="abc", time=datetime.now(UTC), data=DATA)


def send(to, secret=None, hosts="127.0.0.1"):
    asyncio.run(Destinations(FetchSettings(fetch_hosts=hosts)).send(to, secret, ALERT))


def check(to, hosts="127.0.0.1"):
    return asyncio.run(Destinations(FetchSettings(fetch_hosts=hosts)).check(to))


def test_a_webhook_is_a_cloud_event_that_only_its_secret_verifies(site):
    send(f"{site.url}/hook", secret := new_secret())
    (request,) = site.requests
    assert Webhook(secret).verify(request.body, dict(request.headers))["subject"] == "abc"
    with pytest.raises(WebhookVerificationError):
        Webhook(new_secret()).verify(request.body, dict(request.headers))


def test_an_e_mail_says_what_happened_and_links_to_the_group(mailbox):
    send(mailbox.url)
    (message,) = mailbox.messages
    assert (message["Subject"], message["Bcc"]) == ("Phylostream: A watched picture was seen", None)
    assert all(part in message.get_body(["plain"]).get_content() for part in ("It was seen.", "Café", LINK))
    mailbox.answer = "554 No"
    with pytest.raises(RejectedError, match="554"):
        send(mailbox.url)


def test_a_caption_mentions_nobody_in_a_chat(site):
    site.pages["/hooks/hush"] = b""
    send(f"mmost://127.0.0.1:{site.port}/hush")
    text = json.loads(site.requests[0].body)["text"]
    assert "flood" in text and not re.search(r"<!|@\w", text)


@settings(derandomize=True, database=None)
@given(st.lists(st.sampled_from(["@", "here", "<", "!", ">", "\n", "\u202e", "[", "](", "https://", "\\", "\0"])))
def test_no_caption_keeps_a_mention_a_link_or_a_line_break(pieces):
    assert not re.search(r"@\w|[<>\n\u202e]|\]\(|://", prose.inert("".join(pieces)))


def test_a_check_sends_nothing_and_shows_no_secret(site):
    assert check(f"http://me:hush@127.0.0.1:{site.port}/hush?hush") == f"{site.url}/…"
    assert check(f"json://me:hush@127.0.0.1:{site.port}/hush") == "JSON"
    assert not site.requests


def test_a_private_destination_is_refused_however_it_is_named(site, mailbox):
    relayed = re.sub(r"//127.0.0.1:(\d+)\?", r"//localhost:\1?smtp=127.0.0.1&", mailbox.url)
    for attempt in (
        lambda: check(f"{site.url}/hook", None),
        lambda: send(f"{site.url}/hook", new_secret(), None),
        lambda: check(f"json://127.0.0.1:{site.port}/hook", None),
        lambda: send(relayed, None, "localhost"),
    ):
        with pytest.raises(RejectedError, match="not a public address"):
            attempt()
    assert not site.requests and not mailbox.messages


def test_apprise_cannot_be_redirected_past_the_guard(site):
    with Website() as private:
        site.pages["/hook"] = (307, {"Location": private.url}, b"")
        with pytest.raises(RejectedError, match="not a public address"):
            send(f"json://127.0.0.1:{site.port}/hook", hosts=f"127.0.0.1:{site.port}")
    assert site.requests and not private.requests


def test_apprise_cannot_slip_past_the_guard_by_a_proxy_or_a_datagram(site, monkeypatch):
    with proxy_server() as proxy, socket.socket(type=socket.SOCK_DGRAM) as listener:
        monkeypatch.setenv("http_proxy", proxy.url)
        listener.bind(("127.0.0.1", 0))
        with pytest.raises(RejectedError, match="not a public address"):
            send(f"json://localhost:{site.port}/hook")
        with pytest.raises(RejectedError, match="HTTP or SMTP"):
            send(f"rsyslog://127.0.0.1:{listener.getsockname()[1]}")
        with pytest.raises(BlockingIOError):
            listener.recv(1, socket.MSG_DONTWAIT)
    assert not proxy.requests


def test_an_unknown_destination_and_a_failure_are_reported_without_the_secret(site):
    for to, cause in [("pigeon://hush", "nor one that Apprise knows"), (f"json://127.0.0.1:{site.port}/hush", "404")]:
        with pytest.raises(RejectedError, match=cause) as caught:
            send(to)
        assert "hush" not in caught.value.reason


@pytest.mark.parametrize("scheme", ["http", "mailto"])
def test_a_receiver_that_hangs_is_given_up_on(scheme, monkeypatch):
    monkeypatch.setattr(destinations, "WEBHOOK_SECONDS", 0.2)
    monkeypatch.setattr(destinations, "APPRISE_SECONDS", 1.5)
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(RejectedError, match="too long"):
        to = f"{scheme}://127.0.0.1:{silent.getsockname()[1]}?from=a@news.example&to=b@news.example"
        send(to, new_secret() if scheme == "http" else None)
