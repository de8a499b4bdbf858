"""What other sources say on the same context.

A batch here is one source's records on one context. Its consensus is the weighted distribution of
the other batches on that context, shrunk towards the distribution over all contexts.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from ..batches import Floats, Indices, sum_by

MAX_BATCH_VOTES = 20  # honest sources differ, so more records from one say little more
FEW_RECORDS = 5  # below this, a batch is thinned evenly, or luck could double what it is worth
BORROWED_RANGE = (0.1, 20)  # votes that a consensus may borrow from all contexts


@dataclass(frozen=True)
class Answers:
    """Counts with a row for each source, context and value, sorted in that order.

    Sources and contexts are numbered without gaps. `cell` is the value's cell in an alphabet whose
    distribution over all contexts is `pooled`.
    """

    source: Indices
    context: Indices
    cell: Indices
    count: Indices
    pooled: Floats

    @cached_property
    def batch(self) -> Indices:
        """Each row's batch."""
        changes = np.diff(self.source, prepend=-1) | np.diff(self.context, prepend=-1)
        return np.cumsum(changes != 0) - 1

    @cached_property
    def firsts(self) -> Indices:
        """Each batch's first row."""
        return np.flatnonzero(np.diff(self.batch, prepend=-1) > 0)

    @cached_property
    def batch_source(self) -> Indices:
        return self.source[self.firsts]

    @cached_property
    def batch_context(self) -> Indices:
        return self.context[self.firsts]

    @cached_property
    def source_edges(self) -> Indices:
        """Where each source's batches begin, and where the last one's end."""
        return np.searchsorted(self.batch_source, np.arange(self.source[-1] + 2))

    @cached_property
    def sizes(self) -> Floats:
        """Each batch's records."""
        return sum_by(self.batch, self.count)

    @cached_property
    def share(self) -> Floats:
        """Each row's share of its batch."""
        return self.count / self.sizes[self.batch]

    @cached_property
    def purity(self) -> Floats:
        """For each batch, the chance that two draws from it fall in one cell."""
        starts = np.flatnonzero(np.diff(self.batch * len(self.pooled) + self.cell, prepend=-1) > 0)
        return sum_by(self.batch[starts], np.add.reduceat(self.share, starts) ** 2)

    @cached_property
    def commonness(self) -> Floats:
        """For each batch, the pooled share of what it says, averaged over its records."""
        return sum_by(self.batch, self.share * self.pooled[self.cell])

    @cached_property
    def votes(self) -> Floats:
        """Each batch's records, capped at the size that is typical on its context."""
        context, capped = self.batch_context, np.minimum(self.sizes, MAX_BATCH_VOTES)
        typical = np.exp(sum_by(context, np.log(capped)) / np.bincount(context))
        return np.minimum(capped, typical[context])

    def of_others(self, values: Floats) -> Floats:
        """For each batch, the sum of `values` over the other batches on its context."""
        others = sum_by(self.batch_context, values)[self.batch_context]
        others -= values
        return np.maximum(others, 0, out=others)

    def by_source(self, values: Floats) -> Floats:
        """For each source, the sum of `values` over its batches."""
        return np.add.reduceat(values, self.source_edges[:-1])

    def histograms(self, values: np.ndarray) -> Floats:
        """[sources, cells], the sum of a value for each row."""
        return sum_by_cell(self.source, self.cell, values, (self.source[-1] + 1, len(self.pooled)))


@dataclass(frozen=True)
class Consensus:
    """The consensus for every batch, given a weight for each source."""

    answers: Answers
    weights: Floats

    @cached_property
    def votes(self) -> Floats:
        """Weights only rank the sources on a context, so its best has at least a full say."""
        context, weights = self.answers.batch_context, self.weights[self.answers.batch_source]
        best = np.zeros(context.max() + 1)
        np.maximum.at(best, context, weights)
        return self.answers.votes * weights / np.minimum(best, 1)[context]

    @cached_property
    def others(self) -> Floats:
        """The votes of the other batches on each batch's context."""
        return self.answers.of_others(self.votes)

    @cached_property
    def row_votes(self) -> Floats:
        return self.votes[self.answers.batch] * self.answers.share

    @cached_property
    def totals(self) -> Floats:
        """[contexts, cells], all batches' votes."""
        answers = self.answers
        shape = (answers.context.max() + 1, len(answers.pooled))
        return sum_by_cell(answers.context, answers.cell, self.row_votes, shape)

    @cached_property
    def support(self) -> Floats:
        """For each batch, the other batches' votes for what it says, averaged over its records."""
        answers = self.answers
        votes = self.totals.take(answers.context * len(answers.pooled) + answers.cell)
        return sum_by(answers.batch, answers.share * votes) - self.votes * answers.purity

    @cached_property
    def borrowed(self) -> float:
        """The votes taken from all contexts: few if contexts differ much, many if they are alike.

        If contexts are Dirichlet around p with this concentration a, two sources' records on one
        context agree with chance p.p + (1 - p.p) / (a + 1).
        """
        p, heard = self.answers.pooled, self.others > 1e-9
        agree = self.support / np.maximum(self.others, 1e-9) - 2 * self.answers.commonness
        weights = self.votes * np.minimum(self.others, 1) * heard
        between = (weights * (agree + p @ p)).sum() / max(weights.sum() * (1 - p @ p), 1e-12)
        return float(np.clip(1 / max(between, 1e-9) - 1, *BORROWED_RANGE))

    @cached_property
    def usable(self) -> Floats:
        """The share of each batch's records that count as independent evidence.

        They all share the error of one consensus: the noise of few votes, and the bias of
        borrowed ones. A single other source is no witness, as nobody can tell who of two is wrong.
        """
        largest = self.answers.of_others(self.votes**2) / (self.others + 1e-12)
        witnesses = np.maximum(self.others - largest, 0)
        p, borrowed = self.answers.pooled, self.borrowed
        chi_square = max(float(1 / (p @ p)) - 1, 1) / (borrowed + 1)  # of a context from the pool
        known = (witnesses + borrowed) ** 2 / (witnesses + borrowed**2 * chi_square)
        return (known + 1) / (known + self.answers.sizes)

    def usable_counts(self, rng: np.random.Generator) -> Indices:
        """For each row, a draw of its usable records."""
        answers = self.answers
        share = self.usable[answers.batch]
        expected = np.cumsum(answers.count * share)
        evenly = np.diff(np.floor(expected + rng.random()), prepend=0).astype(np.int64)
        few = (self.usable * answers.sizes < FEW_RECORDS)[answers.batch]
        return np.where(few, np.minimum(evenly, answers.count), rng.binomial(answers.count, share))

    def expected(self, records: Floats) -> Floats:
        """[sources, cells], the counts if each batch drew so many records from its consensus."""
        answers, each = self.answers, records / (self.others + self.borrowed)
        counts = sparse.csr_array((each, answers.batch_context, answers.source_edges)) @ self.totals
        counts -= answers.histograms(each[answers.batch] * self.row_votes)
        counts += np.outer(answers.by_source(each) * self.borrowed, answers.pooled)
        return np.maximum(counts, 0)


def sum_by_cell(row: Indices, cell: Indices, values: np.ndarray, shape: tuple[int, int]) -> Floats:
    """A matrix of that shape with the sum of the values at each row and cell."""
    return sum_by(row * shape[1] + cell, values, shape[0] * shape[1]).reshape(shape)
