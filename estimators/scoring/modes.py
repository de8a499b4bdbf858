"""An empirical null for groups: honest sources have one mode, of any shape."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from ..batches import Floats
from ..evidence.statistic import STEPS, Statistic
from .deconvolution import ROUNDS, Pools, Split, bumps, median_step, normalised

# The log likelihood that a second mode must gain for even odds of being real: along a statistic,
# and along a direction that was searched for. Tests measure how seldom honest windows gain as much.
CHANCE_GAIN, SEARCH_GAIN = 4.0, 6.0
NEGLIGIBLE = 0.1  # a group less certain than this is not worth a test
SUSPECTED = 0.15  # a heap that no fading tail explains, though another honest shape might
ACCUSING = 2 / 3  # one less certain than this only ranks its sources, and cannot flag them alone
# A group with this share of the sources may be part of their body, which can be flat. A smaller
# one would be their tail, which fades.
BODY = 0.15
# Honest standard deviations over which a group comes to have room for a dip, and to be no shoulder.
DIP, APART = (2.5, 3.5), (4.5, 6.5)
# So many of those along a factor, a group is half in the clear, since tails seldom clump there.
# That is for several sources: fewer are outliers, and more can show their dip unaided.
FAR, SEVERAL = (8, 16), (4, 8, 20, 30)
# Seen from the side, a curve piles up at its ends: about this many times as high as its middle,
# and in shapes that such a heap misses by this much log likelihood for each source in it.
PILE, MISFIT = 3.0, 0.06
EMPTY = 0.05  # sources on a step
# Past the dip, the honest mode's logarithm falls this much faster than before, as Gaussians' do.
STEEPENING = 1.5


@dataclass(frozen=True)
class Doubts:
    """How easily honest sources could show a second mode.

    Attributes:
        chance_gain: What chance alone may gain.
        may_curve: Whether a few factors move honest sources, as along a curve.
        even: 1 if they differ here as they do in many other directions. A tail on this side alone
            would then be as strange as a second mode.
        remote: 1 if the group lies beyond the reach of any honest tail.
    """

    chance_gain: float = CHANCE_GAIN
    may_curve: bool = False
    even: float = 0.0
    remote: float = 0.0


def second_mode(
    pools: Pools, density: Floats, statistic: Statistic, find_doubts: Callable[[], Doubts] = Doubts
) -> Split | None:
    """The sources beyond a dip above the median, if any. `density` is the pools' smooth sketch."""
    grid, matters, sources = statistic.grid, statistic.effect >= 1, pools.weights.sum()
    widths = np.gradient(grid)  # 0 where a bounded statistic repeats its last value
    spaced = np.maximum(widths, widths[widths > 0].min())
    height = density * (widths > 0) / spaced
    mode = _main_mode(density, height)
    rising = ((height - _falling(height, mode)) * widths * matters)[mode:]
    if rising.sum() * sources < 1:
        return None
    peak = mode + int(rising.argmax())
    dip, doubts = mode + int(height[mode : peak + 1].argmin()), find_doubts()

    body = min(dip, int(np.searchsorted(np.cumsum(density), 1 - 2 * BODY)) + 1)
    models = _models(grid, mode, body, dip, peak, PILE if doubts.may_curve else 1)
    rounds = int(ROUNDS * np.clip(sources / 500, 1, 3))  # what EM leaves undone grows with them
    (density, *_), (fit, fading_fit, *flat_fits) = pools.fit(models, rounds)
    dip = mode + int((density / spaced)[mode : peak + 1].argmin())
    bad = _past_dip(density, mode, dip) * matters
    if not 0 < bad.sum() < 1 / 2:
        return None

    # The gain over a fading tail or, as far as the group may be body, over the best flat shape.
    apart = _separation(density - bad, bad, grid)
    is_tail = np.interp(apart, APART, (0, 1)) * (bad.sum() < BODY)
    as_body = max(max(flat_fits) - fading_fit, 0) + MISFIT * bad.sum() * sources * doubts.may_curve
    gain = fit - fading_fit - (1 - is_tail) * as_body
    out = np.interp(apart, FAR, (0, 0.5)) * np.interp(bad.sum() * sources, SEVERAL, (0, 1, 1, 0))
    clear = max(max(doubts.even, out * doubts.may_curve) * is_tail, doubts.remote)
    # Chance gains die out twice as fast as likelihoods say. A group in the clear starts ahead.
    certainty = special.expit(2 * (gain - (1 - clear) * doubts.chance_gain + clear))
    certainty *= max(float(np.interp(apart, DIP, (0, 1))), doubts.even)
    if fit - fading_fit > doubts.chance_gain and bad.sum() < BODY:
        certainty = max(certainty, SUSPECTED)

    # Sources far out are no evidence against a few that lie near, with a gap between. Those must
    # be a mode without them, or they could be the end of the honest tail.
    if certainty > ACCUSING and (far := _past_gap(bad, sources)).any():
        kept = 1 - far @ pools.likelihood / (density @ pools.likelihood)
        nearer = Pools(pools.likelihood, pools.weights * kept)
        alone = second_mode(nearer, nearer.smooth(), statistic, lambda: doubts)
        bad = far + (bad - far) * min(alone.certainty / certainty if alone else 0, 1)
    # One more honest source, anywhere: an empty dip is not proof that none could be there.
    return Split.of_group(density - bad + 1 / (STEPS * sources), bad, float(certainty))


