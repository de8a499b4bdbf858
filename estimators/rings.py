"""Test whether a group of sources is a ring: a second hill on the line from the rest to it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from .axes import Line, line_between
from .batches import Batches, Floats, weighted_median
from .centres import Centres, smoothed
from .valley import Bump, find_bump

# The line runs from this far behind the honest centre to this far along, the group being at 1.
BEHIND, BEYOND = 0.8, 1.6
STEPS = 32
# The log likelihood by which two hills must beat one, for even odds that a ring is real. Where
# honest sources already differ along the line, chance gaps among them are common. Where they do
# not, only a coincidence would put a group there.
MARGIN_IN_CONTINUUM, MARGIN_IN_THE_CLEAR = 7.0, 0.0
# A group is remote when it lies this many standard deviations out, by the widest spread of the rest.
REMOTE = (4, 7)
# The most precise sources, from which the shape of the rest is judged.
PRECISE_SOURCES = 150
# Tails that fade are commoner than shelves, so a smooth hill must be beaten by this much more.
SMOOTH_MARGIN = 1.5
# The line was aimed at the group, which alone can seem to beat a plain bell by this much.
BELL_MARGIN = 11.0
# Seen from the side, a curved continuum piles up at its ends, but seldom by more than this.
PILE = 4.0


@dataclass(frozen=True)
class Group:
    """A bump along a line. It may yet be a chance cluster: see `certainty`."""

    line: Line
    bump: Bump
    overlap: float  # how many times the columns repeat each other's evidence
    parts: Floats  # [columns], each one's share in the length of the line
    clear: float  # 1 if nothing in how the rest differ could lead to the group
    log_odds: float  # that the bump is real

    @property
    def certainty(self) -> float:
        return float(special.expit(2 * self.log_odds))

    def strengthened(self, log_odds: float) -> "Group":
        return replace(self, log_odds=self.log_odds + log_odds)

    def odds(self, columns: Sequence[Batches], records: Floats) -> Floats:
        """Each source's odds of being a member, if the bump is real."""
        means = self.line.means(columns)
        return self.bump.odds(self.line.likelihood(means, records / self.overlap))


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
    aims = [_aim(*column, inside, outside) for column in zip(columns, covers, strict=True)]
    centres, directions, distances = zip(*aims, strict=True)
    distance = sum(distances)
    if distance < 1e-6:
        return None
    line = line_between(centres, directions, -BEHIND * distance, BEYOND * distance, STEPS)
    means = line.means(columns)
    overlap = _overlap(means, records, outside)
    likelihood = line.likelihood(means, records / overlap)
    along = np.gradient(line.normalisers.sum(axis=0), line.tilts)
    middle = int(np.clip(np.searchsorted(along, distance / 2), 1, STEPS - 1))
    outside_line = np.zeros(STEPS, bool)
    outside_line[0] = sum(d.min() for d in directions) < -1.05 * BEHIND * distance
    outside_line[-1] = sum(d.max() for d in directions) > 1.05 * BEYOND * distance
    bump = find_bump(likelihood, weights, middle, outside_line)
    if bump is None:
        return None
    parts = np.array(distances) / distance
    clear = parts @ [
        _clearness(*column, inside, outside) for column in zip(columns, covers, strict=True)
    ]
    margin = MARGIN_IN_CONTINUUM + clear * (MARGIN_IN_THE_CLEAR - MARGIN_IN_CONTINUUM)
    log_odds = min(bump.gain, bump.smooth_gain - SMOOTH_MARGIN) - margin
    log_odds = min(log_odds, bump.bell_gain - BELL_MARGIN, 4 * np.log(bump.rise / PILE) + 8 * clear)
    return Group(line, bump, overlap, parts, float(clear), float(log_odds))


