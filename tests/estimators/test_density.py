import numpy as np
import pytest
from scipy import stats

from sourcesieve.estimators import estimate_density

GRID = np.linspace(-8, 7, 3001)
TRUTH = 0.7 * stats.norm.pdf(GRID, -2) + 0.3 * stats.norm.pdf(GRID, 1)


def genuine(rng, sources, records=500):
    shape = sources, records
    return rng.normal(np.where(rng.random(shape) < 0.7, -2, 1))


def error(density):
    return np.trapezoid(np.abs(density.pdf(GRID) - TRUTH), GRID)


ATTACKS = {
    "another distribution": lambda r: r.normal(size=(41, 500)),
    "shift": lambda r: genuine(r, 41) + 0.25,
    "one repeated value": lambda r: np.where(r.random((41, 500)) < 0.15, 0.5, genuine(r, 41)),
    "huge values": lambda r: r.normal(size=(41, 500)) * 1e200,
    "copies of an honest batch": lambda r: np.tile(genuine(r, 1), (41, 1)),
    "giant": lambda r: r.normal(size=(1, 200_000)),
    "swarm": lambda r: np.full((3000, 1), 4.0),
}


@pytest.mark.parametrize("attack", ATTACKS)
def test_the_density_is_about_as_good_as_from_the_honest_sources_alone(attack):
    rng = np.random.default_rng(0)
    honest = genuine(rng, 62)
    density = estimate_density([*honest, *ATTACKS[attack](rng)])
    assert error(density) < 1.35 * error(estimate_density(honest)) < 0.035
    assert density.mean == pytest.approx(-1.1, abs=0.05)
    assert density.certificate.passed


def test_whole_numbers_keep_whole_quantiles():
    rng = np.random.default_rng(0)
    batches = [*rng.poisson(4, (60, 200)), *rng.poisson(6, (30, 200))]
    assert estimate_density(batches).quantile([0.15, 0.5, 0.85]).tolist() == [2, 4, 6]


def test_a_single_source_among_empty_ones_is_enough():
    density = estimate_density([[], genuine(np.random.default_rng(0), 1, 5000)[0], []])
    assert density.weights.tolist() == [0, 1, 0]
    assert error(density) < 0.08


@pytest.mark.parametrize(
    ("batches", "options", "message"),
    [
        ([], {}, "no records"),
        ([1.0, 2.0], {}, "one array for each source"),
        ([np.ones((2, 2))], {}, "flat array"),
        ([[1.0], [2.0, np.nan]], {}, "batch 1 of batches holds nan"),
        ([["a"]], {}, "must hold numbers"),
        ([[1.0]], {"pieces": 0}, "pieces is 0"),
        ([[1.0]], {"degree": 2.5}, "degree is 2.5"),
        ([[1.0]], {"max_bad_fraction": 0.5}, "honest majority"),
    ],
)
def test_bad_input_is_explained(batches, options, message):
    with pytest.raises(ValueError, match=message):
        estimate_density(batches, **options)
