"""Do the sources along a line have a second mode, beyond a dip that one mode would not leave?

Each source shows its place on the line only through its likelihood, so the densities here are
deconvolved: mixtures of fixed parts, fitted by maximum likelihood.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ..batches import Floats, Indices, Mask, Reals, sum_by

# Rounds of accelerated EM: for the first sketch of the density, and for the models compared.
SKETCH_ROUNDS, ROUNDS = 12, 32
# EM's step, in logarithms, is stretched by the first and keeps the second of the step before.
# These rounds then fit better than 80 without momentum; with more of either, some fits overshoot.
STRETCH, MOMENTUM = 1.8, 0.75
# No such step falls further than this, or a faint mode could die before it has been noticed.
STEEPEST_FALL = -1.0
# A mode's logarithm falls this much faster past the dip than before it, about as a Gaussian's does.
STEEPENING = 1.5
# Widths of the second mode, in steps of the line.
WIDTHS = np.array([0.4, 1.0, 2.2])


@dataclass(frozen=True)
class TwoModes:
    """The split of the sources along a line into the honest mode and what rises beyond it."""

    honest: Floats  # [steps] share of all sources
    ring: Floats  # [steps]
    over_unimodal: float  # the log likelihood gained over one mode of any shape
    over_smooth: float  # over one mode whose tails fade, as a scale mixture of Gaussians' do
    over_gaussian: float  # over one Gaussian
    rise: float  # the second mode's height over the dip's

    @property
    def prior_odds(self) -> float:
        return float(self.ring.sum() / self.honest.sum())

    @property
    def separation(self) -> float:
        """How many of the honest mode's standard deviations lie between the modes' means."""
        grid = np.arange(len(self.honest))
        offsets = grid - grid @ self.honest / self.honest.sum()
        variance = offsets**2 @ self.honest / self.honest.sum()
        return float(offsets @ self.ring / (self.ring.sum() + 1e-30) / np.sqrt(variance))

    def odds(self, likelihood: Reals) -> Floats:
        """Each source's odds of being in the second mode, if it is real."""
        ring, honest = np.array([self.ring, self.honest], np.float32) @ likelihood
        return np.divide(ring, honest, dtype=float)


def find_two_modes(
    likelihood: Reals, weights: Floats, middle: int, beyond: Mask
) -> TwoModes | None:
    """Look for one mode below step `middle` and another above, in likelihood[steps, sources].

    The steps marked `beyond` stand for everything past an end of the line, and are in no mode.
    """
    pooled, weights = _pooled(likelihood, weights)
    steps = len(pooled)
    (free,), (free_fit,) = _mix(pooled, weights, np.eye(steps)[None], SKETCH_ROUNDS)
    sketch = free * ~beyond
    mean = sketch @ np.arange(steps) / sketch.sum()
    gaussians = _gaussians(mean, np.geomspace(WIDTHS[0], steps, 12), steps)
    gaussians *= ~beyond * sketch.sum() / (gaussians @ ~beyond)[:, None]
    gaussian_fit = (np.log((gaussians + free * beyond) @ pooled) @ weights).max()
    mode = int(sketch[:middle].argmax())
    rise = sketch - _falling(sketch, mode)
    if rise[middle:].sum() * weights.sum() < 1 or free_fit < gaussian_fit:
        return None
    peak = middle + int(rise[middle:].argmax())

    (density, *_), fits = _mix(pooled, weights, _models(mode, peak, beyond), ROUNDS)
    ring = np.where(beyond, 0, _past_dip(density, mode, peak))
    # One more honest source, anywhere: an empty dip is not proof that none could be there.
    honest = density - ring + 1 / (steps * weights.sum())
    gains = fits[0] - fits[1:].max(), fits[0] - fits[1], fits[0] - gaussian_fit
    top = np.convolve(density * ~beyond, np.ones(3) / 3, "same")[middle:].max()
    return TwoModes(honest, ring, *gains, top / density[mode : peak + 1].min())


