"""Name what made the derived data, keep watches and uploads apart from images, and hide secrets in sightings' ids."""

import time
from typing import Any

import orjson
import sqlalchemy as sa
from alembic import op

from phylostream.redaction import stored_id

revision = "0002_needs_phylostream_0_2"  # release 0.1 knows nothing of newer stores, but quotes this as it fails
down_revision = "0001"

FIRST_CODEBOOK = "7a9f4f6ee6bb"  # of every feature that release 0.1 stored


def upgrade() -> None:
    _name_models()
    _add_times()
    _free_watches()
    _free_uploads()
    _name_the_fields_of_news()
    _hide_secrets()
    op.add_column("placements", sa.Column("no_ancestor_held", sa.Double()))
    op.add_column("trash", sa.Column("claimed_at", sa.Double()))
    _partial_index("images_with_faults", "images", "id", "code IS NOT NULL")


def _name_models() -> None:
    op.add_column("images", sa.Column("codebook", sa.Text()))
    op.execute(f"UPDATE images SET codebook = '{FIRST_CODEBOOK}' WHERE state IN ('extracted', 'grouped')")
    op.create_index("images_by_codebook", "images", ["state", "codebook"])
    op.create_index("ix_features_model", "features", ["model"])
    _partial_index("groups_by_model", "groups", "model", "size > 1")
    facts = op.create_table(
        "facts", sa.Column("name", sa.Text(), primary_key=True), sa.Column("value", sa.JSON(), nullable=False)
    )
    if last_change := op.get_bind().scalar(sa.text("SELECT max(changed_at) FROM images")):
        known = {"release": {"codebook": FIRST_CODEBOOK}, "clock": {"last": min(last_change, time.time())}}
        op.bulk_insert(facts, [{"name": name, "value": value} for name, value in known.items()])


def _add_times() -> None:
    for table, key in (("images", "id"), ("placements", "image_id")):
        op.add_column(table, sa.Column("observed_at", sa.Double()))
        own = f"FROM sightings WHERE sightings.image_id = {table}.{key}"
        op.execute(
            f"UPDATE {table} SET stated_at = (SELECT min(published_at) {own}),"
            f" observed_at = (SELECT min(sightings.observed_at) {own})"
        )
    op.add_column("groups", sa.Column("active_at", sa.Double()))
    op.execute("UPDATE groups SET active_at = (SELECT max(changed_at) FROM images WHERE images.group_id = groups.id)")
    _partial_index("groups_by_activity", "groups", "active_at", "member_count > 0")


def _free_watches() -> None:
    old = op.get_bind().execute(sa.text("SELECT image_id, image_id AS origin_id, label, created_at FROM watches"))
    rows = [dict(row) for row in old.mappings()]
    op.drop_table("watches")
    watches = op.create_table(
        "watches",
        sa.Column("image_id", sa.Text(), primary_key=True),
        sa.Column("origin_id", sa.Text(), primary_key=True),
        sa.Column("label", sa.Text()),
        sa.Column("created_at", sa.Double(), nullable=False),
    )
    op.bulk_insert(watches, rows)


def _free_uploads() -> None:
    op.create_table(
        "upload_parts",
        sa.Column("upload", sa.Text(), primary_key=True),
        sa.Column("start", sa.Integer(), primary_key=True),
        sa.Column("data", sa.LargeBinary(), nullable=False),
    )
    op.create_table(
        "loose_uploads",
        sa.Column("upload", sa.Text(), primary_key=True),
        sa.Column("keep_until", sa.Double(), nullable=False),
    )
    op.add_column("inbox", sa.Column("upload", sa.Text()))
    op.execute("UPDATE inbox SET upload = CAST(number AS TEXT) WHERE image_id IS NOT NULL")
    op.execute("INSERT INTO upload_parts SELECT CAST(inbox_number AS TEXT), start, data FROM inbox_parts")
    op.drop_table("inbox_parts")


def _name_the_fields_of_news() -> None:
    names = {"sighted": "detection", "absorbed": "absorbed_id", "removed": "image_ids", "detached": "image_ids"}
    news = sa.table("news", sa.column("number"), sa.column("kind"), sa.column("detail", sa.JSON))
    for number, kind, detail in op.get_bind().execute(sa.select(news)).all():
        op.execute(news.update().where(news.c.number == number).values(detail={names[kind]: detail} if detail else {}))
    op.drop_column("news", "suspect_id")


def _hide_secrets() -> None:
    op.add_column("events", sa.Column("image_id", sa.Text()))
    op.create_index("ix_events_image_id", "events", ["image_id"])
    for name in ("sightings", "news", "inbox", "dead_letters", "events"):
        table = sa.Table(name, sa.MetaData(), autoload_with=op.get_bind())
        suspect = table.c.sighting_id.like("%=%") | table.c.sighting_id.like("%://%@%")
        if name == "events":
            suspect |= table.c.body.like('%"removed_sighting_id":"%')
        for number in op.get_bind().scalars(sa.select(table.c.number).where(suspect)).all():
            this = table.c.number == number
            row = op.get_bind().execute(sa.select(table).where(this)).mappings().one()
            op.get_bind().execute(table.update().where(this).values(_with_stored_ids(dict(row))))


def _with_stored_ids(row: dict[str, Any]) -> dict[str, Any]:
    hidden = row["sighting_id"] and stored_id(row["sighting_id"])
    values = {"sighting_id": hidden}
    if "sighting" in row:
        values["sighting"] = row["sighting"] | {"sighting_id": hidden}
    if "body" in row:
        body = orjson.loads(row["body"])
        subject = body.get("data", body)
        if subject["sighting"]:
            subject["sighting"]["sighting_id"] = hidden
        if removed := subject.get("removed_sighting_id"):
            subject["removed_sighting_id"] = stored_id(removed)
            values["image_id"] = subject["image_id"] or next(iter(subject["removed"]), None)
        values["body"] = orjson.dumps(body).decode()
    return values


def _partial_index(name: str, table: str, column: str, condition: str) -> None:
    op.create_index(name, table, [column], sqlite_where=sa.text(condition), postgresql_where=sa.text(condition))
