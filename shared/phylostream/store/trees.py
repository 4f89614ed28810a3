"""Each group's published tree, and the matrix behind it."""

from collections.abc import Sequence

from sqlalchemy import Connection, bindparam, select

from phylostream.phylogeny.lineage import Growth, Placement
from phylostream.store.database import upsert
from phylostream.store.rows import ImageRow, PlacementRow, select_row
from phylostream.store.tables import cells, images, nodes, placements

_SELECT = select_row(PlacementRow, placements)
_OF_GROUP = _SELECT.where(placements.c.group_id == bindparam("group")).order_by(placements.c.position)
_INSERT = placements.insert()
_UPDATE = placements.update().where(
    placements.c.group_id == bindparam("group"), placements.c.image_id == bindparam("image")
)
_MEMBER_COLUMNS = ("position", "width", "height", "to_frame", "anchor_id", "stated_at", "observed_at", "pinned")


def entries(connection: Connection, group_id: str) -> list[PlacementRow]:
    """In the order of joining."""
    return [PlacementRow._make(row) for row in connection.execute(_OF_GROUP, {"group": group_id}).all()]


def entry_of(connection: Connection, image_id: str) -> PlacementRow | None:
    """For a moment after a detach an image is in two trees, and this is its entry in the newer."""
    latest = _SELECT.where(placements.c.image_id == image_id).order_by(placements.c.position.desc())
    row = connection.execute(latest).first()
    return PlacementRow._make(row) if row else None


def matrix(connection: Connection, group_id: str) -> tuple[dict[str, bytes], dict[tuple[str, str], bytes]]:
    """Its nodes and its cells."""
    node_rows = connection.execute(select(nodes).where(nodes.c.group_id == group_id)).all()
    cell_rows = connection.execute(select(cells).where(cells.c.group_id == group_id)).all()
    return (
        {image_id: data for _, image_id, data in node_rows},
        {(parent, child): data for _, parent, child, data in cell_rows},
    )


def save(connection: Connection, group_id: str, joined: Sequence[ImageRow], growth: Growth) -> None:
    """Write what has changed in a tree. `joined` are its new members."""
    changes = {image_id: _columns(placed) for image_id, placed in growth.changes.items()}
    new = [
        {"group_id": group_id, "image_id": image.id}
        | {name: getattr(image, name) for name in _MEMBER_COLUMNS}
        | changes.pop(image.id)
        for image in joined
    ]
    changed = [{"group": group_id, "image": image_id} | columns for image_id, columns in changes.items()]
    for statement, rows in ((_INSERT, new), (_UPDATE, changed)):
        if rows:
            connection.execute(statement, rows)
    states = [{"group_id": group_id, "image_id": image_id, "data": data} for image_id, data in growth.nodes.items()]
    upsert(connection, nodes, states)
    states = [
        {"group_id": group_id, "parent_id": parent, "child_id": child, "data": data}
        for (parent, child), data in growth.cells.items()
    ]
    upsert(connection, cells, states)


def redate(connection: Connection, group_id: str, image: ImageRow) -> None:
    values = {"stated_at": image.stated_at, "pinned": image.pinned}
    connection.execute(_UPDATE, {"group": group_id, "image": image.id} | values)


def lost_in_merge(connection: Connection, absorbed_id: str, survivor_id: str) -> list[str]:
    """The images in an absorbed group's tree that left before they could follow it."""
    held = select(placements.c.image_id).where(placements.c.group_id == absorbed_id)
    members = select(images.c.id).where(images.c.group_id == survivor_id)
    return list(connection.scalars(held.where(placements.c.image_id.not_in(members))))


def delete_members(connection: Connection, group_id: str, image_ids: Sequence[str]) -> None:
    for column in (placements.c.image_id, nodes.c.image_id, cells.c.parent_id, cells.c.child_id):
        connection.execute(column.table.delete().where(column.table.c.group_id == group_id, column.in_(image_ids)))


def delete_matrix(connection: Connection, group_id: str) -> None:
    for table in (nodes, cells):
        connection.execute(table.delete().where(table.c.group_id == group_id))


def delete(connection: Connection, group_id: str) -> None:
    delete_matrix(connection, group_id)
    connection.execute(placements.delete().where(placements.c.group_id == group_id))


def _columns(placed: Placement) -> dict[str, object]:
    columns = dict(vars(placed))
    columns["parent_id"] = columns.pop("parent")
    return columns
