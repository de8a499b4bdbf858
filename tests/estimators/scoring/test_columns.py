"""Several columns, and columns with a suspect direction."""

import numpy as np
from scipy import special

from sourcesieve.estimators import Column, Kind, score_sources


def columns_with_a_ring(rng, count, shift):
    bad = np.arange(800) < 120
    shares = np.full(6, 1 / 6) + shift * np.outer(bad, [1, 1, 1, -1, -1, -1]) / 3
    return [Column(rng.multinomial(50, shares)) for _ in range(count)], bad


def ratings(rng, moods, records=150):
    return rng.multinomial(records, special.softmax(np.outer(moods, np.arange(5)), axis=1))


def test_evidence_adds_up_across_independent_columns():
    columns, bad = columns_with_a_ring(np.random.default_rng(0), 4, 0.14)
    alone, together = score_sources(columns[:1]), score_sources(columns)
    assert alone.flagged[bad].mean() < 0.4
    assert together.flagged[bad].mean() > 0.8
    assert together.flagged[~bad].sum() < 0.1 * together.flagged.sum()
    assert together.ring.max() == 1


def test_a_repeated_column_is_not_counted_twice():
    columns, bad = columns_with_a_ring(np.random.default_rng(0), 1, 0.22)
    once, repeated = score_sources(columns), score_sources(columns * 4)
    assert once.flagged.sum() > 40
    assert (once.flagged != repeated.flagged).sum() <= 0.1 * once.flagged.sum()
    assert abs(np.median(repeated.score[bad] - once.score[bad])) < 0.5


def test_evidence_points_to_the_column_in_which_a_source_is_off():
    rng = np.random.default_rng(0)
    counts = rng.multinomial(200, rng.dirichlet(np.full(6, 40), (5, 300)))
    counts[3, 7] = 150, 10, 10, 10, 10, 10
    counts[0, 100:] = 0
    scores = score_sources([Column(column) for column in counts])
    assert np.flatnonzero(scores.flagged).tolist() == [7]
    assert scores.evidence[7].argmax() == 3
    assert not scores.evidence[100:, 0].any()


def test_only_the_suspect_direction_is_flagged():
    rng = np.random.default_rng(0)
    moods = np.concatenate([rng.normal(0, 0.08, 400), np.full(40, 1.0), np.full(40, -1.0)])
    counts = ratings(rng, moods)
    assert score_sources(counts).flagged[400:].all()
    flagged = score_sources([Column(counts, True, np.arange(5))]).flagged
    assert flagged[400:440].all()
    assert not flagged[440:].any()
    assert flagged[:400].sum() <= 1


def test_a_lone_source_that_leans_the_suspect_way_is_named_for_it():
    rng = np.random.default_rng(0)
    counts = ratings(rng, np.append(rng.normal(0, 0.08, 200), [0.9, -0.9]))
    scores = score_sources([Column(counts, True, np.arange(5))])
    assert np.flatnonzero(scores.flagged).tolist() == [200]
    assert scores.kind[200] == Kind.SUSPECT_DIRECTION


def test_unflagged_sources_are_ranked_along_the_suspect_direction():
    rng = np.random.default_rng(0)
    counts = ratings(rng, rng.normal(0, 0.3, 500))
    scores = score_sources([Column(counts, True, np.arange(5))])
    assert not scores.flagged.any()
    ranks = [values.argsort().argsort() for values in (scores.score, counts @ np.arange(5))]
    assert np.corrcoef(ranks)[0, 1] > 0.98


def test_a_skewed_honest_rate_of_harm_is_not_flagged():
    rng = np.random.default_rng(0)
    rates = rng.lognormal(np.log(0.03), 0.7, 1500).clip(max=1)
    harmful = rng.binomial(500, rates)
    counts = np.column_stack([500 - harmful, harmful])
    assert score_sources([Column(counts, suspect=[0, 1])]).flagged.sum() <= 3
