"""Grouping of dictionary-encoded Arrow columns by their integer codes.

It is several times faster than hashing the values again, as `pyarrow.Table.group_by` does.
"""

from collections.abc import Callable, Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_DENSE_SLOTS_PER_ROW = 2  # up to here, one slot for every possible key beats sorting
_ZEROS = np.zeros(1 << 22, np.int32)  # shared by constant columns; untouched, it takes no memory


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
    zeros = pa.py_buffer((_ZEROS if length <= len(_ZEROS) else np.zeros(length, np.int32))[:length])
    indices = pa.Array.from_buffers(pa.int32(), length, [zeros if value is None else None, zeros])
    dictionary = pa.array([] if value is None else [value], kind)
    return pa.DictionaryArray.from_arrays(indices, dictionary, safe=False)


def take(column: pa.DictionaryArray, rows: np.ndarray) -> pa.DictionaryArray:
    if len(column) and _size(column) == 1:
        return constant(column[0].as_py(), column.type.value_type, len(rows))
    return column.take(rows)


def concatenate(column: pa.ChunkedArray) -> pa.Array:
    """The chunks as one array, over one dictionary."""
    if pa.types.is_dictionary(column.type) and all(_size(c) == 1 and len(c) for c in column.chunks):
        values = {chunk[0].as_py() for chunk in column.chunks}
        if len(values) == 1:
            return constant(values.pop(), column.type.value_type, len(column))
    return column.combine_chunks()


def compact(column: pa.DictionaryArray) -> pa.DictionaryArray:
    """The same column without the dictionary entries that no row uses."""
    if len(column) and _size(column) == 1:
        return constant(column[0].as_py(), column.type.value_type, len(column))
    if column.null_count or len(column.dictionary) > _DENSE_SLOTS_PER_ROW * len(column):
        used = encode(column.indices)
        indices, entries = used.indices, used.dictionary
    else:
        in_use = np.zeros(len(column.dictionary), bool)
        in_use[codes(column)] = True
        indices, entries = np.cumsum(in_use, dtype=np.int32)[codes(column)] - 1, in_use.nonzero()[0]
    return pa.DictionaryArray.from_arrays(indices, column.dictionary.take(entries), safe=False)


def codes(column: pa.DictionaryArray) -> np.ndarray:
    """Each row's position in the dictionary; one past its end for null."""
    indices = column.indices
    return (indices.fill_null(len(column.dictionary)) if column.null_count else indices).to_numpy()


def row_keys(columns: Iterable[pa.DictionaryArray], rows: int) -> tuple[np.ndarray, int]:
    """An integer for each row, equal where all columns are, and a bound above those integers."""
    keys, bound = np.zeros(rows, np.int64), 1
    for column in columns:
        size = _size(column)
        if size <= 1:
            continue
        if bound * size >= 2**63:
            distinct, keys = np.unique(keys, return_inverse=True)
            bound = len(distinct)
        if bound > 1:
            keys *= size
        keys += codes(column)
        bound *= size
    return keys, bound


def sum_by_key(
    keys: np.ndarray, bound: int, counts: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """For each distinct key in ascending order: a row that has it, and the sum of `counts`."""
    rows = np.arange(len(keys), dtype=np.min_scalar_type(-len(keys) - 1))
    if bound <= _DENSE_SLOTS_PER_ROW * len(keys):
        sums, example = np.zeros(bound, np.int64), np.empty(bound, rows.dtype)
        np.add.at(sums, keys, 1 if counts is None else counts)
        example[keys] = rows
        occupied = np.flatnonzero(sums != 0)  # on booleans it is several times as fast
        return example.take(occupied), sums.take(occupied)

    row_bits = len(keys).bit_length()
    if bound.bit_length() + row_bits < 64:  # sorting values is far faster than argsort
        order = keys << row_bits
        order |= rows
        order.sort()
        starts = run_starts(order >> row_bits)
        order &= (1 << row_bits) - 1
    else:
        order = np.argsort(keys)
        starts = run_starts(keys[order])
    if counts is None:
        return order[starts], np.diff(starts, append=len(keys))
    if len(starts) == len(keys):
        return order, counts[order]
    return order[starts], np.add.reduceat(counts[order], starts)


def run_starts(keys: np.ndarray) -> np.ndarray:
    """Where each run of equal, non-negative keys begins."""
    return np.flatnonzero(np.append(keys[:1] >= 0, keys[1:] != keys[:-1]))


def _size(column: pa.DictionaryArray) -> int:
    """How many codes the column may use. Most keys of a count table have just one."""
    return len(column.dictionary) + bool(column.null_count)
