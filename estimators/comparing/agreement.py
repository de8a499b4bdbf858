"""How well others support each answer, and whether a source keeps to its habit against them.

A habit is a source's commonest answer on its other contexts. Both results are [sources, grades]
twice over, side by side: the records as they are, and as they would be if drawn from the consensus.
"""

from itertools import pairwise

import numpy as np

from ..batches import Floats, Indices, sum_by
from .consensus import Consensus, sum_by_cell

# An answer's support, as a share of the leading answer's, at which agreement drops by a grade.
AGREEMENT_EDGES = (0.9, 0.3, 0.1)
_BLOCK_CELLS = 2**17  # of [batches, cells] at a time, which stays in the processor's cache


def agreement(
    consensus: Consensus, counts: Indices, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """The agreement and the habit of so many records of each row. No two rows share a cell."""
    answers = consensus.answers
    # Each context counts once, or sources that stay in one would form a group for each.
    counts = rng.binomial(counts, 1 / np.maximum(sum_by(answers.batch, counts), 1)[answers.batch])
    given = answers.histograms(answers.share)
    support, habit = np.zeros((len(given), 2 * len(AGREEMENT_EDGES) + 2)), np.zeros((len(given), 4))
    for start, end in pairwise([*answers.firsts[:: _BLOCK_CELLS // given.shape[1]], len(counts)]):
        sources = slice(answers.source[start], answers.source[end - 1] + 1)
        found = _grade(consensus, slice(start, end), counts[start:end], given[sources], rng)
        support[sources] += found[0]
        habit[sources] += found[1]
    return support, habit


def _grade(
    consensus: Consensus, rows: slice, counts: Indices, given: Floats, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """For rows that make up whole batches. `given` is their sources' answers on all contexts."""
    answers, p = consensus.answers, consensus.answers.pooled
    batches = slice(answers.batch[rows.start], answers.batch[rows.stop - 1] + 1)
    batch, cell = answers.batch[rows] - batches.start, answers.cell[rows]
    source = answers.batch_source[batches] - answers.source[rows.start]
    each, total = np.arange(len(source)), consensus.others[batches] + consensus.borrowed

    def by_grade(counts: Indices, grade: Indices, chances: np.ndarray) -> Floats:
        seen = sum_by_cell(source[batch], grade, counts, (len(given), len(chances)))
        records = sum_by(batch, counts)
        return np.column_stack([seen, *(sum_by(source, records * chance) for chance in chances)])

    votes = consensus.totals.take(answers.batch_context[batches], axis=0)
    votes[batch, cell] = np.maximum(votes[batch, cell] - consensus.row_votes[rows], 0)
    votes += consensus.borrowed * p
    leader = votes.argmax(axis=1)
    edges = np.outer(AGREEMENT_EDGES, votes[each, leader])
    tails = [np.einsum("ij,ij->i", votes, votes < edge[:, None]) / total for edge in edges]
    # Contexts that the overall commonest answer leads are thinned to the weight of the runner-up.
    # Otherwise a source that always gives that answer would agree as a careful one does.
    thinned = rng.binomial(counts, np.minimum(np.sort(p)[-2] / p, 1)[leader][batch])
    grade = (votes[batch, cell] < edges.take(batch, axis=1)).sum(axis=0)
    support = by_grade(thinned, grade, -np.diff(tails, axis=0, prepend=1, append=0))

    elsewhere = given.take(source, axis=0)
    elsewhere[batch, cell] -= answers.share[rows]
    usual = elsewhere.argmax(axis=1)
    # A habit shows only where the consensus is against it.
    tested = (votes[each, usual] < edges[0]) & (elsewhere[each, usual] > 1e-9)
    chance = votes[each, usual] / total
    habit = by_grade(counts * tested[batch], cell == usual[batch], np.stack([1 - chance, chance]))
    return support, habit
