"""The shape of a column's honest sources, which says how much a group among them means."""

from functools import cached_property

import numpy as np
from scipy import special

from ..batches import (
    Batches,
    Floats,
    Indices,
    Mask,
    median,
    per,
    weighted_median,
    weighted_quantile,
    weighted_quantiles,
)
from ..evidence.distance import angle, expected_deviance
from ..excess import top_eigenpairs

PRECISE_SOURCES = 200  # the shape is that of the sources with most records
MANY_DIRECTIONS = 10  # with fewer, one direction's being like the others says less
# A group begins to stand out at the first of these multiples of `Cloud.kinds`, and does so fully
# at the second; a lone source at the third. So the more kinds there are, the less being one says.
STANDS_OUT = 4, 7, 16
# People differ widely without falling into kinds. Among sources that are this smooth, a group also
# stands out if it has this many members, who move this share of their records to one value.
SMOOTH, MANY_MEMBERS, PUSHED = (0.3, 0.45), (10, 30), (0.2, 0.35)  # each from "no" to "yes"
NEIGHBOURS = 3
LEAST_STANDING = 0.25  # which ranks a group high, and cannot flag it
REMOTE = 7, 11  # standard deviations, as observed, at which a group begins to be remote and is


class Cloud:
    """The most precise of the weighted sources, about their mean in Hellinger's metric."""

    def __init__(self, batches: Batches, weights: Floats) -> None:
        capped_sizes = weights * batches.capped_sizes + 1e-12
        rows = np.argsort(-(weights**4) * batches.sizes, kind="stable")[:PRECISE_SOURCES]
        roots = np.sqrt(batches.shares[rows])
        self.batches, self.centre = batches, batches.mean(capped_sizes)
        self.weights = capped_sizes[rows] / capped_sizes[rows].sum()
        self.offsets = roots - self.weights @ roots
        self.lengths = np.linalg.norm(self.offsets, axis=1) + 1e-15
        self.noise = batches.noise[rows] / 4  # of each cell
        variances = self.weights @ self.offsets**2
        # In how many directions they would differ, if their cells varied independently.
        self.directions = max(variances.sum() ** 2 / (variances @ variances + 1e-300) - 1, 1)

    @cached_property
    def anisotropy(self) -> float:
        """Their bearings' variance in the widest direction, over the most that chance gives."""
        true = (1 - self.directions * self.noise / median(self.lengths) ** 2).clip(0.2)
        weights = self.weights * true / (self.weights @ true)
        bearings = self.offsets / self.lengths[:, None]
        widest = top_eigenpairs((bearings.T * weights @ bearings).dot, len(self.centre))[0][0]
        edge = (1 + np.sqrt(self.directions * (weights @ weights))) ** 2  # Marchenko and Pastur's
        return float(widest * self.directions / edge)

    @property
    def may_curve(self) -> bool:
        return self.anisotropy > 1.2

    @cached_property
    def kinds(self) -> float:
        """The mean squared angle from the centre that a source shares with its nearest neighbour.

        That is near 0 where each source has its own quirks, and large where they fall into kinds.
        """
        shared = self.offsets @ self.offsets.T / self.lengths
        np.fill_diagonal(shared, 0)
        chance = self.noise * min(self.directions, np.log(len(shared)))
        return max(float(self.weights @ (shared.max(axis=1) ** 2 - chance)), 1e-9)

    @property
    def beyond_kinds(self) -> float:
        """The angle from the centre at which a lone source is no further kind of honest one."""
        return STANDS_OUT[2] * self.kinds

    @property
    def has_kinds(self) -> bool:
        """Whether not even a source that has nothing in common with the centre lies that far."""
        return self.beyond_kinds > np.pi / 2

    @property
    def smoothness(self) -> float:
        """How far apart neighbours lie, over that in a Gaussian cloud of the same shape.

        That is near 1 for sources that shade into each other, and near 0 for those in clusters.
        """
        mixing = np.random.default_rng(0).normal(size=(len(self.weights),) * 2)
        gaussian = mixing * np.sqrt(self.weights) @ self.offsets
        return _to_neighbours(self.offsets) / (_to_neighbours(gaussian) + 1e-30)

    def standing(self, own: Floats, members: float, amounts: int) -> float:
        """The chance that a group with the distribution `own` is no further kind."""
        far = float(np.interp(angle(own, self.centre) / self.kinds, STANDS_OUT[:2], (0, 1)))
        reshaped = self.reshaped(own, amounts)
        # Some honest sources always give the commonest answer, as if they had hit a ceiling.
        if far * reshaped == 1 or own.argmax() == self.centre.argmax():
            return far * reshaped
        pushed = per(own - self.centre, 1 - self.centre).max()
        figures = (self.smoothness, SMOOTH), (members, MANY_MEMBERS), (pushed, PUSHED)
        pushing = np.prod([np.interp(figure, ends, (0, 1)) for figure, ends in figures])
        return max(max(far, LEAST_STANDING) * reshaped, float(pushing))

    def reshaped(self, own: Floats, amounts: int) -> float:
        """0 if level and scatter explain 3/4 of a difference in amounts, and 1 if only half."""
        middle, gap = (own + self.centre) / 2, np.sqrt(own) - np.sqrt(self.centre)
        middle = middle * (np.arange(len(own)) < amounts) + 1e-12
        z = special.ndtri(((np.cumsum(middle) - middle / 2) / middle.sum()).clip(1e-6, 1 - 1e-6))
        basis = np.vander(z, 3) * np.sqrt(middle)[:, None]
        left = gap - basis @ np.linalg.lstsq(basis, gap, rcond=None)[0]
        return float(np.interp(left @ left / (gap @ gap), (0.25, 0.5), (0, 1))) if amounts else 1

    def evenness(self, group: Floats) -> float:
        """1 if they differ alike in many directions, and fewer of them than the group reach it.

        Each condition fades to 0 by the time that it is missed by half.
        """
        capped_sizes = self.batches.capped_sizes
        gap = self._gap(group)
        sampling = (self.directions + 2 * np.sqrt(2 * self.directions)) * self.noise
        level = 1 - group @ capped_sizes / capped_sizes.sum()
        reach = weighted_quantile(self.lengths**2 - sampling, self.weights, level)
        few, reached = MANY_DIRECTIONS / self.directions, 1.5 * reach / (gap @ gap + 1e-30)
        return float(np.clip(3 - 2 * np.max([few, self.anisotropy, reached]), 0, 1))

    def remoteness(self, group: Floats) -> float:
        """1 if the group lies so far out that no honest tail could reach it, and else less."""
        gap = self._gap(group)
        along = self.offsets @ gap / (gap @ gap + 1e-30)
        low, high = weighted_quantiles(along, self.weights, (0.16, 0.84))
        deviation = max((high - low) / 2, np.sqrt(self.weights @ self.noise / (gap @ gap + 1e-30)))
        return float(np.interp(1 / deviation, REMOTE, (0, 1)))

    def tightness(self, group: Floats) -> float:
        """1 if the group's members lie well nearer to each other than to the centre, and else less.

        Lone outliers that happen to point the same way are no group.
        """
        rows = np.flatnonzero(group > group.max() / 2)
        roots, gap = np.sqrt(self.batches.shares[rows]), self._gap(group)
        spread = ((roots - roots.mean(axis=0)) ** 2).sum(axis=1) * len(rows) / max(len(rows) - 1, 1)
        spread -= self.directions * self.batches.noise[rows] / 4
        return float(np.clip(2 - 2 * median(spread) / (gap @ gap + 1e-30), 0, 1))

    def _gap(self, group: Floats) -> Floats:
        return np.sqrt(self.batches.mean(group * self.batches.capped_sizes + 1e-12)) - np.sqrt(
            self.centre
        )


