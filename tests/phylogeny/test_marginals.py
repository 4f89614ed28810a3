import itertools
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from phylostream.phylogeny.accuracy import ancestors
from phylostream.phylogeny.score.model import GREATEST_ODDS
from phylostream.phylogeny.solve import marginals


def forests(size):
    for choice in itertools.product([None, *range(size)], repeat=size):
        forest = dict(enumerate(choice))
        try:
            for node in forest:
                list(ancestors(forest, node))
        except ValueError:
            continue
        yield choice


FORESTS = list(forests(4))


@pytest.mark.parametrize("one_root", [False, True])
@settings(derandomize=True, deadline=None, max_examples=40)
@given(arrays(float, (4, 4), elements=st.floats(-GREATEST_ODDS, GREATEST_ODDS)))
def test_the_closed_form_equals_the_sum_over_every_forest(one_root, logits):
    weights, expected = np.exp(logits) * (1 - np.eye(4)), np.zeros((5, 4))
    for forest in FORESTS:
        if not one_root or forest.count(None) == 1:
            weight = math.prod(weights[parent, child] for child, parent in enumerate(forest) if parent is not None)
            expected[[4 if parent is None else parent for parent in forest], range(4)] += weight
    found = (marginals.over_trees if one_root else marginals.over_forests)(weights)
    total = expected[:, 0].sum()
    assert np.vstack([found.edges, found.roots]) == pytest.approx(expected / total, abs=1e-4)
    assert found.log_total == pytest.approx(math.log(total), abs=1e-4)
