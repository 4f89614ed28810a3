"""The image files, by their ids, in a folder or on S3."""

import contextlib
import hashlib
import os
from collections.abc import Iterable, Iterator, Sequence
from datetime import timedelta
from pathlib import Path
from urllib.parse import urlsplit

import obstore.exceptions
from obstore.store import LocalStore, S3Store

from phylostream.errors import PhylostreamError, RejectedError, UnreadableImageError
from phylostream.imaging.decoding import check_length
from phylostream.store.database import OutageError

IDENTITY = "store-id"  # the object that says which database these files belong to
PART_BYTES = 2**20  # of a file that is read at a time, so that many slow readers take little memory
LOST, DAMAGED = "file_lost", "file_damaged"


class Objects:
    """No file leaves it unless its hash is its id."""

    def __init__(self, location: Path | str) -> None:
        """`location` is a folder, or an s3://bucket/prefix that the AWS_* variables say how to reach."""
        self.location = str(location)
        self._folder = location if isinstance(location, Path) else None
        self._identity: str | None = None
        self._store: LocalStore | S3Store
        if isinstance(location, Path):
            self._store = LocalStore(location, mkdir=True)
        elif (url := urlsplit(location)).scheme == "s3" and url.hostname:
            self._store = _bucket(url.netloc, url.path.strip("/") or None)
        else:
            raise PhylostreamError("the object store must be a URL such as s3://bucket/prefix")

    def put(self, image_id: str, data: bytes) -> None:
        if self._folder:  # a volume that is not mounted would take files, and hide them when it came back
            self.check()
        self._put(_path(image_id), data)

    def get(self, image_id: str) -> bytes:
        """Raises UnreadableImageError if it is missing or damaged."""
        with self._reading(image_id):
            data = self._store.get(_path(image_id)).bytes().to_bytes()
        _check_hash(image_id, [data])
        return data

    def verify(self, image_id: str) -> None:
        """As `get`, without holding the file."""
        with self._reading(image_id):
            _check_hash(image_id, map(bytes, self._store.get(_path(image_id)).stream(PART_BYTES)))

    def parts(self, image_id: str, length: int) -> Iterator[bytes]:
        """A file, whose last part is held back unless the whole is sound."""
        digest = hashlib.sha256()
        for start in range(0, length, PART_BYTES):
            with self._reading(image_id):
                part = self._store.get_range(_path(image_id), start=start, length=PART_BYTES).to_bytes()
            digest.update(part)
            if start + PART_BYTES >= length and digest.hexdigest() != image_id:
                raise _damaged(image_id)
            yield part

    def has(self, image_id: str) -> bool:
        with _translating(), contextlib.suppress(FileNotFoundError):
            return bool(self._store.head(_path(image_id)))
        return False

    def delete(self, image_id: str) -> None:
        with _translating(), contextlib.suppress(FileNotFoundError):
            self._store.delete(_path(image_id))

    def identity(self) -> str | None:
        with _translating(), contextlib.suppress(FileNotFoundError):
            return self._store.get(IDENTITY).bytes().to_bytes().decode(errors="replace")
        return None

    def belong_to(self, identity: str) -> None:
        """From now on, a store without this identity is an outage, and not a loss of every file."""
        if self.identity() != identity:
            self._put(IDENTITY, identity.encode())
        self._identity = identity

    def check(self) -> None:
        """Raise OutageError unless the store answers, and is still the same one."""
        if self.identity() != self._identity and self._identity:
            raise OutageError(f"the object store is unavailable: {self.location} has been emptied or replaced")

    def _put(self, path: str, data: bytes) -> None:
        with _translating():
            self._store.put(path, data, use_multipart=False)
            if self._folder:  # obstore leaves it in the page cache, which a power cut would lose
                with (self._folder / path).open("rb") as file:
                    os.fsync(file.fileno())

    @contextlib.contextmanager
    def _reading(self, image_id: str) -> Iterator[None]:
        with _translating():
            try:
                yield
            except FileNotFoundError:
                self.check()
                reason = "its file is missing from the object store; publishing it again repairs that"
                raise UnreadableImageError(image_id, LOST, reason) from None


def read_reference(url: str, buckets: Sequence[str]) -> bytes:
    """The file that a publisher names with s3://bucket/key."""
    bucket, _, key = url[len("s3://") :].partition("/")
    if bucket not in buckets:
        raise RejectedError("forbidden_address", "the bucket is not among those that the operator has listed")
    with _translating():
        try:
            answer = _bucket(bucket, None).get(key)
        except (FileNotFoundError, ValueError, obstore.exceptions.PermissionDeniedError):
            raise RejectedError("fetch_failed", f"bucket {bucket} has no such file that can be read") from None
        check_length(answer.meta["size"])
        return answer.bytes().to_bytes()


def _bucket(name: str, prefix: str | None) -> S3Store:
    return S3Store(
        name,
        prefix=prefix,
        disable_bulk_delete=True,  # some S3-compatible stores have none, and files go one at a time anyway
        client_options={"allow_http": True},  # which matters only if the operator names an http:// endpoint
        retry_config={"max_retries": 2, "retry_timeout": timedelta(seconds=3)},  # callers wait and try again
    )


def _path(image_id: str) -> str:
    return f"{image_id[:2]}/{image_id}"


def _check_hash(image_id: str, parts: Iterable[bytes]) -> None:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part)
    if digest.hexdigest() != image_id:
        raise _damaged(image_id)


def _damaged(image_id: str) -> UnreadableImageError:
    return UnreadableImageError(image_id, DAMAGED, "its stored file is damaged; publishing it again repairs that")


@contextlib.contextmanager
def _translating() -> Iterator[None]:
    try:
        yield
    except (obstore.exceptions.BaseError, OSError) as error:
        cause = str(error).partition("\n")[0]
        raise OutageError(f"the object store is unavailable: {cause}") from error