def _models(grid: Floats, mode: int, body: int, dip: int, peak: int, pile: float) -> list[Floats]:
    """The parts of: two modes; one with a fading tail; one with flat stretches, at three places.

    Mixtures of even densities that start at one step are all the densities that peak there, and
    mixtures of Gaussians all the tails that fade. Below the mode, any shape is allowed.
    """
    widths, offsets = np.gradient(grid), grid - grid[mode]
    below, flat = np.eye(STEPS)[: mode + 2], _flat(mode, 1) * widths
    second = np.vstack([bumps(np.arange(dip + 1, STEPS), width) for width in (0.5, 1.2)])
    halves = np.exp(-np.minimum(2 * (offsets / offsets[offsets > 0, None]) ** 2, 60))
    return [
        np.vstack([below, flat[mode : dip + 2], second * (widths > 0)]),
        np.vstack([below, flat[mode : max(body, mode) + 1], halves * (offsets >= 0) * widths]),
        np.vstack([below, flat[mode:], _flat(mode, pile)[mode:] * widths]),
        *(_flat(top, 1) * widths for top in (dip, peak)),
    ]


def _flat(top: int, pile: float) -> Floats:
    """Even densities from `top` to each step, with their last two steps raised by `pile`."""
    steps = np.arange(STEPS)
    ends = steps[:, None]
    inside = (steps >= np.minimum(ends, top)) & (steps <= np.maximum(ends, top))
    return np.where(steps >= ends - 1, pile, 1.0) * inside


def _main_mode(density: Floats, height: Floats) -> int:
    """The highest step at or below the median, or the top of the slope on which that lies."""
    mode = int(height[: median_step(density) + 1].argmax())
    return mode + int(np.flatnonzero(np.diff(height[mode:], append=-1) <= 0)[0])


def _falling(height: Floats, mode: int) -> Floats:
    """The largest curve under this one that never rises after the mode."""
    return np.append(height[:mode], np.minimum.accumulate(height[mode:]))


def _past_dip(density: Floats, mode: int, dip: int) -> Floats:
    """What is left if the honest mode falls on past the dip."""
    flank = _falling(density, mode)[(mode + dip) // 2 : dip + 1] + 1e-300
    rate = (flank[2:] / flank[:-2]).min(initial=1) ** (STEEPENING / 2)
    past = np.arange(STEPS) - dip
    honest = density[dip] * rate ** (np.maximum(past, 0) + 1)
    return np.where(past >= 0, np.maximum(density - honest, 0), 0)


def _past_gap(bad: Floats, sources: float) -> Floats:
    """The part of a group that an empty step parts from its nearest few sources, if any."""
    before, after = np.cumsum(bad) * sources, (bad.sum() - np.cumsum(bad)) * sources
    gaps = (bad * sources < EMPTY) & (before > 1 / 2) & (before < SEVERAL[-1]) & (after > 1 / 2)
    return bad * np.logical_or.accumulate(gaps)


def _separation(honest: Floats, bad: Floats, grid: Floats) -> float:
    """The distance between the two means, in standard deviations of the honest upper half."""
    offsets = grid - normalised(honest) @ grid
    upper = 2 * normalised(honest) @ np.maximum(offsets, 0) ** 2
    return float(normalised(bad) @ offsets / np.sqrt(upper + 1e-300))
