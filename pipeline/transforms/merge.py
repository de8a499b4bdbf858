"""Merging partial counts on many workers, so that a window and segment is no hot key."""

import random
from collections.abc import Iterable, Iterator
from typing import Any

import apache_beam as beam

from ...monitors.compare.shards import cut
from ...monitors.counts.table import Counts, RunningTotal
from ...monitors.errors import SourcesieveError
from ..limits import Limit
from .coders import TablesCoder
from .pieces import CombinePerKey

Key = tuple[str, int]  # a segment and a shard

SHARDS = 32
# The shards of a table reach its judge as one element, and Beam carries none of 2 GiB.
MAX_TABLE_BYTES = 1_800 << 20
_MIN_ROWS_TO_CUT = 1_000  # each piece costs as much as 50 rows, in bytes and more in time


class MergeCounts(beam.CombineFn):
    def create_accumulator(self) -> RunningTotal:
        return RunningTotal()

    def get_accumulator_coder(self) -> TablesCoder:
        return TablesCoder()

    def add_input(self, held: RunningTotal, counts: Counts) -> RunningTotal:
        held.add(counts)
        return held

    def merge_accumulators(self, parts: Iterable[RunningTotal]) -> RunningTotal:
        merged = RunningTotal()
        for held in parts:
            for table in held.tables:
                merged.add(table)
        return merged

    def compact(self, held: RunningTotal) -> RunningTotal:
        if held.rows:
            held.total()
        return held

    def extract_output(self, held: RunningTotal) -> Counts:
        return held.total()


class MergeBySource(beam.PTransform):
    """Windowed `(segment, Counts)` to `((segment, shard), Counts)`, merged within each shard.

    A table of over `MAX_TABLE_BYTES` fails the job. A stream must go on, so it gives `trim_to`:
    the size past which sources are left out. Counts that are `trimmed` already pass as they are.
    """

    def __init__(self, trim_to: int | None = None, trimmed: bool = False) -> None:
        super().__init__()
        self.trim_to, self.trimmed = None if trimmed else trim_to, trimmed

    def expand(self, partials: beam.PCollection) -> beam.PCollection:
        keyed = tuple[Key, Any]
        merged = (
            partials
            | "Spread" >> beam.FlatMapTuple(spread).with_output_types(keyed)
            | "Merge" >> CombinePerKey(MergeCounts())
            | "Cut" >> beam.FlatMapTuple(_by_source, self.trim_to).with_output_types(keyed)
            | "MergeAgain" >> CombinePerKey(MergeCounts())
        )
        limit = beam.FlatMapTuple(within_limit, self.trim_to).with_output_types(keyed)
        return merged if self.trimmed else merged | "Limit" >> limit


def table_limit(together: int) -> Limit:
    """No source may hold more than one shard."""
    return Limit(together, MAX_TABLE_BYTES / SHARDS)


def spread(segment: str, counts: Counts) -> Iterator[tuple[Key, Counts]]:
    """By source, so that rows merge. What is small, or mostly one source's, goes anywhere."""
    small = len(counts) < _MIN_ROWS_TO_CUT
    for key, part in [((segment, 0), counts)] if small else cut(counts, "source", segment, SHARDS):
        yield (segment, random.randrange(SHARDS)) if part.nbytes > counts.nbytes / 2 else key, part


def _by_source(
    key: Key, counts: Counts, trim_to: int | None = None
) -> Iterator[tuple[Key, Counts]]:
    """Only a table of one segment may stay whole: `PoolSegments` counts each shard's sources."""
    if trim_to:
        counts = table_limit(trim_to).trim(counts)
    if len(counts) >= _MIN_ROWS_TO_CUT or "segment" in counts.column_names:
        yield from cut(counts, "source", key[0], SHARDS)
    elif len(counts):
        yield key, counts


def within_limit(
    key: Key, counts: Counts, trim_to: int | None = None
) -> Iterator[tuple[Key, Counts]]:
    segment, _ = key
    if trim_to:
        counts = table_limit(trim_to // SHARDS).trim(counts)
    elif counts.nbytes * SHARDS > MAX_TABLE_BYTES:
        raise SourcesieveError(
            f"the counts of one window{f' and of segment {segment!r}' if segment else ''} take "
            f"about {counts.nbytes * SHARDS >> 20:,} MiB, and the limit on a cluster is "
            f"{MAX_TABLE_BYTES >> 20:,} MiB; use a shorter --window, a --segment or fewer --value "
            "columns"
        )
    if len(counts):
        yield key, counts
