import csv
import io
import re

from hypothesis import given, settings
from hypothesis import strategies as st

from phylostream.errors import PhylostreamError
from phylostream.exports.report import render_report
from phylostream.exports.table import render_csv
from phylostream.messages import Group, Image, Sighting
from tests.photos import encode, photo

JPEG = encode(photo(0).resize((64, 48)))


def image(name, parent=None, confidence=0.95, **seen):
    edits = {"summary": "halved"} if parent else None
    return Image(id=name, parent=parent, confidence=confidence, edits=edits, sightings=[Sighting(**seen)])


def group(*images):
    return Group(id="g", revision=1, images=list(images))


def rows(*images):
    return list(csv.DictReader(io.StringIO(render_csv([group(*images)]).decode("utf-8-sig"), newline="")))


def test_a_report_holds_its_pictures_and_says_what_it_cannot_show():
    images = image("a", published_at="2024-03-02"), image("b", "a", 0.5, published_at="2024-03-01")
    report = render_report([group(*images)], lambda _: JPEG)
    assert re.findall(r'(?:src|image href)="([^,]*)', report) == ["data:image/jpeg;base64"] * 4
    for words in ("inferred from pixels", "They cannot show", "Beside 1: halved", "50%, uncertain", "No verdict"):
        assert words in report
    assert re.search("Earliest sighting.*2024-03-01.*version 2.*Cleanest version.*version 1.*Appendix", report, re.S)


def test_sources_text_stays_text_in_a_report():
    seen = {"source": "<i>x", "text": "<script>", "page_url": "javascript:alert(1)", "published_at": "2024-03-01"}
    report = render_report([group(image("a", **seen))], lambda _: JPEG)
    assert "&lt;script&gt;" in report and "&lt;i&gt;x" in report
    assert not re.search("<script|<i>|javascript:", report)


def test_a_deep_tree_with_missing_files_is_still_reported_whole():
    def gone(image_id):
        raise PhylostreamError("gone")

    report = render_report([group(image("0"), *(image(str(n + 1), str(n)) for n in range(1500)))], gone)
    assert report.count("</li>") == 1501 and report.count("<ol>") == report.count("</ol>")


def test_csv_has_a_row_for_each_sighting():
    table = rows(image("a", source="Wire"), image("b", "a", text='Rain, "sun"\né'))
    cells = [(row["image_id"], row["parent_id"], row["edits"], row["source"], row["text"]) for row in table]
    assert cells == [("a", "", "", "Wire", ""), ("b", "a", "halved", "", 'Rain, "sun"\né')]


@settings(derandomize=True, database=None)
@given(st.text('=+-@ \t\r\n,;"a1', min_size=1))
def test_no_csv_cell_is_a_formula(text):
    cell = rows(image("a", text=text))[0]["text"]
    assert cell in (text, f"'{text}") and not cell.lstrip().startswith(tuple("=+-@"))
