"""Where a Kafka cluster is, and how to sign in to it."""

import ssl
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from phylostream.client.oauth import ClientCredentials, TokenFile
from phylostream.errors import PhylostreamError
from phylostream.limits import MAX_BYTES

MAX_RECORD_BYTES = MAX_BYTES + 2**20  # the largest file, and its headers

Topic = Literal["images", "removals", "features", "matches", "provenance", "dead-letters"]


@dataclass(frozen=True)
class Broker:
    """`address` is HOST:PORT, or several with commas between. A user name turns SASL on; a certificate, TLS."""

    address: str
    topic_prefix: str = "phylostream"
    tls: bool = False
    ca_file: Path | None = None
    certificate_file: Path | None = None
    key_file: Path | None = None
    mechanism: str = "PLAIN"
    username: str | None = None
    password: str | None = field(default=None, repr=False)
    token_url: str | None = None  # for OAUTHBEARER, with the client's id and secret as the user name and password
    token_scope: str | None = None
    token_file: Path | None = None  # for OAUTHBEARER, in place of those

    @cached_property
    def token_provider(self) -> ClientCredentials | TokenFile | None:
        if self.token_file:
            return TokenFile(self.token_file)
        if self.mechanism != "OAUTHBEARER" and not self.token_url:
            return None
        if not (self.token_url and self.username and self.password):
            raise PhylostreamError("OAUTHBEARER needs a token file, or a token URL with a user name and a password")
        return ClientCredentials(self.token_url, self.username, self.password, self.token_scope)

    def topic(self, name: Topic) -> str:
        return f"{self.topic_prefix.removesuffix('.')}.{name}"

    def options(self) -> dict[str, Any]:
        """Keyword arguments for any aiokafka client."""
        context = self._ssl_context()
        options: dict[str, Any] = {
            "bootstrap_servers": [server.strip().rpartition("://")[2] for server in self.address.split(",")],
            "security_protocol": ("SASL_" if self.username or self.token_provider else "")
            + ("SSL" if context else "PLAINTEXT"),
            "ssl_context": context,
        }
        if self.token_provider:
            options |= {"sasl_mechanism": "OAUTHBEARER", "sasl_oauth_token_provider": self.token_provider}
        elif self.username:
            if self.password is None:
                raise PhylostreamError("a Kafka user name needs a password")
            options |= {
                "sasl_mechanism": self.mechanism,
                "sasl_plain_username": self.username,
                "sasl_plain_password": self.password,
            }
        return options

    def _ssl_context(self) -> ssl.SSLContext | None:
        if not (self.tls or self.ca_file or self.certificate_file):
            return None
        try:
            context = ssl.create_default_context(cafile=self.ca_file)
            if self.certificate_file:
                context.load_cert_chain(self.certificate_file, self.key_file)
        except OSError as error:
            raise PhylostreamError(f"cannot load the certificates for Kafka: {error}") from None
        return context
