import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from phylostream.client import Filter
from phylostream.errors import RejectedError
from phylostream.messages import Change, Update
from phylostream.redaction import id_digest, redact, stored_id
from phylostream.sighting_fields import FIELDS, parse_sighting, stated_fields

ANY_TEXT = st.text(st.characters(exclude_categories=()) | st.sampled_from("\0\ud83d"), max_size=20)


@settings(derandomize=True, max_examples=200)
@given(st.dictionaries(st.sampled_from(FIELDS), ANY_TEXT | st.integers() | st.none() | st.lists(st.none()), max_size=3))
def test_any_fields_are_refused_or_give_a_sighting_that_can_be_stored_and_sent(fields):
    try:
        sighting = parse_sighting(fields)
    except RejectedError as error:
        assert error.code in ("bad_date", "bad_sighting")
    else:
        assert b"\\u0000" not in sighting.model_dump_json().encode()
        assert parse_sighting(stated_fields(sighting)) == sighting


def test_header_spellings_are_accepted_but_a_publisher_cannot_say_when_it_was_observed():
    sighting = parse_sighting({"Page-URL": "https://example.org", "sighting_id": 7, "observed_at": "2020-01-01"})
    assert (sighting.page_url, sighting.sighting_id, sighting.observed_at) == ("https://example.org", "7", None)


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("https://me:p@ss@example.org/a@2x.jpg", "https://example.org/a@2x.jpg"),
        (
            "https://example.org/?access_token=1&w=2&sig=3",
            "https://example.org/?access_token=redacted&w=2&sig=redacted",
        ),
        ("https://example.org/?key=photos/123.jpg", "https://example.org/?key=photos/123.jpg"),
        ("https://example.org/?key=uploads%2F2024%2Fab12", "https://example.org/?key=uploads%2F2024%2Fab12"),
        ("https://example.org/?key=AIzaSyD-9tSrke72Pou/QMnMX", "https://example.org/?key=redacted"),
        ("https://example.org/?api_key=a.jpg", "https://example.org/?api_key=redacted"),
        ("https://example.org/@reporter/1?monkey=1", "https://example.org/@reporter/1?monkey=1"),
    ],
)
def test_only_the_secret_parts_of_a_url_are_hidden(url, shown):
    assert redact(url) == shown


@settings(derandomize=True)
@given(st.lists(st.text("ab=?&#/", max_size=6).map("https://me:secret@host/?token=secret{}".format), unique=True))
def test_ids_with_secrets_stay_distinct_and_are_hidden_once(given_ids):
    stored = [stored_id(each) for each in given_ids]
    assert len(set(stored)) == len(given_ids) and "secret" not in "".join(stored)
    assert [(stored_id(each), id_digest(each)) for each in stored] == list(
        zip(stored, map(id_digest, given_ids), strict=True)
    )


@pytest.mark.parametrize("order", [1, -1])
def test_a_filter_follows_its_group_through_a_merge_whichever_event_comes_first(order):
    def update(group_id, changes=(), **rest):
        return Update(group_id=group_id, revision=1, roots=[], size=0, changes=changes, removed=[], **rest)

    moved = Change(id="absorbed", parent=None, confidence=None, edits=None)
    merge = [update("absorbed", merged_into="survivor"), update("survivor", [moved])][::order]
    updates, only = [update("survivor"), *merge, update("survivor"), update("other")], Filter(groups=["absorbed"])
    assert [only.passes(each) for each in updates] == [False, True, True, True, False]
