"""Cover a column's sources with a few centres, one added along each direction the filter finds.

Centres accuse nobody. A ring gets one, and so does each stretch of an honest continuum; telling
them apart is left to `rings`.
"""

from dataclasses import dataclass

import numpy as np

from ..batches import Batches, Floats, Indices, Mask, weighted_median
from ..excess import Excess
from .deviance import ExpectedDeviance

MOST_CENTRES = 8
# The dispersions tried, on this many sources. The least is about 0.02 in total variation.
DISPERSIONS = np.geomspace(1e-4, 1, 12)
DISPERSION_SOURCES = 600
# A source's pull on a centre fades once its deviance is this far above the expected one.
SLACK = 4.0
# A new centre must add this much log likelihood beyond what its free parameters would by chance.
MARGIN = 4.0
# Seeds are the sources in these tails of a direction, and this many of the worst-fitting ones.
TAILS = np.array([0.02, 0.25])
FAR_SEEDS = 48
ROUNDS = 5


@dataclass(frozen=True)
class Centres:
    """A mixture of distributions, about each of which sources scatter alike in every direction."""

    distributions: Floats  # [centres, cells]
    shares: Floats  # [centres]
    members: Floats  # [sources, centres], each row summing to 1
    dispersion: float  # the correlation of two records of one source, given its centre

    @property
    def mean(self) -> Floats:
        return self.shares @ self.distributions

    @property
    def apart(self) -> Floats:
        """[centres, centres], Hellinger distances."""
        roots = np.sqrt(self.distributions)
        return np.linalg.norm(roots - roots[:, None], axis=2)

    def typical_distance(self, distribution: Floats, weights: Floats) -> float:
        """The total variation from `distribution` to the centre of the median source."""
        distances = np.abs(self.distributions - distribution).sum(axis=1) / 2
        return weighted_median(distances, weights @ self.members)


def smoothed(counts: Floats) -> Floats:
    """A distribution with no empty cell, from half a record more."""
    return (counts + 0.5 / len(counts)) / (counts.sum() + 0.5)


