"""Test whether a group of sources is a ring: a second hill on the line from the rest to it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from ..batches import Batches, Floats
from .axes import Line, line_between
from .centres import Centres
from .contrast import Contrast
from .valley import Bump, find_bump

# The line runs from this far behind the rest's centre to this far along, the group being at 1.
BEHIND, BEYOND = 0.8, 1.6
STEPS = 32
# Nearer than this many of the rest's standard deviations, there is no room for a valley.
LEAST_DEVIATIONS = 2.0
# The log likelihood by which two hills must beat any one, for even odds that a ring is real.
# Chance gaps in simulated continua seldom gain as much. A group in the clear needs none of it.
MARGIN = 7.0
# Tails that fade are commoner than shelves, so a smooth hill must be beaten by this much more.
SMOOTH_MARGIN = 1.5
# The line was aimed at the group, which alone can seem to beat a plain bell by this much.
BELL_MARGIN = 11.0
# Seen from the side, a curved continuum piles up at its ends, but seldom by more than this factor.
PILE = 4.0


@dataclass(frozen=True)
class Group:
    """A bump along a line, which may yet be a chance cluster or one more kind of honest source."""

    line: Line
    bump: Bump
    overlap: float  # how many times the columns repeat each other's evidence
    parts: Floats  # [columns], each one's share in the length of the line
    log_odds: float  # that it is a ring

    @property
    def certainty(self) -> float:
        return float(special.expit(self.log_odds))

    def strengthened(self, log_odds: float) -> "Group":
        return replace(self, log_odds=self.log_odds + log_odds)

    def odds(self, columns: Sequence[Batches], records: Floats) -> Floats:
        """Each source's odds of being a member, if it is a ring."""
        means = self.line.means(columns)
        return self.bump.odds(self.line.likelihood(means, records / self.overlap))

    def members(self, columns: Sequence[Batches], records: Floats) -> Floats:
        return 1 - 1 / (1 + self.odds(columns, records))


def examine_group(
    columns: Sequence[Batches],
    records: Floats,
    covers: Sequence[Centres],
    weights: Floats,
    members: Floats,
) -> Group | None:
    """Aim a line at `members` and look for a bump.

    records[sources, columns] are independent records, and `weights` leave out known rings.
    """
    inside, outside = weights * members, weights * (1 - members)
    contrasts = [Contrast(b, c, inside, outside) for b, c in zip(columns, covers, strict=True)]
    directions = [contrast.direction for contrast in contrasts]
    lengths = np.array([contrast.target @ contrast.direction for contrast in contrasts])
    length = lengths.sum()
    variance = max(contrast.variance_along(length) for contrast in contrasts)
    if length**2 < max(LEAST_DEVIATIONS**2 * variance, 1e-12):
        return None
    centres = [contrast.centre for contrast in contrasts]
    line = line_between(centres, directions, -BEHIND * length, BEYOND * length, STEPS)
    means = line.means(columns)
    overlap = _overlap(means, records, outside)
    along = np.gradient(line.normalisers.sum(axis=0), line.tilts)
    middle = int(np.clip(np.searchsorted(along, length / 2), 1, STEPS - 1))
    open_ends = np.zeros(STEPS, bool)
    open_ends[0] = sum(d.min() for d in directions) < -1.05 * BEHIND * length
    open_ends[-1] = sum(d.max() for d in directions) > 1.05 * BEYOND * length
    bump = find_bump(line.likelihood(means, records / overlap), weights, middle, open_ends)
    if bump is None:
        return None
    parts = lengths / length
    return Group(line, bump, overlap, parts, _log_odds(bump, contrasts, parts))


def leading_columns(parts: Floats) -> list[int]:
    """The columns that do much to set a group apart."""
    return np.flatnonzero(parts > parts.max() / 4).tolist()


def _log_odds(bump: Bump, contrasts: Sequence[Contrast], parts: Floats) -> float:
    """A group is as doubtful as the best honest explanation of it makes it."""
    say = parts**2 / (parts @ parts)
    even, clear = say @ [(c.evenness, max(c.evenness, c.remoteness)) for c in contrasts]
    chance_gap = min(bump.gain, bump.smooth_gain - SMOOTH_MARGIN) - MARGIN * (1 - clear)
    one_bell = bump.bell_gain - BELL_MARGIN
    # Where the rest differ evenly, a long tail in this one direction would be as strange as a ring.
    chance_gap += even * np.clip(one_bell / BELL_MARGIN, 0, SMOOTH_MARGIN)
    end_of_a_curve = 4 * np.log(bump.rise / PILE) + 2 * clear
    another_kind = max(contrasts[c].prominence for c in leading_columns(parts))
    # The margins are even odds; chance gains above them die out twice as fast as likelihoods say.
    return float(2 * min(chance_gap, one_bell, end_of_a_curve, another_kind))


def _overlap(means: Floats, records: Floats, weights: Floats) -> float:
    """The variance of the columns' summed evidence, over what independent columns would give."""
    precision = weights[:, None] * np.minimum(records, np.median(records, axis=0) + 1)
    centre = (precision * means).sum(axis=0) / (precision.sum(axis=0) + 1e-12)
    residuals = (means - centre) * np.sqrt(precision)
    return max(1.0, float((residuals.sum(axis=1) ** 2).sum() / ((residuals**2).sum() + 1e-300)))
