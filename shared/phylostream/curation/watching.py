"""Begin and end watches, on held pictures and on photos that are not published."""

from collections.abc import Collection

from phylostream.errors import RejectedError
from phylostream.store import images, ledger, private_photos, watches
from phylostream.store.database import Connection
from phylostream.store.private_photos import PrivatePhoto
from phylostream.store.rows import State
from phylostream.store.watches import WatchRow

MOST_PRIVATE_PHOTOS = 500  # every new image is searched for among them


def watch_privately(
    connection: Connection, photo_id: str, actor: str, label: str, reduced: bytes, copy_ids: Collection[str]
) -> None:
    """`copy_ids` are held images that show the same picture."""
    if (image := images.get(connection, photo_id)) and image.state == State.REMOVED:
        raise RejectedError("removed", "this image was taken down")
    if len(private_photos.listed(connection)) >= MOST_PRIVATE_PHOTOS:
        raise RejectedError("conflict", f"at most {MOST_PRIVATE_PHOTOS} uploaded photos can be watched; stop one first")
    photo = private_photos.add(connection, photo_id, actor, label, reduced)
    for image_id in copy_ids:
        _watch_copy(connection, photo, image_id)


def watch_copies(connection: Connection, photo_ids: Collection[str], image_id: str) -> None:
    """An image has turned out to be a copy of these private photos."""
    for photo in private_photos.listed(connection) if photo_ids else []:
        if photo.id in photo_ids:
            _watch_copy(connection, photo, image_id)


def everything(connection: Connection, actor: str) -> list[WatchRow]:
    """All watches, and one actor's private photos of which no copy is held."""
    listed = watches.listed(connection)
    seen = {watch.origin_id for watch in listed if watch.actor == actor}
    photos = [photo for photo in private_photos.listed(connection) if photo.actor == actor and photo.id not in seen]
    return listed + [WatchRow(photo.id, *photo) for photo in photos]


def stop(connection: Connection, image_id: str, actor: str = "", key: str | None = None) -> None:
    """End the watch with this key. Without one, end the actor's own on this image, or else one that has no owner."""
    found = [*watches.about(connection, image_id), WatchRow(image_id, image_id, actor, None, 0)]
    if key:
        found = [watch for watch in found if watch.key == key]
    elif owned := [watch for owner in (actor, "") for watch in found[:-1] if watch.actor == owner]:
        found = owned
    else:
        found = found[-1:]
    for watch in found[:1]:
        watches.end(connection, watch)
        if private_photos.delete(connection, watch.origin_id, watch.actor):
            ledger.count_deletion(connection)


def _watch_copy(connection: Connection, photo: PrivatePhoto, image_id: str) -> None:
    if (image := images.get(connection, image_id)) and image.group_id:
        held = watches.of_group(connection, image.group_id)
        if not any((watch.origin_id, watch.actor) == (photo.id, photo.actor) for watch in held):
            watches.put(connection, WatchRow(image_id, *photo))
