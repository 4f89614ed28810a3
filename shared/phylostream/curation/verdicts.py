"""Which verdicts and notes stand, and which bear on one copy of a picture."""

from phylostream.decisions import Decision
from phylostream.phylogeny.narration import is_sure
from phylostream.store import decision_log, trees
from phylostream.store.database import Connection
from phylostream.terms import claim_of

KINDS = ("verdict", "note")


def of_group(connection: Connection, group_id: str) -> list[Decision]:
    """Oldest first."""
    return [row.decision for row in decision_log.standing(connection, group_id, KINDS)]


def of_version(connection: Connection, group_id: str, image_id: str | None) -> list[Decision]:
    """The verdicts on the picture, on its captions, and on this version or one that it surely derives from."""
    verdicts = [row.decision for row in decision_log.standing(connection, group_id, ["verdict"])]
    line = _sure_line(connection, image_id) if any(verdict.image_id for verdict in verdicts) else set()
    return [verdict for verdict in verdicts if verdict.image_id is None or verdict.image_id in line]


def of_copy(connection: Connection, group_id: str, image_id: str, caption: str | None) -> list[Decision]:
    """The same, but for those on other captions than its own."""
    verdicts = of_version(connection, group_id, image_id)
    return [each for each in verdicts if each.caption is None or claim_of(each.caption) == claim_of(caption or "")]


def settle(connection: Connection, group_id: str) -> None:
    """Of several verdicts on one thing the latest stands, and undoing it brings back the one before."""
    given = decision_log.not_undone(connection, group_id, "verdict")
    latest = {(row.image_id, claim_of(row.detail.get("caption", ""))): row.number for row in given}
    decision_log.set_replaced(connection, group_id, "verdict", {row.number for row in given} - {*latest.values()})


def _sure_line(connection: Connection, image_id: str | None) -> set[str]:
    line: set[str] = set()
    while image_id and image_id not in line:
        line.add(image_id)
        entry = trees.entry_of(connection, image_id)
        image_id = entry.parent_id if entry and is_sure(entry.placement) else None
    return line
