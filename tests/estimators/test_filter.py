import numpy as np
import pytest

from sourcesieve.estimators import filter_batches
from tests.estimators.planted import distance, moved, pooled, truth, with_ring


@pytest.mark.parametrize(
    ("method", "categories"), [("fast", 40), ("exact", 12), ("sdp", 12), ("median", 2)]
)
def test_every_method_removes_a_clear_ring(method, categories):
    rng = np.random.default_rng(0)
    result = filter_batches(with_ring(rng, truth(rng, categories), 0.3), method=method)
    assert result.certificate.passed
    assert result.weights[:400].mean() > 0.98
    assert result.weights[400:].sum() <= 1


@pytest.mark.parametrize(
    ("categories", "sources", "ordered"), [(2, 200, False), (64, 30, False), (128, 60, True)]
)
def test_honest_batches_are_left_alone(categories, sources, ordered):
    rng = np.random.default_rng(0)
    windows = [rng.multinomial(300, truth(rng, categories), sources) for _ in range(60)]
    assert sum(filter_batches(w, ordered=ordered).certificate.removed > 0 for w in windows) <= 1


def test_the_ordered_search_sees_a_shift_that_drowns_among_all_subsets():
    rng = np.random.default_rng(0)
    p, tilted = np.full(300, 1 / 300), np.repeat([1.2, 0.8], 150) / 300
    windows = [
        np.vstack([rng.multinomial(400, p, 48), rng.multinomial(400, tilted, 12)]) for _ in range(8)
    ]
    ordered, unordered = (
        np.mean([filter_batches(w, ordered=switch).weights[48:] for w in windows])
        for switch in (True, False)
    )
    assert ordered < 0.6 < unordered


def test_sources_that_differ_pass_only_when_their_spread_is_given():
    rng = np.random.default_rng(0)
    p = truth(rng)
    honest = rng.multinomial(400, rng.dirichlet(150 * p, 800))
    counts = np.vstack([honest, rng.multinomial(400, moved(rng, p, 0.4), 200)])
    assert not filter_batches(counts).certificate.passed

    result = filter_batches(counts, spread=(np.diag(p) - np.outer(p, p)) / 151)
    assert result.certificate.passed
    assert result.weights[:800].mean() > 0.98
    assert distance(result.distribution, pooled(honest)) < 0.003


def test_more_bad_sources_than_allowed_fail_the_certificate_and_it_says_so():
    rng = np.random.default_rng(0)
    counts = with_ring(rng, truth(rng), 0.3, honest=300, bad=200)
    certificate = filter_batches(counts, max_bad_fraction=0.05).certificate
    assert not certificate.passed
    assert certificate.removed <= 0.1 + 1e-9
    assert certificate.error_bound == 1
    assert str(certificate).startswith("not passed")


def test_a_spread_of_the_wrong_shape_is_refused():
    with pytest.raises(ValueError, match="2 by 2 covariance"):
        filter_batches([[1, 2]], spread=np.eye(3))
