"""Many sources that each move a little, and all the same way.

This is the filter's step on what the baselines leave: find the direction in which the residuals
lean, and weigh each source by its place along it. The other side holds only steady sources, and so
measures their spread. Earlier windows say how much honest sources lean by moving in groups.
"""

import numpy as np

from ..batches import Floats, Mask, Reals, median
from .baselines import sample
from .past import Past

FEWEST_SOURCES = 30
FEWEST_WINDOWS = 3  # that have shown how much honest sources lean
MOST_Z = 5  # that a source counts for in the direction, so that a few gross faults cannot set it
MOST_RATIO = 100  # likewise, in the evidence that there is a group
TAIL = 20  # Student's degrees of freedom, of a steady source's place along the direction
LOG_ODDS = -8  # of a group, before the evidence
FIRST_GAIN = 20  # which is taken for usual until windows have shown what is
BARS = 3
_ROUNDS = 10


class Group:
    """`z` is [sources, cells]. A steady source's has a standard deviation of `spread` at least.

    `sensitivity` is how far each source's z moves if what was taken for common to all is off.
    """

    def __init__(
        self, past: Past, z: Reals, sensitivity: Reals, ready: Mask, spread: float, effect: float
    ) -> None:
        self.past, self.gain, self.chance = past, 0.0, 0.0
        self.odds: Floats = np.zeros(len(z))
        self.total, self.windows = past.shared("gains", 2)
        self.measured = len(rows := sample(ready)) >= FEWEST_SOURCES
        if not self.measured:
            return
        along = z @ _discriminant(z[rows])
        own, each, share = along[rows], sensitivity[rows].astype(float), 0.05
        offset = median(own / each)
        for _ in range(_ROUNDS):
            t = own - offset * each
            lower = -np.append(t[t < 0], 0)
            lower = lower.clip(max=4 * median(lower))
            width = max(np.sqrt(lower @ lower / len(lower)), spread)
            ratios = _ratios(t / width).clip(max=MOST_RATIO)
            steady = (1 - share) / (1 - share + share * ratios)
            share = min(1 - steady.mean(), 0.4)
            if share * len(rows) < 1:  # there is no group
                break
            offset += (steady * each) @ t.clip(-2 * width, 2 * width) / (steady @ each**2)
        self.gain = float(np.log(1 - share + share * ratios).sum().clip(0))
        # A group that is still growing must not raise its own bar, so the last few bars count.
        self.bars = np.append(past.shared("bars", 0), self.usual_gain * effect**2)[-BARS:]
        if self.windows >= FEWEST_WINDOWS:
            bar = self.bars[-int(self.windows + 1 - FEWEST_WINDOWS) :].min()
            self.chance = 1 / (1 + np.exp(-LOG_ODDS - self.gain / bar))
        if self.chance > 0.01:
            odds = share / (1 - share) * _ratios((along - offset * sensitivity) / width) * ready
            self.odds = self.chance * odds / (1 + (1 - self.chance) * odds)

    @property
    def usual_gain(self) -> float:
        """Of the log likelihood from allowing for a group, where there is none. It is 1 or more."""
        return max((FIRST_GAIN + self.total) / (1 + self.windows), 1)

    def learn(self, kept: float) -> None:
        if self.measured:
            weight, gain = 1 - self.chance, min(self.gain, 10 * self.usual_gain)
            totals = np.array([self.total + weight * gain, self.windows + weight])
            self.past.share(gains=totals * kept, bars=self.bars)


def _lean(z: Reals) -> Floats:
    """The unit vector of the largest third moment, by power iteration from the widest direction."""
    z = z * (MOST_Z / np.linalg.norm(z, axis=1).clip(MOST_Z))[:, None]
    direction = np.linalg.eigh(z.T @ z)[1][:, -1]
    direction *= np.sign(((z @ direction) ** 3).sum()) or 1
    for _ in range(2):
        pull = (z @ direction).clip(0) ** 2 @ z
        direction = pull / length if (length := np.linalg.norm(pull)) else direction
    return direction


def _discriminant(z: Reals) -> Floats:
    """Fisher's unit vector towards the lean, by the covariance of the half that leans least."""
    z = z - median(z)
    along = z @ (lean := _lean(z))
    steady = z[along <= median(along)].clip(-MOST_Z, MOST_Z)
    covariance = steady.T @ steady / len(steady)
    ridge = covariance.trace() / len(lean) + 1e-12  # half of the way to equal variances
    direction = np.linalg.solve(covariance + ridge * np.eye(len(lean)), lean)
    return direction / np.linalg.norm(direction)


def _ratios(t: Floats) -> Floats:
    """Of a member's density to a steady source's. Members lie up to about 8 widths out."""
    steady = 0.39 * (1 + t.astype(float) ** 2 / TAIL) ** (-(TAIL + 1) / 2)
    member = 0.17 / (1 + np.exp(-2 * (t.clip(-9, 9) - 0.3))) / (1 + (t.clip(max=1e6) / 6) ** 4)
    return member / steady.clip(1e-30)
