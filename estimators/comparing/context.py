"""Histograms, one for each source, of how its records compare with the consensus."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ..batches import BLOCK_CELLS, Floats, Mask, capped_votes, weighted_median
from .consensus import MAX_BATCH_VOTES, Answers, Consensus, Ints, sums, table

ROUNDS = 4  # of reweighting; on public crowd labels, more change nothing
WEIGHT_RANGE = (0.01, 2.0)  # never 0, so that a context held by odd sources still has a consensus
SKILL_PRIOR = 0.2  # support that every source is credited with: about one well-matched record
OUTLYING = 3  # a source this many times further from its consensus than is usual has half a say
NEGLIGIBLE_MIX = 2  # a chi-square of a source's contexts up to this is no more than chance gives
# An answer's support, as a share of the commonest answer's, at which agreement drops by a cell.
AGREEMENT_EDGES = (0.9, 0.3, 0.1)
# Ranks among the other sources' records, finer in the tails.
RANK_EDGES = np.array([0, 1, 4, 8, 16, 24, 28, 31, 32]) / 32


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

    tie: Ints
    lowest: Ints
    below: Floats
    share: Floats
    ordered: Mask


@dataclass(frozen=True)
class Graded:
    """[sources, grades]: records as they are, and as they would be if drawn from the consensus."""

    seen: Floats
    expected: Floats

    def add(
        self, source: Ints, batch: Ints, cell: Ints, counts: Ints, q: Floats, grades: np.ndarray
    ) -> None:
        """Count the rows `batch`, `cell`, `counts`. The other arrays have one for each batch."""
        np.add.at(self.seen, (source[batch], grades[batch, cell]), counts)
        records = sums(batch, counts)
        for grade, expected in enumerate(self.expected.T):
            chance = np.einsum("ij,ij->i", q, grades == grade)
            expected += sums(source, records * chance, len(expected))


def find_consensus(
    answers: Answers, order: Order | None, trusted: Mask, known_bad: Mask
) -> Consensus:
    """Alternate between the consensus and each source's weight in it."""
    least, most = WEIGHT_RANGE
    consensus = Consensus(answers, np.where(known_bad, least, 1.0))
    for _ in range(ROUNDS):
        records = answers.sizes * consensus.usable
        counts = answers.count * consensus.usable[answers.batch]
        seen = table(answers.source, answers.cell, counts, len(answers.pooled))
        expected = consensus.expected(records)
        skill = _skill(consensus, records, seen, expected)
        if order:
            seen = _smooth_ranks(consensus, order, counts)
            expected = np.outer(seen.sum(axis=1), np.diff(RANK_EDGES))
        weights = np.clip(skill**2 * _conformity(seen, expected), least, most)
        consensus = Consensus(answers, np.select([trusted, known_bad], [most, least], weights))
    return consensus


def ranks(consensus: Consensus, order: Order, counts: Ints, rng: np.random.Generator) -> Floats:
    """Where each record ranks among other sources' on its context. Ties are broken by lot.

    A source that is like the others has uniform ranks, however its contexts differ.
    """
    low, high = _rank_ranges(consensus, order)
    left, cells = counts * order.ordered, []
    for start, end in pairwise(RANK_EDGES):
        start = np.maximum(low, start)
        drawn = rng.binomial(left, np.clip((end - start) / np.maximum(high - start, 1e-12), 0, 1))
        cells.append(sums(consensus.answers.source, drawn))
        left = left - drawn
    return np.column_stack(cells)


