"""Raters differ far more than machines do, without falling into kinds."""

import numpy as np
import pytest
from scipy import special

from sourcesieve.estimators import score_sources
from sourcesieve.estimators.batches import as_batches
from sourcesieve.estimators.scoring.geometry import SMOOTH, Cloud


def raters(rng, count=1_500, generosity=0.0):
    """Each has a level and a width of their own, on a scale of seven."""
    level, width = rng.normal(generosity, 0.6, (count, 1)), rng.lognormal(0, 0.45, (count, 1))
    below = special.ndtr((np.linspace(-1.5, 1.5, 6) - level) / width)
    habits = np.diff(below, prepend=0, append=1) + 1e-9
    return rng.dirichlet(np.ones(7), count) * 0.05 + 0.95 * habits / habits.sum(axis=1)[:, None]


def test_a_ring_that_pushes_one_answer_is_always_likely_and_mostly_flagged():
    recalls = []
    for rng in map(np.random.default_rng, range(8)):
        habits = raters(rng)
        habits[:120] = 0.3 * habits[:120] + 0.7 * np.eye(7)[5]
        scores = score_sources(rng.multinomial(60, habits))
        assert np.median(scores.probability[:120]) > 2 / 3
        assert scores.flagged[120:].sum() <= 12
        recalls.append(scores.flagged[:120].mean())
    assert np.median(recalls) > 0.9


@pytest.mark.parametrize("seed", range(5))
def test_those_who_always_give_the_commonest_answer_are_no_ring(seed):
    rng = np.random.default_rng(seed)
    habits = raters(rng, generosity=1.2)
    habits[:300] = 0.05 * habits[:300] + 0.95 * np.eye(7)[6]
    assert not score_sources(rng.multinomial(60, habits)).flagged.any()


def test_smoothness_tells_a_wide_spread_from_kinds():
    rng = np.random.default_rng(0)
    kinds = 0.4 / 7 + 0.6 * np.eye(7)[rng.choice(3, 1_500)]
    wide, clustered = (
        Cloud(as_batches(rng.multinomial(300, habits)), np.ones(1_500)).smoothness
        for habits in (raters(rng), kinds)
    )
    assert clustered < SMOOTH[0]
    assert wide > SMOOTH[1]
