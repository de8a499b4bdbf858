"""A robust mixture for one column, grown by a cluster along each direction that the filter finds.

Clusters accuse nobody. A ring gets one, and so does each stretch of an honest continuum; telling
them apart is left to `rings`.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..batches import Batches, Floats, Indices, Mask, Reals, weighted_median
from ..excess import Excess
from .distances import ExpectedDeviance, negative_entropy

MOST_CLUSTERS = 8
# The dispersions tried, on this many sources. The least is about 0.02 in total variation.
DISPERSIONS = np.geomspace(1e-4, 1, 12)
DISPERSION_SOURCES = 600
# A source's pull on a centre fades once its deviance is this far above the expected one.
SLACK = 4.0
# A new cluster must add this much log likelihood beyond what its free parameters would by chance.
MARGIN = 4.0
# A new cluster starts from the sources in these tails of a direction, or around one of this many
# worst-fitting sources.
TAILS = np.array([0.02, 0.25])
WORST_FITTING = 48
# Of expectation and maximisation. Clusters only aim the tests for rings, so they need not converge.
ROUNDS = 5
# Log odds beyond this are as good as certain, and keep single precision from underflow.
CERTAIN = 40


@dataclass(frozen=True)
class Clusters:
    """A mixture of distributions, about each of which sources scatter alike in every direction."""

    centres: Floats  # [clusters, cells]
    shares: Floats  # [clusters]
    members: Floats  # [clusters, sources], summing to 1 for each source
    dispersion: float  # the correlation of two records of one source, given its cluster

    @property
    def mean(self) -> Floats:
        return self.shares @ self.centres

    @cached_property
    def apart(self) -> Floats:
        """[clusters, clusters], Hellinger distances."""
        roots = np.sqrt(self.centres)
        return np.linalg.norm(roots - roots[:, None], axis=2)

    def typical_distance(self, distribution: Floats, weights: Floats) -> float:
        """The total variation from `distribution` to the centre of the median source."""
        distances = np.abs(self.centres - distribution).sum(axis=1) / 2
        return weighted_median(distances, self.members @ weights)


class Clustering:
    """Fits clusters to the weighted sources of one column, in single precision.

    The log likelihood is a quasi-multinomial's, -deviance / (2 * inflation), where dispersion
    inflates the variance of n records by 1 + (n - 1) * dispersion. Past a knee it falls only
    logarithmically, so that a far source cannot drag a centre.
    """

    def __init__(self, batches: Batches, weights: Floats, start: Floats) -> None:
        self.batches, self.start = batches, start
        self.weights: Reals = (weights * (batches.sizes > 0)).astype(np.float32)
        self.counts = (batches.shares * batches.sizes[:, None]).astype(np.float32)
        self.saturated = (batches.sizes * negative_entropy(batches)).astype(np.float32)
        self.expected = ExpectedDeviance(start)

    def grow(self, hint: Mask, earlier: Clusters | None = None) -> Clusters:
        """Add clusters while they pay for themselves. `hint` marks sources to try as one.

        Of `earlier` clusters, those that still have most of their members are kept.
        """
        centres, shares = self.start[None], np.ones(1)
        if earlier and (kept := earlier.members @ (self.weights - 0.5) > 0).any():
            centres, shares = earlier.centres[kept], earlier.shares[kept]
        clusters = self.refit(centres, shares)
        while len(clusters.shares) < MOST_CLUSTERS and (new := self._propose(clusters, hint)):
            centre, share = new
            centres = np.vstack([clusters.centres, centre])
            clusters = self.refit(centres, np.append(clusters.shares * (1 - share), share))
        return clusters

    def refit(self, centres: Floats, shares: Floats) -> Clusters:
        """A few rounds of expectation and maximisation."""
        for _ in range(ROUNDS if len(shares) > 1 else 2):
            deviance = self._deviance(centres)
            dispersion = self._dispersion(deviance[:, :DISPERSION_SOURCES].min(axis=0))
            fit, pull = _robust_fit(deviance, *self._noise(dispersion))
            members = _scaled_odds(fit - fit.max(axis=0), shares[:, None])
            members /= members.sum(axis=0)
            shares = (members @ self.weights).astype(float) + 1e-6
            shares /= shares.sum()
            centres = self._means(members * pull)
        return Clusters(centres, shares, members.astype(float), dispersion)

    def _propose(self, clusters: Clusters, hint: Mask) -> tuple[Floats, float] | None:
        """Improve several new clusters side by side, and return the best if it beats chance."""
        noise = self._noise(clusters.dispersion)
        fit, pull = _robust_fit(self._deviance(clusters.centres), *noise)
        best, pull = fit.max(axis=0), pull.max(axis=0)
        current = best + np.log(_scaled_odds(fit - best, clusters.shares[:, None]).sum(axis=0))
        starts = [self._tails(clusters, pull), self._neighbourhoods(current, *noise)]
        members: Reals = np.vstack([*starts, hint] if hint.any() else starts, dtype=np.float32)
        for _ in range(ROUNDS):
            shares = (members @ self.weights / self.weights.sum()).clip(1e-6, 0.5)[:, None]
            centres = self._means(members * pull)
            fit, pull = _robust_fit(self._deviance(centres), *noise)
            odds = _scaled_odds(fit - current, shares / (1 - shares))
            members = odds / (1 + odds)
        each = np.log((1 - shares) * (1 + odds)) + np.maximum(fit - current - CERTAIN, 0)
        each *= self.weights
        second, best = np.partition(each, -2, axis=1)[:, -2:].T
        gains = each.sum(axis=1) - (best - second)  # a lone source is no reason for a cluster
        records = (members * pull * self.weights) @ self.batches.sizes
        free = -np.expm1(-records[:, None] * self.start).sum(axis=1).clip(max=-2) - 1
        distance = ((centres - self.start) ** 2 / (centres + self.start)).sum(axis=1)
        # Choosing the best direction in pure noise gains about one unit for each free cell.
        gains -= free * (0.9 + np.log1p(2 * records * distance / free) / 8)
        winner = gains.argmax()
        return (centres[winner], float(shares[winner, 0])) if gains[winner] > MARGIN else None

    def _tails(self, clusters: Clusters, pull: Reals) -> Mask:
        """[starts, sources]: both ends of the direction with the most unexplained variance."""
        offsets = clusters.centres - clusters.mean
        weights = self.weights * pull * self.batches.sizes
        excess = Excess(
            self.batches, weights / weights.sum(), offsets.T * clusters.shares @ offsets
        )
        direction = excess.spectrum[1][:, 0] / excess.scale
        z = (self.batches.shares @ direction - excess.mean @ direction) * np.sqrt(weights)
        ranked, ends = np.sort(z), (TAILS * len(z)).astype(int) + 1
        return np.vstack([z <= ranked[ends - 1, None], z >= ranked[-ends, None]])

    def _neighbourhoods(self, current: Reals, inflation: Reals, expected: Reals) -> Mask:
        """[starts, sources]: of the worst-fitting sources, the two groups that agree best."""
        far = np.argsort((current + expected / 2) * self.weights)[: 8 * WORST_FITTING]
        centres = self.counts[far[:WORST_FITTING]] + len(self.start) / 2 * self.start
        deviance = self._deviance(centres / centres.sum(axis=1, keepdims=True), far)
        fit, _ = _robust_fit(deviance, inflation[far], expected[far])
        gains = np.maximum(fit - current[far] - 2, 0) * self.weights[far]
        chosen = np.argsort(gains.max(axis=1) - gains.sum(axis=1))[:2]
        members = np.zeros((len(chosen), len(current)), bool)
        members[:, far] = gains[chosen] > 0
        return members

    def _deviance(self, centres: Floats, rows: Indices | slice = slice(None)) -> Reals:
        """[clusters, sources]."""
        return 2 * (self.saturated[rows] - np.log(centres, dtype=np.float32) @ self.counts[rows].T)

    def _dispersion(self, deviance: Reals) -> float:
        """The dispersion at which half of the first sources have a deviance above their median."""
        powers = np.square(np.square(np.square(deviance / self._median_deviances)))
        weights = self.weights[: len(deviance)] * self.batches.votes[: len(deviance)] + 1e-12
        above = (powers / (1 + powers)) @ weights / weights.sum()  # a smooth step at a ratio of 1
        return float(np.exp(np.interp(-0.5, -above, np.log(DISPERSIONS))))

    @cached_property
    def _median_deviances(self) -> Floats:
        """[DISPERSIONS, first sources], by Wilson and Hilferty's median of a chi-square."""
        inflation, mean = self._noise(DISPERSIONS[:, None], slice(DISPERSION_SOURCES))
        return (inflation * mean * (1 - 2 / (9 * mean)) ** 3).astype(float)

    def _noise(self, dispersion: float | Floats, rows: slice = slice(None)) -> tuple[Reals, Reals]:
        """How much dispersion inflates each source's deviance, and the mean of what is left."""
        sizes = self.batches.sizes[rows].astype(np.float32)
        inflation = 1 + np.maximum(sizes - 1, 0) * np.float32(dispersion)
        return inflation, self.expected(sizes / inflation).astype(np.float32)

    def _means(self, weights: Reals) -> Floats:
        totals = (weights * self.weights) @ self.counts + np.sqrt(len(self.start)) * self.start
        return totals / totals.sum(axis=1, keepdims=True)


def _robust_fit(deviance: Reals, inflation: Reals, expected: Reals) -> tuple[Reals, Reals]:
    """Each source's log likelihood in each cluster, and the weight that it gives one record."""
    knee = expected + SLACK
    ratio = deviance / (inflation * knee)
    beyond = np.maximum(ratio, 1)
    return -knee / 2 * (np.minimum(ratio, 1) + np.log(beyond)), 1 / (inflation * beyond)


def _scaled_odds(log_ratio: Reals, prior: Reals) -> Reals:
    return prior.astype(np.float32) * np.exp(log_ratio.clip(-CERTAIN, CERTAIN))
