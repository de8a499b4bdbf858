"""A descriptive score, which orders the sources that the model cannot tell apart.

Real honest sources have such long tails that the likelihood ratio says next to nothing about most
of them. The size of a source's difference still ranks it usefully, though it never flags one.
"""

from dataclasses import dataclass

import numpy as np

from ..batches import Batches, Floats, weighted_median
from .distances import divergence, smoothed

# One unit of distance: this much divergence, or this many standard deviations of harm. The
# deviation has a floor, so that a column with hardly any harm in it adds no noise.
DIVERGENCE_UNIT, HARM_UNIT, LEAST_DEVIATION = 0.06, 0.7, 0.1
# Records at which each measure is taken at half its value; a divergence needs more than a mean.
DIVERGENCE_RECORDS, HARM_RECORDS = 50, 5


@dataclass(frozen=True)
class Ranking:
    """A column's measure: divergence from the pooled distribution, or else mean harm."""

    pooled: Floats
    suspect: Floats | None
    median: float
    unit: float

    def distance(self, batches: Batches) -> Floats:
        """Each source's units above the median source, shrunk where its records are few."""
        half = DIVERGENCE_RECORDS if self.suspect is None else HARM_RECORDS
        trust = batches.sizes / (batches.sizes + half)
        return trust * (_measure(batches, self.pooled, self.suspect) - self.median) / self.unit


def fit_ranking(batches: Batches, suspect: Floats | None) -> Ranking:
    pooled = smoothed(batches.votes @ batches.shares)
    values = _measure(batches, pooled, suspect)
    median = weighted_median(values, batches.votes)
    deviation = np.sqrt((values - median) ** 2 @ batches.votes / batches.votes.sum())
    unit = DIVERGENCE_UNIT if suspect is None else HARM_UNIT * max(deviation, LEAST_DEVIATION)
    return Ranking(pooled, suspect, median, unit)


def as_score(distance: Floats) -> Floats:
    """On the scale of a log likelihood ratio: low for a typical source, and slow to rise far."""
    return 5 * np.arcsinh(distance / 5) - 2


def _measure(batches: Batches, pooled: Floats, suspect: Floats | None) -> Floats:
    return divergence(batches, pooled) if suspect is None else batches.shares @ suspect
