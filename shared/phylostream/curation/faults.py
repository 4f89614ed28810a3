"""Stored images whose pixels cannot be had: report them, touch nothing else, and notice when they are sound again."""

from collections.abc import Iterator

import structlog

from phylostream.errors import RejectedError, UnreadableImageError
from phylostream.store import images, news, outbox, trash
from phylostream.store.database import Connection
from phylostream.store.objects import DAMAGED, LOST
from phylostream.store.store import Store

OF_THE_FILE = (LOST, DAMAGED)  # any other fault is of the code that met the image
PAGE = 200  # images

log = structlog.get_logger()


def read_file(store: Store, image_id: str) -> bytes:
    """A held image's file. Raises UnreadableImageError, having reported it."""
    try:
        return store.objects.get(image_id)
    except UnreadableImageError as error:
        report(store, error)
        raise


def read_for_pixels(store: Store, image_id: str) -> bytes:
    """As `read_file`, but one that has crashed a worker is not handed to another."""
    with store.database.connect() as connection:
        image = images.get(connection, image_id)
    if image and image.code and image.code not in OF_THE_FILE:
        raise UnreadableImageError(image_id, image.code, image.reason or "")
    return read_file(store, image_id)


def report(store: Store, error: UnreadableImageError) -> None:
    with store.database.connect() as connection:
        if not _is_news(connection, error):
            return
    with store.database.write() as connection:
        if _is_news(connection, error):
            log.error("a stored image cannot be read", image=error.image_id, code=error.code, reason=error.reason)
            images.set_fault(connection, error.image_id, error.code, error.reason)
            outbox.add_dead_letter(
                connection, "store", RejectedError(error.code, error.reason), image_id=error.image_id
            )


def clear(connection: Connection, image_id: str) -> None:
    """Forget an image's fault, and have its tree worked out again with its pixels."""
    outbox.delete_fault_reports(connection, image_id)
    if (image := images.get(connection, image_id)) and image.has_file:
        images.set_fault(connection, image_id, None, None)
        if image.group_id:
            news.announce(connection, image.group_id, news.Repaired())


def repair(store: Store, image_id: str, data: bytes, known_fault: str | None) -> None:
    """Given the bytes of a held image, store them again unless its file is sound."""
    try:
        store.objects.verify(image_id)
    except UnreadableImageError:
        store.objects.put(image_id, data)
        log.warning("repaired a stored file", image=image_id)
    else:
        if known_fault not in OF_THE_FILE:
            return
    with store.database.write() as connection:
        _clear_file_fault(connection, image_id)


def check(store: Store, image_id: str, known_fault: str | None) -> UnreadableImageError | None:
    """Read a file, and report it or clear it."""
    try:
        store.objects.verify(image_id)
    except UnreadableImageError as error:
        report(store, error)
        return error
    if known_fault in OF_THE_FILE:
        with store.database.write() as connection:
            _clear_file_fault(connection, image_id)
    return None


def recheck(store: Store, after: str) -> str:
    """Look again at some reported files, which a restore may have put back. Returns where to go on from."""
    with store.database.connect() as connection:
        page = images.faulty(connection, after, PAGE)
    for image in page:
        if image.code in OF_THE_FILE:
            check(store, image.id, image.code)
    return page[-1].id if len(page) == PAGE else ""


def check_all(store: Store) -> Iterator[UnreadableImageError | None]:
    """What is wrong with each held file, if anything."""
    after = ""
    while True:
        with store.database.connect() as connection:
            page = images.with_files(connection, after, PAGE)
        if not page:
            return
        yield from (check(store, image.id, image.code) for image in page)
        after = page[-1].id


def _is_news(connection: Connection, error: UnreadableImageError) -> bool:
    """It is not if the image was removed meanwhile, or has a fault already."""
    image = images.get(connection, error.image_id)
    return bool(image and image.has_file and not image.code)


def _clear_file_fault(connection: Connection, image_id: str) -> None:
    image = images.get(connection, image_id)
    if not (image and image.has_file):  # it was removed meanwhile, perhaps just before its file was stored
        trash.add(connection, [image_id])
    elif image.code in OF_THE_FILE:
        clear(connection, image_id)