class Cover:
    """Fits centres to the weighted sources of one column."""

    def __init__(self, batches: Batches, weights: Floats, start: Floats) -> None:
        self.batches, self.start = batches, start
        self.weights = weights * (batches.sizes > 0)
        self.counts = batches.shares * batches.sizes[:, None]
        self.best_fit = (self.counts * np.log(batches.shares + 1e-300)).sum(axis=1, keepdims=True)
        self.expected = ExpectedDeviance(start)

    def grow(self, hint: Mask, earlier: Centres | None = None) -> Centres:
        """Add centres while they pay for themselves. `hint` marks sources to try as one.

        Of `earlier` centres, those that still have most of their members are kept.
        """
        distributions, shares = self.start[None], np.ones(1)
        if earlier and (kept := (self.weights - 0.5) @ earlier.members > 0).any():
            distributions, shares = earlier.distributions[kept], earlier.shares[kept]
        centres = self.refit(distributions, shares)
        while len(centres.shares) < MOST_CENTRES and (new := self._propose(centres, hint)):
            distributions = np.vstack([centres.distributions, new[0]])
            centres = self.refit(distributions, np.append(centres.shares * (1 - new[1]), new[1]))
        return centres

    def refit(self, distributions: Floats, shares: Floats) -> Centres:
        """A few rounds of expectation and maximisation."""
        for _ in range(ROUNDS if len(shares) > 1 else 2):
            deviance = self._deviance(distributions)
            dispersion = self._dispersion(deviance.min(axis=0))
            fit, pull = self._fit(deviance, dispersion)
            members = shares[:, None] * np.exp(np.maximum(fit - fit.max(axis=0), -60))
            members /= members.sum(axis=0)
            shares = (members @ self.weights + 1e-6) / (self.weights.sum() + 1e-6 * len(shares))
            distributions = self._means(members * pull)
        return Centres(distributions, shares, members.T, dispersion)

    def _propose(self, centres: Centres, hint: Mask) -> tuple[Floats, float] | None:
        """Improve several seeds side by side, and return the best if it beats chance."""
        fit, pull = self._fit(self._deviance(centres.distributions), centres.dispersion)
        best = fit.max(axis=0)
        current = best + np.log(centres.shares @ np.exp(np.maximum(fit - best, -60)))
        members = np.vstack([self._tails(centres, pull.max(axis=0)), hint])
        members = np.vstack([members, self._neighbourhoods(current, centres.dispersion)])
        pull = pull.max(axis=0)
        for _ in range(ROUNDS):
            shares = ((members @ self.weights) / self.weights.sum()).clip(1e-6, 0.5)[:, None]
            distributions = self._means(members * pull)
            fit, pull = self._fit(self._deviance(distributions), centres.dispersion)
            odds = shares / (1 - shares) * np.exp(np.clip(fit - current, -60, 600))
            members = odds / (1 + odds)
        each = np.log((1 - shares) * (1 + odds)) * self.weights
        second, best = np.partition(each, -2, axis=1)[:, -2:].T
        gains = each.sum(axis=1) - (best - second)  # a lone source is no reason for a centre
        records = (members * pull * self.weights) @ self.batches.sizes
        free = -np.expm1(-records[:, None] * self.start).sum(axis=1).clip(max=-2) - 1
        distance = ((distributions - self.start) ** 2 / (distributions + self.start)).sum(axis=1)
        # Choosing the best direction in pure noise gains about one unit for each free cell.
        gains -= free * (0.9 + np.log1p(2 * records * distance / free) / 8)
        winner = gains.argmax()
        return (distributions[winner], shares[winner, 0]) if gains[winner] > MARGIN else None

    def _tails(self, centres: Centres, pull: Floats) -> Floats:
        """[seeds, sources]: both ends of the direction with the most unexplained variance."""
        offsets = centres.distributions - centres.mean
        weights = self.weights * pull * self.batches.sizes
        spread = offsets.T * centres.shares @ offsets
        excess = Excess(self.batches, weights / weights.sum(), spread)
        direction = excess.spectrum[1][:, 0] / excess.scale
        z = (self.batches.shares @ direction - excess.mean @ direction) * np.sqrt(weights)
        ranked, ends = np.sort(z), (TAILS * len(z)).astype(int) + 1
        return np.vstack([z <= ranked[ends - 1, None], z >= ranked[-ends, None]])

    def _neighbourhoods(self, current: Floats, dispersion: float) -> Floats:
        """[seeds, sources]: of the worst-fitting sources, the two groups that agree best."""
        far = np.argsort((current + self._noise(dispersion)[1] / 2) * self.weights)[: 8 * FAR_SEEDS]
        seeds = self.counts[far[:FAR_SEEDS]] + len(self.start) / 2 * self.start
        logs = np.log(seeds / seeds.sum(axis=1, keepdims=True))
        deviance = 2 * (self.best_fit[far, 0] - logs @ self.counts[far].T)
        gains = (self._fit(deviance, dispersion, far)[0] - current[far] - 2).clip(0)
        gains *= self.weights[far]
        chosen = np.argsort(gains.max(axis=1) - gains.sum(axis=1))[:2]
        members = np.zeros((len(chosen), len(current)))
        members[:, far] = gains[chosen] > 0
        return members

    def _deviance(self, distributions: Floats) -> Floats:
        return 2 * (self.best_fit.T - np.log(distributions) @ self.counts.T)

    def _dispersion(self, deviance: Floats) -> float:
        """The dispersion at which half of the sources fit worse than their median would."""
        rows = slice(DISPERSION_SOURCES)
        inflation, mean = self._noise(DISPERSIONS[:, None], rows)
        ratios = deviance[rows] / (inflation * mean * (1 - 2 / (9 * mean)) ** 3)
        weights = (self.weights * self.batches.votes)[rows] + 1e-12
        worse = (ratios**8 / (1 + ratios**8)) @ weights / weights.sum()
        return float(np.exp(np.interp(-0.5, -worse, np.log(DISPERSIONS))))

    def _noise(
        self, dispersion: float | Floats, rows: Indices | slice = slice(None)
    ) -> tuple[Floats, Floats]:
        """How much dispersion inflates each source's deviance, and the mean of what is left."""
        sizes = self.batches.sizes[rows]
        inflation = 1 + (sizes - 1).clip(0) * dispersion
        return inflation, self.expected(sizes / inflation)

    def _fit(
        self, deviance: Floats, dispersion: float, rows: Indices | slice = slice(None)
    ) -> tuple[Floats, Floats]:
        """The log likelihood, logarithmic in its tail, and the weight it gives one record."""
        inflation, mean = self._noise(dispersion, rows)
        knee = mean + SLACK
        ratio = deviance / (inflation * knee)
        beyond = np.maximum(ratio, 1)
        return -knee / 2 * (np.minimum(ratio, 1) + np.log(beyond)), 1 / (inflation * beyond)

    def _means(self, weights: Floats) -> Floats:
        totals = (weights * self.weights) @ self.counts + np.sqrt(len(self.start)) * self.start
        return totals / totals.sum(axis=1, keepdims=True)
