"""What an item of news asks of a tree, and the transaction that ends it."""

from phylostream.stages.phylogeny import outcomes
from phylostream.stages.phylogeny.outcomes import Changes, Outcome
from phylostream.stages.phylogeny.publishing import publish
from phylostream.store import groups, images, news, trees
from phylostream.store.database import Connection
from phylostream.store.rows import GroupRow


def changes_of(connection: Connection, group: GroupRow, item: news.Item) -> Changes:
    is_growing = item.position > group.position
    return Changes(
        joining=images.in_group(connection, group.id, group.position, item.position) if is_growing else [],
        departed=news.departed(connection, group.id) if isinstance(item.news, news.Departure) else set(),
        redated=images.get(connection, item.news.image_id) if isinstance(item.news, news.Redated) else None,
    )


def conclude(
    connection: Connection, group: GroupRow, what: news.News, changes: Changes, outcome: Outcome | None
) -> GroupRow:
    """Store the tree if it has changed, and publish. Returns the group's new row."""
    if outcome:
        if outcome.lineage is None and group.size:
            trees.delete_matrix(connection, group.id)
        if outcome.left:
            trees.delete_members(connection, group.id, outcome.left)
        trees.save(connection, group.id, changes.joining, outcome.growth)
        if changes.redated:
            trees.redate(connection, group.id, changes.redated)
    return publish(connection, group, what, changes, outcome)


def publish_founder(connection: Connection, group_id: str, sighted: list[news.Sighted]) -> None:
    """A new picture has no tree to work out, so it need not wait behind those that have."""
    group, joining = groups.living(connection, group_id), images.in_group(connection, group_id)
    changes, outcome = Changes(joining), outcomes.alone(joining[0].id)
    for what in sighted:
        group = conclude(connection, group, what, changes, None if group.size else outcome)