def _to_neighbours(points: Floats) -> float:
    """The mean squared distance from a point to its nearest few."""
    squares = np.einsum("ic,ic->i", points, points)
    distances = np.sort(squares[:, None] + squares - 2 * points @ points.T)
    return float(distances[:, 1 : NEIGHBOURS + 1].mean())


def in_line(
    batches: Batches, centre: Floats, group: Floats, rows: Indices, members: Floats
) -> Mask:
    """Whether each source lies near the line from the centre through a group's distribution.

    A source that is far out in another direction leans towards the group too, but is no member.
    `members` weighs the sources at `rows`, whose own distance from the line says what is near.
    """
    gap = np.sqrt(group) - np.sqrt(centre)
    near, ahead = (batches.shares**0.5 @ np.column_stack([np.sqrt(centre), gap])).T
    along = (ahead - np.sqrt(centre) @ gap) ** 2 / (gap @ gap + 1e-30)
    freedom = expected_deviance(group, batches.sizes)
    off, noise = 2 - 2 * near - along, batches.noise / 4
    usual = weighted_median((off - freedom * noise)[rows], members + 1e-12)
    chance = (freedom + 6 * np.sqrt(freedom)) * noise  # about one source in a thousand has more
    return off <= chance + np.maximum(4 * usual, np.maximum(along, gap @ gap) / 2)
