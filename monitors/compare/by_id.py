"""Compare sources on an id column: first a shard of the values, and then the sources."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from ...estimators.batches import Indices, largest_of_each, sum_by
from ...estimators.evidence.association import measure_company
from ...estimators.evidence.consensus import sum_by_cell
from ...estimators.evidence.lockstep import PARTNER_EDGES, choose_witnesses, lockstep, repeats
from ..counts.coded import codes, compact, encode
from ..counts.hashes import text_hashes
from ..counts.table import Counts
from ..counts.tally import Tally, groups, place_in, ranked, sort_sources, tally
from ..threads import in_threads
from .comparisons import Comparison, partner_numbers
from .global_statistics import GlobalStatistics
from .shards import shards_of

COMMON = 0.5  # a value that over this share of the sources hold is not rare
POPULAR = 0.1  # with this share of the sources, and of at least 100, a value may have its own cell
POPULAR_VALUES = 24  # from one shard
EXAMPLES = 3  # values that a reason names
UNPOPULAR = "(less common)"
_MAX_THREADS = 4  # each holds a block of sources


@dataclass(frozen=True)
class IncidenceMatrix:
    """Which of some sources hold which rare values of one shard."""

    column: str
    shard: int
    sources: int
    """In the whole window and segment."""
    source: pa.DictionaryArray
    value: Indices
    """For each holding."""
    labels: pa.Array
    witness_counts: Indices
    """For each value."""
    witness: np.ndarray
    surprise: np.ndarray
    """Each value's witnesses in turn: the hash of the name, and the surprise."""


def compare_ids(
    counts: Counts, name: str, shard: int, global_stats: GlobalStatistics
) -> tuple[list[Counts], IncidenceMatrix]:
    """From all records of some values: their comparisons, and holdings for `find_lockstep`."""
    counts = sort_sources(counts)
    own, names = tally(counts), counts["source"].dictionary
    labels, excess = own.values.labels, repeats(own.source, own.value, own.count)
    repeated, holders = sum_by(own.source, excess), np.bincount(own.value)
    tables = [
        Comparison.REPEATS.sums(name, names, np.column_stack([own.sizes - repeated, repeated])),
        Comparison.REPEATED.table(name, names, _most(own.source, own.value, excess), labels),
        Comparison.POPULAR.table(name, names, *_popular(own, holders, global_stats.sources)),
    ]
    rare = (holders <= COMMON * global_stats.sources)[own.value]
    source, value, hashes = own.source[rare], own.value[rare], text_hashes(names)
    if len(global_stats.leans):
        rows = global_stats.leans.take(pc.index_in(names, global_stats.leans["source"]))
        leans = np.array([c.fill_null(0).to_numpy() for c in rows.columns[1:]]).reshape(
            -1, 2, len(names)
        )
        sums = np.vstack([measure_company(source, value, lean) for lean in leans])
        tables.append(Comparison.COMPANY.sums(name, names, sums.T))

    # Witnesses take turns by what they hold, so that names do not matter. Shards share only names.
    turns = sum_by(own.source, (text_hashes(labels) >> np.uint64(40))[own.value]) % 2**24
    rows, surprise = choose_witnesses(
        source, value, hashes if global_stats.shards[name] > 1 else turns
    )
    named = np.bincount(value[rows], minlength=len(holders)), hashes[source[rows]]
    held = pa.DictionaryArray.from_arrays(source.astype(np.int32), names), value, labels
    return tables, IncidenceMatrix(
        name, shard, global_stats.sources, *held, *named, surprise.astype(np.float32)
    )


def deal(whole: IncidenceMatrix, shards: int) -> Iterator[tuple[int, IncidenceMatrix]]:
    """Cut by a hash of the source, for workers that each take some of the sources."""
    target = shards_of(text_hashes(whole.source.dictionary), shards)[codes(whole.source)]
    for number, rows in groups(target):
        used = np.bincount(whole.value[rows], minlength=len(whole.witness_counts)) > 0
        named = np.repeat(used, whole.witness_counts)
        held = compact(whole.source.take(rows)), (np.cumsum(used) - 1)[whole.value[rows]]
        labels = whole.labels.filter(used)
        witnesses = whole.witness_counts[used], whole.witness[named], whole.surprise[named]
        yield (
            number,
            IncidenceMatrix(whole.column, whole.shard, whole.sources, *held, labels, *witnesses),
        )


def find_lockstep(parts: Iterable[IncidenceMatrix]) -> Iterator[Counts]:
    """From all holdings of some sources: their lockstep histograms and closest partners."""
    parts = sorted(parts, key=lambda part: part.shard)
    source, names = ranked(pa.concat_arrays([part.source for part in parts]))
    firsts = np.cumsum([0, *(len(part.witness_counts) for part in parts)])
    value = np.concatenate([part.value + first for part, first in zip(parts, firsts, strict=False)])
    places = np.array([source, value], np.int32)
    held = sparse.csr_array((np.ones(len(value), np.int8), places), (len(names), firsts[-1]))

    witness, hashes = ranked(encode(np.concatenate([part.witness for part in parts])))
    starts = np.concatenate([[0], *(part.witness_counts for part in parts)]).cumsum(dtype=np.int32)
    surprise = np.concatenate([part.surprise for part in parts]), witness.astype(np.int32), starts
    by_value = sparse.csr_array(surprise, (firsts[-1], len(hashes)))
    itself = place_in(text_hashes(names), hashes)
    each = partial(in_threads, most=_MAX_THREADS)
    shared, evidence, (linked, partner) = lockstep(held, by_value, itself, parts[0].sources, each)

    name, (source, value) = parts[0].column, held.nonzero()
    grade, shape = np.digitize(shared, PARTNER_EDGES), (len(names), len(PARTNER_EDGES) + 1)
    histograms = sum_by_cell(source.astype(np.int64), grade, np.ones(len(grade)), shape)
    links = sparse.coo_array((np.ones(len(linked)), (linked, partner)), (len(names), len(hashes)))
    labels = pa.concat_arrays([part.labels for part in parts])
    yield Comparison.LOCKSTEP.sums(
        name, names, np.column_stack([histograms, np.log(evidence.clip(1))])
    )
    yield Comparison.SHARED.table(name, names, _most(source, value, shared), labels)
    yield Comparison.PARTNERS.table(name, names, links, partner_numbers(hashes))


def _most(source: Indices, value: Indices, count: np.ndarray) -> sparse.coo_array:
    """[sources, values] with each source's few largest counts above 0."""
    rows = np.flatnonzero(count)
    rows = rows[largest_of_each(source[rows], count[rows], EXAMPLES)]
    shape = source.max(initial=0) + 1, value.max(initial=0) + 1
    return sparse.coo_array((count[rows], (source[rows], value[rows])), shape)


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
