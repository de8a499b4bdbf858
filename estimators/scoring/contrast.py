"""How a group of sources stands against the rest, in one column."""

from functools import cached_property

import numpy as np

from ..batches import Batches, Floats, weighted_median
from .clusters import Clusters
from .distances import smoothed, total_variation

# Standard deviations by which a group must differ in a column, for its line to pass through that.
DIFFERS = 2
# Multiples of the sampling noise with which Fisher's discriminant is tried.
RIDGES = np.array([1, 8, 1000])
# The most precise sources, from which the shape of the rest is judged.
PRECISE_SOURCES = 150
# A group becomes remote over this range of standard deviations, by the rest's widest spread.
# A long honest tail can reach as far, so remoteness alone never puts it wholly in the clear.
REMOTE, MOST_REMOTE = (4, 7), 0.75
# What is left of evenness when the rest differ in set ways, but none of them leads to the group.
UNEVEN_ELSEWHERE = 0.45
# With the typical other source at total-variation distance d, a group at d * (0.6 + STANDS_OUT * d)
# is as likely bad as not: the more honest sources differ, the commoner are distinct honest groups.
STANDS_OUT = 3.0
# An even scatter counts towards that distance only beyond this, where it is of countless kinds.
WILD = 0.45


class Contrast:
    """`inside` and `outside` weigh each source as one of the group, and as one of the rest."""

    def __init__(
        self, batches: Batches, clusters: Clusters, inside: Floats, outside: Floats
    ) -> None:
        self.batches, self.clusters, self.inside, self.outside = batches, clusters, inside, outside
        records = np.minimum(batches.sizes, 4 * batches.votes.max())
        self.records = records / (1 + np.maximum(records - 1, 0) * clusters.dispersion)
        self.centre = smoothed((outside * self.records) @ batches.shares)
        # The group's distribution, and Pearson's statistic for it, with the mean that chance gives.
        size = inside @ self.records + 1e-9
        p, q = self.centre, (inside * self.records) @ batches.shares / size
        seen = size * (2 * (q - p) ** 2 / (2 * p + q)).sum() + 1e-12
        chance = ((p + q) * (1 - p) / (2 * p + q)).sum()
        self.differs = seen > chance + DIFFERS * np.sqrt(2 * chance)
        # Shrunk after James and Stein, so that a slight difference adds little noise to the line.
        self.target = p + max(1 - chance / seen, 0) * size / (size + 1) * (q - p)

    @cached_property
    def direction(self) -> Floats:
        """Fisher's discriminant: the log ratio to the target, less what the rest differ along.

        How much less is settled by trial, since the rest need not differ along straight lines.
        """
        p, shares = self.centre, self.clusters.members @ self.outside / (self.outside.sum() + 1e-9)
        logs, ratio = np.log(self.clusters.centres), np.log(self.target / p)
        factors = np.sqrt(shares)[:, None] * (logs - shares @ logs)
        factors -= (factors @ p)[:, None]
        noise = (self.inside.sum() + 1e-9) / (self.inside @ self.records + 1e-9)
        covariances = factors * p @ factors.T + noise * RIDGES[:, None, None] * np.eye(len(shares))
        trials = ratio - np.linalg.solve(covariances, factors * p @ ratio) @ factors
        trials -= (trials @ p)[:, None]
        along, gaps = trials @ self.batches.shares.T, trials @ self.target
        variances = _mean_square(along, self.outside * self.records)
        variances += _mean_square(along - gaps[:, None], self.inside * self.records)
        return trials[(gaps / np.sqrt(variances + 1e-30)).argmax()]

    @cached_property
    def along(self) -> Floats:
        """Each source's mean of `direction`."""
        return self.batches.shares @ self.direction

    def variance_along(self, reach: float) -> float:
        """Of the rest's true positions along `direction`, none counting as beyond `reach`."""
        sampling = self.centre @ self.direction**2 * self.batches.noise
        excess = np.minimum(self.along**2, reach**2) - sampling
        weights = self.outside * self.records
        return float(weights @ excess / (weights.sum() + 1e-12))

    @property
    def evenness(self) -> float:
        """1 if the rest differ alike in many directions, this one included, and 0 if not."""
        weights, bearings, offsets, _ = self._rest
        variances = self.centre / self._scale**2
        directions = max(variances.sum() ** 2 / (variances @ variances) - 1, 1)
        # The share of their variance that lies towards the group, and the mean squared cosine of
        # two bearings. Both are 1 / directions if the rest differ evenly, and more if they do not.
        gap = self._towards @ self._towards + 1e-30
        along = ((offsets @ self._towards) ** 2).sum() / gap / (offsets**2).sum()
        squared_cosines = (bearings @ bearings.T) ** 2
        np.fill_diagonal(squared_cosines, 0)
        shared = weights @ squared_cosines @ weights / (1 - weights @ weights + 1e-12)
        elsewhere = max(4 - 2.5 * directions * shared, UNEVEN_ELSEWHERE)
        return float(np.clip(np.min([3 - directions * along, elsewhere, directions / 10]), 0, 1))

    @property
    def remoteness(self) -> float:
        """0 if the rest's widest spread could reach the group, and MOST_REMOTE if far from it."""
        _, _, offsets, noise = self._rest
        narrow = offsets if offsets.shape[0] > offsets.shape[1] else offsets.T
        widest = np.linalg.eigvalsh(narrow.T @ narrow)[-1]
        deviations = np.sqrt(self._towards @ self._towards / max(widest - noise, widest / 2, 1e-30))
        return float(np.interp(deviations, REMOTE, (0, MOST_REMOTE)))

    @property
    def prominence(self) -> float:
        """Log odds that the group is not just one more of the set ways in which the rest differ."""
        # Compare its distance with the typical other source's: that of its cluster, or its own.
        weights = self.outside * self.records**2
        seen, sampling = total_variation(self.batches, self.centre)
        scatter = np.sqrt(max(weighted_median(seen**2 - sampling**2, weights), 0))
        typical = self.clusters.typical_distance(self.centre, weights) + 1e-9
        if self.evenness < 0.5 or scatter > WILD:
            typical = max(typical, scatter)
        effect = np.abs(self.target - self.centre).sum() / 2
        return float(8 * np.log((effect + 1e-9) / (typical * (0.6 + STANDS_OUT * typical))))

    @cached_property
    def _scale(self) -> Floats:
        """Each cell's standard deviation, which puts offsets in the chi-square metric."""
        return np.sqrt(self.centre + 0.25 / len(self.centre))

    @cached_property
    def _towards(self) -> Floats:
        """The group's offset from the rest."""
        counts = (self.inside * self.records) @ self.batches.shares
        return (smoothed(counts) - self.centre) / self._scale

    @cached_property
    def _rest(self) -> tuple[Floats, Floats, Floats, float]:
        """Of the most precise: weights, unit bearings, weighted offsets, and sampling variance."""
        rows = np.argsort(-self.outside * self.records)[:PRECISE_SOURCES]
        weights = (self.outside * self.records)[rows] + 1e-12
        weights /= weights.sum()
        offsets = (self.batches.shares[rows] - self.centre) / self._scale
        radii = np.linalg.norm(offsets, axis=1) + 1e-12
        bearings = offsets / radii[:, None]
        radii = radii.clip(max=3 * weighted_median(radii, weights))  # a few may be outliers
        offsets = bearings * (radii * np.sqrt(weights))[:, None]
        return weights, bearings, offsets, float(weights @ self.batches.noise[rows])


def _mean_square(values: Floats, weights: Floats) -> Floats:
    return values**2 @ weights / (weights.sum() + 1e-12)
