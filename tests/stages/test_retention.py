import time

from hypothesis import given, settings
from hypothesis import strategies as st

from phylostream.curation import clock, retention
from phylostream.curation.clock import Clock
from phylostream.store import tables, watches
from tests.pictures import copies
from tests.stages.bench import files_held

DAY = 86_400


def test_a_picture_expires_whole_and_only_if_it_is_neither_spreading_nor_watched(bench, tmp_path):
    spreading, watched, dormant = (copies(seed, 2) for seed in (1, 2, 3))
    bench.publish([spreading[0], *watched, *dormant])
    kept = bench.publish(watched)
    bench.write(watches.add, kept[1], "")
    cutoff = time.time()
    [copy] = bench.publish(spreading[1:])
    assert bench.write(retention.expire, cutoff, True) == (1, 2, 0, 0)  # the events stay, since none has been relayed
    bench.settle()
    assert sorted(map(len, bench.members())) == [2, 2]
    assert files_held(tmp_path) == {*kept, copy, bench.status(copy)["parent"]}
    assert bench.count(tables.sightings) == 6

    assert bench.write(retention.expire, cutoff, False).events == 7
    assert not any(bench.write(retention.expire, cutoff, False))
    [again] = bench.publish(dormant[:1])
    assert bench.status(again)["status"] == "placed"


def test_an_image_that_comes_back_before_it_is_erased_starts_afresh_and_keeps_its_file(bench, tmp_path):
    [image] = bench.publish(copies(1, 1), source="old")
    bench.write(retention.expire, time.time(), True)
    bench.publish(copies(1, 1), source="new")
    assert [each["source"] for each in bench.groups()[0]["images"][0]["sightings"]] == ["new"]
    assert files_held(tmp_path) == {image}


def test_a_start_with_the_clock_a_year_ahead_expires_nothing(bench):
    now = time.time()
    bench.write(clock.tick, now)
    bench.publish(copies(1, 2))
    for restart in range(3):
        cutoff = bench.write(clock.tick, now + 365 * DAY + restart).cutoff(30 * DAY)
        assert not any(bench.write(retention.expire, cutoff, False))


STEPS = st.lists(st.tuples(st.floats(0, clock.TICK), st.sampled_from([0, 0, 0, 5e3, -5e3, 3e7, -3e7])), max_size=60)


@settings(derandomize=True, max_examples=300)
@given(STEPS, st.floats(10, 600))
def test_whatever_the_clock_does_nothing_expires_before_its_time(steps, age):
    true, state, stamps = 0.0, Clock(1e9), []
    for passed, leap in steps:
        true += passed
        state.advance(state.last + passed + leap)
        assert all(true - born >= age - 1e-3 for stamp, born in stamps if stamp < state.cutoff(age))
        stamps.append((state.last, true))


def test_after_a_real_stop_expiry_goes_on_once_the_service_has_run_for_the_period():
    state = Clock(0)
    state.advance(1e6)
    while state.running < 3000:
        assert state.cutoff(3000) < 0
        state.advance(state.last + clock.TICK)
    assert state.cutoff(3000) == state.last - 3000
