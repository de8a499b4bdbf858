"""Where each record ranks among other sources' records on its context.

A source that is like the others has uniform ranks, however its contexts differ.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ..batches import Floats, Indices, Mask, sum_by
from .consensus import Consensus

RANK_EDGES = np.array([0, 1, 4, 8, 16, 24, 28, 31, 32]) / 32  # of the cells; finer in the tails


@dataclass(frozen=True)
class Order:
    """For each row of the answers, where its value lies.

    Attributes:
        tie: Numbers the pairs of context and value, in ascending order.
        lowest: The first `tie` of the row's context.
        below: The share of lesser values, over all contexts.
        share: The share of equal values, over all contexts.
        ordered: False for values outside the order, such as missing.
    """

    tie: Indices
    lowest: Indices
    below: Floats
    share: Floats
    ordered: Mask


def ranks(consensus: Consensus, order: Order, counts: Indices, rng: np.random.Generator) -> Floats:
    """[sources, cells], the ranks of so many records of each row. Ties are broken by lot."""
    low, high = _rank_ranges(consensus, order)
    source, left, cells = consensus.answers.source, counts * order.ordered, []
    for start, end in pairwise(RANK_EDGES):
        rows = np.flatnonzero((left > 0) & (low < end))
        start = np.maximum(low[rows], start)
        chance = np.minimum((end - start) / np.maximum(high[rows] - start, 1e-12), 1)
        drawn = rng.binomial(left[rows], chance)
        left[rows] -= drawn
        cells.append(sum_by(source[rows], drawn, len(consensus.weights)))
    return np.column_stack(cells)


def mean_ranks(consensus: Consensus, order: Order, counts: Floats) -> Floats:
    """What `ranks` gives on average."""
    answers = consensus.answers
    low, high = _rank_ranges(consensus, order)
    density = counts * order.ordered / np.maximum(high - low, 1e-12)
    starts = answers.firsts[answers.source_edges[:-1]]
    below = [
        np.add.reduceat((high.clip(max=e) - low).clip(0) * density, starts) for e in RANK_EDGES
    ]
    return np.diff(np.column_stack(below))


def _rank_ranges(consensus: Consensus, order: Order) -> tuple[Floats, Floats]:
    """For each row, the ranks from 0 to 1 that it shares with its ties."""
    answers, borrowed = consensus.answers, consensus.borrowed
    own = consensus.row_votes * order.ordered
    own_below = np.cumsum(own) - own
    own_below -= own_below[answers.firsts][answers.batch]

    tied = sum_by(order.tie, own)
    below = np.cumsum(tied) - tied

    total = answers.of_others(sum_by(answers.batch, own))[answers.batch] + borrowed + 1
    low = np.maximum(below[order.tie] - below[order.lowest] - own_below, 0) + borrowed * order.below
    width = np.maximum(tied[order.tie] - own, 0) + borrowed * order.share + 1
    return low / total, np.minimum((low + width) / total, 1)
