import io
from dataclasses import replace
from itertools import pairwise
from random import Random

import numpy as np
import pytest
from PIL import Image

from phylostream.errors import UnreadableImageError
from phylostream.geometry import corners, resizing, transform
from phylostream.imaging.decoding import image_id
from phylostream.phylogeny import comparisons, draft
from phylostream.phylogeny.accuracy import ancestors, compare, restrict
from phylostream.phylogeny.lineage import EVIDENCE_MODEL, MODEL, DecodedImages, Growth, Lineage, Placement
from phylostream.phylogeny.measure.pairs import PAIR
from phylostream.phylogeny.solve.windows import WINDOW
from phylostream.synthetic import editors
from phylostream.synthetic.families import REPOSTED, copy_of, grow
from tests.phylogeny import scenes

FAMILY = scenes.family(9)


class Shelf:
    """Keeps what a store would."""

    def __init__(self):
        self.members, self.nodes, self.cells, self.placements = [], {}, {}, {}

    def keep(self, growth):
        self.nodes |= growth.nodes
        self.cells = dict(sorted((self.cells | growth.cells).items()))
        self.placements |= growth.changes

    def restore(self, images):
        return Lineage(images, self.members, self.nodes, self.cells, self.placements)


def roots_of(lineage):
    return [key for key, placed in lineage.placements.items() if placed.parent is None]


def no_pixels(image_id):
    raise LookupError(image_id)


@pytest.mark.parametrize("order", [FAMILY, FAMILY[::-1], Random(1).sample(FAMILY, 9)], ids=["grown", "back", "mixed"])
def test_the_true_tree_is_found_in_any_order_of_arrival(order):
    placements = scenes.grown(order).placements
    assert scenes.parents(placements) == scenes.truth(FAMILY)
    assert np.median([placement.confidence for placement in placements.values()]) > 0.9


def test_reposts_in_every_format_are_mostly_placed_right():
    families = [grow(scenes.first(name, 512), 14, REPOSTED, Random(name)) for name in ("coffee", "chelsea", "motor")]
    scores = [compare(scenes.parents(scenes.grown(each[::-1]).placements), scenes.truth(each)) for each in families]
    assert np.mean([score.edges for score in scores]) > 0.8
    assert sum(score.root for score in scores) >= 2


def test_a_first_member_is_alone_and_is_not_even_decoded():
    growth = Lineage(DecodedImages(no_pixels)).add(scenes.members(FAMILY)[0])
    assert growth == Growth({FAMILY[0].id: Placement(None, None, None)}, {}, {})


def test_no_copy_is_surely_the_origin_until_the_original_comes_and_takes_over():
    order = [*FAMILY[1:], FAMILY[0]]
    *copies, original = scenes.members(order)
    lineage = Lineage(scenes.images(order))
    for member in copies:
        lineage.add(member)
    (root,) = (placement for placement in lineage.placements.values() if placement.parent is None)
    assert root.confidence < 0.5
    children = {each.id for each in FAMILY if each.parent == original.image_id}
    assert {key for key, placement in lineage.forest("auto").items() if placement.parent is None} == children
    changes = lineage.add(original).changes
    assert {key for key, placement in changes.items() if placement.parent == original.image_id} == children
    assert changes[original.image_id].parent is None
    assert changes[original.image_id].confidence > 0.8


def test_a_lineage_restored_before_every_arrival_grows_the_same():
    shelf, unbroken = Shelf(), Lineage(scenes.images(FAMILY))
    for member in scenes.members(FAMILY[::-1]):
        growth = shelf.restore(scenes.images(FAMILY, max_bytes=1)).add(member)
        assert growth == unbroken.add(member)
        shelf.members.append(member)
        shelf.keep(growth)
    assert shelf.placements == unbroken.placements

    blind, child = shelf.restore(DecodedImages(no_pixels)), FAMILY[-1]
    assert blind.forest(3) == unbroken.forest(3)
    others = blind.alternatives(child.id)
    assert others and child.parent not in dict(others)
    assert sum(dict(others).values()) + blind.placements[child.id].confidence < 1.05
    for other in FAMILY[:-1]:
        true, outline = child.from_original @ np.linalg.inv(other.from_original), corners(other.size)
        assert transform(blind.alignment(other.id, child.id), outline) == pytest.approx(
            transform(true, outline), abs=0.5
        )


