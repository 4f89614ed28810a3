"""Recompute the features that an earlier release stored, and put them in the index under the existing membership.

Until an old picture is back in the index, its new copies found groups of their own. So each recomputed image is
also searched for, and takes such groups in.
"""

import time
from collections.abc import Sequence

import numpy as np
import structlog

from phylostream.curation import faults, rebuilds, rejections
from phylostream.detection.indexing import reissued
from phylostream.errors import RejectedError, UnreadableImageError
from phylostream.features.extraction import Features
from phylostream.geometry import Affine
from phylostream.stages.description import Description
from phylostream.stages.detector.stored_index import StoredIndex
from phylostream.stages.stage import MAX_ATTEMPTS
from phylostream.store import groups, images, index_log, membership, stored_features
from phylostream.store.database import Connection, OutageError
from phylostream.store.rows import ImageRow
from phylostream.store.store import Store

BATCH = 32  # images in one transaction; each makes the detector decide again on the image in its hand
COURTESY_SECONDS, COURTESY_POLL = 1.0, 0.02  # for which a batch lets arrivals go first

log = structlog.get_logger()


def reindex(store: Store, index: StoredIndex, image_ids: Sequence[str]) -> None:
    """It is safe to stop at any point, and to run twice."""
    with store.database.write() as connection:
        batch = [image for image_id in image_ids if (image := images.get(connection, image_id)) and image.group_id]
        suspects = [image for image in batch if image.attempts]
        for image in batch:
            if not image.attempts:
                images.set_attempts(connection, image.id, 1)
    for image in suspects:  # one of a batch that was never finished may have killed its worker
        _reindex_suspect(store, index, image)
    _reindex_together(store, index, [image for image in batch if not image.attempts])


def _reindex_suspect(store: Store, index: StoredIndex, image: ImageRow) -> None:
    if image.attempts >= MAX_ATTEMPTS:
        reason = f"a worker died {image.attempts} times while recomputing its features"
        return faults.report(store, UnreadableImageError(image.id, rejections.CRASHED, reason))
    with store.database.write() as connection:
        images.set_attempts(connection, image.id, image.attempts + 1)
    return _reindex_together(store, index, [image])


def _reindex_together(store: Store, index: StoredIndex, batch: Sequence[ImageRow]) -> None:
    try:
        described = {image.id: description for image in batch if (description := _describe(store, image.id))}
    except OutageError:
        with store.database.write() as connection:  # waiting for the files is no attempt on them
            for image in batch:
                images.set_attempts(connection, image.id, image.attempts)
        raise
    _let_arrivals_go_first(store)
    with store.database.write() as connection:
        blind_after = rebuilds.founded_blind_after(connection)
        saved = [image_id for image_id in described if _save(connection, image_id, described[image_id])]
        if blind_after is None:
            return
        for image_id in saved:  # so that they come round again if the search below is interrupted
            stored_features.set_current(connection, image_id, False)
    for image_id in saved:
        while _merge_with_a_blind_group(store, index, image_id, described[image_id].features, blind_after):
            pass
    with store.database.write() as connection:
        for image_id in saved:
            stored_features.set_current(connection, image_id, True)


def _describe(store: Store, image_id: str) -> Description | None:
    try:
        return Description.of(store.objects.get(image_id))
    except OutageError:
        raise
    except (UnreadableImageError, RejectedError) as error:
        code, reason = error.code, error.reason
    except Exception as error:
        log.exception("features could not be recomputed", image=image_id)
        code, reason = rejections.INTERNAL_ERROR, f"recomputing its features failed with {type(error).__name__}"
    faults.report(store, UnreadableImageError(image_id, code, reason))
    return None


def _let_arrivals_go_first(store: Store) -> None:
    deadline = time.monotonic() + COURTESY_SECONDS
    while time.monotonic() < deadline:
        with store.database.connect() as connection:
            if not images.waiting_for_detector(connection, time.time(), 1):
                return
        time.sleep(COURTESY_POLL)


def _save(connection: Connection, image_id: str, description: Description) -> bool:
    image = images.get(connection, image_id)
    if not (image and image.group_id):
        return False
    description.save(connection, image_id)
    if image.indexed:
        features = description.features
        entries = reissued(index_log.entries_of(connection, image_id), features) or features.entries
        index_log.replace(connection, [index_log.Entry(image_id, image.group_id, entries)])
    return True


def _merge_with_a_blind_group(
    store: Store, index: StoredIndex, image_id: str, features: Features, blind_after: int
) -> bool:
    """Returns whether to look again."""
    with store.database.connect() as connection:
        image = images.get(connection, image_id)
        if not (image and image.group_id) or groups.last_number(connection) <= blind_after:
            return False
    decision, sequence = index.decide(features, apart_from=image.group_id)
    if decision.group_id is None:
        return False
    to_frames = {
        other_id: np.linalg.inv(to_home) @ decision.to_frame for other_id, to_home in decision.absorbed.items()
    }
    with store.database.write() as connection:
        if index_log.last_sequence(connection) != sequence or images.get(connection, image_id) != image:
            return True
        return any(
            _merge(connection, {image.group_id: image.member.to_frame, other_id: to_frame}, blind_after)
            for other_id, to_frame in ({decision.group_id: decision.to_frame} | to_frames).items()
        )


def _merge(connection: Connection, to_frames: dict[str, Affine], blind_after: int) -> bool:
    """Of two groups, given one image's map into each, the older takes in the newer, so that old ids live on."""
    older, newer = sorted((groups.living(connection, group_id) for group_id in to_frames), key=lambda each: each.number)
    if newer.number <= blind_after or membership.are_kept_apart(connection, older.id, newer.id):
        return False
    membership.absorb(connection, older.id, newer.id, to_frames[older.id] @ np.linalg.inv(to_frames[newer.id]))
    return True
