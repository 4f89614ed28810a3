"""Read a date in the spellings that publishers use, and refuse to guess."""

import re
from datetime import UTC, datetime

from dateutil import parser

from phylostream.errors import RejectedError

_HOURS = {"UT": 0, "EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}  # RFC 2822's
_HOURS |= {"CET": 1, "CEST": 2}
_EARLIEST_EPOCH = 1e8  # March 1973; a smaller number is more likely a year or a spreadsheet's day count
_LATEST_EPOCH = 1e11  # a larger number counts thousandths, millionths or billionths of a second


def parse_date(value: str | float | datetime) -> datetime:
    """ISO 8601, RFC 2822, epoch time or another unambiguous spelling, in UTC. A time with no zone is taken as UTC."""
    try:
        moment = value if isinstance(value, datetime) else _parse(str(value).strip())
        moment = moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
        if not 1000 <= moment.year <= 9000:
            raise ValueError("the year is out of range")
    except (ValueError, ArithmeticError) as error:
        cause = "" if isinstance(error, parser.ParserError) else f" ({error})"
        reason = f"cannot read {str(value)[:80]!r} as a date{cause}; write it like 2024-03-01T12:00:00Z"
        raise RejectedError("bad_date", reason) from None
    return moment


def _parse(text: str) -> datetime:
    if len(text) > 80:
        raise ValueError("it is too long")
    if re.fullmatch(r"(19|20)\d{12}", text):
        return datetime.strptime(text, "%Y%m%d%H%M%S")
    if re.fullmatch(r"\d+(\.\d+)?", text) and not re.fullmatch(r"\d{8}", text):
        return _from_epoch(float(text))
    text = re.sub(r"(T[\d:.]+) (\d\d:?\d\d)$", r"\1+\2", text)  # a query string turns an unescaped "+" into a space
    text = re.sub(r"^(\d{4}):(\d\d):(\d\d)", r"\1-\2-\3", text)  # EXIF
    text = re.sub(r"\s*(?:GMT|UTC)(?=[+-]\d)", " ", text)  # dateutil would reverse the sign, as POSIX does
    text = re.sub(r"\s*\([^()]*\)$", "", text)  # RFC 2822's comment
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        return _parse_freely(text)


def _from_epoch(seconds: float) -> datetime:
    if seconds < _EARLIEST_EPOCH:
        raise ValueError("the number is too small to be an epoch time")
    while seconds > _LATEST_EPOCH:
        seconds /= 1000
    return datetime.fromtimestamp(seconds, UTC)


def _parse_freely(text: str) -> datetime:
    """Read the text under opposite assumptions: if it is complete and unambiguous, they make no difference."""
    year_first = bool(re.match(r"\d{4}", text))
    one = parser.parse(text, default=datetime(2000, 1, 1), tzinfos=_offset)
    other = parser.parse(text, default=datetime(2004, 3, 3), tzinfos=_offset, dayfirst=not year_first)
    if one != other:
        raise ValueError("it is incomplete, or its day and month could be either way round")
    return one


def _offset(name: str | None, seconds: int | None) -> int:
    if seconds is None and name and name not in _HOURS:
        raise ValueError(f"the time zone {name} is unknown or ambiguous")
    return _HOURS.get(name or "", 0) * 3600 if seconds is None else seconds