@pytest.mark.parametrize("trees", [1, 2, 4, 50])
def test_a_forest_has_the_trees_asked_for_and_only_the_trees_edges(trees):
    lineage = scenes.grown(FAMILY[:5])
    forest = lineage.forest(trees)
    assert [placement.parent for placement in forest.values()].count(None) == min(trees, 5)
    assert all(placement == lineage.placements[key] for key, placement in forest.items() if placement.parent)


def test_the_children_of_a_removed_image_go_to_its_parent_without_its_pixels():
    middle = next(each for each in FAMILY[1:] if each.id in scenes.truth(FAMILY).values())
    files = {each.id: each.data for each in FAMILY}
    lineage = Lineage(DecodedImages(files.__getitem__))
    for member in scenes.members(FAMILY):
        lineage.add(member)
    del files[middle.id]
    growth = lineage.remove([middle.id, "never a member"])
    assert scenes.parents(lineage.placements) == restrict(scenes.truth(FAMILY), files)
    assert {each.id for each in FAMILY if each.parent == middle.id} <= growth.changes.keys()

    lineage.remove([FAMILY[0].id])
    assert list(scenes.parents(lineage.placements).values()).count(None) == 1
    last = FAMILY[-1].id
    assert lineage.remove(files.keys() - {last}).changes == {last: Placement(None, None, None)}


def test_a_preview_foretells_the_arrival_and_changes_nothing():
    lineage, member = Lineage(scenes.images(FAMILY)), scenes.members(FAMILY)[4]
    for earlier in scenes.members(FAMILY)[:4]:
        lineage.add(earlier)
    before, foretold = dict(lineage.placements), lineage.preview(member, FAMILY[4].data)
    assert lineage.placements == before
    assert lineage.add(member).changes[member.image_id] == foretold


def test_an_arrival_that_cannot_be_loaded_leaves_the_lineage_as_it_was():
    lineage, members = scenes.grown(FAMILY[:3]), scenes.members(FAMILY)
    before = dict(lineage.placements)
    with pytest.raises(KeyError):
        lineage.add(members[3])
    assert lineage.placements == before


@pytest.mark.parametrize("earlier", [0, 1])
def test_a_stated_time_decides_between_equal_pixels_but_not_against_them(earlier):
    original, child = FAMILY[:2]
    data = original.data + b"trailing metadata"
    for other, root in ((replace(original, id=image_id(data), data=data), earlier), (child, 0)):
        copies = [original, other]
        lineage = Lineage(scenes.images(copies))
        for place, member in enumerate(scenes.members(copies)):
            lineage.add(replace(member, stated_at=0 if place == earlier else 1e9))
        assert lineage.placements[copies[root].id].parent is None


def test_a_group_larger_than_the_window_stays_right_at_a_bounded_cost(monkeypatch):
    monkeypatch.setattr(comparisons, "SAMPLE", 24)  # so that the walk is needed, as in a group of thousands
    copies = scenes.family(2 * WINDOW, "coffee", side=320)
    order = [*Random(0).sample(copies[1:], len(copies) - 1), copies[0]]
    cache, shelf = scenes.images(order), Shelf()
    lineage = Lineage(cache)
    for member in scenes.members(order):
        restored = shelf.restore(cache).add(member) if len(shelf.members) > len(order) - 8 else None
        if member.image_id == copies[0].id:
            assert all(placed.confidence < 0.5 for placed in lineage.placements.values() if placed.parent is None)
        growth = lineage.add(member)
        assert restored in (None, growth)
        shelf.members.append(member)
        shelf.keep(growth)
    scores = compare(scenes.parents(lineage.placements), scenes.truth(copies))
    assert len(shelf.cells) < 8 * len(order)
    assert scores.root == 1
    assert scores.edges > 0.85
    assert list(scenes.parents(lineage.forest(3)).values()).count(None) == 3


