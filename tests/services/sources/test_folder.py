import asyncio
import os

import pytest

from phylostream_services.sources.folder import Folder
from tests.photos import encode, photo

JPEG = encode(photo(0))


@pytest.fixture
def inbox(tmp_path):
    (tmp_path / "inbox" / "desk").mkdir(parents=True)
    return tmp_path / "inbox"


def scan(folder, times=2):
    for _ in range(times):
        asyncio.run(folder.poll())


def test_a_file_is_published_once_even_across_restarts_and_touches(inbox, client, publisher, ledger):
    (inbox / "desk" / "a").write_bytes(JPEG)
    os.utime(inbox / "desk" / "a", (0, 1_700_000_000))
    scan(Folder(inbox, 1, publisher, ledger), 3)
    scan(Folder(inbox, 1, publisher, ledger))
    ((data, sighting),) = client.sent
    assert (data, sighting.source, sighting.published_at.timestamp()) == (JPEG, "inbox/desk/a", 1_700_000_000)
    (inbox / "desk" / "a").touch()
    scan(Folder(inbox, 1, publisher, ledger))
    assert {again.sighting_id for _, again in client.sent} == {sighting.sighting_id}


def test_a_file_is_left_alone_while_it_is_being_written(inbox, client, publisher, ledger):
    folder = Folder(inbox, 1, publisher, ledger)
    for name in (".hidden.jpg", "b.jpg.crdownload", "c.part"):
        (inbox / name).write_bytes(JPEG)
    (inbox / "a.jpg").write_bytes(JPEG[: len(JPEG) // 2])
    scan(folder, 4)
    (inbox / "a.jpg").write_bytes(JPEG)
    scan(folder, 1)
    assert not client.sent
    scan(folder, 1)
    assert [data for data, _ in client.sent] == [JPEG]


def test_other_files_and_the_service_s_own_are_passed_over(inbox, client, publisher, ledger):
    (inbox / "notes.txt").write_text("not an image")
    (inbox / "desk" / "stored").write_bytes(JPEG)
    (inbox / "z.jpg").write_bytes(JPEG)
    scan(Folder(inbox, 1, publisher, ledger, ignored=inbox / "desk"))
    assert [sighting.source for _, sighting in client.sent] == ["inbox/z.jpg"]


def test_what_a_folder_first_holds_is_an_archive_and_what_comes_later_is_not(inbox, client, publisher, ledger):
    folder = Folder(inbox, 1, publisher, ledger)
    for name in ("first.jpg", "later.jpg"):
        (inbox / name).write_bytes(JPEG)
        scan(folder)
    assert [sighting.archived for _, sighting in client.sent] == [True, None]
