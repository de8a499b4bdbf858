"""Merging partial counts on many workers, so that a window and segment is no hot key."""

from collections.abc import Iterable, Iterator
from typing import Any

import apache_beam as beam

from ...monitors.comparing.shards import cut, shards_of, text_hashes
from ...monitors.counting.counts import Counts, RunningTotal
from ...monitors.errors import SourcesieveError

Key = tuple[str, int]  # a segment and a shard

SHARDS = 32
# The shards of a table reach its judge as one element, and Beam carries none of 2 GiB.
MAX_TABLE_BYTES = 1_800 << 20
_MIN_ROWS_TO_CUT = 1_000  # each piece costs as much as 50 rows, in bytes and more in time


class MergeCounts(beam.CombineFn):
    def create_accumulator(self) -> RunningTotal:
        return RunningTotal()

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
    """Windowed `(segment, Counts)` to at most `SHARDS` such tables for each window and segment.

    Small partial counts are not worth cutting, so the first merge gathers them whole. After the
    second, each source is in one table.
    """

    def expand(self, partials: beam.PCollection) -> beam.PCollection:
        keyed = tuple[Key, Any]
        return (
            partials
            | "Cut" >> beam.FlatMapTuple(by_source).with_output_types(keyed)
            | "Merge" >> beam.CombinePerKey(MergeCounts())
            | "CutAgain" >> beam.FlatMapTuple(_by_source_again).with_output_types(keyed)
            | "MergeAgain" >> beam.CombinePerKey(MergeCounts())
            | "CheckSize" >> beam.MapTuple(within_limit).with_output_types(tuple[str, Any])
        )


def by_source(segment: str, counts: Counts) -> Iterator[tuple[Key, Counts]]:
    if len(counts) >= _MIN_ROWS_TO_CUT:
        yield from cut(counts, "source", segment, SHARDS)
    elif len(counts):
        yield (segment, int(shards_of(text_hashes(counts["source"].dictionary), SHARDS)[0])), counts


def _by_source_again(key: Key, counts: Counts) -> Iterator[tuple[Key, Counts]]:
    return by_source(key[0], counts)


def within_limit(key: Key, counts: Counts) -> tuple[str, Counts]:
    segment, _ = key
    if counts.nbytes * SHARDS > MAX_TABLE_BYTES:
        raise SourcesieveError(
            f"the counts of one window{f' and of segment {segment!r}' if segment else ''} take "
            f"about {counts.nbytes * SHARDS >> 20:,} MiB, and the limit on a cluster is "
            f"{MAX_TABLE_BYTES >> 20:,} MiB; use a shorter --window, a --segment or fewer --value "
            "columns"
        )
    return segment, counts
