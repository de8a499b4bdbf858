"""Unions of few intervals over ordered cells: the sets behind the A_k distance."""

import numpy as np
from numpy.typing import ArrayLike

from .batches import MAX_COUNT, Floats, Indices, Mask, check_whole


def best_union(gains: Floats, intervals: int) -> Mask:
    """The union of at most `intervals` runs of cells with the largest total gain.

    Exact, in O(intervals * cells). Ties go to fewer intervals.

    >>> best_union(np.array([2.0, -1, 2, -5, 1]), 1).astype(int).tolist()
    [1, 1, 1, 0, 0]
    """
    prefix = np.concatenate([[0], np.cumsum(gains)])
    rounding = 1e-12 * np.abs(gains).sum()
    # records[j][i]: a j-th boundary just before cell i does better than any earlier one.
    records: list[Mask] = []
    best = np.zeros(len(prefix))
    for _ in range(intervals):
        opened = np.maximum.accumulate(best - prefix)
        closed = np.maximum.accumulate(opened + prefix)
        if closed[-1] <= best[-1] + rounding:
            break
        records += [np.append(True, totals[1:] > totals[:-1]) for totals in (opened, closed)]
        best = closed

    boundaries = np.zeros(len(prefix), dtype=bool)
    position = len(gains)
    for record in reversed(records):
        position -= int(record[position::-1].argmax())
        boundaries[position] ^= True
    return np.logical_xor.accumulate(boundaries)[:-1]


def interval_distance(p: ArrayLike, q: ArrayLike, intervals: int) -> float:
    """The A_k distance: the most that p and q differ on a union of `intervals` intervals.

    >>> interval_distance([0.5, 0, 0.5, 0], [0, 0.5, 0, 0.5], 1)
    0.5
    """
    check_whole("intervals", intervals, 1, MAX_COUNT)
    p, q = np.asarray(p, dtype=float), np.asarray(q, dtype=float)
    if p.ndim != 1 or p.shape != q.shape or not np.isfinite([p, q]).all():
        raise ValueError("p and q must each give one finite mass for every cell, in the same cells")
    difference = p - q
    return max(float(d[best_union(d, intervals)].sum()) for d in (difference, -difference))


def neighbour_groups(mass: Floats, groups: int) -> Indices:
    """Number runs of neighbouring categories so that the runs have about equal mass."""
    if len(mass) <= groups:
        return np.arange(len(mass))
    middles = (np.cumsum(mass) - mass / 2) / mass.sum()
    runs = np.minimum(np.floor(middles * groups), groups - 1)
    return np.append(0, np.cumsum(np.diff(runs) > 0))