def _clearness(batches: Batches, cover: Centres, inside: Floats, outside: Floats) -> float:
    """1 if nothing in how the rest differ could lead to the group, and 0 if something could.

    So it is where they differ alike in many directions, or by far less than the group does.
    """
    records = batches.sizes / (1 + (batches.sizes - 1).clip(0) * cover.dispersion)
    rows = np.argsort(-outside * records)[:PRECISE_SOURCES]
    weights = (outside * records)[rows] / (outside[rows] @ records[rows] + 1e-12)
    centre = smoothed((outside * records) @ batches.shares)
    target = smoothed((inside * records) @ batches.shares)
    scale = np.sqrt(centre + 0.25 / len(centre))
    offsets, towards = (batches.shares[rows] - centre) / scale, (target - centre) / scale
    radii = np.linalg.norm(offsets, axis=1, keepdims=True) + 1e-12
    bearings = offsets / radii
    offsets = bearings * np.minimum(radii, 3 * weighted_median(radii[:, 0], weights))  # strays
    squared_radius = weights @ (offsets**2).sum(axis=1) + 1e-12
    widest = np.linalg.norm(offsets * np.sqrt(weights)[:, None], 2) ** 2 + 1e-12
    widest = max(widest - weights @ batches.noise[rows], widest / 2)
    remote = np.interp(np.sqrt(towards @ towards / widest), REMOTE, (0, 0.75))

    directions = max(
        float((centre / scale**2).sum() ** 2 / ((centre / scale**2) ** 2).sum()) - 1, 1
    )
    along = weights @ (offsets @ towards) ** 2 / (towards @ towards + 1e-12) / squared_radius
    pairs = np.outer(weights, weights) - np.diag(weights**2)
    shared = (pairs * (bearings @ bearings.T) ** 2).sum() / (pairs.sum() + 1e-12)
    even = min(3 - directions * along, 4 - 2.5 * directions * shared, directions / 10)
    return float(np.clip(max(remote, even), 0, 1))


def _aim(
    batches: Batches, cover: Centres, inside: Floats, outside: Floats
) -> tuple[Floats, Floats, float]:
    """The rest's centre, the direction that best parts the group from it, and the gap along it.

    This is Fisher's discriminant: the log ratio of the two distributions, less its part along
    the directions in which the rest differ among themselves.
    """
    records = np.minimum(batches.sizes, batches.votes.max() * 4)
    records = records / (1 + (records - 1).clip(0) * cover.dispersion)
    centre = smoothed((outside * records) @ batches.shares)
    counts, size = (inside * records) @ batches.shares, inside @ records + 1e-9
    # James and Stein's shrinkage, so that a column in which the group is ordinary adds no noise.
    noise = ((counts / size + centre) * (1 - centre) / (2 * centre + counts / size)).sum() * 1.5
    seen = ((counts - size * centre) ** 2 / (size * centre + counts / 2)).sum() * 1.5
    trust = max(1 - noise / (seen + 1e-12), 0) * size / (size + 1)
    target = centre + trust * (counts / size - centre)

    direction = np.log(target / centre)
    shares = outside @ cover.members / (outside.sum() + 1e-9)
    logs = np.log(cover.distributions)
    factors = np.sqrt(shares)[:, None] * (logs - shares @ logs)
    factors -= (factors @ centre)[:, None]
    weighted = factors * centre
    residual = (inside.sum() + 1e-9) / size * np.eye(len(shares))
    direction -= np.linalg.solve(weighted @ factors.T + residual, weighted @ direction) @ factors
    direction -= centre @ direction
    return centre, direction, float(target @ direction)


def _overlap(means: Floats, records: Floats, weights: Floats) -> float:
    """The variance of the columns' summed evidence, over what independent columns would give."""
    precision = weights[:, None] * np.minimum(records, np.median(records, axis=0) + 1)
    centre = (precision * means).sum(axis=0) / (precision.sum(axis=0) + 1e-12)
    residuals = (means - centre) * np.sqrt(precision)
    return max(1.0, float((residuals.sum(axis=1) ** 2).sum() / ((residuals**2).sum() + 1e-300)))
