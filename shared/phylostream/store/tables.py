"""The SQL tables. Times are epoch seconds.

A group has two views. The detector's is `images.group_id`. The published one is `placements`, which the phylogeny
stage brings into line by working through `news`, and which is exactly what the `events` so far rebuild.
"""

from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    false,
    literal_column,
)

metadata = MetaData()


def _number() -> Column[int]:
    """A key that counts up and is never reused. Writers take turns, so it counts in commit order."""
    return Column("number", BigInteger().with_variant(Integer, "sqlite"), primary_key=True)


def _count(name: str) -> Column[int]:
    return Column(name, BigInteger, nullable=False, server_default="0")


def _member() -> list[Column[Any]]:
    """The fields of a `Member`, and its place in the order of joining."""
    return [
        Column("position", BigInteger),
        Column("width", Integer),
        Column("height", Integer),
        Column("to_frame", LargeBinary),
        Column("anchor_id", Text),
        Column("stated_at", Double),
        Column("observed_at", Double),
        Column("pinned", Text),
    ]


images = Table(
    "images",
    metadata,
    Column("id", Text, primary_key=True),
    Column("state", Text, nullable=False),
    Column("changed_at", Double, nullable=False),  # when its state or its features last changed
    _count("attempts"),  # by the detector, or to recompute its features
    Column("code", Text),  # of a rejection, or of why a held image's pixels cannot be had
    Column("reason", Text),
    Column("format", Text),
    Column("length", Integer),  # in bytes
    Column("claims", JSON(none_as_null=True)),  # EXIF, XMP and IPTC, unverified
    Column("credentials", JSON(none_as_null=True)),
    Column("trust_digest", Text),  # of the trust list that its credentials were validated against; null with none
    Column("codebook", Text),  # its features and index entries can be compared only with those of the same one
    Column("group_id", Text),
    Column("indexed", Boolean, nullable=False, default=False),
    *_member(),
    Index("images_by_group", "group_id", "position"),
    Index("images_by_state", "state", "changed_at"),
    Index("images_by_codebook", "state", "codebook"),
)
HAS_CODE = images.c.code.is_not(None)
Index("images_with_faults", images.c.id, sqlite_where=HAS_CODE, postgresql_where=HAS_CODE)
HAS_CREDENTIALS = images.c.trust_digest.is_not(None)
Index("images_by_trust", images.c.trust_digest, sqlite_where=HAS_CREDENTIALS, postgresql_where=HAS_CREDENTIALS)

features = Table(
    "features",
    metadata,
    Column("image_id", Text, primary_key=True),
    Column("model", Text, nullable=False, index=True),
    Column("data", LargeBinary, nullable=False),
)

sightings = Table(
    "sightings",
    metadata,
    _number(),
    Column("sighting_id", Text, nullable=False, unique=True),
    Column("image_id", Text, nullable=False, index=True),
    Column("group_id", Text),  # null until its event is published, and while it is hidden
    _count("attempts"),  # by the feature stage
    Column("seen_at", Double, nullable=False),  # published_at if that is known and not in the future, else observed_at
    Column("observed_at", Double, nullable=False),
    Column("published_at", Double),
    Column("source", Text),
    Column("page_url", Text),
    Column("image_url", Text),
    Column("text", Text),
    Column("claimed_at", Double),
    Column("graphic", Boolean),  # true or null, as is the next
    Column("archived", Boolean),
    Index("sightings_by_group", "group_id", "seen_at", "source"),
    Index("sightings_by_source", "source", "seen_at", "group_id"),
    Index("sightings_by_group_and_source", "group_id", "source"),
    Index("sightings_by_time", "seen_at", "group_id", "source"),
    sqlite_autoincrement=True,
)
IS_GRAPHIC = sightings.c.graphic.is_not(None)
Index("sightings_graphic", sightings.c.group_id, sqlite_where=IS_GRAPHIC, postgresql_where=IS_GRAPHIC)

# What a sighting is found by. The migration that made it also made each database's own full-text index over it.
sighting_terms = Table(
    "sighting_terms",
    metadata,
    Column(
        "number",
        BigInteger().with_variant(Integer, "sqlite"),
        ForeignKey(sightings.c.number, ondelete="CASCADE"),
        primary_key=True,
    ),
    Column("terms", Text, nullable=False),
)

hidden_sightings = Table("hidden_sightings", metadata, Column("sighting_id", Text, primary_key=True))

# Removed sightings, by the hash of their ids, so that a redelivery cannot bring one back.
withdrawals = Table("withdrawals", metadata, Column("digest", Text, primary_key=True))

