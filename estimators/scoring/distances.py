"""How far a source lies from a distribution, and how far sampling alone would take it."""

import numpy as np
from scipy import special

from ..batches import Batches, Floats, Reals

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
        self._table = np.maximum(cells.sum(axis=1) - 1, 1)

    def __call__(self, records: Reals) -> Floats:
        return _look_up(self._table, records)


def smoothed(counts: Floats) -> Floats:
    """A distribution with no empty cell, from half a record more."""
    return (counts + 0.5 / len(counts)) / (counts.sum() + 0.5)


def negative_entropy(batches: Batches) -> Floats:
    """Each source's log likelihood for one record, under its own shares."""
    logs = np.log(batches.shares + 1e-30, dtype=np.float32)
    return np.einsum("ic,ic->i", batches.shares, logs.astype(float))


def divergence(batches: Batches, distribution: Floats) -> Floats:
    """Each source's Kullback-Leibler divergence, less what sampling alone gives."""
    seen = negative_entropy(batches) - batches.shares @ np.log(distribution)
    return seen - ExpectedDeviance(distribution)(batches.sizes) * batches.noise / 2


def total_variation(batches: Batches, distribution: Floats) -> tuple[Floats, Floats]:
    """Each source's distance, and about what sampling alone would give."""
    p = distribution
    # A cell adds half of its mean deviation, which for a rare one is just its share.
    cells = np.minimum(p, np.sqrt(np.outer(np.exp(-_LOG_RECORDS), p * (1 - p)) / (2 * np.pi)))
    seen = np.abs(batches.shares - p) @ np.full(len(p), 0.5)
    return seen, _look_up(cells.sum(axis=1), batches.sizes)


def _look_up(table: Floats, records: Reals) -> Floats:
    return np.interp(np.log(np.maximum(records, 1)), _LOG_RECORDS, table)
