import numpy as np
import pytest
from scipy import stats

from sourcesieve.estimators import fit_density


def fit_values(values, **options):
    distinct, counts = np.unique(values, return_counts=True)
    mass = np.zeros(2 * len(distinct) - 1)
    mass[::2] = counts
    return fit_density(np.repeat(distinct, 2), mass, len(values), **options)


SAMPLES = {
    "normal": lambda r: r.normal(1013.25, 0.05, 5000),
    "heavy tail": lambda r: r.lognormal(0, 3, 5000),
    "whole numbers": lambda r: r.poisson(6, 5000),
    "many whole numbers": lambda r: r.integers(0, 300, 5000),
    "mostly zero": lambda r: r.exponential(size=5000) * (r.random(5000) < 0.3),
    "far clusters": lambda r: r.normal(size=5000) + 1e6 * r.integers(0, 3, 5000),
    "one wild value": lambda r: np.append(r.normal(50, 5, 5000), 1e15),
    "constant": lambda r: np.full(100, -7.0),
    "three records": lambda r: np.array([1.0, 2, 4]),
}


@pytest.mark.parametrize("name", SAMPLES)
def test_the_fit_is_a_distribution_that_follows_the_data(name):
    values = np.sort(SAMPLES[name](np.random.default_rng(0)))
    density = fit_values(values)
    below = np.searchsorted(values, values, side="right") / len(values)
    assert np.abs(density.cdf(values) - below).max() < 0.02
    assert density.cdf([-np.inf, np.inf]) == pytest.approx([0, 1])

    t = np.linspace(-1, 1, 501)
    assert np.polynomial.polynomial.polyval(t, density.coefficients.T).min() > -1e-9

    levels = np.linspace(0, 1, 41)
    quantiles = density.quantile(levels)
    assert (quantiles[0], quantiles[-1]) == pytest.approx((values[0], values[-1]))
    assert (density.cdf(quantiles) >= levels - 1e-9).all()
    assert (density.cdf(np.nextafter(quantiles, -np.inf)) <= levels + 1e-6).all()


def test_the_pdf_is_the_slope_of_the_cdf():
    density = fit_values(np.random.default_rng(0).gamma(2, size=20_000))
    x = np.linspace(-1, 20, 200_001)
    assert np.cumsum(density.pdf(x)) * (x[1] - x[0]) == pytest.approx(density.cdf(x), abs=1e-3)


def test_a_polynomial_is_recovered_as_one_piece():
    edges = np.linspace(0, 1, 2001)
    density = fit_density(edges, np.diff(stats.beta(2, 2).cdf(edges)), 10_000, degree=2)
    assert len(density.coefficients) == 1
    assert density.pdf([0.1, 0.5]) == pytest.approx([0.54, 1.5], abs=0.01)


def test_breakpoints_go_where_the_density_jumps():
    edges = np.linspace(0, 10, 1001)
    density = fit_density(edges, np.where(edges[1:] > 7, 7, 1), 10_000, pieces=2, degree=0)
    assert density.breakpoints == pytest.approx([0, 7, 10], abs=0.02)


@pytest.mark.parametrize(("pieces", "degree"), [(1, 0), (4, 3), (20, 1)])
def test_pieces_and_degree_are_kept_to(pieces, degree):
    values = np.random.default_rng(0).normal(size=5000)
    assert fit_values(values, pieces=pieces, degree=degree).coefficients.shape == (
        pieces,
        degree + 1,
    )


def test_more_records_earn_more_pieces():
    edges = np.linspace(-5, 5, 1001)
    mass = np.diff(stats.norm.cdf(edges))
    few, many = (len(fit_density(edges, mass, n, degree=1).coefficients) for n in (100, 10**5))
    assert 2 * few <= many


def test_the_mean_keeps_heavy_tails_and_rare_amounts_but_not_a_wild_value():
    rng = np.random.default_rng(0)
    for values in rng.lognormal(0, 2, 20_000), np.append(np.zeros(9999), 500):
        assert fit_values(values).mean == pytest.approx(values.mean())
    assert fit_values(SAMPLES["one wild value"](rng)).mean == pytest.approx(50, abs=0.3)


@pytest.mark.parametrize(
    ("edges", "mass", "records", "message"),
    [
        ([0, 1], [1, 1], 5, "one more edge"),
        ([1, 0], [1], 5, "never decrease"),
        ([0, np.inf], [1], 5, "lie between"),
        ([0, 1], [0], 5, "not all zero"),
        ([0, 1], [1], 0, "positive"),
    ],
)
def test_bad_cells_are_explained(edges, mass, records, message):
    with pytest.raises(ValueError, match=message):
        fit_density(edges, mass, records)
