"""A count table in one canonical order, so that sums of floats never depend on its row order."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...estimators.batches import Floats, Mask, capped_votes
from ...estimators.comparing.consensus import Ints, sums
from .coded import codes, sum_by_key
from .counts import Counts, cell_edges

_LARGEST = 1e300  # numbers are clipped here, so that their differences stay finite


@dataclass(frozen=True)
class Tally:
    """One column's counts, with a row for each source and value, sorted in that order.

    Values are numbered: the numbers ascending, then the labels ascending, then missing.
    """

    source: Ints
    value: Ints
    count: Ints
    sources: int
    low: Floats
    high: Floats
    """Each number stands for the values from `low` to `high`."""
    labels: pa.Array

    @property
    def values(self) -> int:
        return len(self.low) + len(self.labels) + 1

    @cached_property
    def sizes(self) -> Floats:
        """Each source's records."""
        return sums(self.source, self.count, self.sources)

    @cached_property
    def votes(self) -> Floats:
        """The mass of each value when no source counts for more than a typical one."""
        return self.mass(capped_votes(self.sizes))

    def mass(self, weights: Floats) -> Floats:
        """The mass of each value when each source's records together have its weight."""
        each = weights / np.maximum(self.sizes, 1)
        return sums(self.value, each[self.source] * self.count, self.values)

    def histograms(self, cell_of: Ints, cells: int) -> Floats:
        """[sources, cells], given the cell of each value."""
        slots = self.source * cells + cell_of[self.value]
        return sums(slots, self.count, self.sources * cells).reshape(-1, cells)


def ranked(column: pa.DictionaryArray) -> tuple[Ints, pa.Array]:
    """Each row's rank among the values in use, and those values. Null ranks last."""
    code, size = codes(column), len(column.dictionary)
    used = np.flatnonzero(np.bincount(code, minlength=size + 1)[:size])
    used = used[pc.sort_indices(column.dictionary.take(used)).to_numpy()]
    rank = np.full(size + 1, len(used))
    rank[used] = np.arange(len(used))
    return rank[code], column.dictionary.take(used)


def is_in(names: pa.Array, listed: Sequence[str]) -> Mask:
    return pc.is_in(names, pa.array(listed, names.type)).to_numpy(zero_copy_only=False)


def rows_of(counts: Counts, name: str) -> Ints:
    """The rows that count the column `name`."""
    column = counts["column"]
    return np.flatnonzero(codes(column) == column.dictionary.index(name).as_py())


def tally(counts: Counts, name: str, source: Ints, sources: int) -> Tally:
    """The column `name` of a table whose rows belong to the sources numbered `source`."""
    rows = rows_of(counts, name)
    if len(rows) < len(counts):
        counts, source = counts.take(rows), source[rows]
    number, distinct = ranked(counts["number"])
    label, labels = ranked(counts["label"])
    clipped = np.clip(distinct.to_numpy(), -_LARGEST, _LARGEST) + 0.0
    numbers, merged = np.unique(clipped, return_inverse=True)
    number = np.append(merged, len(numbers))[number]
    value = np.where(number < len(numbers), number, len(numbers) + label)

    dropped = np.zeros(len(numbers) + 1, np.int8)
    levels = np.append(counts["dropped"].dictionary.to_numpy(), 0).astype(np.int8)
    if levels.any():
        np.maximum.at(dropped, number, levels[codes(counts["dropped"])])
    low, high = cell_edges(numbers, dropped[:-1])

    values = len(numbers) + len(labels) + 1
    kept, count = sum_by_key(source * values + value, sources * values, counts["count"].to_numpy())
    return Tally(source[kept], value[kept], count, sources, low, high, labels)
