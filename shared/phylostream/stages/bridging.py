"""Lay one group over another, so that a person can join two that the detector keeps apart."""

from phylostream.curation.deciding import Bridge
from phylostream.errors import RejectedError
from phylostream.geometry import resizing
from phylostream.stages.detector.stored_index import StoredIndex
from phylostream.store import images, stored_features
from phylostream.store.store import Store

TRIES = 8  # images of the one that are searched for in the other


def find_bridge(store: Store, index: StoredIndex, source_group: str, target_group: str) -> Bridge:
    """If no two images match, their first ones are taken to show the same frame, and the tree doubts that edge."""
    with store.database.connect() as connection:
        sources, targets = (images.in_group(connection, group_id) for group_id in (source_group, target_group))
    if not (sources and targets):
        raise RejectedError("conflict", "no version of one of the two pictures is left")
    for image in sources[:TRIES]:
        with store.database.connect() as connection:
            features = stored_features.get(connection, image.id)
        for match in index.decide(features, apart_from=source_group)[0].matches if features else []:
            if match.group_id == target_group:
                return Bridge(image.id, match.image_id, match.to_match)
    return Bridge(sources[0].id, targets[0].id, resizing(sources[0].member.size, targets[0].member.size))
