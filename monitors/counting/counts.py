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
# Any source can send numbers that lie far apart. Those of an everyday size keep seven bits whatever
# it does, and so stay within 0.8%. They fill at most 31,000 cells.
_MOST_BITS_DROPPED = 45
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

    def __getstate__(self) -> list[pa.Buffer]:
        """Compressed, because a runner's shuffle holds several copies of it at once."""
        return [_packed(table) for table in self.tables]

    def __setstate__(self, packed: list[pa.Buffer]) -> None:
        RunningTotal.__init__(self)
        for buffer in packed:
            self.add(pa.ipc.open_stream(buffer).read_next_batch())


def merge(tables: Iterable[Counts]) -> Counts:
    """The sum of one or more count tables."""
    joined = pa.Table.from_batches(list(tables))
    return total(pa.record_batch(list(map(concatenate, joined.columns)), joined.column_names))


def total(table: Counts) -> Counts:
    """One row for each distinct key. Rows that agree on the leading keys come out together.

    A table without `count` has one row for each record, and its `number` may be a plain array.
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
    rest = table.drop_columns(list(leading))
    names = zip(*(table[name].take(starts).to_pylist() for name in leading), strict=True)
    for name, start, length in zip(names, starts, np.diff(starts, append=len(table)), strict=True):
        yield name, detached(rest.slice(start, length))


def detached(part: Counts) -> Counts:
    """Some rows of a table, without the memory and the dictionary entries of the others."""
    keys = part.drop_columns("count")
    columns = [*map(compact, keys.columns), pa.array(part["count"].to_numpy().copy())]
    return pa.record_batch(columns, [*keys.column_names, "count"])


def cell_edges(numbers: np.ndarray, dropped: np.ndarray | int) -> tuple[np.ndarray, np.ndarray]:
    """The lowest and highest value that each counted number stands for."""
    cleared = (np.uint64(1) << np.asarray(dropped, np.uint64)) - np.uint64(1)
    far = np.where(numbers == 0, 0, (numbers.view(np.uint64) | cleared).view(np.float64))
    return np.minimum(numbers, far), np.maximum(numbers, far)


def _packed(table: Counts) -> pa.Buffer:
    sink = pa.BufferOutputStream()
    options = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
    with pa.ipc.new_stream(sink, table.schema, options=options) as stream:
        stream.write(table)
    return sink.getvalue()


def _limit_precision(table: Counts) -> Counts:
    """Clear the fewest low bits that leave each column `MAX_NUMBER_CELLS` distinct numbers.

    A part of the records never needs more bits cleared than the whole, so the outcome does not
    depend on how they were split.
    """
    number, dropped = table["number"], table["dropped"]
    levels = dropped.dictionary.to_numpy()
    coded = pa.types.is_dictionary(number.type)
    if coded and len(number.dictionary) <= MAX_NUMBER_CELLS and len(levels) <= 1:
        return table
    scope = [table[name] for name in table.column_names if name not in _WITHIN_COLUMN]
    groups = codes(encode(row_keys(scope, len(table))[0]))
    number = number.dictionary_decode() if coded else number
    patterns = number.fill_null(0).to_numpy().view(np.uint64)
    missing, fixed = number.is_null().to_numpy(False), dropped.is_null().to_numpy(False)
    free = ~(missing | fixed)

    bits = _bits_to_drop(groups[free], patterns[free], groups.max(initial=0) + 1)
    if levels.any():
        np.maximum.at(bits, groups, np.append(levels, np.int8(0))[codes(dropped)])
    shift = bits[groups] * free
    if bits.max(initial=0) > _MOST_BITS_DROPPED:
        everyday = np.abs(np.frexp(patterns.view(np.float64))[1]) <= 60  # no cell spans a bound
        np.minimum(shift, _MOST_BITS_DROPPED, out=shift, where=everyday)
    coarse = (patterns >> shift.view(np.uint8) << shift.view(np.uint8)).view(np.float64)
    changed = {
        "number": encode(pa.array(coarse, mask=missing)),
        "dropped": encode(pa.array(shift, mask=fixed)),
    }
    return pa.record_batch({name: changed.get(name, table[name]) for name in table.column_names})


def _bits_to_drop(groups: np.ndarray, patterns: np.ndarray, size: int) -> np.ndarray:
    """For each group, the low bits to clear so that few enough bit patterns stay distinct."""
    sizes = np.bincount(groups, minlength=size)
    bits, ends = np.zeros(size, np.int8), np.cumsum(sizes)
    crowded = np.flatnonzero(sizes > MAX_NUMBER_CELLS)
    if len(crowded) and size > 1:
        patterns = patterns[np.argsort(groups.astype(np.min_scalar_type(size)), kind="stable")]
    for group in crowded:
        ascending = np.sort(patterns[ends[group] - sizes[group] : ends[group]])
        # Neighbours merge once their highest differing bit is cleared.
        gaps = np.sort(ascending[1:] ^ ascending[:-1])
        bits[group] = min(int(gaps[-MAX_NUMBER_CELLS]).bit_length(), _MANTISSA_BITS)
    return bits
