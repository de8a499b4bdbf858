"""How far sampling alone takes a source from its distribution."""

import numpy as np
from scipy import special

from ..batches import Batches, Floats

_LOG_MEANS = np.linspace(-20, 4, 97)
_LOG_RECORDS = np.linspace(0, 12, 25)


def _poisson_deviances() -> Floats:
    """The mean deviance of a Poisson count at each of _LOG_MEANS. It tends to 1."""
    counts = np.arange(1, 140)[:, None]
    chances = np.exp(counts * _LOG_MEANS - np.exp(_LOG_MEANS) - special.gammaln(counts + 1))
    return 2 * (chances * counts * (np.log(counts) - _LOG_MEANS)).sum(axis=0)


_POISSON = _poisson_deviances()


class ExpectedDeviance:
    """The mean deviance of samples from a distribution: under cells - 1 where counts are few."""

    def __init__(self, distribution: Floats) -> None:
        cells = np.interp(np.add.outer(_LOG_RECORDS, np.log(distribution)), _LOG_MEANS, _POISSON)
        self._table = (cells.sum(axis=1) - 1).clip(1)

    def __call__(self, records: Floats) -> Floats:
        return np.interp(np.log(records.clip(1)), _LOG_RECORDS, self._table)


def divergence(batches: Batches, distribution: Floats) -> Floats:
    """Each source's divergence from the distribution, less what sampling alone gives."""
    seen = (batches.shares * np.log(batches.shares / distribution + 1e-300)).sum(axis=1)
    return seen - ExpectedDeviance(distribution)(batches.sizes) * batches.noise / 2


def distances(batches: Batches, distribution: Floats) -> tuple[Floats, Floats]:
    """Each source's total-variation distance, and about what sampling alone would give."""
    p = distribution
    # A cell adds half of its mean deviation, which for a rare one is just its share.
    cells = np.minimum(p, np.sqrt(np.outer(np.exp(-_LOG_RECORDS), p * (1 - p)) / (2 * np.pi)))
    sampling = np.interp(-np.log(batches.noise), _LOG_RECORDS, cells.sum(axis=1))
    return np.abs(batches.shares - p).sum(axis=1) / 2, sampling
