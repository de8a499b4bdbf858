"""A count table in one canonical order, so that sums of floats never depend on its row order."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...estimators.batches import Floats, Indices, Mask, capped_votes, sum_by
from ...estimators.comparing.consensus import sum_by_cell
from .coded import codes, sum_by_key
from .counts import Counts, cell_edges

# Numbers are clipped here, so that their differences stay finite. Rounding keeps a power of two.
_LARGEST = 2.0**996


@dataclass(frozen=True)
class Values:
    """A column's distinct values: the numbers ascending, the labels ascending, then missing."""

    low: Floats
    high: Floats
    """Each number stands for those from `low` to `high`."""
    labels: pa.Array

    @property
    def numbers(self) -> int:
        return len(self.low)

    def __len__(self) -> int:
        return self.numbers + len(self.labels) + 1


@dataclass(frozen=True)
class Tally:
    """One column's counts, with a row for each source and value, sorted in that order."""

    source: Indices
    value: Indices
    count: Indices
    sources: int
    values: Values

    @cached_property
    def sizes(self) -> Floats:
        """Each source's records."""
        return sum_by(self.source, self.count, self.sources)

    @cached_property
    def votes(self) -> Floats:
        """The mass of each value when no source counts for more than a typical one."""
        return self.mass(capped_votes(self.sizes))

    def mass(self, weights: Floats) -> Floats:
        """The mass of each value when each source's records together have its weight."""
        each = weights / np.maximum(self.sizes, 1)
        return sum_by(self.value, each[self.source] * self.count, len(self.values))

    def histograms(self, cell_of: Indices, cells: int) -> Floats:
        """[sources, cells], given the cell of each value."""
        return sum_by_cell(self.source, cell_of[self.value], self.count, (self.sources, cells))


def tally(counts: Counts, source: Indices, sources: int) -> Tally:
    """The counts of one column, whose rows belong to the sources numbered `source`."""
    value, values = rank_values(counts)
    keys = source.astype(np.int64) * len(values) + value
    rows, count = sum_by_key(keys, sources * len(values), counts["count"].to_numpy())
    return Tally(source[rows].astype(np.int64), value[rows], count, sources, values)


def rank_values(counts: Counts) -> tuple[Indices, Values]:
    """For the counts of one column: each row's place among its values, and those values."""
    label, labels = ranked(counts["label"])
    if counts["number"].null_count == len(counts):
        return label, Values(np.zeros(0), np.zeros(0), labels)
    number, distinct = ranked(counts["number"])
    clipped = np.clip(distinct.to_numpy(), -_LARGEST, _LARGEST) + 0.0  # -0.0 becomes 0.0
    numbers, merged = np.unique(clipped, return_inverse=True)
    number = np.append(merged, len(numbers))[number]

    dropped = np.zeros(len(numbers) + 1, np.int8)
    levels = np.append(counts["dropped"].dictionary.to_numpy(), 0).astype(np.int8)
    if levels.any():
        np.maximum.at(dropped, number, levels[codes(counts["dropped"])])
    value = np.where(number < len(numbers), number, len(numbers) + label)
    return value, Values(*cell_edges(numbers, dropped[:-1]), labels)


def ranked(column: pa.DictionaryArray) -> tuple[Indices, pa.Array]:
    """Each row's rank among the values in use, and those values. Null ranks last."""
    if column.null_count == len(column):
        return np.zeros(len(column), np.int64), column.dictionary[:0]
    code, size = codes(column), len(column.dictionary)
    used = np.flatnonzero(np.bincount(code, minlength=size + 1)[:size])
    distinct = column.dictionary if len(used) == size else column.dictionary.take(used)
    order = pc.array_sort_indices(distinct)
    rank = np.full(size + 1, len(used))
    rank[used[order.to_numpy()]] = np.arange(len(used))
    return rank.take(code), distinct.take(order)


def by_column(counts: Counts) -> dict[str, Counts]:
    """The rows of each column, over the dictionaries of the whole table."""
    names = counts["column"].dictionary
    return {names[code].as_py(): part for code, part in cut_by(counts, codes(counts["column"]))}


def cut_by(counts: Counts, group: Indices) -> Iterator[tuple[int, Counts]]:
    """Each group that occurs, and its rows. Those that lie together are not copied."""
    for number, rows in groups(group):
        together = rows[-1] - rows[0] < len(rows)
        yield number, counts.slice(rows[0], len(rows)) if together else counts.take(rows)


def groups(group: np.ndarray) -> Iterator[tuple[int, Indices]]:
    """Each number that occurs, and its places in order."""
    sizes = np.bincount(group)
    order = np.argsort(group.astype(np.min_scalar_type(len(sizes))), kind="stable")  # a radix sort
    for number, rows in enumerate(np.split(order, np.cumsum(sizes)[:-1])):
        if len(rows):
            yield number, rows


def is_in(names: pa.Array, listed: Sequence[str]) -> Mask:
    if not listed:
        return np.zeros(len(names), bool)
    return pc.is_in(names, pa.array(listed, names.type)).to_numpy(zero_copy_only=False)
