"""From the trackers of all figures to each source's odds of having changed."""

from collections.abc import Sequence

import numpy as np

from ..batches import Floats
from .tracker import Tracker

# The changes that a window of two figures is expected to hold before it has shown any: moderate
# and gross ones in that window alone, and then in the recent ones together.
EXPECTED = 0.05, 0.5, 0.5, 0.1
PRIOR_SOURCES = 10  # added to the number of sources, so that a few expect no large share to change
FEW_CASES = 4  # which are taken to have come about on their own
_ROUNDS = 8


def change_odds(trackers: Sequence[Tracker]) -> tuple[Floats, float]:
    """[trackers, sources]: the odds of a change in each; and the prior odds of any."""
    ratios = np.array([tracker.ratios for tracker in trackers])
    sources = max(tracker.ready.sum() for tracker in trackers) + PRIOR_SOURCES
    flat = ratios.reshape(-1, ratios.shape[2])
    effects = np.repeat([tracker.design_effect for tracker in trackers], ratios.shape[1])[:, None]
    effects = np.maximum(effects, effects**2 / 2)  # a group's large moves are the most alike
    # With more columns, more can break.
    expected = np.tile(EXPECTED, len(trackers))[:, None] / np.sqrt(2 * len(trackers))
    # The members of a group are no sign that sources are changing on their own.
    alone = np.repeat([1 / (1 + own.group.odds) for own in trackers], ratios.shape[1], axis=0)
    odds = _with_shares(flat, alone, effects, expected, sources).reshape(ratios.shape)
    for tracker, own in zip(trackers, odds, strict=True):
        np.maximum(own[0], tracker.group.odds * tracker.matters[1], out=own[0])
    return odds.max(axis=1), expected.sum() / sources


def _with_shares(
    ratios: Floats, alone: Floats, effects: Floats, expected: Floats, sources: int
) -> Floats:
    """Each kind of change is as common as the other sources' clear cases make it."""
    rows = np.flatnonzero((ratios > 1).any(axis=0))
    suspects = ratios[:, rows]
    shares = np.broadcast_to(expected / sources, suspects.shape)
    for _ in range(_ROUNDS if len(rows) else 0):
        odds = shares * suspects
        cases = odds / (1 + odds) * (odds > 1) * alone[:, rows]
        others = cases.sum(axis=1, keepdims=True) - cases * effects  # not of its own group
        shares = (expected + others.clip(0) / effects) / sources
    found = ratios * expected / sources
    found[:, rows] = shares * suspects
    # Where honest sources move in groups, many cases at once may well be one such group.
    cases = (found > 1).sum(axis=1, keepdims=True)
    return found / np.clip(cases - FEW_CASES, 1, effects)
