"""Keep what sightings and files claim, hidden sightings, the sources' health, and alerts."""

import sqlalchemy as sa
from alembic import op

revision = "0003_needs_phylostream_0_2"
down_revision = "0002_needs_phylostream_0_2"


def upgrade() -> None:
    op.add_column("sightings", sa.Column("claimed_at", sa.Double()))
    op.add_column("sightings", sa.Column("graphic", sa.Boolean()))
    op.add_column("sightings", sa.Column("archived", sa.Boolean()))
    _partial_index("sightings_graphic", "sightings", "group_id", "graphic IS NOT NULL")
    op.add_column("images", sa.Column("credentials", sa.JSON(none_as_null=True)))
    op.add_column("images", sa.Column("trust_digest", sa.Text()))
    _partial_index("images_by_trust", "images", "trust_digest", "trust_digest IS NOT NULL")
    _partial_index("inbox_urls", "inbox", "due_at", "image_id IS NULL")
    op.create_table("hidden_sightings", _key("sighting_id"))
    op.create_table(
        "source_reports",
        _key("id"),
        sa.Column("received_at", sa.Double(), nullable=False, index=True),
        sa.Column("report", sa.JSON(), nullable=False),
    )
    _add_alerts()


def _add_alerts() -> None:
    op.create_table(
        "alert_rules",
        _key("id"),
        *(
            sa.Column(name, sa.Text(), nullable=False)
            for name in ("occasion", "destination", "shown_as", "monitor_url")
        ),
        *(sa.Column(name, sa.Text()) for name in ("name", "secret", "message", "error")),
        *(sa.Column(name, sa.Double(), nullable=False) for name in ("created_at", "due_at")),
        sa.Column("delivered_at", sa.Double()),
        *(sa.Column(name, sa.BigInteger(), nullable=False, server_default="0") for name in ("after_event", "attempts")),
    )
    op.create_table(
        "alert_findings",
        _key("rule_id"),
        _key("group_id"),
        *(sa.Column(name, sa.Text(), nullable=False) for name in ("image_id", "sighting_id", "summary")),
        sa.Column("times", sa.BigInteger(), nullable=False, server_default="0"),
        *(sa.Column(name, sa.Double(), nullable=False) for name in ("due_at", "hold")),
    )
    op.create_index("alert_findings_waiting", "alert_findings", ["rule_id", "times"])
    op.create_table(
        "alert_notices",
        _key("key"),
        sa.Column("at", sa.Double(), nullable=False),
        sa.Column("level", sa.BigInteger(), nullable=False, server_default="0"),
    )


def _key(name: str) -> sa.Column[str]:
    return sa.Column(name, sa.Text(), primary_key=True)


def _partial_index(name: str, table: str, column: str, condition: str) -> None:
    op.create_index(name, table, [column], sqlite_where=sa.text(condition), postgresql_where=sa.text(condition))
