"""The exact likelihood of a source's counts at each position along an axis."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse, special

from ..batches import Batches, Floats

# The axis of dispersion, as Dirichlet concentrations: from sources that all but equal their
# centre, to sources that send one value only.
CONCENTRATIONS = 2.0 ** np.arange(15, -3, -1)
# Tilts at which a line's mean is tabulated, in units of 1 / the range of its direction.
_TILTS = np.sinh(np.linspace(-4, 4, 161))


def dispersion_likelihood(batches: Batches, centres: Floats, shares: Floats) -> Floats:
    """[mixtures, sources, CONCENTRATIONS]: a Dirichlet-multinomial about one of some centres.

    Each row of shares[mixtures, centres] gives the chances of centres[centres, cells].

    Few distinct pairs of cell and count occur, so each pair's term is worked out once, and a
    sparse product adds up each source's terms.
    """
    counts = np.rint(batches.shares * batches.sizes[:, None]).astype(np.intp)
    starts = np.append(0, np.cumsum(counts.max(axis=0) + 1))
    keys = (counts + starts[:-1])[counts > 0]
    occurs = np.bincount(keys, minlength=1) > 0
    pairs = np.flatnonzero(occurs)
    cells = np.searchsorted(starts, pairs, side="right") - 1
    rows = np.append(0, np.cumsum(np.count_nonzero(counts, axis=1)))
    picks = sparse.csr_array(
        (np.ones(len(keys)), (np.cumsum(occurs) - 1)[keys], rows), (len(counts), len(pairs))
    )
    alpha = (centres.T[:, :, None] * CONCENTRATIONS).reshape(centres.shape[1], -1)
    terms = special.gammaln(alpha[cells] + (pairs - starts[cells])[:, None])
    logs = picks @ (terms - special.gammaln(alpha)[cells])
    logs = logs.reshape(len(counts), len(centres), -1)
    sizes, which = np.unique(counts.sum(axis=1), return_inverse=True)
    totals = special.gammaln(CONCENTRATIONS + sizes[:, None]) - special.gammaln(CONCENTRATIONS)
    logs -= totals[which, None]
    return (shares @ _relative(logs.reshape(len(counts), -1)).reshape(logs.shape)).swapaxes(0, 1)


@dataclass(frozen=True)
class Line:
    """An axis through the distributions centre * exp(tilt * direction), in several columns.

    A source's mean of `direction` holds all that its records say about the tilt, however few
    they are, so no normal approximation is needed.
    """

    directions: tuple[Floats, ...]  # one for each column
    tilts: Floats  # [steps]
    normalisers: Floats  # [columns, steps]
    resolution: float  # records beyond which a source could fall between two steps

    def means(self, columns: Sequence[Batches]) -> Floats:
        """[sources, columns]: the mean of each direction over each source's records."""
        pairs = zip(columns, self.directions, strict=True)
        return np.column_stack([batches.shares @ direction for batches, direction in pairs])

    def likelihood(self, means: Floats, records: Floats) -> Floats:
        """[sources, steps], given each source's independent records in each column."""
        records = records / (1 + records / self.resolution)
        return _relative(
            np.outer((means * records).sum(axis=1), self.tilts) - records @ self.normalisers
        )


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
    # The squared Fisher length of a step; a source is blurred to half of the typical one.
    squared_steps = np.diff(tilts) * np.diff(means.sum(axis=0))
    return Line(tuple(directions), tilts, normalisers, 4 / max(np.median(squared_steps), 1e-12))


def _moments(centres: Sequence[Floats], directions: Sequence[Floats], tilts: Floats) -> Floats:
    """[log normaliser, mean and variance, columns, tilts]."""
    moments = []
    for centre, direction in zip(centres, directions, strict=True):
        tilted = centre * np.exp(np.outer(tilts, direction))
        total = tilted.sum(axis=1)
        mean = tilted @ direction / total
        moments.append([np.log(total), mean, np.abs(tilted @ direction**2 / total - mean**2)])
    return np.swapaxes(moments, 0, 1)


def _relative(logs: Floats) -> Floats:
    """Likelihoods relative to each row's largest, kept clear of underflow."""
    logs -= logs.max(axis=1, keepdims=True)
    return np.exp(np.maximum(logs, -200, out=logs), out=logs)
