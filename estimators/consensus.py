"""What other sources say on the same context, with unreliable sources turned down.

A batch here is one source's records on one context. Its consensus is the weighted distribution of
the other batches on that context, shrunk towards the distribution over all contexts.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from .batches import Floats

Ints = NDArray[np.int64]

MAX_BATCH_VOTES = 20  # honest sources differ, so more records from one say little more
STRENGTH_RANGE = (0.1, 20)  # votes that a consensus may borrow from all contexts


@dataclass(frozen=True)
class Answers:
    """Counts with a row for each source, context and value, sorted in that order.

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
        return np.bincount(self.batch, self.count)

    @cached_property
    def shares(self) -> sparse.csr_array:
        """[batches, cells], each batch's distribution."""
        shape = (len(self.sizes), len(self.pooled))
        return sparse.csr_array(
            (self.count / self.sizes[self.batch], (self.batch, self.cell)), shape
        )

    @cached_property
    def entries(self) -> tuple[Ints, Ints]:
        """For each stored share: its batch, and a number for its context and cell."""
        batch = np.repeat(np.arange(len(self.sizes)), np.diff(self.shares.indptr))
        key = self.batch_context[batch] * len(self.pooled) + self.shares.indices
        return batch, np.unique(key, return_inverse=True)[1]

    @cached_property
    def votes(self) -> Floats:
        """Each batch's records, capped at the size that is typical on its context."""
        capped = np.minimum(self.sizes, MAX_BATCH_VOTES)
        typical = self.on_context(np.log(capped)) / self.on_context(np.ones(len(capped)))
        return np.minimum(capped, np.exp(typical))

    def on_context(self, values: Floats) -> Floats:
        """For each batch, the sum of `values` over all batches on its context."""
        return np.bincount(self.batch_context, values)[self.batch_context]

    def histograms(self, counts: np.ndarray, cell: Ints, cells: int) -> Floats:
        """[sources, cells], the sums of a count for each row."""
        sources = self.source[-1] + 1
        return np.bincount(self.source * cells + cell, counts, sources * cells).reshape(-1, cells)


@dataclass(frozen=True)
class Consensus:
    """The consensus for every batch, given a weight for each source."""

    answers: Answers
    weights: Floats

    @cached_property
    def votes(self) -> Floats:
        return self.answers.votes * self.weights[self.answers.batch_source]

    @cached_property
    def others(self) -> Floats:
        """The votes of the other batches on each batch's context."""
        return np.maximum(self.answers.on_context(self.votes) - self.votes, 0)

    @cached_property
    def totals(self) -> sparse.csr_array:
        """[contexts, cells], all batches' votes."""
        context, batches = self.answers.batch_context, np.arange(len(self.votes) + 1)
        spread = sparse.csc_array((self.votes, context, batches))
        return spread.tocsr() @ self.answers.shares

    @cached_property
    def support(self) -> Floats:
        """For each batch, the other batches' votes for what it says, averaged over its records."""
        batch, slot = self.answers.entries
        share = self.answers.shares.data
        own = self.votes[batch] * share
        return np.bincount(batch, share * (np.bincount(slot, own)[slot] - own))

    @cached_property
    def strength(self) -> float:
        """The votes to borrow: few if contexts differ much, many if they are alike.

        If contexts are Dirichlet around p with this concentration a, two sources' records on one
        context agree with chance p.p + (1 - p.p) / (a + 1).
        """
        p, heard = self.answers.pooled, self.others > 1e-9
        agree = self.support[heard] / self.others[heard] - 2 * (self.answers.shares @ p)[heard]
        weights = (self.votes * np.minimum(self.others, 1))[heard]
        between = weights @ (agree + p @ p) / max(weights.sum() * (1 - p @ p), 1e-12)
        return float(np.clip(1 / max(between, 1e-9) - 1, *STRENGTH_RANGE))

    @cached_property
    def usable(self) -> Floats:
        """The share of each batch's records that count as independent evidence.

        They all share the error of one consensus, which rests on few votes if there are few
        others. A single other source is no witness: nobody can tell which of two is wrong.
        """
        squares = np.maximum(self.answers.on_context(self.votes**2) - self.votes**2, 0)
        known = self.strength + np.maximum(self.others - squares / (self.others + 1e-12), 0)
        return (known + 1) / (known + self.answers.sizes)

    def distributions(self, batches: slice) -> Floats:
        """[batches, cells], the consensus for some of the batches."""
        answers = self.answers
        votes = self.totals[answers.batch_context[batches]].toarray()
        votes -= answers.shares[batches].toarray() * self.votes[batches, None]
        votes = np.maximum(votes, 0) + self.strength * answers.pooled
        return votes / (self.others[batches, None] + self.strength)

    def expected(self, records: Floats) -> Floats:
        """[sources, cells], the counts if each batch drew so many records from its consensus."""
        answers, each = self.answers, records / (self.others + self.strength)
        batches = np.arange(len(each))
        starts = np.searchsorted(answers.batch_source, np.arange(len(self.weights) + 1))
        heard = sparse.csr_array((each, answers.batch_context, starts)) @ self.totals
        own = sparse.csr_array((each * self.votes, batches, starts)) @ answers.shares
        borrowed = np.bincount(answers.batch_source, each) * self.strength
        return np.maximum(heard.toarray() - own.toarray(), 0) + np.outer(borrowed, answers.pooled)
