"""The real stages write the events, and the test keeps the clock by which messages fall due."""

import io
import time
from datetime import UTC, datetime, timedelta

import pytest
from PIL import Image, ImageDraw

from phylostream.alert_messages import NewAlertRule
from phylostream.curation import corrections
from phylostream.curation.opening import open_store
from phylostream.store import alert_rules, watches
from phylostream.store.store import Store
from phylostream_services.alerts import digests
from tests.photos import encode, photo
from tests.pictures import copies, drawing, jpeg
from tests.stages.bench import Bench

PICTURE, COPY = copies(1, 2)
OTHER = jpeg(drawing(2))


class Desk(Bench):
    later = 0

    def rule(self, when):
        self.rule_id = self.write(alert_rules.add, NewAlertRule(when=when, to="-"), "-", None, "http://monitor").id

    def sight(self, data, sources, hours_ago=0, **fields):
        when = (datetime.now(UTC) - timedelta(hours=hours_ago)).isoformat()
        ids = [self.send(data, source=str(source), published_at=when, **fields) for source in sources]
        self.settle()
        return ids[0]

    def watch(self, data):
        self.write(watches.add, image := self.sight(data, ["desk"]), "")
        return image

    def message(self, seconds_later=0, delivered=True):
        self.later += seconds_later
        while digests.notice_some(self.store.database, time.time() + self.later):
            pass
        alert = self.write(digests.next_message, self.rule_id, time.time() + self.later)
        if delivered:
            self.write(alert_rules.record_delivery, self.rule_id, 0, 0)
        return alert and alert.data


@pytest.fixture
def desk(request, tmp_path):
    url = request.getfixturevalue("postgresql").new_database() if getattr(request, "param", None) else None
    open_store(store := Store.at(tmp_path, database=url))
    yield Desk(store)
    store.database.engine.dispose()


on_both_databases = pytest.mark.parametrize("desk", [None, "postgresql"], indirect=True)


def test_only_a_watched_picture_s_fresh_sightings_since_the_rule_and_the_watch_are_told(desk):
    root = desk.watch(PICTURE)
    desk.sight(PICTURE, ["before the rule"])
    desk.rule("watched")
    desk.watch(OTHER)
    desk.sight(PICTURE, ["history"], hours_ago=100)
    desk.sight(PICTURE, ["archive"], archived="true")
    assert not desk.message()
    copy = desk.sight(COPY, ["post"])
    told = desk.message()
    assert (told.url, told.sighting.source, told.count) == (f"http://monitor/#/groups/{root}?image={copy}", "post", 1)


@on_both_databases
def test_a_viral_picture_gives_a_few_digests_that_count_everything_and_delay_no_other(desk):
    desk.watch(PICTURE)
    other = desk.watch(OTHER)
    desk.rule("watched")
    counts = []
    for step in range(20):
        desk.sight(PICTURE, [step])
        counts += [told.count] if (told := desk.message(seconds_later=200)) else []
    desk.sight(OTHER, ["post"])
    assert desk.message().group_id == other
    counts.append(desk.message(seconds_later=3600).count)
    assert counts[0] == 1 and len(counts) <= 7 and sum(counts) == 20
    desk.later += 10_000
    for seconds_later in (0, 31):  # after a calm, the holds start short again
        desk.sight(PICTURE, ["again"])
        assert desk.message(seconds_later)


def test_a_post_that_is_deleted_before_delivery_is_not_sent(desk):
    desk.watch(PICTURE)
    desk.rule("watched")
    desk.sight(PICTURE, ["post"], sighting_id="one", text="regretted")
    assert desk.message(delivered=False).sighting.text == "regretted"
    desk.write(corrections.remove_sighting, "one")
    assert desk.message().sighting is None


@on_both_databases
def test_taking_off_counts_distinct_sources_and_is_told_again_only_if_it_triples(desk):
    desk.rule("taking_off")
    desk.sight(PICTURE, ["one account"] * 10)
    desk.sight(OTHER, range(10), archived="true")
    assert not desk.message()
    desk.sight(COPY, range(4))
    assert "5 sources" in desk.message().summary
    desk.sight(COPY, range(4, 10))
    assert not desk.message(seconds_later=100)
    desk.sight(COPY, range(10, 14))
    assert "15 sources" in desk.message().summary


def test_taking_off_is_measured_against_the_picture_s_own_and_the_stream_s_usual_rate(desk):
    for hours_ago in range(2, 13):
        desk.sight(OTHER, range(4), hours_ago - 0.5)
    desk.rule("taking_off")
    desk.sight(OTHER, range(9))
    desk.sight(PICTURE, range(7))
    assert not desk.message()
    desk.sight(OTHER, range(9, 12))
    picture = desk.sight(PICTURE, [7])
    told = desk.message()
    assert "against 4.0 an hour" in told.summary and [each.group_id for each in told.others] == [picture]


@on_both_databases
def test_an_old_picture_is_back_once_and_not_when_its_past_is_imported(desk):
    desk.rule("resurfaced")
    desk.sight(OTHER, ["today"])
    for data in (OTHER, PICTURE):
        desk.sight(data, ["archive"], hours_ago=24 * 900)
        desk.sight(data, ["archive"], hours_ago=24 * 400)
    assert not desk.message()
    desk.sight(COPY, ["post", "another"])
    told = desk.message()
    assert "after 400 days" in told.summary and told.count == 1 and not told.others


def reposted(data):
    image = Image.open(io.BytesIO(data))
    return encode(image.resize((image.width * 9 // 10, image.height * 9 // 10)), quality=75)


def altered(original, caption=False):
    image = Image.open(io.BytesIO(original))
    if caption:
        ImageDraw.Draw(image).text(
            (30, 20), "BREAKING NEWS", "white", font_size=40, stroke_width=2, stroke_fill="black"
        )
    else:
        image.paste(
            image.crop((180, 120, 330, 270)).resize((8, 8)).resize((150, 150), Image.Resampling.NEAREST), (180, 120)
        )
    return encode(image, quality=82)


def test_a_doctored_version_is_told_once_and_a_caption_or_an_unnoticed_picture_is_not(desk):
    watched, unnoticed = (encode(photo(name), quality=95) for name in ("astronaut", "coffee"))
    desk.watch(watched)
    desk.rule("doctored")
    for data in (unnoticed, altered(unnoticed), altered(watched, caption=True), reposted(watched)):
        desk.sight(data, ["post"])
    assert not desk.message()
    fake = desk.sight(altered(watched), ["faker"])
    told = desk.message()
    assert told.image_id == fake and "watched picture appears to have" in told.summary
    desk.sight(reposted(altered(watched)), ["follower"])
    assert not desk.message(seconds_later=100)


def test_a_composite_of_a_spreading_picture_is_told_once(desk):
    halves = [photo(name).resize((480, 400)) for name in ("astronaut", "coffee")]
    collage = Image.new("RGB", (970, 400), "white")
    for index, half in enumerate(halves):
        collage.paste(half, (490 * index, 0))
    spreading = desk.sight(encode(halves[0]), range(3))
    desk.sight(encode(halves[1]), ["post"])
    desk.rule("doctored")
    composite = desk.sight(encode(collage), ["faker"])
    told = desk.message()
    assert (told.group_id, told.image_id, told.others) == (spreading, composite, []) and "composite" in told.summary
    desk.sight(reposted(encode(collage)), ["follower"])
    assert not desk.message(seconds_later=100)
