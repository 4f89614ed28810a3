"""Every setting, each declared once. `cli.flags` makes it a flag and a PHYLOSTREAM_* environment variable."""

# ruff: noqa: RUF009  (`setting` is `dataclasses.field`)
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from phylostream.client import Broker, Client
    from phylostream.fetching import Fetcher
    from phylostream.store.store import Store

DEFAULT_PORT = 8000


class Role(StrEnum):
    FEATURE = "feature"
    DETECTOR = "detector"
    PHYLOGENY = "phylogeny"


class Mechanism(StrEnum):
    PLAIN = "PLAIN"
    SCRAM_SHA_256 = "SCRAM-SHA-256"
    SCRAM_SHA_512 = "SCRAM-SHA-512"
    OAUTHBEARER = "OAUTHBEARER"


def setting(default: Any, help: str, *, secret: bool = False, **option: Any) -> Any:
    """A field, with the arguments for its `typer.Option`."""
    return field(default=default, repr=not secret, metadata={"help": help, **option})


def listed(text: str | None) -> list[str]:
    """The items of a setting that takes several, with commas between."""
    return [item.strip() for item in (text or "").split(",") if item.strip()]


@dataclass(frozen=True, kw_only=True)
class KafkaSettings:
    """Kafka"""

    broker: str | None = setting(None, "Kafka's address, or several with commas between.", metavar="HOST:PORT")
    topic_prefix: str = setting("phylostream", "The start of every topic's name.")
    kafka_tls: bool = setting(False, "Use TLS. Giving a certificate file implies it.")
    kafka_ca_file: Path | None = setting(None, "The authority to trust, in place of the system's.")
    kafka_certificate_file: Path | None = setting(None, "A client certificate.")
    kafka_key_file: Path | None = setting(None, "Its private key.")
    kafka_mechanism: Mechanism = setting(Mechanism.PLAIN, "The SASL mechanism.", case_sensitive=False)
    kafka_username: str | None = setting(None, "Sign in with SASL as this user.")
    kafka_password: str | None = setting(None, "That user's password.", secret=True)
    kafka_token_url: str | None = setting(None, "An OAuth token endpoint, to sign in at as that user.", metavar="URL")
    kafka_token_scope: str | None = setting(None, "The scope to ask it for.")
    kafka_token_file: Path | None = setting(None, "A file that holds an OAuth token, in place of the endpoint.")

    def kafka(self) -> "Broker | None":
        from phylostream.client import Broker

        if not self.broker:
            return None
        return Broker(
            self.broker,
            topic_prefix=self.topic_prefix,
            tls=self.kafka_tls,
            ca_file=self.kafka_ca_file,
            certificate_file=self.kafka_certificate_file,
            key_file=self.kafka_key_file,
            mechanism=self.kafka_mechanism.value,
            username=self.kafka_username,
            password=self.kafka_password,
            token_url=self.kafka_token_url,
            token_scope=self.kafka_token_scope,
            token_file=self.kafka_token_file,
        )


@dataclass(frozen=True, kw_only=True)
class HttpSettings:
    """Service"""

    url: str = setting(f"http://127.0.0.1:{DEFAULT_PORT}", "A running `serve` or `monitor`.")
    token: str | None = setting(None, "Its access token, if it has any.", secret=True)


@dataclass(frozen=True, kw_only=True)
class ClientSettings(KafkaSettings, HttpSettings):
    """For the commands that talk to a broker if they are given one, and otherwise to a running service."""

    def client(self, *, ordered: bool = True) -> "Client":
        from phylostream.client import HttpClient, KafkaClient

        broker = self.kafka()
        return KafkaClient(broker, ordered=ordered) if broker else HttpClient(self.url, self.token)


@dataclass(frozen=True, kw_only=True)
class FetchSettings:
    """Fetching"""

    fetch_hosts: str | None = setting(None, "Private hosts that may be reached, with commas between.")
    contact: str | None = setting(None, "A URL or e-mail address for the User-Agent, by which sites can reach you.")
    name_server: str | None = setting(None, "DNS over HTTPS, where only a proxy leads out.", metavar="URL")

    def fetcher(self, also_allowed: Sequence[str] = (), **limits: Any) -> "Fetcher":
        from phylostream.fetching import Fetcher

        hosts = [*listed(self.fetch_hosts), *also_allowed]
        return Fetcher(hosts, contact=self.contact, name_server=self.name_server, **limits)


@dataclass(frozen=True, kw_only=True)
class StoreSettings:
    """Store"""

    data: Path = setting(Path("phylostream-data"), "The folder for the database and the files.", metavar="DIR")
    database: str | None = setting(None, "A postgresql:// URL, in place of SQLite.", secret=True, metavar="URL")
    objects: str | None = setting(
        None, "An s3://bucket/prefix for the files. The usual AWS_* variables say how to reach it.", metavar="URL"
    )

    def store(self) -> "Store":
        from phylostream.store.store import Store

        return Store.at(self.data, database=self.database, objects=self.objects)


@dataclass(frozen=True, kw_only=True)
class ClusterSettings(KafkaSettings):
    """Kafka"""

    group_prefix: str | None = setting(None, "The start of every consumer group's name; else the topic prefix.")
    create_topics: bool = setting(True, "Create the topics that are missing.")
    partitions: int | None = setting(None, "Of each new topic that can have several: 8, or 1 for `serve`.", min=1)
    replicas: int | None = setting(None, "Of each new topic: 3, or as many as there are brokers.", min=1)


@dataclass(frozen=True, kw_only=True)
class DetectorSettings:
    """Detector"""

    threshold: float | None = setting(None, "The posterior at which the detector stops probing.", min=0.5, max=1)
    densities: Path | None = setting(None, "A file from `calibrate`, in place of the shipped one.", exists=True)


@dataclass(frozen=True, kw_only=True)
class Settings(FetchSettings, DetectorSettings, ClusterSettings, StoreSettings):
    """Service"""

    host: str = setting("127.0.0.1", "The address to listen on. Any but loopback needs access tokens.")
    port: int | None = setting(
        None, f"The port to listen on: {DEFAULT_PORT}, but a worker listens only if given one.", min=0, max=65535
    )
    read_token: str | None = setting(None, "Tokens that may read and search, with commas between.", secret=True)
    publish_token: str | None = setting(None, "Tokens that may publish.", secret=True)
    correct_token: str | None = setting(None, "Tokens that may decide, take down and re-send.", secret=True)
    token_names: str | None = setting(
        None, "Who holds which token, for the log of decisions.", secret=True, metavar="NAME=TOKEN,…"
    )
    proxy_token: str | None = setting(None, "Those of the tokens that a sign-in proxy sends.", secret=True)
    user_header: str = setting("X-Forwarded-User", "The header in which that proxy names the user.")
    fetch_buckets: str | None = setting(None, "Buckets that an s3:// image_url may name, with commas between.")
    trust_list: Path | None = setting(
        None, "PEM certificates of those whose Content Credentials to trust.", exists=True
    )
    retention_days: float | None = setting(None, "Forget what was last seen longer ago. Unset, nothing expires.", min=0)
    inbox_images: int = setting(1000, "Waiting uploads beyond which HTTP answers 429.", min=1)
    inbox_megabytes: int = setting(512, "Their total size beyond which HTTP answers 429.", min=1)
    cache_megabytes: int = setting(256, "Memory for decoded images and matrices.", min=1)
    overdue_seconds: float = setting(300, "The age of unfinished work at which its worker is no longer ready.", min=1)
    log_level: str = setting("info", "debug, info, warning or error.")
