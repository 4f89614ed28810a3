"""Log people's decisions, make sightings searchable, and give watches their owners."""

from typing import Any

import sqlalchemy as sa
from alembic import op

from phylostream import terms

revision = "0005_needs_phylostream_0_2"
down_revision = "0004_needs_phylostream_0_2"

NUMBER = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
PAGE = 5000  # sightings
SILENCE = 30 * 86_400


def upgrade() -> None:
    for table in ("images", "placements"):
        op.add_column(table, sa.Column("pinned", sa.Text()))
    _log_earlier_detaches(_decisions())
    _search()
    _traits()
    _owners()


def _decisions() -> sa.Table:
    return op.create_table(
        "decisions",
        sa.Column("number", NUMBER, primary_key=True),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("actor", sa.Text()),
        sa.Column("created_at", sa.Double()),
        sa.Column("group_id", sa.Text(), index=True),
        sa.Column("other_group_id", sa.Text(), index=True),
        sa.Column("image_id", sa.Text()),
        sa.Column("verdict", sa.Text()),
        sa.Column("undone_by", sa.BigInteger()),
        sa.Column("replaced", sa.Boolean(), nullable=False, server_default=sa.false()),
        sa.Column("detail", sa.JSON(), nullable=False),
        sa.Column("effects", sa.JSON(), nullable=False),
        sqlite_autoincrement=True,
    )


def _log_earlier_detaches(decisions: sa.Table) -> None:
    """Only the pairs that are kept apart are left of them. A detach made the younger of a pair.

    It was also kept from all that its old group was kept from. Its old group is the one that holds what its images
    were first matched to, or failing that the oldest.
    """
    ask = op.get_bind().execute
    pairs = ask(
        sa.text(
            "SELECT made.id, older.id FROM separations JOIN groups made ON made.id = separations.group_id"
            " JOIN groups older ON older.id = separations.other_id"
            " WHERE older.number < made.number ORDER BY made.number, older.number"
        )
    ).all()
    merged = ask(sa.text("SELECT id, merged_into FROM groups WHERE merged_into IS NOT NULL"))
    merges = {row.id: row.merged_into for row in merged}
    kept_from: dict[str, list[str]] = {}
    for made_id, older_id in pairs:
        kept_from.setdefault(_living(merges, made_id), []).append(_living(merges, older_id))
    anchors = sa.text(
        "SELECT anchor.group_id FROM images JOIN images anchor ON anchor.id = images.anchor_id"
        " WHERE images.group_id = :made ORDER BY images.position"
    )
    logged: set[frozenset[str]] = set()
    for made_id, older in kept_from.items():
        left_id = next((each for each in ask(anchors, {"made": made_id}).scalars().all() if each in older), older[0])
        if (pair := frozenset([left_id, made_id])) not in logged:
            logged.add(pair)
            links: dict[str, Any] = {"group_id": left_id, "other_group_id": made_id}
            ask(decisions.insert().values(kind="detach", detail=links, effects={}, **links))


def _living(merges: dict[str, str], group_id: str) -> str:
    while group_id in merges:
        group_id = merges[group_id]
    return group_id


def _search() -> None:
    table = op.create_table(
        "sighting_terms",
        sa.Column("number", NUMBER, sa.ForeignKey("sightings.number", ondelete="CASCADE"), primary_key=True),
        sa.Column("terms", sa.Text(), nullable=False),
    )
    is_sqlite = op.get_bind().dialect.name == "sqlite"
    if is_sqlite:
        for statement in (
            "CREATE VIRTUAL TABLE sighting_search USING fts5(terms, content=sighting_terms, content_rowid=number,"
            " detail=none, columnsize=0, tokenize=ascii)",
            "CREATE TRIGGER sighting_search_add AFTER INSERT ON sighting_terms BEGIN"
            " INSERT INTO sighting_search (rowid, terms) VALUES (new.number, new.terms); END",
            "CREATE TRIGGER sighting_search_drop AFTER DELETE ON sighting_terms BEGIN"
            " INSERT INTO sighting_search (sighting_search, rowid, terms) VALUES ('delete', old.number, old.terms);"
            " END",
            # SQLite follows foreign keys only on connections that ask it to.
            "CREATE TRIGGER sighting_terms_drop AFTER DELETE ON sightings BEGIN"
            " DELETE FROM sighting_terms WHERE number = old.number; END",
        ):
            op.execute(statement)
    page = sa.text(
        f"SELECT number, text, source, page_url, image_url FROM sightings WHERE number > :after ORDER BY 1 LIMIT {PAGE}"
    )
    after = 0
    while rows := op.get_bind().execute(page, {"after": after}).all():
        found = [{"number": number, "terms": " ".join(terms.of_sighting(*said))} for number, *said in rows]
        op.get_bind().execute(table.insert(), found)
        after = rows[-1].number
    if not is_sqlite:
        op.execute(
            "CREATE INDEX sighting_search ON sighting_terms USING gin (array_to_tsvector(string_to_array(terms, ' ')))"
        )


def _traits() -> None:
    """Which groups look doctored is found as their trees are rebuilt."""
    op.add_column("groups", sa.Column("returned_at", sa.Double()))
    op.add_column("groups", sa.Column("doctored", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.execute(
        "UPDATE groups SET returned_at = (SELECT max(seen_at) FROM ("
        " SELECT seen_at, seen_at - lag(seen_at) OVER (ORDER BY seen_at) AS gap"
        " FROM sightings WHERE group_id = groups.id"
        f") AS gaps WHERE gap > {SILENCE}) WHERE last_seen_at - first_seen_at > {SILENCE}"
    )
    op.create_index("groups_by_age", "groups", ["first_seen_at"])
    for name, holds in (
        ("doctored", sa.column("doctored").is_(True)),
        ("returned", sa.text("returned_at IS NOT NULL")),
    ):
        op.create_index(f"groups_{name}", "groups", ["number"], sqlite_where=holds, postgresql_where=holds)


def _owners() -> None:
    old = op.get_bind().execute(sa.text("SELECT *, '' AS actor FROM watches"))
    rows = [dict(row) for row in old.mappings()]
    op.drop_table("watches")
    watches = op.create_table(
        "watches",
        sa.Column("image_id", sa.Text(), primary_key=True),
        sa.Column("origin_id", sa.Text(), primary_key=True),
        sa.Column("actor", sa.Text(), primary_key=True),
        sa.Column("label", sa.Text()),
        sa.Column("created_at", sa.Double(), nullable=False),
    )
    op.bulk_insert(watches, rows)
    op.create_table(
        "private_photos",
        sa.Column("id", sa.Text(), primary_key=True),
        sa.Column("actor", sa.Text(), primary_key=True),
        sa.Column("label", sa.Text(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("reduced", sa.LargeBinary(), nullable=False),
    )
