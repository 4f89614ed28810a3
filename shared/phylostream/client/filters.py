"""Choose which provenance events to follow."""

from collections.abc import Iterable

from phylostream.messages import Update


class Filter:
    """Passes the updates that meet every condition given. A chosen group is followed into any that absorbs it."""

    def __init__(self, *, groups: Iterable[str] = (), sources: Iterable[str] = (), watched: bool = False) -> None:
        self.groups = set(groups)
        self.sources = set(sources)
        self.watched = watched

    def __bool__(self) -> bool:
        return bool(self.groups or self.sources or self.watched)

    def passes(self, update: Update) -> bool:
        # A group is named after its founder. The survivor's event, in another partition, may overtake `merged_into`.
        if any(change.id in self.groups for change in update.changes):
            self.groups.add(update.group_id)
        if self.groups and update.group_id not in self.groups:
            return False
        if self.groups and update.merged_into:
            self.groups.add(update.merged_into)
        if self.sources and not (update.sighting and update.sighting.source in self.sources):
            return False
        return update.watched or not self.watched
