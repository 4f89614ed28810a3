import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image

from phylostream.phylogeny.accuracy import ancestors, compare, restrict
from phylostream.phylogeny.published import published_tree
from phylostream.phylogeny.solve.kruskal import oriented_kruskal
from tests.photos import encode
from tests.phylogeny import scenes

FIGURE_2 = np.array(
    [
        [0, 31, 57, 37, 45, 49],
        [31, 0, 33, 23, 29, 32],
        [51, 41, 0, 42, 37, 38],
        [16, 36, 28, 0, 15, 27],
        [35, 18, 54, 30, 0, 54],
        [12, 40, 22, 60, 19, 0],
    ]
)


def from_paper(parents):
    """The paper counts from 1, and makes a root its own parent."""
    return {node: None if parent == node + 1 else parent - 1 for node, parent in enumerate(parents)}


def test_the_papers_example_gives_the_papers_tree_and_scores():
    found = dict(enumerate(oriented_kruskal(FIGURE_2)))
    assert found == from_paper([6, 5, 6, 4, 4, 4])
    scores = compare(found, from_paper([6, 4, 1, 4, 2, 4]))
    assert (scores.root, scores.edges, scores.leaves, scores.ancestry) == pytest.approx((1, 0.4, 0.25, 0.7))
    assert scores.root_depth == 0


def test_a_second_tree_comes_from_leaving_out_the_last_edge():
    assert dict(enumerate(oriented_kruskal(FIGURE_2, trees=2))) == from_paper([6, 5, 6, 4, 4, 6])


@settings(derandomize=True, deadline=None)
@given(st.data(), st.integers(1, 9), st.integers(1, 11))
def test_any_matrix_gives_a_forest_of_the_size_asked_for(data, size, trees):
    matrix = data.draw(arrays(float, (size, size), elements=st.floats(0, 9) | st.just(np.inf)))
    forest = dict(enumerate(oriented_kruskal(matrix, trees)))
    assert list(forest.values()).count(None) == min(trees, size)
    assert all(node not in ancestors(forest, node) for node in forest)


def test_a_tree_is_scored_against_a_forest_by_the_share_of_the_truth_that_it_holds():
    whole = {"o": None, "a": "o", "b": "o", "gone": "a", "c": "gone", "d": "b"}
    true = restrict(whole, "abcd")
    assert true == {"a": None, "b": None, "c": "a", "d": "b"}
    scores = compare({"a": None, "c": "a", "b": "c", "d": "b"}, true)
    assert (scores.root, scores.edges, scores.leaves, scores.ancestry, scores.root_depth) == (1, 1, 0.5, 1, 1)


def test_a_cycle_is_refused():
    with pytest.raises(ValueError, match="cycle"):
        compare({1: 2, 2: 1}, {1: None, 2: 1})


def test_the_published_dissimilarity_finds_a_small_tree_and_cuts_off_a_stranger():
    root = scenes.first(side=256)
    children = [scenes.copy(root, scenes.pixels(root).crop((n, n, 250, 250)), quality=60 + n) for n in (3, 6)]
    files = {each.id: each.data for each in (*children, root)} | {"blank": encode(Image.new("L", (64, 64)), "PNG")}
    placements = published_tree(files, 2)
    assert scenes.parents(placements) == scenes.truth([root, *children]) | {"blank": None}
    assert placements[children[0].id].edits["crop"] == {"x": 3, "y": 3, "width": 247, "height": 247}