def _models(mode: int, peak: int, beyond: Mask) -> Floats:
    """[models, parts, steps]: two modes; one smooth mode; any one mode, at each of three steps."""
    steps = len(beyond)
    grid = np.arange(steps)
    near_peak = np.clip(peak + np.arange(-2, 3), 0, steps - 1)
    second = _gaussians(near_peak.repeat(len(WIDTHS))[:, None], np.tile(WIDTHS, 5), steps)
    halves = _gaussians(mode, np.geomspace(WIDTHS[0], steps, steps // 2).repeat(2), steps)
    halves *= np.where(grid[:, None] % 2, grid >= mode, grid <= mode)
    # Uniform densities from a step to each other step. Their mixtures are all that peak there.
    tops = np.array([mode, (mode + peak) // 2, peak])[:, None, None]
    boxes = (grid >= np.minimum(grid[:, None], tops)) & (grid <= np.maximum(grid[:, None], tops))
    parts = np.zeros((2 + len(tops), steps + len(second) + 2, steps))
    parts[0, :steps], parts[0, steps:-2] = boxes[0], second
    parts[1, :steps], parts[2:, :steps] = halves, boxes
    parts[:, [-2, -1], [0, -1]] = beyond[[0, -1]]
    return parts / (parts.sum(axis=2, keepdims=True) + 1e-300)


def _falling(density: Floats, mode: int) -> Floats:
    """The largest density under this one that never rises after the mode."""
    return np.append(density[:mode], np.minimum.accumulate(density[mode:]))


def _past_dip(density: Floats, mode: int, peak: int) -> Floats:
    """What is left if the first mode falls on past the dip.

    The two modes share the dip's floor equally, unless the first ends in a shelf.
    """
    dip = mode + int(density[mode : peak + 1].argmin())
    flank = _falling(density, mode)[(mode + dip) // 2 : dip + 1]
    rate = (flank[2:] / flank[:-2]).min(initial=1) ** (STEEPENING / 2)
    past = np.arange(len(density)) - dip
    first = density[dip] * rate ** (np.maximum(past, 0) + 1)
    return np.where(past >= 0, np.maximum(density - first, 0), 0)


def _gaussians(centres: float | Indices, widths: Floats, steps: int) -> Floats:
    z = (np.arange(steps) - centres) / widths[:, None]
    return np.exp(-np.minimum(z**2 / 2, 60))


def _mix(likelihood: Floats, weights: Floats, parts: Floats, rounds: int) -> tuple[Floats, Floats]:
    """Each model's likeliest mixture of parts[models, parts, steps], and its log likelihood."""
    shares = parts.sum(axis=2)
    shares /= shares.sum(axis=1, keepdims=True)
    weighted = (likelihood * (weights / weights.sum())).T
    step = np.zeros(shares.shape)
    for done in range(rounds):
        fitted = (shares[:, None] @ parts)[:, 0] @ likelihood
        plain = np.log((parts @ (1 / fitted @ weighted)[:, :, None])[:, :, 0] + 1e-30)
        # Plain steps start the fit safely, and end it with shares that sum to 1.
        is_plain = done < 2 or done >= rounds - 2
        step = plain if is_plain else np.maximum(STRETCH * plain + MOMENTUM * step, STEEPEST_FALL)
        shares = shares * np.exp(step) + 1e-30
    density = (shares[:, None] @ parts)[:, 0]
    return density, np.log(density @ likelihood) @ weights


def _pooled(likelihood: Reals, weights: Floats) -> tuple[Floats, Floats]:
    """Pool the sources whose likelihoods have nearly the same centre and width."""
    powers = np.arange(len(likelihood), dtype=np.float32) ** np.arange(3, dtype=np.float32)[:, None]
    total, first, second = powers @ likelihood
    variance = second / total - (first / total) ** 2 + 0.1
    keys = (np.rint(2 * first / total) * 100 + np.rint(2 * np.log(variance)) + 50).astype(np.intp)
    pools = (np.cumsum(np.bincount(keys) > 0) - 1)[keys]
    weights = weights + 1e-9
    totals = sum_by(pools, weights)
    within = (weights / (totals[pools] * total)).astype(np.float32)
    means = sparse.csc_array((within, pools, np.arange(len(pools) + 1))) @ likelihood.T
    return means.T.astype(float), totals
