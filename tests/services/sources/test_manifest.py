import csv
import io

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from phylostream.errors import PhylostreamError
from phylostream_services.sources.manifest import read_manifest

CLEAN = """file,source,page_url,text,published_at
photos/a.jpg,Le Café,https://cafe.example/1,"Rain, then ""sun"" again",2024-03-01 12:00
https://cdn.example/b.jpg,Post,,,2024-03-25
"""


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "manifest.csv").write_bytes(text.encode(encoding))
        return read_manifest(tmp_path / "manifest.csv")

    return read


def rewritten(delimiter):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(csv.reader(io.StringIO(CLEAN)))
    return text.getvalue()


def test_each_row_is_a_sighting_of_a_file_beside_the_manifest_or_of_a_url(read, tmp_path):
    (file, first), (nothing, second) = read(CLEAN)
    assert (file, first.source, first.text) == (tmp_path / "photos/a.jpg", "Le Café", 'Rain, then "sun" again')
    assert (first.page_url, first.published_at.isoformat()) == ("https://cafe.example/1", "2024-03-01T12:00:00+00:00")
    assert (nothing, second.image_url, second.text) == (None, "https://cdn.example/b.jpg", None)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (CLEAN.replace("\n", "\r\n"), "utf-8-sig"),
        (CLEAN.replace("\n", "\r"), "utf-8"),
        ("sep=;\n" + rewritten(";"), "utf-8"),
        (rewritten("\t"), "utf-16"),
        ("\ufeff" + CLEAN, "utf-16-be"),
        (CLEAN, "utf-16-le"),
        (CLEAN, "cp1252"),
        (f"```csv\n{CLEAN}```\n", "utf-8"),
        (f'Here it is:\n\n```\n{CLEAN}```\n\n"Anything else?\n', "utf-8"),
        ("Photo archive,,,,\n,,,,\n" + CLEAN + ",,,,\n\n", "utf-8"),
        (CLEAN.replace("file,source,page_url,text,published_at", "File Name, Outlet ,Page URL,CAPTION,Date"), "utf-8"),
        (CLEAN.replace("2024-03-01", "01/03/2024").replace("2024-03-25", "25/03/2024"), "utf-8"),
        (CLEAN.replace("2024-03-01", "3/1/2024").replace("2024-03-25", "3/25/2024"), "utf-8"),
        (CLEAN.replace("photos/a", "photos\\a"), "utf-8"),
    ],
)
def test_what_a_spreadsheet_saves_reads_the_same_as_a_clean_file(read, text, encoding):
    assert read(text, encoding) == read(CLEAN)


@pytest.mark.parametrize(
    ("text", "encoding", "message"),
    [
        ("file,date\na.jpg,01/02/2024\n", "utf-8", "line 2: .*'01/02/2024'.*either way round"),
        ("file,text\na.jpg,Rain, then sun\n", "utf-8", "line 2 has more cells"),
        ('file,text\na.jpg,"Rain\nb.jpg,Sun\n', "utf-8", "line 2 opens a quote"),
        ("file,text\n,Rain\n", "utf-8", "line 2: it has neither"),
        ("file,text,caption\n", "utf-8", "'text' and 'caption' mean the same"),
        ("a.jpg,Post\n", "utf-8", "no header row"),
    ],
)
def test_a_doubtful_file_is_refused_with_its_cause(read, text, encoding, message):
    with pytest.raises(PhylostreamError, match=message):
        read(text, encoding)


def test_a_file_that_is_not_unicode_says_how_it_was_read(read, capsys):
    assert read("file,text\na.jpg,© AP")[0][1].text == "© AP"
    assert not capsys.readouterr().err
    assert read("file,text\na.jpg,“São” – €5", "cp1252")[0][1].text == "“São” – €5"
    assert "cp1252" in capsys.readouterr().err


def test_ids_follow_content_rather_than_place_or_order(tmp_path):
    ids = []
    for name, content, rows in [("a", b"1", "x,A\nx,B"), ("b", b"1", "x,B\nx,A"), ("c", b"2", "x,A\nx,B")]:
        (tmp_path / name).mkdir()
        (tmp_path / name / "x").write_bytes(content)
        (tmp_path / name / "list.csv").write_text(f"file,source\n{rows}")
        ids.append({sighting.sighting_id for _, sighting in read_manifest(tmp_path / name / "list.csv")})
    assert ids[0] == ids[1] and len(ids[0] | ids[2]) == 4


@settings(derandomize=True, database=None, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(caption=st.text('a,;\t|"\n é', min_size=1).map(str.strip).filter(bool), delimiter=st.sampled_from(",;\t"))
def test_any_caption_survives(read, caption, delimiter):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows([["file", "text"], ["a.jpg", caption]])
    assert [sighting.text for _, sighting in read(text.getvalue())] == [caption]
