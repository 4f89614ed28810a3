import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from phylostream.detection.calibration.trials import Trial, fit_densities, measure_misfit
from phylostream.detection.densities import Chi, Densities, Normal
from phylostream.detection.search.belief import Belief
from phylostream.detection.search.index import Hit
from phylostream.errors import PhylostreamError

SHIPPED = Densities.load()
distances = st.floats(0, 400)


@settings(derandomize=True)
@given(st.floats(1, 80), st.floats(0.1, 50), st.floats(0.01, 200))
def test_the_densities_are_scipys(shape, scale, value):
    assert Chi(shape, scale).log_density(value) == pytest.approx(stats.chi.logpdf(value, shape, scale=scale))
    assert Normal(shape, scale).log_density(value) == pytest.approx(stats.norm.logpdf(value, shape, scale))


@settings(derandomize=True)
@given(distances, distances, distances)
def test_a_nearer_match_never_counts_for_less(first, second, background):
    near, far = sorted([first, second])
    assert SHIPPED.likelihood_ratio(near, background) >= SHIPPED.likelihood_ratio(far, background) * (1 - 1e-9)


def test_the_same_distance_counts_for_less_in_a_crowded_index():
    assert SHIPPED.likelihood_ratio(90, background=110) < 1 < SHIPPED.likelihood_ratio(90, background=200)


@settings(derandomize=True, deadline=None)
@given(st.lists(st.dictionaries(st.sampled_from("abcdefg"), distances, max_size=6), max_size=64))
def test_posteriors_are_probabilities(probes):
    belief = Belief(SHIPPED)
    for probe in probes:
        belief.observe([Hit(group, group, probe[group]) for group in sorted(probe, key=probe.get)])
    new, groups = belief.posteriors()
    shares = [new, *(posterior for _, posterior in groups)]
    assert min(shares) >= 0
    assert sum(shares) <= 1 + 1e-9


def test_hits_on_different_images_of_one_group_are_pooled():
    def best_posterior(groups):
        belief = Belief(SHIPPED)
        for number, group in enumerate(groups):
            belief.observe([Hit(group, f"image {number}", 130)])
        return belief.posteriors()[1][0][1]

    assert best_posterior("abc") < 0.5 < 0.9 < best_posterior("aaa")


def test_fitting_recovers_known_densities_and_prefers_the_right_family(tmp_path):
    rng = np.random.default_rng(0)
    trials = [
        Trial(32, list(40 * rng.chisquare(2, hits) ** 0.5), list(0.1 * rng.chisquare(50, 32 - hits) ** 0.5), [150])
        for hits in rng.binomial(32, rng.beta(3, 2, 400))
    ]
    chi, normal = fit_densities(trials, "chi"), fit_densities(trials, "normal")
    assert (chi.correct.freedom, chi.correct.scale, chi.incorrect.freedom) == pytest.approx((2, 40, 50), rel=0.06)
    assert chi.hit_rate == pytest.approx((3, 2), rel=0.2)
    assert measure_misfit(chi, trials).correct < measure_misfit(normal, trials).correct / 2
    normal.save(tmp_path / "densities.json")
    assert Densities.load(tmp_path / "densities.json") == normal


@pytest.mark.parametrize("text", ["", "[]", '{"family": "chi"}', '{"family": "gamma"}'])
def test_another_file_is_refused_by_name(tmp_path, text):
    (tmp_path / "wrong.json").write_text(text)
    with pytest.raises(PhylostreamError, match=r"wrong\.json is not a file written by"):
        Densities.load(tmp_path / "wrong.json")
