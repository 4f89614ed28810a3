import functools

import pytest
from PIL import Image, ImageOps

from phylostream.analysis import analyze
from phylostream.detection.grouping import Grouping
from phylostream.features.extraction import Features, extract
from tests.clips import animation, footage, slide, video
from tests.drawings import with_inset
from tests.photos import encode, photo


@functools.cache
def clip():
    return extract(video(footage("motorcycle")))


def grouped(**features):
    grouping = Grouping()
    for name, each in features.items():
        grouping.add(name, each)
    return grouping


COPIES = {
    "trimmed": lambda frames: video(frames[13:31], "mov"),
    "with bars": lambda frames: video([ImageOps.expand(frame, (0, 40)) for frame in frames], "webm"),
    "with a logo": lambda frames: video([with_inset(frame, Image.new("RGB", (9, 9), "red")) for frame in frames]),
    "as a GIF": lambda frames: animation([ImageOps.scale(frame, 0.7) for frame in frames[::3]]),
}


@pytest.mark.parametrize("kind", COPIES)
def test_a_clips_copy_shares_its_group(kind):
    assert len(grouped(clip=clip(), copy=extract(COPIES[kind](footage("motorcycle")))).groups) == 1


def test_frames_with_nothing_in_them_are_not_held_against_a_copy():
    wall = [Image.linear_gradient("L").rotate(90 * turn).resize((320, 240)).convert("RGB") for turn in range(4)]
    frames = [slide(0), slide(1), slide(2), *wall]
    smaller = [ImageOps.scale(frame, 0.8) for frame in frames]
    assert len(grouped(clip=extract(video(frames)), copy=extract(video(smaller))).groups) == 1


def test_animations_that_share_only_their_title_stay_apart():
    first, second = (extract(animation([slide(0), slide(one), slide(two)])) for one, two in [(1, 2), (3, 4)])
    assert len(grouped(first=first, second=second).groups) == 2


@pytest.mark.parametrize("still_first", [False, True])
def test_a_still_that_a_clip_shows_is_its_donor(still_first):
    features = [("clip", extract(animation([slide(0), slide(1), slide(2)]))), ("still", extract(encode(photo(1))))]
    [donation] = grouped(**dict(features[:: -1 if still_first else 1])).donors("clip")
    assert (donation.donor_id, donation.seconds) == ("still", 0.5)


def test_a_still_that_was_grabbed_names_the_clip_and_the_second():
    [donation] = grouped(clip=clip(), still=extract(encode(footage("motorcycle")[23]))).donors("still")
    assert (donation.donor_id, donation.seconds) == ("clip", pytest.approx(2.3, abs=0.11))


def test_a_clips_features_are_read_as_they_were_written():
    assert Features.from_bytes(clip().to_bytes()).to_bytes() == clip().to_bytes()
    assert Features.from_bytes(clip().to_bytes()).keyframes.keys() == clip().keyframes.keys()


def test_no_order_is_claimed_among_clips(tmp_path):
    frames = [slide(0), slide(1), slide(2)]
    (tmp_path / "a").write_bytes(animation(frames))
    (tmp_path / "b").write_bytes(animation([ImageOps.scale(frame, 0.7) for frame in frames]))
    [group] = analyze(tmp_path).groups
    assert all(image.confidence <= 0.5 for image in group.images)
