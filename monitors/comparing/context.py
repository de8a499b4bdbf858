"""Compare the records of one shard of contexts with the consensus of other sources."""

from collections.abc import Iterator

import numpy as np

from ...estimators.comparing.consensus import Answers, sums, table
from ...estimators.comparing.context import Order, adjust, agreement, find_consensus, ranks
from ..config import Config
from ..counting.coded import sum_by_key
from ..counting.counts import Counts
from ..counting.tally import Ints, is_in, ranked, rows_of, tally
from .comparisons import EXPECTED, UNITS, Comparison
from .plan import Guide


def compare_in_context(shard: Counts, guide: Guide, config: Config) -> Iterator[Counts]:
    """One column's comparisons, from a merged table that has all records of its contexts."""
    counts = shard.take(rows_of(shard, guide.value.name))
    has_context = counts["context"].is_valid()
    if len(known := counts.filter(has_context)):
        yield from _compare(known, guide, config)
    if len(unknown := counts.filter(counts["context"].is_null())):
        yield _as_they_are(unknown, guide)


def _as_they_are(counts: Counts, guide: Guide) -> Counts:
    """Records without a context meet the whole window, or leaving it out would hide a ring."""
    source, names = ranked(counts["source"])
    own = tally(counts, guide.value.name, source, len(names))
    seen = own.histograms(guide.alphabet.cells_of(own), guide.alphabet.size)
    return Comparison.ADJUSTED.table(guide.value.name, names, seen)


def _compare(counts: Counts, guide: Guide, config: Config) -> Iterator[Counts]:
    name = guide.value.name
    source, names = ranked(counts["source"])
    answers, order = _answers(counts, source, guide)
    listed = is_in(names, config.trusted), is_in(names, config.known_bad)
    consensus = find_consensus(answers, order, *listed)

    rng = np.random.default_rng(0)
    usable = consensus.usable_counts(rng)
    seen = table(answers.source, answers.cell, usable, guide.alphabet.size)
    expected = consensus.expected(sums(answers.batch, usable))
    yield Comparison.ADJUSTED.table(name, names, adjust(seen, expected, guide.pooled, rng))
    if order:
        yield Comparison.RANK.table(name, names, ranks(consensus, order, usable, rng))
    else:
        for kind, graded in zip(EXPECTED, agreement(consensus, usable, rng), strict=True):
            units = np.floor(graded.expected * UNITS + rng.random(graded.expected.shape))
            yield kind.table(name, names, graded.seen)
            yield EXPECTED[kind].table(name, names, units)


def _answers(counts: Counts, source: Ints, guide: Guide) -> tuple[Answers, Order | None]:
    context, contexts = ranked(counts["context"])
    pairs, pair = np.unique(source * len(contexts) + context, return_inverse=True)
    own = tally(counts, guide.value.name, pair, len(pairs))
    cell = place = guide.alphabet.cells_of(own)
    by_number = len(guide.points) and len(guide.alphabet.low)
    if by_number:
        numbers = len(own.low)
        place = np.append(np.arange(numbers), numbers + cell[numbers:])
    places = int(place.max()) + 1
    keys = own.source * places + place[own.value]
    rows, count = sum_by_key(keys, len(pairs) * places, own.count)
    value = own.value[rows]
    source, context = np.divmod(pairs[own.source[rows]], len(contexts))
    answers = Answers(source, context, cell[value], count, guide.pooled)
    if not len(guide.points):
        return answers, None

    level = np.append(own.low, np.zeros(own.values - len(own.low))) if by_number else cell
    point = np.searchsorted(guide.points[1:], level, side="right")[value]
    below = np.cumsum(guide.shares) - guide.shares
    ordered = answers.cell < guide.alphabet.ordered
    keys, tie = np.unique(context * places + place[value], return_inverse=True)
    lowest = np.searchsorted(keys, np.arange(len(contexts)) * places)[context]
    return answers, Order(tie, lowest, below[point], guide.shares[point], ordered)
