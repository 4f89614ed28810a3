"""Rebuild trees from events as a subscriber would, checking each promise on the way."""

from collections.abc import Iterable
from typing import Any

from phylostream.messages import Change

Json = dict[str, Any]
Trees = dict[str, dict[str, Json]]  # group -> image -> its entry


def rebuild(events: Iterable[Json]) -> Trees:
    trees: Trees = {}
    revisions: dict[str, int] = {}
    absorbed: set[str] = set()
    for update in (event["data"] for event in events):
        group_id = update["group_id"]
        if update["revision"] <= revisions.get(group_id, 0):
            continue
        assert update["revision"] == revisions.get(group_id, 0) + 1, f"group {group_id} skipped a revision"
        assert group_id not in absorbed, f"group {group_id} had an event after its last"
        revisions[group_id] = update["revision"]
        tree = trees.setdefault(group_id, {})
        for image_id in update["removed"]:
            del tree[image_id]
        for change in map(_entry, update["changes"]):
            assert tree.get(change["id"]) != change, "an entry was sent again though it had not changed"
            tree[change["id"]] = change
        if update["merged_into"]:
            absorbed.add(group_id)
            tree.clear()
        if not update["more"]:
            assert len(tree) == update["size"]
            assert [image_id for image_id, entry in tree.items() if entry["parent"] is None] == update["roots"]
            assert all(entry["parent"] in tree for entry in tree.values() if entry["parent"])
    return {group_id: tree for group_id, tree in trees.items() if tree}


def trees_of(groups: Iterable[Json]) -> Trees:
    """The same shape, from groups as HTTP and `analyze` give them."""
    return {group["id"]: {image["id"]: _entry(image) for image in group["images"]} for group in groups}


def _entry(image: Json) -> Json:
    """An earlier release's events lack the newer fields."""
    return {
        name: image.get(name, field.get_default(call_default_factory=True))
        for name, field in Change.model_fields.items()
    }