groups = Table(
    "groups",
    metadata,
    _number(),
    Column("id", Text, nullable=False, unique=True),
    _count("member_count"),  # the detector's view; all that follows is the published one
    _count("revision"),
    _count("tree_revision"),  # the last revision that changed the tree
    _count("position"),  # of the last image to be placed
    _count("size"),  # 0 before the first event, and once it is absorbed or emptied
    Column("root_id", Text),
    Column("merged_into", Text),
    _count("sighting_count"),
    _count("source_count"),
    Column("first_seen_at", Double),
    Column("last_seen_at", Double),
    Column("returned_at", Double),  # the end of its latest long silence
    Column("doctored", Boolean, nullable=False, server_default=false()),
    Column("model", Text),  # that made its matrix
    Column("active_at", Double),  # when a sighting of it last arrived, by our clock
    Index("groups_by_time", "last_seen_at"),
    Index("groups_by_age", "first_seen_at"),
    Index("groups_by_sightings", "sighting_count", "last_seen_at"),
    sqlite_autoincrement=True,
)
HAS_EDGES = groups.c.size > literal_column("1")  # written out, or SQLite would not see that the index applies
Index("groups_by_model", groups.c.model, sqlite_where=HAS_EDGES, postgresql_where=HAS_EDGES)
HAS_MEMBERS = groups.c.member_count > literal_column("0")
Index("groups_by_activity", groups.c.active_at, sqlite_where=HAS_MEMBERS, postgresql_where=HAS_MEMBERS)
IS_DOCTORED = groups.c.doctored.is_(True)
Index("groups_doctored", groups.c.number, sqlite_where=IS_DOCTORED, postgresql_where=IS_DOCTORED)
HAS_RETURNED = groups.c.returned_at.is_not(None)
Index("groups_returned", groups.c.number, sqlite_where=HAS_RETURNED, postgresql_where=HAS_RETURNED)

watches = Table(
    "watches",
    metadata,
    Column("image_id", Text, primary_key=True),
    Column("origin_id", Text, primary_key=True),
    Column("actor", Text, primary_key=True),  # empty if it has no name, here and below
    Column("label", Text),
    Column("created_at", Double, nullable=False),
)

