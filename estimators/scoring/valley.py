"""Is there a second hill along a line, beyond a valley that no single hill would leave?"""

from dataclasses import dataclass

import numpy as np

from ..batches import Floats, Indices, Mask

ROUNDS = 80
# A hill's logarithm falls this much faster past the valley than before it, about as a bell's does.
STEEPENING = 1.5
# Widths of the second hill, in steps of the line.
WIDTHS = np.array([0.4, 1.0, 2.2])


@dataclass(frozen=True)
class Bump:
    """The split of the sources along a line into the honest hill and what rises beyond it."""

    honest: Floats  # [steps] share of all sources
    ring: Floats  # [steps]
    gain: float  # log likelihood over a single hill of any shape
    smooth_gain: float  # over a single hill whose tails fade, as a mixture of bells' do
    bell_gain: float  # over a single bell
    rise: float  # the second hill's height over the valley's

    @property
    def prior_odds(self) -> float:
        return float(self.ring.sum() / self.honest.sum())

    def odds(self, likelihood: Floats) -> Floats:
        """Each source's odds of being in the bump, if it is real."""
        return (likelihood @ self.ring) / (likelihood @ self.honest)


def find_bump(likelihood: Floats, weights: Floats, middle: int, outside: Mask) -> Bump | None:
    """Look for one hill below step `middle` and another above, in likelihood[sources, steps].

    The steps marked `outside` stand for everything past an end of the line, and are in no hill.
    """
    likelihood, weights = _merged(likelihood, weights)
    steps = likelihood.shape[1]
    grid = np.arange(steps)
    (free,), (free_fit,) = _mix(likelihood, weights, np.eye(steps)[None], ROUNDS // 4)
    rough = free * ~outside
    bells = _bells(np.full(12, rough @ grid / rough.sum()), np.geomspace(0.4, steps, 12), steps)
    bells *= ~outside * rough.sum() / (bells @ ~outside)[:, None]
    bell_fit = (np.log((bells + free * outside) @ likelihood.T) @ weights).max()
    mode = int(rough[:middle].argmax())
    rise = rough - _hill_under(rough, mode)
    if rise[middle:].sum() * weights.sum() < 1 or free_fit < bell_fit:
        return None
    peak = middle + int(rise[middle:].argmax())

    bumps = _bells(
        np.clip(peak + np.arange(-2, 3), 0, steps - 1).repeat(3), np.tile(WIDTHS, 5), steps
    )
    smooth = _bells(np.full(steps, mode), np.geomspace(0.4, steps, steps // 2).repeat(2), steps)
    smooth *= np.where(grid[:, None] % 2, grid >= mode, grid <= mode)
    rivals = [smooth, *(_boxes(top, steps) for top in (mode, (mode + peak) // 2, peak))]
    parts = np.zeros((1 + len(rivals), steps + len(bumps) + 2, steps))
    parts[0, :-2] = np.vstack([_boxes(mode, steps), bumps])
    parts[1:, :steps] = rivals
    parts[:, [-2, -1], [0, -1]] = outside[[0, -1]]
    parts /= parts.sum(axis=2, keepdims=True) + 1e-300
    densities, fits = _mix(likelihood, weights, parts, ROUNDS)

    ring = np.where(outside, 0, _beyond_valley(densities[0], mode, peak))
    # One more honest source, anywhere: an empty valley is not proof that none could be there.
    honest = densities[0] - ring + 1 / (steps * weights.sum())
    gain, smooth_gain, bell_gain = fits[0] - np.array([fits[1:].max(), fits[1], bell_fit])
    top = np.convolve(densities[0] * ~outside, np.ones(3) / 3, "same")[middle:].max()
    floor = densities[0, mode : peak + 1].min()
    return Bump(honest, ring, gain, smooth_gain, bell_gain, top / floor)


def _hill_under(density: Floats, mode: int) -> Floats:
    """The largest density under this one that never rises above the mode's step."""
    return np.append(density[:mode], np.minimum.accumulate(density[mode:]))


def _beyond_valley(density: Floats, mode: int, peak: int) -> Floats:
    """What is left if the first hill falls on past the valley.

    The two hills share the valley's floor equally, unless the first ends in a shelf.
    """
    valley = mode + int(density[mode : peak + 1].argmin())
    flank = _hill_under(density, mode)[(mode + valley) // 2 : valley + 1]
    rate = min((flank[2:] / flank[:-2]).min(initial=1), 1) ** (STEEPENING / 2)
    past = np.arange(len(density)) - valley
    hill = density[valley] * rate ** (past.clip(0) + 1)
    return np.where(past >= 0, (density - hill).clip(0), 0)


def _boxes(mode: int, steps: int) -> Floats:
    """Uniform densities from the mode to each step. Their mixtures are all single hills."""
    grid = np.arange(steps)
    ends = grid[:, None]
    return ((grid >= np.minimum(ends, mode)) & (grid <= np.maximum(ends, mode))).astype(float)


def _bells(centres: Floats | Indices, widths: Floats, steps: int) -> Floats:
    z = (np.arange(steps) - centres[:, None]) / widths[:, None]
    return np.exp(-np.minimum(z**2 / 2, 60))


def _mix(likelihood: Floats, weights: Floats, parts: Floats, rounds: int) -> tuple[Floats, Floats]:
    """Each model's likeliest mixture of parts[models, parts, steps], and its log likelihood."""
    shares = parts.sum(axis=2)
    scaled = likelihood * (weights / weights.sum())[:, None]
    for done in range(rounds):
        shares /= shares.sum(axis=1, keepdims=True)
        density = (shares[:, None] @ parts)[:, 0]
        fitted = density @ likelihood.T
        step = (parts @ ((1 / fitted) @ scaled)[:, :, None])[:, :, 0]
        # Plain steps crawl near the optimum, and steps of up to twice their length still converge.
        shares = shares * (step**1.9 if 2 < done < rounds - 2 else step) + 1e-30
    return density, np.log(fitted) @ weights


def _merged(likelihood: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Pool sources whose likelihoods have nearly the same centre and width."""
    likelihood = likelihood / likelihood.sum(axis=1, keepdims=True)
    grid = np.arange(likelihood.shape[1])
    mean = likelihood @ grid
    variance = likelihood @ grid**2 - mean**2 + 0.1
    keys = np.rint(2 * mean) * 100 + np.rint(2 * np.log(variance))
    order = np.argsort(keys, kind="stable")
    starts = np.flatnonzero(np.diff(keys[order], prepend=-np.inf))
    weights = weights[order] + 1e-12
    totals = np.add.reduceat(weights, starts)
    return np.add.reduceat(likelihood[order] * weights[:, None], starts) / totals[:, None], totals
