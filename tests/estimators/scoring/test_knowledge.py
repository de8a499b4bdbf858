"""Trusted and known-bad sources."""

import numpy as np
import pytest

from sourcesieve.estimators import Kind, score_sources

SOURCE = np.arange(300)
GROUP = SOURCE < 45


@pytest.fixture
def counts():
    shares = np.where(GROUP[:, None], [0.1, 0.2, 0.7], [0.5, 0.3, 0.2])
    return np.random.default_rng(0).multinomial(200, shares)


def test_a_trusted_source_is_scored_but_never_flagged(counts):
    scores = score_sources(counts, trusted=SOURCE == 0)
    assert np.array_equal(scores.flagged, GROUP & (SOURCE > 0))
    assert scores.score[0] > scores.score[~GROUP].max()


def test_a_few_trusted_members_show_that_a_distinct_group_is_honest(counts):
    scores = score_sources(counts, trusted=SOURCE < 3)
    assert not scores.flagged.any()
    assert np.allclose(scores.distribution, counts.sum(axis=0) / counts.sum(), atol=0.01)


def test_a_known_bad_source_is_flagged_and_has_no_weight_however_it_looks(counts):
    scores = score_sources(counts, known_bad=SOURCE == 200)
    assert scores.flagged[200]
    assert scores.kind[200] == Kind.KNOWN_BAD
    assert scores.weights[200] < 1e-9


def test_known_bad_sources_give_away_a_ring_that_is_too_small_to_be_sure_of():
    bad = np.arange(80) < 8
    plain = helped = 0
    for seed in range(8):
        rng = np.random.default_rng(seed)
        ones = rng.binomial(150, np.where(bad, 0.68, rng.normal(0.4, 0.04, 80)))
        counts = np.column_stack([ones, 150 - ones])
        plain += score_sources(counts).flagged[3:8].sum()
        helped += score_sources(counts, known_bad=np.arange(80) < 3).flagged[3:8].sum()
    assert helped >= plain + 10


def test_a_source_cannot_be_both_trusted_and_known_bad(counts):
    with pytest.raises(ValueError, match="source 4 is both"):
        score_sources(counts, trusted=SOURCE < 5, known_bad=SOURCE == 4)