private_photos = Table(
    "private_photos",
    metadata,
    Column("id", Text, primary_key=True),
    Column("actor", Text, primary_key=True),
    Column("label", Text, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("reduced", LargeBinary, nullable=False),
)

decisions = Table(
    "decisions",
    metadata,
    _number(),
    Column("kind", Text, nullable=False),
    Column("actor", Text),
    Column("created_at", Double),
    Column("group_id", Text, index=True),
    Column("other_group_id", Text, index=True),
    Column("image_id", Text),
    Column("verdict", Text),
    Column("undone_by", BigInteger),
    Column("replaced", Boolean, nullable=False, server_default=false()),  # by a later verdict on the same thing
    Column("detail", JSON, nullable=False),
    Column("effects", JSON, nullable=False),
    sqlite_autoincrement=True,
)
STANDS = decisions.c.undone_by.is_(None) & ~decisions.c.replaced

# Pairs of groups that a detach forbids to merge, each both ways round.
separations = Table(
    "separations",
    metadata,
    Column("group_id", Text, primary_key=True),
    Column("other_id", Text, primary_key=True),
)

index_log = Table(
    "index_log",
    metadata,
    Column("sequence", BigInteger().with_variant(Integer, "sqlite"), primary_key=True, autoincrement=False),
    Column("image_id", Text, nullable=False, index=True),
    Column("group_id", Text),  # null: the image is gone
    Column("entries", LargeBinary, nullable=False),
)

news = Table(
    "news",
    metadata,
    _number(),
    Column("group_id", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("image_id", Text),
    Column("sighting_id", Text),
    _count("position"),  # the group's images up to this one are to be placed first
    Column("detail", JSON(none_as_null=True)),
    _count("attempts"),  # by the phylogeny stage
    Index("news_by_group", "group_id", "number"),
    Index("news_by_kind", "kind", "group_id"),
    sqlite_autoincrement=True,
)

placements = Table(
    "placements",
    metadata,
    Column("group_id", Text, primary_key=True),
    Column("image_id", Text, primary_key=True, index=True),
    *_member(),
    Column("parent_id", Text),
    Column("confidence", Double),
    Column("edits", JSON(none_as_null=True)),
    Column("no_ancestor_held", Double),
    Column("donors", JSON(none_as_null=True)),
)

# The fields of a `Donation`, and what a person has ruled on it.
donations = Table(
    "donations",
    metadata,
    Column("image_id", Text, primary_key=True),
    Column("donor_id", Text, primary_key=True, index=True),
    Column("confidence", Double, nullable=False),
    Column("box", JSON, nullable=False),
    Column("donor_box", JSON, nullable=False),
    Column("to_donor", LargeBinary, nullable=False),
    Column("seconds", Double),
    Column("ruling", Text),
)

nodes = Table(
    "nodes",
    metadata,
    Column("group_id", Text, primary_key=True),
    Column("image_id", Text, primary_key=True),
    Column("data", LargeBinary, nullable=False),
)

cells = Table(
    "cells",
    metadata,
    Column("group_id", Text, primary_key=True),
    Column("parent_id", Text, primary_key=True),
    Column("child_id", Text, primary_key=True),
    Column("data", LargeBinary, nullable=False),
)

events = Table(
    "events",
    metadata,
    _number(),
    Column("group_id", Text, nullable=False),
    Column("sighting_id", Text, index=True),  # of the sighting in the body, which a correction must find
    Column("image_id", Text, index=True),  # of the removed sighting whose id is in the body, likewise
    Column("created_at", Double, nullable=False),
    Column("body", Text, nullable=False),
    sqlite_autoincrement=True,
)

dead_letters = Table(
    "dead_letters",
    metadata,
    _number(),
    Column("digest", Text, nullable=False, unique=True),  # tells a redelivery from a new failure
    Column("sighting_id", Text, index=True),
    Column("image_id", Text, index=True),
    Column("image_url", Text),  # as given, with any credentials, for sending it again
    Column("created_at", Double, nullable=False),
    Column("body", Text, nullable=False),
    sqlite_autoincrement=True,
)

inbox = Table(
    "inbox",
    metadata,
    _number(),
    Column("sighting_id", Text, nullable=False, unique=True),
    Column("image_id", Text, index=True),  # null until its URL is fetched
    Column("upload", Text),  # the key of its file's parts
    _count("length"),
    Column("lane", Text, nullable=False),  # uploads in one lane keep their order; for a URL, its host
    Column("due_at", Double, nullable=False),
    _count("attempts"),
    Column("sighting", JSON, nullable=False),
    Column("record", JSON(none_as_null=True)),
    sqlite_autoincrement=True,
)
IS_FILE = inbox.c.image_id.is_not(None)
# A topic can bring a million URLs at once, and the files must be found among them many times a second.
Index("inbox_files", inbox.c.number, inbox.c.length, sqlite_where=IS_FILE, postgresql_where=IS_FILE)
Index("inbox_urls", inbox.c.due_at, sqlite_where=~IS_FILE, postgresql_where=~IS_FILE)

upload_parts = Table(
    "upload_parts",
    metadata,
    Column("upload", Text, primary_key=True),
    Column("start", Integer, primary_key=True),
    Column("data", LargeBinary, nullable=False),
)

loose_uploads = Table(
    "loose_uploads",
    metadata,
    Column("upload", Text, primary_key=True),
    Column("keep_until", Double, nullable=False),
)

trash = Table(
    "trash",
    metadata,
    Column("image_id", Text, primary_key=True),
    Column("claimed_at", Double),  # when a process began to delete its file
)

source_reports = Table(
    "source_reports",
    metadata,
    Column("id", Text, primary_key=True),
    Column("received_at", Double, nullable=False, index=True),
    Column("report", JSON, nullable=False),
)

alert_rules = Table(
    "alert_rules",
    metadata,
    Column("id", Text, primary_key=True),
    *(Column(name, Text, nullable=False) for name in ("occasion", "destination", "shown_as", "monitor_url")),
    *(Column(name, Text) for name in ("name", "secret", "message", "error")),
    *(Column(name, Double, nullable=False) for name in ("created_at", "due_at")),
    Column("delivered_at", Double),
    _count("after_event"),
    _count("attempts"),
)

alert_findings = Table(
    "alert_findings",
    metadata,
    Column("rule_id", Text, primary_key=True),
    Column("group_id", Text, primary_key=True),
    *(Column(name, Text, nullable=False) for name in ("image_id", "sighting_id", "summary")),
    _count("times"),
    *(Column(name, Double, nullable=False) for name in ("due_at", "hold")),
    Index("alert_findings_waiting", "rule_id", "times"),
)

alert_notices = Table(
    "alert_notices",
    metadata,
    Column("key", Text, primary_key=True),
    Column("at", Double, nullable=False),
    _count("level"),
)

marks = Table("marks", metadata, Column("name", Text, primary_key=True), _count("value"))

facts = Table("facts", metadata, Column("name", Text, primary_key=True), Column("value", JSON, nullable=False))

# Which process does each job that one process is enough for.
leases = Table(
    "leases",
    metadata,
    Column("name", Text, primary_key=True),
    Column("holder", Text, nullable=False),
    Column("expires_at", Double, nullable=False),
)
