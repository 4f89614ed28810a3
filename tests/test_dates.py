from datetime import UTC, datetime, timedelta, timezone
from email.utils import format_datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from phylostream.dates import parse_date
from phylostream.errors import RejectedError

NOON = datetime(2024, 3, 1, 12, tzinfo=UTC)


@pytest.mark.parametrize(
    "spelling",
    [
        "2024-03-01T12:00:00Z",
        "2024-03-01t12:00:00z",
        " 2024-03-01 12:00 ",
        "2024-03-01T14:00:00+02:00",
        "2024-03-01T14:00:00 02:00",
        "20240301T120000Z",
        "20240301120000",
        "2024/03/01 12:00:00",
        "2024:03:01 12:00:00",
        "Fri, 01 Mar 2024 12:00:00 GMT",
        "Fri, 1 Mar 2024 07:00:00 EST",
        "01 Mar 24 13:00 +0100 (CET)",
        "Fri Mar 01 12:00:00 +0000 2024",
        "Fri Mar 01 2024 13:00:00 GMT+0100 (Central European Standard Time)",
        "March 1, 2024 12:00 PM",
        "1709294400",
        "1709294400000",
        1709294400,
        1709294400.0,
    ],
)
def test_the_usual_spellings_give_the_same_moment(spelling):
    assert parse_date(spelling) == NOON


@pytest.mark.parametrize(
    "spelling", ["01/03/2024", "March 2024", "2024", "45352", "noon", "1 Mar 2024 12:00 IST", "nan"]
)
def test_a_date_that_would_need_a_guess_is_refused(spelling):
    with pytest.raises(RejectedError, match="as a date"):
        parse_date(spelling)


@settings(derandomize=True, max_examples=60)
@given(st.datetimes(datetime(1980, 1, 1), datetime(2100, 1, 1)), st.integers(-48, 56))
def test_a_moment_survives_each_standard_spelling(naive, quarters):
    moment = naive.replace(microsecond=0, tzinfo=timezone(timedelta(minutes=15 * quarters)))
    for spelling in (moment.isoformat(), format_datetime(moment), moment.timestamp(), int(moment.timestamp() * 1000)):
        assert parse_date(spelling) == moment


@settings(derandomize=True, max_examples=300)
@given(st.text("0123456789-/:. TZ+eMarGMT", max_size=30) | st.text(max_size=10))
def test_any_text_is_read_or_refused_with_a_reason(text):
    try:
        assert parse_date(text).tzinfo == UTC
    except RejectedError as error:
        assert error.code == "bad_date"
