"""Read an archive's manifest: a CSV file with a sighting to a row, as a spreadsheet saves it."""

import contextlib
import csv
import hashlib
import io
import itertools
import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from bs4.dammit import UnicodeDammit

from phylostream.errors import PhylostreamError, RejectedError
from phylostream.messages import Sighting
from phylostream.sighting_fields import parse_sighting
from phylostream_services.sources import sighting_id

# Each column's headings, compared without case, spaces or punctuation.
HEADINGS = {
    "file": "file path filename filepath imagefile imagepath image photo",
    "image_url": "imageurl",
    "url": "url",  # the image's, unless another column gives the image
    "source": "source outlet account",
    "page_url": "pageurl page link",
    "text": "text caption",
    "published_at": "publishedat published date datetime timestamp",
    "sighting_id": "sightingid",
}
_COLUMNS = {heading: column for column, headings in HEADINGS.items() for heading in headings.split()}
_NUMERIC_DATE = re.compile(r"(\d{1,2})([/.-])(\d{1,2})\2(\d{4})\b")
HEADER_WITHIN = 30  # rows; titles and notes may come before it
PROBLEMS_SHOWN = 10
_FENCE = re.compile(r"\s*(`{3,}|~{3,})\s*")  # ends a table that was pasted from Markdown

Row = dict[str, str]


def read_manifest(path: Path) -> list[tuple[Path | None, Sighting]]:
    """Each row's file, or None if its `image_url` is to be fetched, and its sighting. All rows are checked first."""
    try:
        rows = dict(_rows(_text(path)))
    except OSError as error:
        raise PhylostreamError(f"cannot read {path}: {error.strerror}") from None
    except RejectedError as error:
        raise PhylostreamError(f"{path}: {error}") from None

    day_first = _day_first([row.get("published_at", "") for row in rows.values()])
    entries, problems = [], []
    for line, row in rows.items():
        try:
            entries.append(_entry(row, path.parent, day_first))
        except RejectedError as error:
            problems.append(f"\n  line {line}: {error}")
    if problems:
        shown = "".join(problems[:PROBLEMS_SHOWN])
        raise PhylostreamError(
            f"nothing was published, as {len(problems)} of the rows of {path} cannot be used:{shown}"
        )
    return entries


def _text(path: Path) -> str:
    """Unicode, or else Excel's Western code page. A few words are too little to tell the other code pages from it."""
    data = path.read_bytes()
    reading = UnicodeDammit(data, user_encodings=[json.detect_encoding(data), "cp1252"])
    text, encoding = reading.unicode_markup or "", reading.original_encoding or ""
    if not encoding.startswith("utf") and (word := re.search(r"\w{0,20}[^\0-\x7f]\w{0,20}", text)):
        print(f"Reading it as {encoding}. If {word[0]!r} is wrong, save it as CSV UTF-8.", file=sys.stderr)
    return text


def _rows(text: str) -> Iterator[tuple[int, Row]]:
    """The rows below the header that are not empty, with the lines on which they start."""
    delimiter, position, headings = _find_header(text)
    columns = [_column(heading) for heading in headings]
    if repeated := {column for column in columns if column and columns.count(column) > 1}:
        names = " and ".join(repr(heading) for heading in headings if _column(heading) in repeated)
        raise RejectedError("bad_manifest", f"the columns {names} mean the same; rename or remove one")
    if ignored := [heading for heading in headings if heading.strip() and not _column(heading)]:
        print(f"Ignoring the columns {', '.join(map(repr, ignored))}.", file=sys.stderr)
    for index, (line, cells) in enumerate(_records(text, delimiter)):
        if index > position and _FENCE.fullmatch("".join(cells)):
            return
        if index > position and any(map(str.strip, cells)) and cells != headings:
            if any(map(str.strip, cells[len(headings) :])):
                reason = f"line {line} has more cells than the header; put quotes round text that has {delimiter!r}"
                raise RejectedError("bad_manifest", reason)
            yield line, {column: cell.strip() for column, cell in zip(columns, cells, strict=False) if column}


def _records(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Each record and its first line. The reader is strict, or a stray quote would swallow the rows after it."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise RejectedError(
            "bad_manifest", f"line {line} opens a quote that does not end with its cell ({error})"
        ) from None


def _column(heading: str) -> str | None:
    return _COLUMNS.get(re.sub(r"\(.*\)|[\W_]", "", heading).lower())


def _find_header(text: str) -> tuple[str, int, list[str]]:
    """The delimiter and the row that name the most columns, among them one for the image."""
    candidates = []
    for delimiter in ",;\t|":
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
        with contextlib.suppress(csv.Error):
            for position, cells in enumerate(itertools.islice(reader, HEADER_WITHIN)):
                columns = set(map(_column, cells)) - {None}
                if columns & {"file", "image_url", "url"}:
                    candidates.append((len(columns), (delimiter, position, cells)))
    if not candidates:
        raise RejectedError("bad_manifest", "no header row has a column called `file` or `image_url`")
    return max(candidates, key=lambda candidate: candidate[0])[1]


def _day_first(dates: list[str]) -> bool | None:
    """Whether 01/02/2024 is in February, if the column's other dates settle it."""
    parts = [match for date in dates if (match := _NUMERIC_DATE.match(date))]
    day_first = any(int(match[1]) > 12 or match[2] == "." for match in parts)
    month_first = any(int(match[3]) > 12 for match in parts)
    return None if day_first == month_first else day_first


def _entry(row: Row, folder: Path, day_first: bool | None) -> tuple[Path | None, Sighting]:
    row = dict(row)
    if url := row.pop("url", ""):
        row.setdefault("page_url" if row.get("file") or row.get("image_url") else "image_url", url)
    if re.match(r"(?i)(https?|s3)://", row.get("file", "")):
        row["image_url"] = row.pop("file")
    if day_first is not None and (date := _NUMERIC_DATE.match(row.get("published_at", ""))):
        day, month = (date[1], date[3]) if day_first else (date[3], date[1])
        row["published_at"] = f"{date[4]}-{month:0>2}-{day:0>2}{date.string[date.end() :]}"
    sighting = parse_sighting(row)
    file = folder / row["file"].replace("\\", "/") if row.get("file") else None  # Windows writes backslashes
    if not file and not sighting.image_url:
        raise RejectedError("bad_manifest", "it has neither a file nor an image_url")
    # By content, so that the same archive gives the same ids wherever it is kept and however it is sorted.
    image = _digest(file) if file else sighting.image_url
    sighting.source = sighting.source or row.get("file") or None
    stated = (sighting.source, sighting.page_url, sighting.text, sighting.published_at)
    sighting.sighting_id = sighting.sighting_id or sighting_id("manifest", image, *stated)
    return file, sighting


def _digest(file: Path) -> str:
    try:
        with file.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()
    except (OSError, ValueError):  # publishing it will say why, without holding up the other rows
        return str(file)
