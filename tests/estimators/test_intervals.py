from itertools import product

import numpy as np
import pytest

from sourcesieve.estimators import interval_distance
from sourcesieve.estimators.intervals import best_union


def runs(mask):
    return np.count_nonzero(np.diff(np.asarray(mask, dtype=int), prepend=0) > 0)


@pytest.mark.parametrize("intervals", [1, 2, 3])
def test_best_union_equals_trying_every_union(intervals):
    rng = np.random.default_rng(intervals)
    unions = np.array([s for s in product([0, 1], repeat=9) if runs(s) <= intervals])
    for gains in rng.integers(-3, 4, (200, 9)).astype(float):
        chosen = best_union(gains, intervals)
        assert runs(chosen) <= intervals
        assert gains @ chosen == (unions @ gains).max()


def test_interval_distance_grows_to_total_variation():
    p, q = np.tile([0.25, 0], 4), np.tile([0, 0.25], 4)
    assert [interval_distance(p, q, k) for k in (1, 2, 4, 9)] == [0.25, 0.5, 1, 1]


@pytest.mark.parametrize(
    ("p", "q", "intervals"),
    [([1], [0.5, 0.5], 1), ([np.nan], [1], 1), ([[1, 0]], [[0, 1]], 1), ([1, 0], [0, 1], 0)],
)
def test_interval_distance_refuses_what_it_cannot_compare(p, q, intervals):
    with pytest.raises(ValueError, match="must"):
        interval_distance(p, q, intervals)