def test_in_a_large_group_no_copy_takes_the_root_without_being_compared_with_it():
    copies = grow(scenes.first("chelsea", 256), 3 * WINDOW, REPOSTED, Random(0))[:0:-1]
    lineage, compared, roots = Lineage(scenes.images(copies)), set(), []
    for member, copy in zip(scenes.members(copies), copies, strict=True):
        foretold, growth = lineage.preview(member, copy.data), lineage.add(member)
        assert growth.changes[member.image_id].parent == foretold.parent
        compared |= set(map(frozenset, growth.cells))
        roots += roots_of(lineage)
    takeovers = {frozenset(pair) for pair in pairwise(roots[WINDOW:]) if pair[0] != pair[1]}
    assert takeovers
    assert takeovers <= compared


@pytest.mark.parametrize("size", [(9, 9), (48, 48), (1900, 1900)], ids=str)
def test_a_copy_of_any_size_hangs_from_its_source(size):
    root = FAMILY[0]
    image = scenes.pixels(root).resize(size, Image.Resampling.BICUBIC)
    child = scenes.copy(root, image, resizing(root.size, size), quality=70)
    assert scenes.parents(scenes.grown([child, root]).placements) == scenes.truth([root, child])


def test_images_with_nothing_in_common_still_get_a_tree_that_claims_no_origin():
    root = FAMILY[0]
    left = scenes.copy(root, scenes.pixels(root).crop((0, 0, 180, 384)))
    right = scenes.copy(root, scenes.pixels(root).crop((200, 0, 384, 384)), editors.shift(-200, 0))
    flat = scenes.copy(root, Image.new("RGB", root.size, "grey"), format="PNG")
    placements = scenes.grown([left, right, flat]).placements
    (top,) = (placement for placement in placements.values() if placement.parent is None)
    assert 0 <= top.confidence < 0.9
    assert scenes.parents(scenes.grown([left, right, root]).placements) == scenes.truth([root, left, right])


def test_a_jpeg_that_is_stored_sideways_keeps_the_evidence_of_its_grid():
    exif = Image.Exif()
    exif[0x0112] = 6
    upright, file = scenes.pixels(FAMILY[0]).crop((0, 0, 381, 379)), io.BytesIO()
    upright.transpose(Image.Transpose.ROTATE_90).save(file, "JPEG", quality=70, exif=exif)
    assert DecodedImages(lambda _: file.getvalue())["any"].on_lattice


def test_the_cache_drops_old_images_to_stay_within_its_bytes():
    loads, size = [], scenes.images(FAMILY)[FAMILY[0].id].nbytes
    cache = DecodedImages(lambda name: loads.append(name) or FAMILY[0].data, max_bytes=2 * size)
    for name in "abacab":
        assert cache[name].size == FAMILY[0].size
    assert loads == list("abcb")


def test_a_root_with_a_twin_that_cannot_be_ordered_is_not_surely_the_origin():
    data = FAMILY[0].data + b"trailing metadata"
    placements = scenes.grown([*FAMILY, replace(FAMILY[0], id=image_id(data), data=data)]).placements
    (root,) = (placement for placement in placements.values() if placement.parent is None)
    assert root.confidence < 0.7


def test_adding_many_at_once_ends_as_adding_each_does():
    lineage = Lineage(scenes.images(FAMILY))
    lineage.extend(scenes.members(FAMILY[::-1]))
    assert lineage.placements == scenes.grown(FAMILY[::-1]).placements


def damaged(copies, broken):
    """Images that are never cached, of which those in the set `broken` cannot be read."""
    files = {each.id: each.data for each in copies}

    def load(identity):
        if identity in broken:
            raise UnreadableImageError(identity, "damaged", "its stored file is damaged")
        return files[identity]

    return DecodedImages(load, max_bytes=1)


