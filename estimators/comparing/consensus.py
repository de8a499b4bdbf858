"""What other sources say on the same context, with unreliable sources turned down.

A batch here is one source's records on one context. Its consensus is the weighted distribution of
the other batches on that context, shrunk towards the distribution over all contexts.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ..batches import Floats

Ints = NDArray[np.int64]

MAX_BATCH_VOTES = 20  # honest sources differ, so more records from one say little more
FEW_RECORDS = 5  # below this, a batch is thinned evenly, or luck could double what it is worth
STRENGTH_RANGE = (0.1, 20)  # votes that a consensus may borrow from all contexts


@dataclass(frozen=True)
class Answers:
    """Counts with a row for each source, context and value, sorted by source, context and cell.

    Sources and contexts are numbered without gaps. `cell` is the value's cell in an alphabet whose
    distribution over all contexts is `pooled`.
    """

    source: Ints
    context: Ints
    cell: Ints
    count: Ints
    pooled: Floats

    @cached_property
    def batch(self) -> Ints:
        """Each row's batch."""
        changes = np.diff(self.source, prepend=-1) | np.diff(self.context, prepend=-1)
        return np.cumsum(changes != 0) - 1

    @cached_property
    def firsts(self) -> Ints:
        """Each batch's first row."""
        return np.flatnonzero(np.diff(self.batch, prepend=-1))

    @cached_property
    def batch_source(self) -> Ints:
        return self.source[self.firsts]

    @cached_property
    def batch_context(self) -> Ints:
        return self.context[self.firsts]

    @cached_property
    def sizes(self) -> Floats:
        return sums(self.batch, self.count)

    @cached_property
    def share(self) -> Floats:
        """Each row's share of its batch."""
        return self.count / self.sizes[self.batch]

    @cached_property
    def purity(self) -> Floats:
        """For each batch, the chance that two draws from it fall in one cell."""
        starts = np.flatnonzero(np.diff(self.batch * len(self.pooled) + self.cell, prepend=-1))
        return sums(self.batch[starts], np.add.reduceat(self.share, starts) ** 2)

    @cached_property
    def commonness(self) -> Floats:
        """For each batch, the pooled share of what it says, averaged over its records."""
        return sums(self.batch, self.share * self.pooled[self.cell])

    @cached_property
    def votes(self) -> Floats:
        """Each batch's records, capped at the size that is typical on its context."""
        capped = np.minimum(self.sizes, MAX_BATCH_VOTES)
        typical = self.on_context(np.log(capped)) / self.on_context(np.ones(len(capped)))
        return np.minimum(capped, np.exp(typical))

    def on_context(self, values: Floats) -> Floats:
        """For each batch, the sum of `values` over all batches on its context."""
        return sums(self.batch_context, values)[self.batch_context]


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
        np.maximum.at(best, context, np.minimum(weights, 1))
        return self.answers.votes * weights / best[context]

    @cached_property
    def others(self) -> Floats:
        """The votes of the other batches on each batch's context."""
        return np.maximum(self.answers.on_context(self.votes) - self.votes, 0)

    @cached_property
    def row_votes(self) -> Floats:
        return self.votes[self.answers.batch] * self.answers.share

    @cached_property
    def totals(self) -> Floats:
        """[contexts, cells], all batches' votes."""
        answers = self.answers
        return table(answers.context, answers.cell, self.row_votes, len(answers.pooled))

    @cached_property
    def support(self) -> Floats:
        """For each batch, the other batches' votes for what it says, averaged over its records."""
        answers = self.answers
        votes = sums(answers.batch, answers.share * self.totals[answers.context, answers.cell])
        return votes - self.votes * answers.purity

    @cached_property
    def strength(self) -> float:
        """The votes to borrow: few if contexts differ much, many if they are alike.

        If contexts are Dirichlet around p with this concentration a, two sources' records on one
        context agree with chance p.p + (1 - p.p) / (a + 1).
        """
        p, heard = self.answers.pooled, self.others > 1e-9
        agree = self.support[heard] / self.others[heard] - 2 * self.answers.commonness[heard]
        weights = (self.votes * np.minimum(self.others, 1))[heard]
        between = weights @ (agree + p @ p) / max(weights.sum() * (1 - p @ p), 1e-12)
        return float(np.clip(1 / np.maximum(between, 1e-9) - 1, *STRENGTH_RANGE))

    @cached_property
    def usable(self) -> Floats:
        """The share of each batch's records that count as independent evidence.

        They all share the error of one consensus: the noise of few votes, and the bias of
        borrowed ones. A single other source is no witness, as nobody can tell who of two is wrong.
        """
        squares = np.maximum(self.answers.on_context(self.votes**2) - self.votes**2, 0)
        witnesses = np.maximum(self.others - squares / (self.others + 1e-12), 0)
        p, borrowed = self.answers.pooled, self.strength
        chi_square = max(float(1 / (p @ p)) - 1, 1) / (borrowed + 1)  # of a context from the pool
        known = (witnesses + borrowed) ** 2 / (witnesses + borrowed**2 * chi_square)
        return (known + 1) / (known + self.answers.sizes)

    def usable_counts(self, rng: np.random.Generator) -> Ints:
        """For each row, a draw of its usable records."""
        answers = self.answers
        share = self.usable[answers.batch]
        expected = np.cumsum(answers.count * share)
        evenly = np.diff(np.floor(expected + rng.random()), prepend=0).astype(np.int64)
        few = (self.usable * answers.sizes < FEW_RECORDS)[answers.batch]
        return np.where(few, np.minimum(evenly, answers.count), rng.binomial(answers.count, share))

    def distributions(self, rows: slice) -> Floats:
        """[batches, cells], the consensus for the whole batches that some rows make up."""
        answers = self.answers
        batch = answers.batch[rows]
        batches = slice(batch[0], batch[-1] + 1)
        own = table(batch - batch[0], answers.cell[rows], self.row_votes[rows], len(answers.pooled))
        votes = np.maximum(self.totals[answers.batch_context[batches]] - own, 0)
        votes += self.strength * answers.pooled
        return votes / (self.others[batches, None] + self.strength)

    def expected(self, records: Floats) -> Floats:
        """[sources, cells], the counts if each batch drew so many records from its consensus."""
        answers, each = self.answers, records / (self.others + self.strength)
        starts = np.searchsorted(answers.batch_source, np.arange(len(self.weights) + 1))
        counts = sparse.csr_array((each, answers.batch_context, starts)) @ self.totals
        own = each[answers.batch] * self.row_votes
        counts -= table(answers.source, answers.cell, own, len(answers.pooled))
        counts += np.outer(sums(answers.batch_source, each) * self.strength, answers.pooled)
        return np.maximum(counts, 0)


def sums(index: Ints, values: np.ndarray, length: int = 0) -> Floats:
    """The sum of the values at each index."""
    return np.bincount(index, values, length).astype(float, copy=False)


def table(row: Ints, cell: Ints, values: np.ndarray, cells: int) -> Floats:
    """[rows, cells], the sum of the values at each row and cell."""
    return sums(row * cells + cell, values, (row.max() + 1) * cells).reshape(-1, cells)
