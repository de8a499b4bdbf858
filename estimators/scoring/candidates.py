"""Test whether a group of sources is a ring: a second mode on the line from the rest to it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from ..batches import Batches, Floats, sum_by
from .bimodality import TwoModes, find_two_modes
from .clusters import Clusters
from .contrast import Contrast
from .likelihoods import Line, line_between

# The line runs from this far behind the rest's centre to this far along, the group being at 1.
BEHIND, BEYOND = 0.8, 1.6
STEPS = 32
# Nearer than this many of the rest's standard deviations, there is no room for a dip.
LEAST_DEVIATIONS = 2.0
# The log likelihood by which two modes must beat any one, for even odds that a ring is real.
# Chance gaps in simulated continua seldom gain as much. A group in the clear needs none of it.
MARGIN = 7.0
# A group is in the clear if it is remote, or if the rest differ evenly and it lies this many of
# their standard deviations out. Nearer, it may be their tail.
APART = (3.3, 4.8)
# Tails that fade are commoner than shelves, so a smooth mode must be beaten by this much more.
SMOOTH_MARGIN = 1.5
# The line was aimed at the group, which alone can seem to beat a Gaussian by this much.
GAUSSIAN_MARGIN = 11.0
# Seen from the side, a curved continuum piles up at its ends, but seldom by more than this factor.
PILE = 4.0


@dataclass(frozen=True)
class Candidate:
    """A second mode on a line. It may yet be a chance gap, or one more kind of honest source."""

    used: list[int]  # the columns that the line passes through
    line: Line
    modes: TwoModes
    overlap: float  # how many times the columns repeat each other's evidence
    parts: Floats  # [columns], each one's share in the length of the line
    members: Floats  # each sampled source's chance of being in the second mode
    log_odds: float  # that it is a ring

    @property
    def certainty(self) -> float:
        return float(special.expit(self.log_odds))

    def strengthened(self, log_odds: float) -> "Candidate":
        return replace(self, log_odds=self.log_odds + log_odds)

    def odds(self, columns: Sequence[Batches], records: Floats) -> Floats:
        """Any source's odds of being a member, if it is a ring."""
        means = self.line.means([columns[c] for c in self.used])
        return self.modes.odds(self.line.likelihood(means, records[self.used] / self.overlap))


def examine_group(
    columns: Sequence[Batches],
    records: Floats,
    clusters: Sequence[Clusters],
    weights: Floats,
    members: Floats,
) -> Candidate | None:
    """Aim a line at `members` through the columns where they differ, and look for a second mode.

    records[columns, sources] are independent records, and `weights` leave out known rings.
    """
    inside, outside = weights * members, weights * (1 - members)
    every = [Contrast(b, c, inside, outside) for b, c in zip(columns, clusters, strict=True)]
    used = [c for c, contrast in enumerate(every) if contrast.differs]
    if not used:
        return None
    contrasts, records = [every[c] for c in used], records[used]
    directions = [contrast.direction for contrast in contrasts]
    lengths = np.array([contrast.target @ contrast.direction for contrast in contrasts])
    length = lengths.sum()
    variance = max(contrast.variance_along(length) for contrast in contrasts)
    if length**2 < max(LEAST_DEVIATIONS**2 * variance, 1e-12):
        return None
    centres = [contrast.centre for contrast in contrasts]
    line = line_between(centres, directions, -BEHIND * length, BEYOND * length, STEPS)
    means = np.array([contrast.along for contrast in contrasts])
    overlap = _overlap(means, records, outside)
    along = np.gradient(line.normalisers.sum(axis=0), line.tilts)
    middle = min(max(int(np.searchsorted(along, length / 2)), 1), STEPS - 1)
    open_ends = np.zeros(STEPS, bool)
    open_ends[0] = sum(d.min() for d in directions) < -1.05 * BEHIND * length
    open_ends[-1] = sum(d.max() for d in directions) > 1.05 * BEYOND * length
    likelihood = line.likelihood(means, records / overlap)
    modes = find_two_modes(likelihood, weights, middle, open_ends)
    if modes is None:
        return None
    parts = sum_by(np.array(used), lengths / length, len(columns))
    members = 1 - 1 / (1 + modes.odds(likelihood))
    leading = leading_columns(parts)
    log_odds = _log_odds(modes, [every[c] for c in leading], parts[leading])
    return Candidate(used, line, modes, overlap, parts, members, log_odds)


def leading_columns(parts: Floats) -> list[int]:
    """The columns that do much to set a group apart."""
    return np.flatnonzero(parts > parts.max() / 4).tolist()


def _log_odds(modes: TwoModes, contrasts: Sequence[Contrast], parts: Floats) -> float:
    """A group is as doubtful as the best of four honest explanations makes it."""
    say = parts**2 / (parts @ parts)
    evenness = np.interp(modes.separation, APART, (0, 1)) * np.array(
        [c.evenness for c in contrasts]
    )
    even, clear = say @ evenness, say @ np.maximum(evenness, [c.remoteness for c in contrasts])
    one_gaussian = modes.over_gaussian - GAUSSIAN_MARGIN
    chance_gap = min(modes.over_unimodal, modes.over_smooth - SMOOTH_MARGIN) - MARGIN * (1 - clear)
    # Where the rest differ evenly, a long tail in this one direction would be as strange as a ring.
    chance_gap += even * min(max(one_gaussian / GAUSSIAN_MARGIN, 0), SMOOTH_MARGIN)
    end_of_a_curve = 4 * np.log(modes.rise / PILE) + 2 * clear
    another_kind = max(contrast.prominence for contrast in contrasts)
    # The margins are even odds; chance gains above them die out twice as fast as likelihoods say.
    return float(2 * min(one_gaussian, chance_gap, end_of_a_curve, another_kind))


def _overlap(means: Floats, records: Floats, weights: Floats) -> float:
    """The variance of the columns' summed evidence, over what independent columns would give."""
    medians = np.sort(records)[:, records.shape[1] // 2, None]
    precision = weights * np.minimum(records, medians + 1)
    centre = (precision * means).sum(axis=1) / (precision.sum(axis=1) + 1e-12)
    residuals = (means - centre[:, None]) * np.sqrt(precision)
    return max(1.0, float((residuals.sum(axis=0) ** 2).sum() / ((residuals**2).sum() + 1e-300)))