@pytest.mark.parametrize("place", [0, 1, 4])
def test_an_unreadable_arrival_is_hung_without_a_claim_and_disturbs_nothing(place):
    broken = FAMILY[place].id
    lineage = Lineage(damaged(FAMILY, {broken}))
    for member in scenes.members(FAMILY):
        growth = lineage.add(member)
        if member.image_id == broken and place > 1:
            assert growth.changes.keys() == {broken}
    assert len(roots_of(lineage)) == 1
    assert (lineage.placements[broken].confidence, lineage.placements[broken].edits) == (0, None)
    assert lineage.alternatives(broken) == []
    lineage.rescore()
    lineage.remove([each.id for each in FAMILY[2:] if each.id != broken][1:])
    assert len(roots_of(lineage)) == 1


def test_no_edge_is_sure_that_was_made_while_a_likely_relative_was_unreadable():
    *earlier, last = scenes.members(FAMILY)
    broken = set()
    lineage = Lineage(damaged(FAMILY, broken))
    lineage.extend(earlier)
    before = scenes.parents(lineage.placements)
    broken.add(FAMILY[-1].parent)
    assert lineage.preview(last, FAMILY[-1].data).confidence <= 0.5
    broken.clear()
    assert lineage.preview(last, FAMILY[-1].data).confidence > 0.5
    broken.add(FAMILY[-1].parent)
    lineage.add(last)
    lineage.rescore()
    assert lineage.placements[last.image_id].confidence <= 0.5
    assert before.items() <= scenes.parents(lineage.placements).items()


def test_the_many_children_of_a_removed_root_are_solved_a_window_at_a_time(monkeypatch):
    root, rng = scenes.first("coffee", 160), Random(0)
    star = [root, *(copy_of(root, scenes.PLAIN, rng) for _ in range(3 * WINDOW))]
    beats, windows, solve = [], [], draft.solve
    lineage = Lineage(scenes.images(star), on_progress=lambda: beats.append(None))
    lineage.extend(scenes.members(star))
    orphans = list(scenes.parents(lineage.placements).values()).count(root.id)
    assert orphans > WINDOW
    monkeypatch.setattr(draft, "solve", lambda *given: windows.append(len(given[2])) or solve(*given))
    beats.clear()
    lineage.remove([root.id])
    assert max(windows) <= WINDOW
    assert len(windows) <= orphans // draft.SEEDS + 1
    assert len(beats) >= orphans
    found = scenes.parents(lineage.placements)
    assert np.median([placed.no_ancestor_held for placed in lineage.placements.values()]) > 0.5
    assert len({[each, *ancestors(found, each)][-1] for each in found}) == 1


def test_rescoring_restores_a_tree_that_other_weights_had_scored():
    shelf, lineage = Shelf(), Lineage(scenes.images(FAMILY))
    for member in scenes.members(FAMILY):
        shelf.members.append(member)
        shelf.keep(lineage.add(member))
    for key, data in shelf.cells.items():
        pair = np.frombuffer(data, PAIR).copy()
        pair["relation"] = 0
        shelf.cells[key] = pair.tobytes()
    shelf.placements |= {each.id: Placement(FAMILY[0].id, 0.1, None) for each in FAMILY[1:]}
    stale = shelf.restore(scenes.images(FAMILY))
    assert stale.rescore().cells.keys() == shelf.cells.keys()
    assert scenes.parents(stale.placements) == scenes.truth(FAMILY)
    assert stale.rescore().changes == {}
    assert MODEL.split("-")[0] == EVIDENCE_MODEL


def test_an_earlier_date_that_comes_later_reorders_equal_pixels():
    data = FAMILY[0].data + b"trailing metadata"
    copies = [FAMILY[0], replace(FAMILY[0], id=image_id(data), data=data)]
    first, second = (
        replace(member, stated_at=1e9 + 1e6 * place) for place, member in enumerate(scenes.members(copies))
    )
    lineage = Lineage(scenes.images(copies))
    lineage.extend([first, second])
    assert roots_of(lineage) == [first.image_id]
    assert lineage.redate(replace(second, stated_at=9e8)).changes[first.image_id].parent == second.image_id
