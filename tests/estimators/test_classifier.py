from itertools import combinations

import numpy as np
import pytest

from sourcesieve.estimators import fit_interval_classifier, select_hypothesis


def rule(x):
    return ((x > 0.2) & (x < 0.4)) | (x > 0.75)


def flipped(seed):
    """Two in five sources call everything from 0.4 to 0.55 a 1."""
    rng = np.random.default_rng(seed)
    x = rng.random((100, 500))
    y = rule(x) ^ (rng.random(x.shape) < 0.3)
    y[:40] |= (x[:40] > 0.4) & (x[:40] < 0.55)
    return x, y


@pytest.mark.parametrize("seed", range(3))
def test_flipped_labels_fool_plain_risk_minimisation_but_not_the_robust_one(seed):
    grid = np.linspace(0, 1, 2001)
    robust = fit_interval_classifier(*flipped(seed), intervals=2)
    naive = fit_interval_classifier(*flipped(seed), intervals=2, max_bad_fraction=0)
    assert np.mean(robust.predict(grid) != rule(grid)) < 0.01
    assert np.mean(naive.predict(grid) != rule(grid)) > 0.1
    assert robust.loss == pytest.approx(0.3, abs=0.01)


def test_the_risk_is_the_least_of_any_union_even_with_tied_features():
    rng = np.random.default_rng(0)
    ends = [c for size in (0, 2, 4) for c in combinations(range(9), size)]
    for x, y in zip(rng.integers(0, 8, (30, 40)), rng.integers(0, 2, (30, 40)), strict=True):
        least = min(np.mean(np.searchsorted(c, x, side="right") % 2 != y) for c in ends)
        fitted = fit_interval_classifier([x], [y], intervals=2)
        assert np.mean(fitted.predict(x) != y) == least == pytest.approx(fitted.loss)


@pytest.mark.parametrize(
    ("labels", "intervals"),
    [([0, 0, 0], []), ([1, 1, 1], [[-np.inf, np.inf]]), ([0, 1, 1], [[2, np.inf]])],
)
def test_intervals_reach_past_the_data_at_either_end(labels, intervals):
    assert fit_interval_classifier([[1, 3, 5]], [labels]).intervals.tolist() == intervals


def test_neighbouring_floats_are_told_apart():
    x = [1.0, np.nextafter(1.0, 2)]
    assert fit_interval_classifier([x], [[0, 1]]).predict(x).tolist() == [0, 1]


def test_the_best_of_many_hypotheses_is_found_despite_flipped_labels():
    ends = np.arange(25, 75) / 100
    hypotheses = [lambda x, end=end: ((x > 0.2) & (x < end)) | (x > 0.75) for end in ends]
    robust = select_hypothesis(*flipped(0), hypotheses)
    assert ends[robust.index] == 0.4
    assert robust.losses == pytest.approx(0.3 + 0.4 * np.abs(ends - 0.4), abs=0.01)
    assert ends[select_hypothesis(*flipped(0), hypotheses, max_bad_fraction=0).index] > 0.5


def test_hypotheses_may_read_features_of_any_type():
    words, labels = [["spam", "ham"] * 20] * 3, [[1, 0] * 20] * 2 + [[0, 1] * 20]
    chosen = select_hypothesis(words, labels, [lambda w: w == "ham", lambda w: w == "spam"])
    assert chosen.predict(np.array(["spam"])).tolist() == [True]
    assert chosen.losses.tolist() == pytest.approx([1, 0], abs=1e-6)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fit_interval_classifier([[1, 2]], [[1]]), "one label for each"),
        (lambda: fit_interval_classifier([[1], [2]], [[1], [-1]]), "batch 1 has the label -1"),
        (lambda: fit_interval_classifier([[1]], [[1]], intervals=0), "intervals is 0"),
        (lambda: fit_interval_classifier([[1]], [[1]]).predict([np.nan]), "finite"),
        (lambda: select_hypothesis([[1]], [[1]], []), "at least one"),
        (lambda: select_hypothesis([[5]], [[1]], [abs]), "hypothesis 0 must return"),
    ],
)
def test_bad_input_is_explained(call, message):
    with pytest.raises(ValueError, match=message):
        call()