def agreement(
    consensus: Consensus, counts: Ints, rng: np.random.Generator
) -> tuple[Graded, Graded]:
    """How well others support each record, and whether a record follows its source's habit.

    For support, contexts on which the overall commonest answer wins are thinned to the weight of
    the runner-up. Otherwise a source that always gives that answer would agree as a careful one
    does. A habit is a source's commonest answer on its other contexts, and only records whose
    consensus differs from it are counted.
    """
    answers, p = consensus.answers, consensus.answers.pooled
    # Each context counts once, or sources that stay in one would form a group for each.
    counts = rng.binomial(counts, 1 / np.maximum(sums(answers.batch, counts), 1)[answers.batch])
    keep = np.minimum(np.sort(p)[-2] / p, 1)
    given = table(answers.source, answers.cell, answers.share, len(p))
    shapes = [(2, len(given), len(AGREEMENT_EDGES) + 1), (2, len(given), 2)]
    support, habit = (Graded(*np.zeros(shape)) for shape in shapes)
    for start, end in pairwise([*answers.firsts[:: BLOCK_CELLS // len(p)], len(counts)]):
        rows = slice(start, end)
        batch, cell = answers.batch[rows] - answers.batch[start], answers.cell[rows]
        source = answers.batch_source[answers.batch[start] : answers.batch[end - 1] + 1]
        q = consensus.distributions(rows)
        relative = q / q.max(axis=1, keepdims=True)
        grades = sum((relative < edge for edge in AGREEMENT_EDGES), np.zeros(q.shape, np.int8))
        thinned = rng.binomial(counts[rows], keep[q.argmax(axis=1)][batch])
        support.add(source, batch, cell, thinned, q, grades)

        elsewhere = given[source] - table(batch, cell, answers.share[rows], len(p))
        usual = elsewhere.argmax(axis=1)[:, None] == np.arange(len(p))
        tested = (grades[usual] > 0) & (elsewhere[usual] > 1e-9)
        habit.add(source, batch, cell, counts[rows] * tested[batch], q, usual.astype(np.int8))
    return support, habit


def adjust(seen: np.ndarray, expected: Floats, target: Floats, rng: np.random.Generator) -> Ints:
    """Redraw as few records as makes each source's `expected` distribution into `target`.

    Sources that differ only in their mix of contexts then look alike, and what a source adds
    of its own stays in the cell where it put it.
    """
    sizes = expected.sum(axis=1, keepdims=True)
    excess = expected / np.maximum(sizes, 1e-12) - target
    mix = sizes * (excess**2 @ (1 / target))[:, None]
    excess *= 1 - NEGLIGIBLE_MIX / np.maximum(mix, NEGLIGIBLE_MIX)
    adjusted = seen.astype(np.int64)
    rows = np.flatnonzero(mix > NEGLIGIBLE_MIX)
    excess = excess[rows]
    moved = rng.binomial(adjusted[rows], np.maximum(excess, 0) / (target + np.abs(excess)))
    lacking = np.maximum(-excess, 0) + 1e-12 * target
    lacking /= lacking.sum(axis=1, keepdims=True)
    adjusted[rows] += rng.multinomial(moved.sum(axis=1), lacking) - moved
    return adjusted


def excuse(seen: Floats, expected: Floats, rng: np.random.Generator) -> Ints:
    """Adjust the grades of sources whose contexts are more contentious than the median source's.

    Those with easy contexts are left alone, since redrawing would invent records against them.
    """
    shares = expected / np.maximum(expected.sum(axis=1, keepdims=True), 1e-12)
    votes, rising = capped_votes(expected.sum(axis=1)), np.arange(seen.shape[1])
    target = np.array([weighted_median(share, votes) for share in shares.T]) + 1e-3
    target /= target.sum()
    contentious = shares @ rising > target @ rising
    return adjust(seen, expected * contentious[:, None], target, rng)


def _skill(consensus: Consensus, records: Floats, seen: Floats, expected: Floats) -> Floats:
    """How much of the consensus a source follows from one context to the next; typically 1.

    This is the support for its answers, less what the same answers would get if shuffled among
    its contexts. It is near 0 for random and for constant answers, however common those are.
    """
    answers, strength = consensus.answers, consensus.strength
    support = consensus.support + strength * answers.commonness
    matches = sums(answers.batch_source, records * support / (consensus.others + strength))
    sizes = seen.sum(axis=1)
    gain = matches - np.einsum("ij,ij->i", seen, expected) / sizes
    chances = np.maximum(sizes - sums(answers.batch_source, records**2) / sizes, 1e-9)
    votes = np.minimum(chances, MAX_BATCH_VOTES)
    typical = max(votes @ (gain / chances) / max(votes.sum(), 1), 0)
    return np.maximum(gain + SKILL_PRIOR, 0) / (chances * typical + SKILL_PRIOR)


def _conformity(seen: Floats, expected: Floats) -> Floats:
    """Near 1 for a source that is as close to its expected counts as most are, else near 0."""
    sizes = np.maximum(seen.sum(axis=1), 1e-9)
    distance = ((seen - expected) ** 2 / (seen + expected + 1e-9)).sum(axis=1) / sizes
    chance = (expected / (2 * expected + 1)).sum(axis=1) / sizes
    usual = chance + max(float(np.median(distance - chance)), 1e-9)
    return 1 / (1 + (distance / usual / OUTLYING) ** 4)


def _smooth_ranks(consensus: Consensus, order: Order, counts: Floats) -> Floats:
    """What `ranks` gives on average."""
    low, high = _rank_ranges(consensus, order)
    source, counts = consensus.answers.source, counts * order.ordered
    shares = (np.clip((edge - low) / (high - low), 0, 1) for edge in RANK_EDGES)
    return np.diff(np.column_stack([sums(source, counts * share) for share in shares]))


def _rank_ranges(consensus: Consensus, order: Order) -> tuple[Floats, Floats]:
    """For each row, the ranks from 0 to 1 that it shares with its ties."""
    answers, strength = consensus.answers, consensus.strength
    batch = answers.batch
    own = consensus.row_votes * order.ordered
    own_below = np.cumsum(own) - own
    own_below -= own_below[answers.firsts][batch]

    tied = sums(order.tie, own)
    below = np.cumsum(tied) - tied

    in_batch = sums(batch, own)
    total = (answers.on_context(in_batch) - in_batch)[batch] + strength + 1
    low = np.maximum(below[order.tie] - below[order.lowest] - own_below, 0) + strength * order.below
    width = np.maximum(tied[order.tie] - own, 0) + strength * order.share + 1
    return low / total, np.minimum((low + width) / total, 1)
