"""The image files, by their ids, in a folder or on S3."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from datetime import timedelta
from pathlib import Path
from urllib.parse import urlsplit

import obstore.exceptions
from obstore.store import LocalStore, S3Store

from phylostream.errors import PhylostreamError, RejectedError
from phylostream.imaging.decoding import check_length
from phylostream.store.database import NotFoundError, OutageError


class MissingFileError(NotFoundError):
    def __init__(self, image_id: str) -> None:
        super().__init__(f"the file of image {image_id} is not held")
        self.image_id = image_id


class Objects:
    def __init__(self, location: Path | str) -> None:
        """`location` is a folder, or an s3://bucket/prefix that the AWS_* variables say how to reach."""
        self._folder = location if isinstance(location, Path) else None
        self._store: LocalStore | S3Store
        if isinstance(location, Path):
            self._store = LocalStore(location, mkdir=True)
        elif (url := urlsplit(location)).scheme == "s3" and url.hostname:
            self._store = _bucket(url.netloc, url.path.strip("/") or None)
        else:
            raise PhylostreamError("the object store must be a URL such as s3://bucket/prefix")

    def put(self, image_id: str, data: bytes) -> None:
        with _translating():
            self._store.put(_path(image_id), data, use_multipart=False)
            if self._folder:  # obstore leaves it in the page cache, which a power cut would lose
                with (self._folder / _path(image_id)).open("rb") as file:
                    os.fsync(file.fileno())

    def get(self, image_id: str) -> bytes:
        with _translating(image_id):
            return self._store.get(_path(image_id)).bytes().to_bytes()

    def get_part(self, image_id: str, start: int, length: int) -> bytes:
        with _translating(image_id):
            return self._store.get_range(_path(image_id), start=start, length=length).to_bytes()

    def delete(self, image_ids: Sequence[str]) -> None:
        for image_id in image_ids:
            with _translating(), contextlib.suppress(FileNotFoundError):
                self._store.delete(_path(image_id))

    def check(self) -> None:
        """Raise OutageError unless the store answers."""
        with _translating():
            self._store.list_with_delimiter("probe")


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
        client_options={"allow_http": True},  # which matters only if the operator names an http:// endpoint
        retry_config={"max_retries": 2, "retry_timeout": timedelta(seconds=3)},  # callers wait and try again
    )


def _path(image_id: str) -> str:
    return f"{image_id[:2]}/{image_id}"


@contextlib.contextmanager
def _translating(wanted_id: str | None = None) -> Iterator[None]:
    try:
        yield
    except (obstore.exceptions.BaseError, OSError) as error:
        if wanted_id and isinstance(error, FileNotFoundError):
            raise MissingFileError(wanted_id) from None
        cause = str(error).partition("\n")[0]
        raise OutageError(f"the object store is unavailable: {cause}") from error
