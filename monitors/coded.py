"""Grouping of dictionary-encoded Arrow columns by their integer codes.

It is several times faster than hashing the values again, as `pyarrow.Table.group_by` does.
"""

from collections.abc import Callable, Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_DENSE_SLOTS_PER_ROW = 4  # up to here, one slot for every possible key beats sorting


def encode(values: pa.Array | pa.ChunkedArray | np.ndarray) -> pa.DictionaryArray:
    """One dictionary-encoded array."""
    coded = pc.dictionary_encode(values)
    return coded.combine_chunks() if isinstance(coded, pa.ChunkedArray) else coded


def recode(column: pa.DictionaryArray, change: Callable[[pa.Array], pa.Array]) -> pa.Array:
    """Apply `change` once to each distinct value. Values that become equal share a code."""
    changed = encode(change(column.dictionary))
    distinct = len(changed.dictionary) == len(changed)
    indices = column.indices if distinct else changed.indices.take(column.indices)
    return pa.DictionaryArray.from_arrays(indices, changed.dictionary, safe=False)


def constant(value: object, kind: pa.DataType, length: int) -> pa.DictionaryArray:
    """A column that holds one value, or null, in every row."""
    if value is None:
        return pa.nulls(length, pa.dictionary(pa.int32(), kind))
    first = pa.array(np.zeros(length, np.int32))
    return pa.DictionaryArray.from_arrays(first, pa.array([value], kind), safe=False)


def compact(column: pa.DictionaryArray) -> pa.DictionaryArray:
    """The same column without the dictionary entries that no row uses."""
    used = encode(column.indices)
    return pa.DictionaryArray.from_arrays(
        used.indices, column.dictionary.take(used.dictionary), safe=False
    )


def codes(column: pa.DictionaryArray) -> np.ndarray:
    """Each row's position in the dictionary; one past its end for null."""
    indices = column.indices
    return (indices.fill_null(len(column.dictionary)) if column.null_count else indices).to_numpy()


def row_keys(columns: Iterable[pa.DictionaryArray], rows: int) -> tuple[np.ndarray, int]:
    """An integer for each row, equal where all columns are, and a bound above those integers."""
    keys, bound = np.zeros(rows, np.int64), 1
    for column in columns:
        size = len(column.dictionary) + bool(column.null_count)
        if size <= 1:
            continue
        if bound * size >= 2**63:
            distinct, keys = np.unique(keys, return_inverse=True)
            bound = len(distinct)
        keys *= size
        keys += codes(column)
        bound *= size
    return keys, bound


def sum_by_key(
    keys: np.ndarray, bound: int, counts: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """For each distinct key in ascending order: a row that has it, and the sum of `counts`."""
    rows = np.arange(len(keys))
    if bound <= _DENSE_SLOTS_PER_ROW * len(keys):
        sums = np.bincount(keys, counts, bound)
        example = np.empty(bound, np.int64)
        example[keys] = rows
        occupied = np.flatnonzero(sums)
        return example[occupied], sums[occupied].astype(np.int64)

    row_bits = len(keys).bit_length()
    if bound.bit_length() + row_bits < 64:  # sorting values is far faster than argsort
        order = np.sort(keys << row_bits | rows) & ((1 << row_bits) - 1)
    else:
        order = np.argsort(keys)
    starts = run_starts(keys[order])
    if counts is None:
        return order[starts], np.diff(starts, append=len(keys))
    return order[starts], np.add.reduceat(counts[order], starts)


def run_starts(keys: np.ndarray) -> np.ndarray:
    """Where each run of equal, non-negative keys begins."""
    return np.flatnonzero(np.diff(keys, prepend=-1))
