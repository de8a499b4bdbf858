"""The steps of `compare_sources` on a cluster, where no worker gathers all contexts or ids."""

import zlib
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import apache_beam as beam
import pyarrow as pa
from apache_beam.pvalue import TaggedOutput

from ...monitors.compare.by_id import IncidenceMatrix, deal, find_lockstep
from ...monitors.compare.global_statistics import (
    GlobalStatistics,
    gather_global_statistics,
    id_columns,
    overview,
)
from ...monitors.compare.steps import Shard, compare_shard, scatter
from ...monitors.config import Config
from ...monitors.counts.table import Counts, merge
from ...monitors.counts.tally import is_in
from ..limits import Limit, without_sources
from .pieces import CoGroupByKey, CombinePerKey, GroupByKey

# Partial counts wait in slots for the survey, which says into how many shards to cut them.
SLOTS = 64
_COMPARED_BYTES = 3_000  # an allowance for what comparing one column adds to a source
_DONE = "done"  # the tag of counts that are ready for the judge

Slot = tuple[str, int]  # a segment and a number
_Overview = tuple[frozenset[int], Counts]  # the slots in use, and the overview of their counts


class CompareSources(beam.PTransform):
    """Turn windowed `(segment, Counts)` into the same without `context`, small for each source.

    The steps are joined by key, with no side input, so one firing per window is enough on a
    streaming runner. Sources past a `limit` are left out before the others are compared, since the
    judge must find the same cells in the counts that the comparisons were made with.
    """

    def __init__(self, config: Config, limit: Limit | None = None) -> None:
        super().__init__()
        self._config, self._limit = config, limit

    def expand(self, partials: beam.PCollection) -> beam.PCollection:
        config = self._config
        slotted = partials | "ChooseSlots" >> beam.MapTuple(choose_slot)
        with_stats = (
            slotted
            | "Overview" >> beam.Map(_overview, config)
            | "MergeOverviews" >> CombinePerKey(_merge_overviews)
            | "GlobalStatistics"
            >> beam.FlatMap(_global_stats, config, self._limit).with_outputs(
                _DONE, main="all_stats"
            )
        )
        compared = (
            (with_stats.all_stats, slotted)
            | "MeetStatistics" >> CoGroupByKey()
            | "Scatter" >> beam.FlatMap(_scatter)
            | "GatherShards" >> GroupByKey()
            | "Compare" >> beam.FlatMap(_compare, config).with_outputs(_DONE, main="incidence")
        )
        done = [with_stats[_DONE], compared[_DONE]]
        if id_columns(config):
            done.append(
                compared.incidence
                | "GatherIncidence" >> GroupByKey()
                | "FindLockstep" >> beam.FlatMapTuple(_find_lockstep)
            )
        return done | "Collect" >> beam.Flatten()


def choose_slot(segment: str, counts: Counts) -> tuple[Slot, Counts]:
    return (segment, zlib.crc32(counts["count"].to_numpy(), len(counts)) % SLOTS), counts


def _overview(keyed: tuple[Slot, Counts], config: Config) -> tuple[str, _Overview]:
    (segment, slot), counts = keyed
    return segment, (frozenset([slot]), overview(counts, config))


def _merge_overviews(overviews: Iterable[_Overview]) -> _Overview:
    slots, tables = zip(*overviews, strict=True)
    return frozenset().union(*slots), merge(tables)


def _global_stats(keyed: tuple[str, _Overview], config: Config, limit: Limit | None) -> Iterator:
    segment, (slots, whole) = keyed
    kept = limit.trim(whole, _COMPARED_BYTES * len(config.values)) if limit else whole
    if not len(kept):
        return
    yield TaggedOutput(_DONE, (segment, kept))
    names = whole["source"].dictionary
    left_out = (
        names[:0] if kept is whole else names.filter(~is_in(names, kept["source"].dictionary))
    )
    global_stats = gather_global_statistics(kept, config)
    for slot in slots:
        yield (segment, slot), (global_stats, left_out)


def _scatter(keyed: tuple[Slot, tuple[Iterable[Any], Iterable[Counts]]]) -> Iterator:
    (segment, _), (found, partials) = keyed
    for global_stats, left_out in found:
        for counts in partials:
            for shard, part in scatter(without_sources(counts, left_out), global_stats):
                yield (segment, shard), (global_stats.of(part), part)


def _compare(
    keyed: tuple[tuple[str, Shard], Iterable[tuple[GlobalStatistics, Counts]]], config: Config
) -> Iterator:
    (segment, shard), pieces = keyed
    all_stats, parts = zip(*pieces, strict=True)
    global_stats = replace(all_stats[0], leans=pa.concat_tables(own.leans for own in all_stats))
    tables, incidence = compare_shard(global_stats, config, (shard, merge(parts)))
    for table in tables:
        yield TaggedOutput(_DONE, (segment, table))
    for target, dealt in deal(incidence, global_stats.shards[shard[0]]) if incidence else ():
        yield (segment, (shard[0], target)), dealt


def _find_lockstep(key: tuple[str, Shard], parts: Iterable[IncidenceMatrix]) -> Iterator:
    return ((key[0], table) for table in find_lockstep(parts))
