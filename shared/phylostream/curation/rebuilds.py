"""What an earlier release's models made, and has yet to be recomputed from the stored files."""

from typing import NamedTuple

from phylostream.phylogeny.lineage import MODEL
from phylostream.store import groups, ledger, news, stored_features
from phylostream.store.database import Connection

FAILED = f"failed-{MODEL}"  # in place of a group's model, if this release could not work its tree out
TREES_AT_ONCE = 8  # waiting for the phylogeny stage; more would hold up arrivals


class Progress(NamedTuple):
    features: int  # images whose features are still to be recomputed
    trees: int
    failed_trees: int


def progress(connection: Connection) -> Progress:
    trees = groups.count_made_by_others(connection, [MODEL, FAILED])
    return Progress(stored_features.count_outdated(connection), trees, groups.count_made_by(connection, FAILED))


def has_outdated_trees(connection: Connection) -> bool:
    return bool(groups.made_by_others(connection, [MODEL, FAILED], 1))


def trees_to_announce(connection: Connection) -> list[str]:
    waiting = news.groups_being_rebuilt(connection)
    outdated = groups.made_by_others(connection, [MODEL, FAILED], TREES_AT_ONCE + len(waiting))
    return [group_id for group_id in outdated if group_id not in waiting][: max(0, TREES_AT_ONCE - len(waiting))]


def announce_trees(connection: Connection) -> None:
    for group_id in trees_to_announce(connection):
        news.announce(connection, group_id, news.Outdated())


def founded_blind_after(connection: Connection) -> int | None:
    """Groups numbered above this were founded while old pictures could not be found, and may be copies of those."""
    return ledger.fact(connection, "blind").get("after_group")


def end_blindness(connection: Connection) -> None:
    """It goes on while a file is unreadable, since that image is indexed once it is repaired."""
    if not stored_features.count_searchable(connection)[1]:
        ledger.set_fact(connection, "blind", {})
