"""The exact likelihood of each source's counts, over a grid of values of one parameter.

Likelihoods are relative to each source's largest, and in single precision: they are the largest
arrays that a fit handles, and nothing depends on their seventh digit.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse, special

from ..batches import Batches, Floats, Reals

# The grid of Dirichlet concentrations: from sources that all but equal their centre, to sources
# that send one value only.
CONCENTRATIONS = 2.0 ** np.arange(15, -3, -1)
# Tilts at which a line's mean is tabulated, in units of 1 / the range of its direction.
_TILTS = np.sinh(np.linspace(-4, 4, 161))
# The least log likelihood, which leaves single precision room to multiply by a small weight.
_FLOOR = np.float32(-60)


def dirichlet_likelihood(batches: Batches, centres: Floats) -> Reals:
    """[centres, CONCENTRATIONS, sources]: Dirichlet-multinomials about centres[centres, cells].

    The log likelihood is a sum of one term for each cell, less the same term for the total. Few
    distinct pairs of cell and count occur, so each pair's term is worked out once, and a sparse
    product adds up each source's terms.
    """
    counts = np.rint(batches.shares * batches.sizes[:, None]).astype(np.intp)
    counts = np.column_stack([counts, counts.sum(axis=1)])
    starts = np.append(0, np.cumsum(counts.max(axis=0) + 1))
    occupied = np.flatnonzero(counts > 0)
    keys = (counts + starts[:-1]).take(occupied)
    occurs = np.bincount(keys, minlength=1) > 0
    pairs = np.flatnonzero(occurs)
    cells = np.searchsorted(starts, pairs, side="right") - 1
    rows = np.searchsorted(occupied, np.arange(len(counts) + 1) * counts.shape[1])
    picks = sparse.csr_array(
        (np.ones(len(keys)), (np.cumsum(occurs) - 1)[keys], rows), (len(counts), len(pairs))
    )
    with_total = np.vstack([centres.T, np.ones(len(centres))])
    alpha = (with_total[:, :, None] * CONCENTRATIONS).reshape(len(with_total), -1)
    terms = special.gammaln(alpha[cells] + (pairs - starts[cells])[:, None])
    terms -= special.gammaln(alpha)[cells]
    terms[cells == centres.shape[1]] *= -1
    logs = np.ascontiguousarray((picks @ terms).T, np.float32)
    return _relative(logs).reshape(len(centres), len(CONCENTRATIONS), -1)


@dataclass(frozen=True)
class Line:
    """The exponential family centre * exp(tilt * direction), with one tilt for several columns.

    A source's mean of `direction` is sufficient for its tilt, however few its records, so no
    normal approximation is needed.
    """

    directions: tuple[Floats, ...]  # one for each column
    tilts: Floats  # [steps]
    normalisers: Floats  # [columns, steps], logarithms
    resolution: float  # records beyond which a source could fall between two steps

    def means(self, columns: Sequence[Batches]) -> Floats:
        """[columns, sources]: the mean of each direction over each source's records."""
        pairs = zip(columns, self.directions, strict=True)
        return np.array([batches.shares @ direction for batches, direction in pairs])

    def likelihood(self, means: Floats, records: Floats) -> Reals:
        """[steps, sources], given the independent records[columns, sources]."""
        records = records / (1 + records / self.resolution)
        natural = np.vstack([self.tilts, -self.normalisers], dtype=np.float32)
        sufficient = np.vstack([(means * records).sum(axis=0), records], dtype=np.float32)
        return _relative(natural.T @ sufficient)


def line_between(
    centres: Sequence[Floats], directions: Sequence[Floats], low: float, high: float, steps: int
) -> Line:
    """The line whose steps raise the directions' summed mean evenly from `low` to `high`."""
    tilts, mean, _ = _tabulate(centres, directions)
    wanted = np.linspace(max(low, mean[0]), min(high, mean[-1]), steps)
    return _line(centres, directions, np.interp(wanted, mean, tilts))


def whole_line(centre: Floats, direction: Floats, steps: int) -> Line:
    """The line from one extreme to the other, in steps that are equally easy to tell apart."""
    centre = centre + 0.01 / len(centre)  # or no tilt would reach a cell that nobody uses
    tilts, _, variance = _tabulate([centre], [direction])
    length = np.cumsum(np.sqrt(variance) * np.gradient(tilts))
    wanted = np.linspace(length[0], length[-1], 2 * steps + 1)[1::2]
    return _line([centre], [direction], np.interp(wanted, length, tilts))


def _tabulate(
    centres: Sequence[Floats], directions: Sequence[Floats]
) -> tuple[Floats, Floats, Floats]:
    tilts = _TILTS / max(np.ptp(direction) for direction in directions)
    _, mean, variance = _moments(centres, directions, tilts).sum(axis=1)
    return tilts, mean, variance


def _line(centres: Sequence[Floats], directions: Sequence[Floats], tilts: Floats) -> Line:
    normalisers, means, _ = _moments(centres, directions, tilts)
    # The squared Fisher length of each step; a source is blurred to half of the median one.
    squared_steps = np.sort(np.diff(tilts) * np.diff(means.sum(axis=0)))
    resolution = 4 / max(squared_steps[len(squared_steps) // 2], 1e-12)
    return Line(tuple(directions), tilts, normalisers, resolution)


def _moments(centres: Sequence[Floats], directions: Sequence[Floats], tilts: Floats) -> Floats:
    """[log normaliser, mean and variance, columns, tilts]."""
    moments = []
    for centre, direction in zip(centres, directions, strict=True):
        tilted = centre * np.exp(tilts[:, None] * direction)
        total = tilted.sum(axis=1)
        mean = tilted @ direction / total
        moments.append([np.log(total), mean, np.abs(tilted @ direction**2 / total - mean**2)])
    return np.swapaxes(moments, 0, 1)


def _relative(logs: Reals) -> Reals:
    """Turn logs[grid, sources] into likelihoods, in place."""
    logs -= logs.max(axis=0)
    return np.exp(np.maximum(logs, _FLOOR, out=logs), out=logs)
