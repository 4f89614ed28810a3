import email
import email.policy
import socket

import pytest
from aiosmtpd.controller import Controller

from tests.website import Website


@pytest.fixture
def site():
    with Website() as site:
        site.pages["/hook"] = b""
        yield site


class Mailbox:
    """A real SMTP server's handler. It gives `answer` to each message, and keeps those that it accepts."""

    def __init__(self):
        self.messages, self.answer = [], "250 OK"

    async def handle_DATA(self, server, session, envelope):
        if self.answer == "250 OK":
            self.messages.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return self.answer


@pytest.fixture
def mailbox():
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    server = Controller(mailbox := Mailbox(), "127.0.0.1", port, server_hostname="localhost", ready_timeout=60)
    mailbox.url = f"mailto://127.0.0.1:{port}?from=monitor@news.example&to=desk@news.example"
    server.start()
    yield mailbox
    server.stop()
