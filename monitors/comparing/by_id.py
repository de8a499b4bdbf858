"""Compare sources on an id column: first a shard of the values, and then the sources."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from scipy import sparse

from ...estimators.batches import Indices, sum_by
from ...estimators.comparing.lockstep import choose_witnesses, lockstep, repeats
from ..counting.coded import codes, compact, encode
from ..counting.counts import Counts
from ..counting.tally import Tally, groups, place_in, ranked, sort_sources, tally
from .comparisons import UNITS, Comparison, partner_numbers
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
    source: pa.DictionaryArray
    value: Indices
    """For each holding."""
    witness_counts: Indices
    """For each value."""
    witness: np.ndarray
    surprise: np.ndarray
    """Each value's witnesses in turn: the hash of the name, and the surprise."""


def compare_ids(
    counts: Counts, name: str, shard: int, sources: int
) -> tuple[list[Counts], Holdings]:
    """From all records of some values: their comparisons, and holdings for `find_lockstep`."""
    counts = sort_sources(counts)
    own, names = tally(counts), counts["source"].dictionary
    repeated = sum_by(own.source, repeats(own.source, own.value, own.count))
    holders = np.bincount(own.value)
    tables = [
        Comparison.REPEATS.table(name, names, np.column_stack([own.sizes - repeated, repeated])),
        Comparison.POPULAR.table(name, names, *_popular(own, holders, sources)),
    ]
    rare = (holders <= COMMON * sources)[own.value]
    source, value, hashes = own.source[rare], own.value[rare], text_hashes(names)
    rows, surprise = choose_witnesses(source, value, hashes)
    named = np.bincount(value[rows], minlength=len(holders)), hashes[source[rows]]
    held = pa.DictionaryArray.from_arrays(source.astype(np.int32), names), value
    return tables, Holdings(name, shard, sources, *held, *named, surprise.astype(np.float32))


def deal(whole: Holdings, shards: int) -> Iterator[tuple[int, Holdings]]:
    """Cut by a hash of the source, for workers that each take some of the sources."""
    target = shards_of(text_hashes(whole.source.dictionary), shards)[codes(whole.source)]
    for number, rows in groups(target):
        used = np.bincount(whole.value[rows], minlength=len(whole.witness_counts)) > 0
        named = np.repeat(used, whole.witness_counts)
        held = compact(whole.source.take(rows)), (np.cumsum(used) - 1)[whole.value[rows]]
        witnesses = whole.witness_counts[used], whole.witness[named], whole.surprise[named]
        yield number, Holdings(whole.column, whole.shard, whole.sources, *held, *witnesses)


def find_lockstep(parts: Iterable[Holdings]) -> Iterator[Counts]:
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
    histograms, evidence, (linked, partner) = lockstep(held, by_value, itself, parts[0].sources)

    units = np.floor(np.log(np.maximum(evidence, 1)) * UNITS)
    links = sparse.coo_array((np.ones(len(linked)), (linked, partner)), (len(names), len(hashes)))
    yield Comparison.LOCKSTEP.table(parts[0].column, names, np.column_stack([histograms, units]))
    yield Comparison.PARTNERS.table(parts[0].column, names, links, partner_numbers(hashes))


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
