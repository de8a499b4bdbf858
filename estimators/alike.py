"""Sources that match another source, or an exact quota, more closely than sampling allows."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import special

from .batches import Batches, Floats

# Each source is compared with this many others, so a group of 1% is seen nine times in ten.
TEMPLATES = 240
# With fewer occupied cells, honest sources often have the very same counts.
FEWEST_CELLS = 5
# An improbability p is worth POWER' * p ** -POWER to 1, where POWER' = 1 - POWER (Vovk and Wang).
POWER = 0.7
# Templates this close in squared Hellinger distance are the same behaviour.
SAME = 0.002
NO_EVIDENCE = -30.0


@dataclass(frozen=True)
class Likeness:
    """What a column's sources are compared with."""

    roots: Floats  # [templates, cells], square roots of distributions
    owners: NDArray[np.intp]  # the row that each template came from, or -1
    discount: float = 1  # above 1 where honest sources are themselves more regular than chance

    def evidence(self, batches: Batches, rows: NDArray[np.intp]) -> tuple[Floats, NDArray[np.intp]]:
        """The log likelihood ratio that each source is a copy, and a label for its original."""
        surprise, nearest = self.surprise(batches, rows)
        excess = surprise / self.discount - np.log(len(self.roots))
        evidence = np.where(excess > 0, POWER * excess + np.log(1 - POWER), NO_EVIDENCE)
        return evidence, (self.roots @ self.roots.T > 1 - SAME).argmax(axis=1)[nearest]

    def surprise(self, batches: Batches, rows: NDArray[np.intp]) -> tuple[Floats, NDArray[np.intp]]:
        """-log of the chance that a sample lands as near a given distribution, and which one."""
        closeness = np.sqrt(batches.shares) @ self.roots.T
        own = np.flatnonzero(np.isin(rows, self.owners))
        closeness[own] *= rows[own, None] != self.owners
        nearest = closeness.argmax(axis=1)
        chi_square = 8 * batches.sizes * (1 - closeness[np.arange(len(rows)), nearest]).clip(0)
        occupied = np.count_nonzero(batches.shares, axis=1)
        near = np.flatnonzero((occupied >= FEWEST_CELLS) & (chi_square < occupied))
        # Counts are whole, so even an exact match is as likely as a miss by rounding.
        counts = batches.shares[near] * batches.sizes[near, None]
        rounding = ((counts > 0) / np.maximum(counts, 1)).sum(axis=1) / 12
        surprise = np.zeros(len(rows))
        chance = special.chdtr(occupied[near] - 1, chi_square[near] + rounding)
        surprise[near] = -np.log(chance + 1e-300)
        return surprise, nearest


def fit_likeness(
    batches: Batches, rows: NDArray[np.intp], genuine: Floats, max_bad_fraction: float
) -> Likeness:
    """Take templates from a sample in random order, with the genuine and the even distribution."""
    varied = np.flatnonzero(np.count_nonzero(batches.shares, axis=1) >= FEWEST_CELLS)
    used = genuine > 0.1 / len(genuine)
    roots = np.sqrt(np.vstack([genuine, used / used.sum(), batches.shares[varied[:TEMPLATES]]]))
    likeness = Likeness(roots, np.append([-1, -1], rows[varied[:TEMPLATES]]))
    if not len(varied):
        return likeness
    some = varied[: 4 * TEMPLATES]
    usual = np.quantile(likeness.surprise(batches.take(some), rows[some])[0], 1 - max_bad_fraction)
    return Likeness(roots, likeness.owners, max(1, usual / np.log(len(roots))))
