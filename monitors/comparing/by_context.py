"""Compare one shard of a column's records with other sources' on the same context."""

from collections.abc import Iterator

import numpy as np

from ...estimators.batches import Indices, sum_by
from ...estimators.comparing.adjusted import adjust
from ...estimators.comparing.agreement import agreement
from ...estimators.comparing.consensus import Answers
from ...estimators.comparing.ranks import Order, ranks
from ...estimators.comparing.weights import find_consensus
from ..config import Config
from ..counting.coded import sum_by_key
from ..counting.counts import Counts
from ..counting.tally import is_in, rank_values, ranked, tally
from .comparisons import UNITS, Comparison
from .survey import Pooled


def compare_contexts(counts: Counts, name: str, pooled: Pooled, config: Config) -> Iterator[Counts]:
    """The comparisons of a column, from a merged table that has all records of its contexts."""
    if counts["context"].null_count:
        # These meet the whole window instead, or leaving the context out would hide a ring.
        own = tally(counts.filter(counts["context"].is_null()))
        seen = own.histograms(pooled.alphabet.cells_of(own.values), pooled.alphabet.size)
        yield Comparison.ADJUSTED.table(name, counts["source"].dictionary, seen)
        counts = counts.filter(counts["context"].is_valid())
    if not len(counts):
        return

    source, names = ranked(counts["source"])
    answers, order = _answers(counts, source, pooled)
    listed = is_in(names, config.trusted), is_in(names, config.known_bad)
    consensus = find_consensus(answers, order, *listed)

    rng = np.random.default_rng(0)
    usable = consensus.usable_counts(rng)
    seen, expected = answers.histograms(usable), consensus.expected(sum_by(answers.batch, usable))
    yield Comparison.ADJUSTED.table(name, names, adjust(seen, expected, pooled.distribution, rng))
    if order:
        yield Comparison.RANK.table(name, names, ranks(consensus, order, usable, rng))
        return
    support, habit = agreement(consensus, usable, rng)
    for comparison, grades in ((Comparison.AGREEMENT, support), (Comparison.HABIT, habit)):
        seen, expected = np.hsplit(grades, 2)
        units = np.floor(expected * UNITS + rng.random(expected.shape))
        yield comparison.table(name, names, np.hstack([seen, units]))


def _answers(counts: Counts, source: Indices, pooled: Pooled) -> tuple[Answers, Order | None]:
    context, contexts = ranked(counts["context"])
    value, values = rank_values(counts)
    # Values count as the same answer if they share a cell, but ranked numbers are kept apart.
    cell_of = answer_of = pooled.alphabet.cells_of(values)
    by_number = len(pooled.points) and len(pooled.alphabet.low)
    if by_number:
        answer_of = np.append(np.arange(values.numbers), values.numbers + cell_of[values.numbers :])
    width = answer_of.max() + 1
    tie = context * width + answer_of[value]
    if len(pooled.points):
        pairs, tie = np.unique(tie, return_inverse=True)

    keys = source * (tie.max() + 1) + tie
    rows, count = sum_by_key(keys, int(keys.max()) + 1, counts["count"].to_numpy())
    context, value = context[rows], value[rows]
    answers = Answers(source[rows], context, cell_of[value], count, pooled.distribution)
    if not len(pooled.points):
        return answers, None

    level = np.pad(values.low, (0, len(values) - values.numbers)) if by_number else cell_of
    point = np.searchsorted(pooled.points[1:], level, side="right")[value]
    below = np.cumsum(pooled.shares) - pooled.shares
    lowest = np.searchsorted(pairs, np.arange(len(contexts)) * width)[context]
    ordered = answers.cell < pooled.alphabet.ordered
    return answers, Order(tie[rows], lowest, below[point], pooled.shares[point], ordered)
