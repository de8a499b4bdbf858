"""Compare sources on an id column: first a shard of the values, and then the sources."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from ...estimators.batches import Indices, sum_by
from ...estimators.comparing.lockstep import choose_witnesses, lockstep, repeats
from ..counting.coded import encode
from ..counting.counts import Counts
from ..counting.tally import Tally, groups, ranked, tally
from .comparisons import UNITS, Comparison, partner_number
from .shards import shards_of, text_hashes

COMMON = 0.5  # a value that over this share of the sources hold is not rare
POPULAR = 0.1  # with this share of the sources, and of at least 100, a value may have its own cell
POPULAR_VALUES = 24  # from one shard
UNPOPULAR = "(less common)"


@dataclass(frozen=True)
class Holdings:
    """Which of some sources hold which rare values of one shard."""

    column: str
    shard: int
    sources: int
    """In the whole window and segment."""
    names: pa.Array
    held: sparse.csr_array
    """[sources, values], 1 for each holding."""
    witnesses: np.ndarray
    """The hashes of their names."""
    surprise: sparse.csr_array
    """[values, witnesses]."""


def compare_ids(
    counts: Counts, name: str, shard: int, sources: int
) -> tuple[list[Counts], Holdings]:
    """From all records of some values: their comparisons, and holdings for `find_lockstep`."""
    source, names = ranked(counts["source"])
    own, hashes = tally(counts, source, len(names)), text_hashes(names)
    repeated = sum_by(own.source, repeats(own.source, own.value, own.count))
    holders = np.bincount(own.value)
    tables = [
        Comparison.REPEATS.table(name, names, np.column_stack([own.sizes - repeated, repeated])),
        Comparison.POPULAR.table(name, names, *_popular(own, holders, sources)),
    ]
    rare = (holders <= COMMON * sources)[own.value]
    source, value = own.source[rare], own.value[rare]
    rows, surprise = choose_witnesses(source, value, hashes)
    held = _matrix(source, value, np.ones(len(value), np.int8), (len(names), len(holders)))
    by_value = _matrix(value[rows], source[rows], surprise.astype(np.float32), held.shape[::-1])
    return tables, Holdings(name, shard, sources, names, held, hashes, by_value)


def deal(holdings: Holdings, shards: int) -> Iterator[tuple[int, Holdings]]:
    """Cut by a hash of the source, for workers that each take some of the sources."""
    for target, rows in groups(shards_of(text_hashes(holdings.names), shards)):
        held, values = _without_empty_columns(holdings.held[rows])
        surprise, used = _without_empty_columns(holdings.surprise[values])
        names, witnesses = holdings.names.take(rows), holdings.witnesses[used]
        yield (
            target,
            replace(holdings, names=names, held=held, witnesses=witnesses, surprise=surprise),
        )


def find_lockstep(parts: Iterable[Holdings]) -> list[Counts]:
    """From all holdings of some sources: their lockstep histograms and closest partners."""
    parts = sorted(parts, key=lambda part: part.shard)
    name = parts[0].column
    source, names = ranked(encode(pa.concat_arrays([part.names for part in parts])))
    sources = np.split(source, np.cumsum([len(part.names) for part in parts[:-1]], dtype=int))
    witnesses = np.sort(pc.unique(np.concatenate([part.witnesses for part in parts])))
    held = sparse.hstack(
        [_move_rows(part.held, rows, len(names)) for part, rows in zip(parts, sources, strict=True)]
    )
    surprise = sparse.vstack(
        [
            _move_columns(p.surprise, witnesses.searchsorted(p.witnesses), len(witnesses))
            for p in parts
        ]
    )
    itself = pc.index_in(text_hashes(names), pa.array(witnesses)).fill_null(-1).to_numpy()
    histograms, evidence, (linked, partner) = lockstep(held, surprise, itself, parts[0].sources)
    units = np.floor(np.log(np.maximum(evidence, 1)) * UNITS)
    partners = encode(partner_number(witnesses[partner]))
    return [
        Comparison.LOCKSTEP.table(name, names, np.column_stack([histograms, units])),
        Comparison.PARTNERS.rows(name, names, linked, partners, np.ones(len(linked))),
    ]


def _popular(own: Tally, holders: Indices, sources: int) -> tuple[np.ndarray, pa.Array]:
    """The histograms over the values with most holders, and their labels.

    A large ring makes its own values popular, and then sharing them is no surprise.
    """
    top = np.flatnonzero(holders >= POPULAR * max(sources, 100))
    top = top[np.argsort(-holders[top], kind="stable")[:POPULAR_VALUES]]
    cell_of = np.zeros(len(holders), np.int64)
    cell_of[top] = np.arange(len(top)) + 1
    labels = pa.concat_arrays([pa.array([UNPOPULAR]), own.values.labels.take(top)])
    return own.histograms(cell_of, len(labels)), labels


def _matrix(row: Indices, column: Indices, data: np.ndarray, shape: tuple) -> sparse.csr_array:
    """From entries that are sorted by row."""
    starts = np.append(0, np.cumsum(np.bincount(row, minlength=shape[0])))
    return sparse.csr_array((data, column.astype(np.int32), starts.astype(np.int32)), shape)


def _move_rows(matrix: sparse.csr_array, to: Indices, rows: int) -> sparse.csr_array:
    """The rows keep their order."""
    return _matrix(
        np.repeat(to, np.diff(matrix.indptr)), matrix.indices, matrix.data, (rows, matrix.shape[1])
    )


def _move_columns(matrix: sparse.csr_array, to: Indices, columns: int) -> sparse.csr_array:
    indices = to.astype(np.int32)[matrix.indices]
    return sparse.csr_array((matrix.data, indices, matrix.indptr), (matrix.shape[0], columns))


def _without_empty_columns(matrix: sparse.csr_array) -> tuple[sparse.csr_array, Indices]:
    """Also the columns that are kept."""
    used = np.bincount(matrix.indices, minlength=matrix.shape[1]) > 0
    return _move_columns(matrix, np.cumsum(used) - 1, used.sum()), np.flatnonzero(used)
