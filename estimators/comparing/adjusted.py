"""Histograms with the effect of each source's mix of contexts taken out."""

import numpy as np

from ..batches import Floats, capped_votes, weighted_median

NEGLIGIBLE_MIX = 2  # a chi-square of a source's contexts up to this is no more than chance gives


def adjust(seen: Floats, expected: Floats, target: Floats, rng: np.random.Generator) -> Floats:
    """Redraw as few records as makes each source's `expected` distribution into `target`.

    Sources that differ only in their mix of contexts then look alike, and what a source adds
    of its own stays in the cell where it put it.
    """
    sizes = expected.sum(axis=1, keepdims=True)
    excess = expected / np.maximum(sizes, 1e-12) - target
    mix = sizes * (excess**2 @ (1 / target))[:, None]
    rows = np.flatnonzero(mix > NEGLIGIBLE_MIX)
    excess = excess[rows] * (1 - NEGLIGIBLE_MIX / mix[rows])
    moved = rng.binomial(seen[rows].astype(int), np.maximum(excess, 0) / (target + np.abs(excess)))
    lacking = np.maximum(-excess, 0) + 1e-12 * target
    lacking /= lacking.sum(axis=1, keepdims=True)
    adjusted = seen.copy()
    adjusted[rows] += rng.multinomial(moved.sum(axis=1), lacking) - moved
    return adjusted


def excuse(seen: Floats, expected: Floats, rng: np.random.Generator) -> Floats:
    """Adjust the grades of sources whose contexts are more contentious than the median source's.

    Those with easy contexts are left alone, since redrawing would invent records against them.
    """
    shares = expected / np.maximum(expected.sum(axis=1, keepdims=True), 1e-12)
    votes, rising = capped_votes(expected.sum(axis=1)), np.arange(seen.shape[1])
    target = np.array([weighted_median(share, votes) for share in shares.T]) + 1e-3
    target /= target.sum()
    contentious = shares @ rising > target @ rising
    return adjust(seen, expected * contentious[:, None], target, rng)
