"""Lockstep on an id column, in two rounds: sharded by value, and then by source."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from ...estimators.batches import Floats
from ...estimators.comparing.lockstep import choose_witnesses, lockstep, repeats
from ..counting.coded import compact, encode
from ..counting.counts import Counts
from ..counting.tally import Ints, Tally, ranked, tally
from .comparisons import UNITS, Comparison, groups, hash_numbers, shards_of, text_hashes
from .plan import Plan

COMMON = 0.5  # a value that over this share of the sources hold is not rare
POPULAR = 0.1  # with this share of the sources, and of at least 100, a value may have its own cell
POPULAR_VALUES = 24  # from one shard
UNPOPULAR = "(less common)"


@dataclass(frozen=True)
class Holdings:
    """The rare values of one shard that some of the sources hold."""

    shard: int
    sources: int
    """In the whole window and segment."""
    source: pa.DictionaryArray
    value: Ints
    """For each holding. Values are numbered from 0 without gaps."""
    witness_counts: Ints
    """For each value."""
    witness: np.ndarray
    surprise: Floats
    """Each value's witnesses in turn: the hash of the name, and the surprise."""


def compare_values(
    counts: Counts, name: str, shard: int, plan: Plan
) -> tuple[list[Counts], dict[int, Holdings]]:
    """From all records of some values: histograms for the judge, and holdings by source shard."""
    source, names = ranked(counts["source"])
    own = tally(counts, name, source, len(names))
    repeated = np.bincount(own.source, repeats(own.source, own.value, own.count))
    histograms = np.column_stack([own.sizes - repeated, repeated])
    rare = np.bincount(own.value)[own.value] <= COMMON * plan.sources
    holdings = _deal(names, own.source[rare], own.value[rare], shard, plan)
    tables = [Comparison.REPEATS.table(name, names, histograms), _popular(own, names, name, plan)]
    return tables, dict(holdings)


def compare_holders(parts: Iterable[Holdings], name: str) -> list[Counts]:
    """From all holdings of some sources: their lockstep histograms."""
    parts = sorted(parts, key=lambda part: part.shard)
    source, names = ranked(pa.concat_arrays([part.source for part in parts]))
    firsts = np.cumsum([0, *(len(part.witness_counts) for part in parts)])
    value = np.concatenate([part.value + first for part, first in zip(parts, firsts, strict=False)])
    held = sparse.csr_array((np.ones(len(value), np.int8), (source, value)))

    witnesses = encode(np.concatenate([part.witness for part in parts]))
    surprise = np.concatenate([part.surprise for part in parts])
    starts = np.cumsum(np.concatenate([[0], *(part.witness_counts for part in parts)]))
    shape = (firsts[-1], len(witnesses.dictionary))
    by_value = sparse.csr_array((surprise, witnesses.indices.to_numpy(), starts), shape)
    itself = pc.index_in(text_hashes(names), witnesses.dictionary).fill_null(-1).to_numpy()
    histograms, evidence, (linked, partner) = lockstep(held, by_value, itself, parts[0].sources)
    units = np.floor(np.log(np.maximum(evidence, 1)) * UNITS)
    partners = encode(hash_numbers(witnesses.dictionary.to_numpy()[partner]))
    return [
        Comparison.PARTNERS.rows(name, names, linked, partners, np.ones(len(linked))),
        Comparison.LOCKSTEP.table(name, names, histograms),
        Comparison.LOG_EVIDENCE.table(name, names, units[:, None]),
    ]


def _popular(own: Tally, names: pa.Array, name: str, plan: Plan) -> Counts:
    """The values with most holders as categories.

    A large ring makes its own values popular, and then sharing them is no surprise.
    """
    holders = np.bincount(own.value)
    top = np.argsort(-holders, kind="stable")[:POPULAR_VALUES]
    top = top[holders[top] >= POPULAR * max(plan.sources, 100)]
    cell_of = np.zeros(own.values, np.int64)
    cell_of[top] = np.arange(len(top)) + 1
    labels = pa.concat_arrays([pa.array([UNPOPULAR]), own.labels.take(top)])
    return Comparison.POPULAR.table(name, names, own.histograms(cell_of, len(labels)), labels)


def _deal(
    names: pa.Array, source: Ints, value: Ints, shard: int, plan: Plan
) -> Iterator[tuple[int, Holdings]]:
    hashes = text_hashes(names)
    rows, surprise = choose_witnesses(source, value, hashes)
    counts = np.bincount(value[rows], minlength=value.max(initial=0) + 1)
    firsts = np.cumsum(counts) - counts
    named = pa.DictionaryArray.from_arrays(source.astype(np.int32), names)
    for target, theirs in groups(shards_of(hashes, plan.shards)[source]):
        held = encode(value[theirs])
        values = held.dictionary.to_numpy()
        sizes = counts[values]
        picks = np.repeat(firsts[values] - (np.cumsum(sizes) - sizes), sizes)
        picks += np.arange(len(picks))
        yield (
            target,
            Holdings(
                shard,
                plan.sources,
                compact(named.take(theirs)),
                held.indices.to_numpy(),
                sizes.astype(np.int8),
                hashes[source[rows[picks]]],
                surprise[picks].astype(np.float32),
            ),
        )
