"""Odd and wrong input."""

import numpy as np
import pytest
from scipy import sparse

from sourcesieve.estimators import Column, score_sources


def plain():
    counts = np.random.default_rng(0).multinomial(100, [0.5, 0.3, 0.2], 60)
    counts[:8] = np.random.default_rng(1).multinomial(100, [0.1, 0.1, 0.8], 8)
    return counts


@pytest.mark.parametrize(
    "form", [np.ndarray.tolist, sparse.coo_matrix, sparse.csr_array, np.float32]
)
def test_every_form_of_a_matrix_gives_the_same_scores(form):
    assert np.allclose(score_sources(form(plain())).score, score_sources(plain()).score)


@pytest.mark.parametrize("method", ["fast", "exact", "median"])
def test_every_method_of_the_filter_finds_a_plain_ring(method):
    assert np.array_equal(score_sources(plain(), method=method).flagged, np.arange(60) < 8)


@pytest.mark.parametrize(
    "counts",
    [
        np.zeros((0, 3)),
        np.zeros((9, 3)),
        [[90, 1], [90, 2], [1, 90]],
        np.full((9, 1), 50),
        np.eye(9),
    ],
)
def test_a_window_with_nothing_to_compare_is_all_insufficient(counts):
    scores = score_sources(counts)
    assert scores.insufficient.all()
    assert not scores.flagged.any()
    assert scores.distribution.sum() == pytest.approx(1)


def test_a_source_with_one_or_two_records_is_insufficient():
    scores = score_sources(np.vstack([plain(), [[0, 0, 0], [0, 0, 2], [2, 1, 0]]]))
    assert np.flatnonzero(scores.insufficient).tolist() == [60, 61]


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("seed", range(40))
def test_results_are_finite_and_consistent_on_degenerate_windows(seed):
    rng = np.random.default_rng(seed)
    sources, columns = rng.choice([1, 5, 6, 12, 80]), []
    for cells in rng.choice([1, 2, 5, 40], rng.integers(1, 4)):
        records = rng.lognormal(rng.choice([0, 4, 18]), 2, sources) * (rng.random(sources) < 0.9)
        kinds = rng.dirichlet(np.full(cells, rng.choice([0.02, 5])), rng.choice([1, 3, 50]))
        counts = rng.multinomial(records.astype(int), rng.choice(kinds, sources))
        columns.append(Column(counts, seed % 2 == 0, rng.random(cells) if seed % 3 == 0 else None))
    lot = rng.random(sources)
    scores = score_sources(columns, trusted=lot < 0.1, known_bad=lot > 0.9)
    ranges = [bound for spread in scores.spreads for bound in spread.share_range(10)]
    for values in (scores.score, scores.evidence, scores.weights, scores.position, *ranges):
        assert np.isfinite(values).all()
    assert not (scores.flagged & (scores.insufficient | (lot < 0.1))).any()
    assert scores.flagged[scores.ring > 0].all()
    assert (np.bincount(scores.ring)[1:] >= 2).all()


@pytest.mark.parametrize(
    ("counts", "options", "message"),
    [
        ([[1, -1], [2, 2]], {}, "negative"),
        ([[1, np.nan], [2, 2]], {}, "finite"),
        ([1, 2, 3], {}, "shape"),
        ([[1, 2], [3]], {}, "rectangular"),
        (np.ones((2, 3000)), {}, "merge"),
        ([Column(np.ones((2, 2))), Column(np.ones((3, 2)))], {}, "2 rows and another 3"),
        ([Column(np.ones((2, 2)), suspect=[1, 1])], {}, "not all the same"),
        (np.ones((2, 2)), {"trusted": [0, 1]}, "booleans"),
        (np.ones((2, 2)), {"fdr": 0}, "fdr"),
        (np.ones((2, 2)), {"min_effect": -1}, "min_effect"),
        (np.ones((2, 2)), {"max_bad_fraction": 0.5}, "majority"),
        (np.ones((2, 2)), {"method": "best"}, "no method"),
    ],
)
def test_wrong_input_is_refused_with_the_reason(counts, options, message):
    with pytest.raises(ValueError, match=message):
        score_sources(counts, **options)
