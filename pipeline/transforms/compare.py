"""The stage that compares sources on contexts and ids, without gathering them on one worker."""

import zlib
from collections.abc import Iterable, Iterator

import apache_beam as beam

from ...monitors.comparing.compare import Shard, compare_shard, scatter
from ...monitors.comparing.lockstep import Holdings, compare_holders
from ...monitors.comparing.plan import Plan, ids, make_plan, overview
from ...monitors.config import Config
from ...monitors.counting.counts import Counts, merge

# Partial counts wait in slots for the plan, which says into how many shards to cut them.
SLOTS = 64
_COUNTS = "counts"

_Slot = tuple[str, int]  # a segment and a number
_Overview = tuple[frozenset[int], Counts]  # the slots in use, and the overview of their counts


class CompareSources(beam.PTransform):
    """Turn windowed `(segment, Counts)` into the same without `context`, small for each source.

    The steps are those of `monitors.comparing`. They are joined by key, with no side input, so one
    firing per window is enough on a streaming runner.
    """

    def __init__(self, config: Config) -> None:
        super().__init__()
        self._config = config

    def expand(self, partials: beam.PCollection) -> beam.PCollection:
        config = self._config
        slotted = partials | "Choose slots" >> beam.MapTuple(_choose_slot)
        planned = (
            slotted
            | "Summarise" >> beam.Map(_summarise, config)
            | "Merge overviews" >> beam.CombinePerKey(_merge_overviews)
            | "Plan" >> beam.FlatMap(_plan, config).with_outputs(_COUNTS, main="plans")
        )
        compared = (
            (planned.plans, slotted)
            | "Meet the plan" >> beam.CoGroupByKey()
            | "Scatter" >> beam.FlatMap(_scatter, config)
            | "Gather shards" >> beam.GroupByKey()
            | "Compare" >> beam.FlatMap(_compare, config).with_outputs(_COUNTS, main="held")
        )
        counts = [planned[_COUNTS], compared[_COUNTS]]
        if ids(config):
            counts.append(
                compared.held
                | "Gather holders" >> beam.GroupByKey()
                | "Find lockstep" >> beam.FlatMapTuple(_find_lockstep)
            )
        return counts | "Collect" >> beam.Flatten()


def _choose_slot(segment: str, counts: Counts) -> tuple[_Slot, Counts]:
    return (segment, zlib.crc32(counts["count"].to_numpy(), len(counts)) % SLOTS), counts


def _summarise(keyed: tuple[_Slot, Counts], config: Config) -> tuple[str, _Overview]:
    (segment, slot), counts = keyed
    return segment, (frozenset([slot]), overview(counts, config))


def _merge_overviews(overviews: Iterable[_Overview]) -> _Overview:
    slots, tables = zip(*overviews, strict=True)
    return frozenset().union(*slots), merge(tables)


def _plan(keyed: tuple[str, _Overview], config: Config) -> Iterator:
    segment, (slots, whole) = keyed
    yield beam.pvalue.TaggedOutput(_COUNTS, (segment, whole))
    plan = make_plan(whole, config)
    for slot in slots:
        yield (segment, slot), plan


def _scatter(
    keyed: tuple[_Slot, tuple[Iterable[Plan], Iterable[Counts]]], config: Config
) -> Iterator:
    (segment, _), ((plan,), partials) = keyed
    for counts in partials:
        for shard, part in scatter(counts, plan, config):
            yield (segment, shard), (plan, part)


def _compare(
    keyed: tuple[tuple[str, Shard], Iterable[tuple[Plan, Counts]]], config: Config
) -> Iterator:
    (segment, shard), parts = keyed
    plans, tables = zip(*parts, strict=True)
    histograms, holdings = compare_shard(shard, tables, plans[0], config)
    for table in histograms:
        yield beam.pvalue.TaggedOutput(_COUNTS, (segment, table))
    for target, held in holdings.items():
        yield (segment, target), held


def _find_lockstep(key: tuple[str, Shard], parts: Iterable[Holdings]) -> Iterator:
    segment, (name, _) = key
    for table in compare_holders(parts, name):
        yield segment, table
