"""The checked input of `score_sources`, and the sample that its model is fitted to."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from ..batches import Batches, Floats, Indices, Mask, as_batches, head_count
from ..filter import FEW_INTERVALS
from ..subsets import Search, choose_search
from .scores import Column

# With fewer sources nobody can say how honest ones differ; with fewer records, how one behaves.
FEWEST_SOURCES = 5
FEWEST_RECORDS = 3
# This many trusted sources in a group make it honest; one could be a mistake in the list.
WITNESSES = 3
# A covariance of this many cells takes a second to decompose.
MAX_CELLS = 2048
# Records beyond this sharpen no share by more than 0.002, and would only lengthen tables.
MOST_RECORDS = 2**16
# The sample holds this many sources, or fewer if their cells would exceed SAMPLE_CELLS.
SAMPLE_SOURCES = 5000
SAMPLE_CELLS = 2**21


@dataclass(frozen=True)
class Sources:
    """Some or all of a window's sources. Each tuple has an entry for each column."""

    columns: tuple[Batches, ...]
    suspects: tuple[Floats | None, ...]  # each cell's harm, from 0 to 1
    searches: tuple[Search, ...]
    rows: Indices  # where each source stands in the whole window
    trusted: Mask
    known_bad: Mask

    @property
    def cells(self) -> int:
        return sum(batches.shares.shape[1] for batches in self.columns)

    @cached_property
    def records(self) -> Floats:
        """Of each source, in the column in which it has most."""
        return np.max([batches.sizes for batches in self.columns], axis=0)

    @cached_property
    def heads(self) -> Floats:
        """Each source's share of the head count."""
        heads = head_count(self.records)
        return heads / heads.sum()

    def sample(self) -> "Sources":
        """Sources in a fixed random order, those that say least coming last."""
        order = np.random.default_rng(0).permutation(len(self.rows))
        order = order[np.argsort(self.records[order] < FEWEST_RECORDS, kind="stable")]
        return self.take(order[: min(SAMPLE_SOURCES, max(SAMPLE_CELLS // self.cells, 1000))])

    def take(self, rows: Indices) -> "Sources":
        """These sources, in dense arrays."""
        columns = tuple(_dense(batches.take(rows)) for batches in self.columns)
        listed = self.trusted[rows], self.known_bad[rows]
        return Sources(columns, self.suspects, self.searches, self.rows[rows], *listed)

    def distinct(self) -> tuple[Indices, Indices]:
        """A row for each distinct source, about by volume, and which of those each source equals.

        Two random projections tell sources apart: the chance that both agree is below 1e-20.
        """
        rng, keys = np.random.default_rng(0), np.zeros((2, len(self.rows)))
        for batches in self.columns:
            keys += rng.random((2, batches.shares.shape[1])) @ batches.shares.T
            keys += np.outer(1 + rng.random(2), np.log1p(batches.sizes))
        order = np.argsort(keys[0])
        first, second = np.diff(keys.take(order, axis=1), prepend=-1) != 0
        which = np.empty_like(order)
        which[order] = np.cumsum(first | second) - 1
        return order[first | second], which

    def telling_columns(self, sample: "Sources") -> list[int]:
        """The columns with more than one value, in which enough of the sample have records."""
        enough = (b.sizes[~sample.known_bad] >= FEWEST_RECORDS for b in sample.columns)
        return [
            c
            for c, (batches, usable) in enumerate(zip(self.columns, enough, strict=True))
            if usable.sum() >= FEWEST_SOURCES
            and np.count_nonzero(batches.sizes @ batches.shares) > 1
        ]

    def select(self, chosen: Sequence[int]) -> "Sources":
        return Sources(
            tuple(self.columns[c] for c in chosen),
            tuple(self.suspects[c] for c in chosen),
            tuple(self.searches[c] for c in chosen),
            self.rows,
            self.trusted,
            self.known_bad,
        )


def as_sources(
    counts: Any, trusted: ArrayLike | None, known_bad: ArrayLike | None, method: str
) -> Sources:
    several = isinstance(counts, Sequence) and any(isinstance(item, Column) for item in counts)
    given = [c if isinstance(c, Column) else Column(c) for c in (counts if several else [counts])]
    columns = tuple(as_batches(column.counts, may_be_empty=True) for column in given)
    sources = len(columns[0].sizes)
    suspects, searches = [], []
    for column, batches in zip(given, columns, strict=True):
        rows, cells = batches.shares.shape
        if rows != sources:
            raise ValueError(
                f"one column has {sources:,} rows and another {rows:,}; give every column a row "
                "for each source, of zeros if it has no records there"
            )
        if cells > MAX_CELLS:
            raise ValueError(f"a column has {cells:,} categories; merge them to {MAX_CELLS:,}")
        suspects.append(None if column.suspect is None else _harm(column.suspect, cells))
        searches.append(choose_search(method, cells, FEW_INTERVALS if column.ordered else None))
    listed = _mask("trusted", trusted, sources), _mask("known_bad", known_bad, sources)
    if (both := listed[0] & listed[1]).any():
        raise ValueError(f"source {both.argmax()} is both trusted and known bad; list it once")
    return Sources(columns, tuple(suspects), tuple(searches), np.arange(sources), *listed)


def _dense(batches: Batches) -> Batches:
    shares = batches.shares.toarray() if sparse.issparse(batches.shares) else batches.shares
    return Batches(shares, *np.minimum([batches.sizes, batches.votes], MOST_RECORDS))


def _harm(suspect: ArrayLike, cells: int) -> Floats:
    harm = np.asarray(suspect, dtype=float)
    if harm.shape != (cells,) or not np.isfinite(harm).all() or (cells > 1 and not np.ptp(harm)):
        raise ValueError(f"suspect must give each of the {cells} cells a harm, not all the same")
    return (harm - harm.min()) / (np.ptp(harm) or 1)


def _mask(name: str, mask: ArrayLike | None, sources: int) -> Mask:
    array = np.zeros(sources, bool) if mask is None else np.asarray(mask)
    if array.shape != (sources,) or array.dtype != bool:
        raise ValueError(f"{name} must be {sources:,} booleans, one for each source")
    return array
