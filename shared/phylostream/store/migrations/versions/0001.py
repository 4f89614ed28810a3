"""Create the tables."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "cells",
        sa.Column("group_id", sa.Text(), nullable=False),
        sa.Column("parent_id", sa.Text(), nullable=False),
        sa.Column("child_id", sa.Text(), nullable=False),
        sa.Column("data", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("group_id", "parent_id", "child_id"),
    )
    op.create_table(
        "dead_letters",
        sa.Column("number", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("sighting_id", sa.Text()),
        sa.Column("image_id", sa.Text()),
        sa.Column("image_url", sa.Text()),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("body", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("number"),
        sa.UniqueConstraint("digest"),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_dead_letters_image_id"), "dead_letters", ["image_id"])
    op.create_index(op.f("ix_dead_letters_sighting_id"), "dead_letters", ["sighting_id"])
    op.create_table(
        "events",
        sa.Column("number", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("group_id", sa.Text(), nullable=False),
        sa.Column("sighting_id", sa.Text()),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("body", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("number"),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_events_sighting_id"), "events", ["sighting_id"])
    op.create_table(
        "features",
        sa.Column("image_id", sa.Text(), nullable=False),
        sa.Column("model", sa.Text(), nullable=False),
        sa.Column("data", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("image_id"),
    )
    op.create_table(
        "groups",
        sa.Column("number", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("member_count", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("revision", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("tree_revision", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("position", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("size", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("root_id", sa.Text()),
        sa.Column("merged_into", sa.Text()),
        sa.Column("sighting_count", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("source_count", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("first_seen_at", sa.Double()),
        sa.Column("last_seen_at", sa.Double()),
        sa.Column("model", sa.Text()),
        sa.PrimaryKeyConstraint("number"),
        sa.UniqueConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index("groups_by_sightings", "groups", ["sighting_count", "last_seen_at"])
    op.create_index("groups_by_time", "groups", ["last_seen_at"])
    op.create_table(
        "images",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("changed_at", sa.Double(), nullable=False),
        sa.Column("attempts", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("code", sa.Text()),
        sa.Column("reason", sa.Text()),
        sa.Column("format", sa.Text()),
        sa.Column("length", sa.Integer()),
        sa.Column("claims", sa.JSON(none_as_null=True)),
        sa.Column("group_id", sa.Text()),
        sa.Column("indexed", sa.Boolean(), nullable=False),
        sa.Column("position", sa.BigInteger()),
        sa.Column("width", sa.Integer()),
        sa.Column("height", sa.Integer()),
        sa.Column("to_frame", sa.LargeBinary()),
        sa.Column("anchor_id", sa.Text()),
        sa.Column("stated_at", sa.Double()),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("images_by_group", "images", ["group_id", "position"])
    op.create_index("images_by_state", "images", ["state", "changed_at"])
    op.create_table(
        "inbox",
        sa.Column("number", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("sighting_id", sa.Text(), nullable=False),
        sa.Column("image_id", sa.Text()),
        sa.Column("length", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("lane", sa.Text(), nullable=False),
        sa.Column("due_at", sa.Double(), nullable=False),
        sa.Column("attempts", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("sighting", sa.JSON(), nullable=False),
        sa.Column("record", sa.JSON(none_as_null=True)),
        sa.PrimaryKeyConstraint("number"),
        sa.UniqueConstraint("sighting_id"),
        sqlite_autoincrement=True,
    )
    op.create_index(
        "inbox_files",
        "inbox",
        ["number", "length"],
        sqlite_where=sa.text("image_id IS NOT NULL"),
        postgresql_where=sa.text("image_id IS NOT NULL"),
    )
    op.create_index(op.f("ix_inbox_image_id"), "inbox", ["image_id"])
    op.create_table(
        "inbox_parts",
        sa.Column("inbox_number", sa.BigInteger(), nullable=False),
        sa.Column("start", sa.Integer(), nullable=False),
        sa.Column("data", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(["inbox_number"], ["inbox.number"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("inbox_number", "start"),
    )
    op.create_table(
        "index_log",
        sa.Column(
            "sequence", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), autoincrement=False, nullable=False
        ),
        sa.Column("image_id", sa.Text(), nullable=False),
        sa.Column("group_id", sa.Text()),
        sa.Column("entries", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("sequence"),
    )
    op.create_index(op.f("ix_index_log_image_id"), "index_log", ["image_id"])
    op.create_table(
        "leases",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("holder", sa.Text(), nullable=False),
        sa.Column("expires_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "marks",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("value", sa.BigInteger(), server_default="0", nullable=False),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "news",
        sa.Column("number", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("group_id", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("image_id", sa.Text()),
        sa.Column("sighting_id", sa.Text()),
        sa.Column("position", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("detail", sa.JSON(none_as_null=True)),
        sa.Column("attempts", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("suspect_id", sa.Text()),
        sa.PrimaryKeyConstraint("number"),
        sqlite_autoincrement=True,
    )
    op.create_index("news_by_group", "news", ["group_id", "number"])
    op.create_index("news_by_kind", "news", ["kind", "group_id"])
    op.create_table(
        "nodes",
        sa.Column("group_id", sa.Text(), nullable=False),
        sa.Column("image_id", sa.Text(), nullable=False),
        sa.Column("data", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("group_id", "image_id"),
    )
    op.create_table(
        "placements",
        sa.Column("group_id", sa.Text(), nullable=False),
        sa.Column("image_id", sa.Text(), nullable=False),
        sa.Column("position", sa.BigInteger()),
        sa.Column("width", sa.Integer()),
        sa.Column("height", sa.Integer()),
        sa.Column("to_frame", sa.LargeBinary()),
        sa.Column("anchor_id", sa.Text()),
        sa.Column("stated_at", sa.Double()),
        sa.Column("parent_id", sa.Text()),
        sa.Column("confidence", sa.Double()),
        sa.Column("edits", sa.JSON(none_as_null=True)),
        sa.PrimaryKeyConstraint("group_id", "image_id"),
    )
    op.create_index(op.f("ix_placements_image_id"), "placements", ["image_id"])
    op.create_table(
        "separations",
        sa.Column("group_id", sa.Text(), nullable=False),
        sa.Column("other_id", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("group_id", "other_id"),
    )
    op.create_table(
        "sightings",
        sa.Column("number", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("sighting_id", sa.Text(), nullable=False),
        sa.Column("image_id", sa.Text(), nullable=False),
        sa.Column("group_id", sa.Text()),
        sa.Column("attempts", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("seen_at", sa.Double(), nullable=False),
        sa.Column("observed_at", sa.Double(), nullable=False),
        sa.Column("published_at", sa.Double()),
        sa.Column("source", sa.Text()),
        sa.Column("page_url", sa.Text()),
        sa.Column("image_url", sa.Text()),
        sa.Column("text", sa.Text()),
        sa.PrimaryKeyConstraint("number"),
        sa.UniqueConstraint("sighting_id"),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_sightings_image_id"), "sightings", ["image_id"])
    op.create_index("sightings_by_group", "sightings", ["group_id", "seen_at", "source"])
    op.create_index("sightings_by_group_and_source", "sightings", ["group_id", "source"])
    op.create_index("sightings_by_source", "sightings", ["source", "seen_at", "group_id"])
    op.create_index("sightings_by_time", "sightings", ["seen_at", "group_id", "source"])
    op.create_table("trash", sa.Column("image_id", sa.Text(), nullable=False), sa.PrimaryKeyConstraint("image_id"))
    op.create_table(
        "watches",
        sa.Column("image_id", sa.Text(), nullable=False),
        sa.Column("label", sa.Text()),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("image_id"),
    )
    op.create_table("withdrawals", sa.Column("digest", sa.Text(), nullable=False), sa.PrimaryKeyConstraint("digest"))
