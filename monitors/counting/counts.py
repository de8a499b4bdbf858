"""Sparse counts of records, which merge to the same table in any order.

A count table is an Arrow record batch: `count`, and dictionary-encoded keys.

source    who sent the records
column    the value column's name. Every record is counted once under each
label     the value if it is text
number    the value if it is a number. With `label` also null, the value is missing
dropped   how many low bits of `number` were cleared; null if its resolution is configured

A table may have further keys, such as `context`, `segment` and `pane`.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import TypeAlias

import numpy as np
import pyarrow as pa

from .coded import codes, compact, concatenate, encode, row_keys, run_starts, sum_by_key, take

Counts: TypeAlias = pa.RecordBatch

MAX_NUMBER_CELLS = 2_048  # of one column; far finer than the judge's alphabet or a density
_MANTISSA_BITS = 52
_MIN_ROWS_TO_MERGE = 2_000_000
_WITHIN_COLUMN = ("source", "label", "number", "dropped", "count")


class RunningTotal:
    """A growing sum of count tables, merged just often enough to keep memory near its size."""

    def __init__(self) -> None:
        self.tables: list[Counts] = []
        self.rows = 0
        self._merge_at = _MIN_ROWS_TO_MERGE

    def add(self, table: Counts) -> None:
        self.tables.append(table)
        self.rows += len(table)
        if self.rows > self._merge_at:
            self.total()

    def total(self) -> Counts:
        if len(self.tables) > 1:
            self.tables = [merge(self.tables)]
        self.rows = len(self.tables[0])
        self._merge_at = max(_MIN_ROWS_TO_MERGE, 3 * self.rows)
        return self.tables[0]


def merge(tables: Iterable[Counts]) -> Counts:
    """The sum of one or more count tables."""
    joined = pa.Table.from_batches(list(tables))
    return total(pa.record_batch(list(map(concatenate, joined.columns)), joined.column_names))


def total(table: Counts) -> Counts:
    """One row for each distinct key. Rows that agree on the leading keys come out together.

    A table without `count` has one row for each record.
    """
    if "number" in table.column_names:
        table = _limit_precision(table)
    keys = table.select([name for name in table.column_names if name != "count"])
    counts = table["count"].to_numpy() if "count" in table.column_names else None
    rows, sums = sum_by_key(*row_keys(keys.columns, len(keys)), counts)
    columns = [take(column, rows) for column in keys.columns]
    return pa.record_batch([*columns, pa.array(sums)], [*keys.column_names, "count"])


def split(table: Counts, leading: Sequence[str]) -> Iterator[tuple[tuple, Counts]]:
    """Cut a totalled table by its leading keys into tables that stand alone."""
    keys, _ = row_keys(table.select(leading).columns, len(table))
    starts = run_starts(keys)
    rest = table.drop_columns([*leading, "count"])
    for start, length in zip(starts, np.diff(starts, append=len(table)), strict=True):
        columns = [compact(column) for column in rest.slice(start, length).columns]
        counts = pa.array(table["count"].slice(start, length).to_numpy().copy())
        key = tuple(table[name][start].as_py() for name in leading)
        yield key, pa.record_batch([*columns, counts], [*rest.column_names, "count"])


def cell_edges(numbers: np.ndarray, dropped: np.ndarray | int) -> tuple[np.ndarray, np.ndarray]:
    """The lowest and highest value that each counted number stands for."""
    cleared = (np.uint64(1) << np.asarray(dropped, np.uint64)) - np.uint64(1)
    far = np.where(numbers == 0, 0, (numbers.view(np.uint64) | cleared).view(np.float64))
    return np.minimum(numbers, far), np.maximum(numbers, far)


def _limit_precision(table: Counts) -> Counts:
    """Clear the fewest low bits that leave each column `MAX_NUMBER_CELLS` distinct numbers.

    A part of the records never needs more bits cleared than the whole, so the outcome does not
    depend on how they were split.
    """
    number, dropped = table["number"], table["dropped"]
    levels = dropped.dictionary.to_numpy()
    if len(number.dictionary) <= MAX_NUMBER_CELLS and not levels.any():
        return table
    rows = np.flatnonzero(number.is_valid().to_numpy(False) & dropped.is_valid().to_numpy(False))
    scope = [table[name] for name in table.column_names if name not in _WITHIN_COLUMN]
    groups = encode(row_keys(scope, len(table))[0][rows]).indices.to_numpy().astype(np.int64)
    patterns, pattern_of = number.dictionary.to_numpy().view(np.uint64), codes(number)[rows]

    bits = _bits_to_drop(groups, patterns, pattern_of)
    np.maximum.at(bits, groups, levels[codes(dropped)[rows]])
    if not bits.any():
        return table
    shift = bits[groups].astype(np.uint64)
    coarse = encode((patterns[pattern_of] >> shift << shift).view(np.float64))
    for name, new in (("number", coarse), ("dropped", encode(bits).take(groups))):
        table = table.set_column(table.column_names.index(name), name, _set(table[name], rows, new))
    return table


def _bits_to_drop(groups: np.ndarray, patterns: np.ndarray, pattern_of: np.ndarray) -> np.ndarray:
    """For each group, the low bits to clear so that few enough bit patterns stay distinct."""
    order = np.argsort(patterns)
    rank = np.empty_like(order)
    rank[order] = np.arange(len(order))
    pairs = np.sort(groups * len(order) + rank[pattern_of])
    group, position = np.divmod(pairs[run_starts(pairs)], len(order))
    sizes = np.bincount(group)
    bits, ends = np.zeros(len(sizes), np.int8), np.cumsum(sizes)
    for crowded in np.flatnonzero(sizes > MAX_NUMBER_CELLS):
        ascending = patterns[order[position[ends[crowded] - sizes[crowded] : ends[crowded]]]]
        # Neighbours merge once their highest differing bit is cleared.
        gaps = np.partition(ascending[1:] ^ ascending[:-1], -MAX_NUMBER_CELLS)
        bits[crowded] = min(int(gaps[-MAX_NUMBER_CELLS]).bit_length(), _MANTISSA_BITS)
    return bits


def _set(column: pa.DictionaryArray, rows: np.ndarray, new: pa.DictionaryArray) -> pa.Array:
    """`column` with `new` in the given rows."""
    if len(rows) == len(column):
        return new
    picks = np.arange(len(column))
    picks[rows] = len(column) + np.arange(len(rows))
    return compact(pa.concat_arrays([column, new]).take(picks))
