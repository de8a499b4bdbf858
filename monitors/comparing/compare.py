"""Compare sources on contexts and ids, one shard at a time.

1. The `overview`s of all partial counts merge into a `Plan`.
2. `scatter` cuts each partial count by a hash of the context or id.
3. `compare_shard` turns a shard into histograms, and for an id also into `Holdings`.
4. `compare_holders` turns the holdings of a shard of sources into histograms.

The number of shards depends on the records alone, so the result is the same on every runner.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import TypeAlias

import numpy as np
import pyarrow as pa

from ..config import Config
from ..counting.coded import codes, compact
from ..counting.counts import Counts, merge
from ..counting.tally import rows_of
from .comparisons import KEYS, groups, shards_of, text_hashes
from .context import compare_in_context
from .lockstep import Holdings, compare_holders, compare_values
from .plan import Plan, ids, make_plan, overview

Shard: TypeAlias = tuple[str, int]
"""An id column's name, or CONTEXTS, and a number."""
CONTEXTS = ""


def needs_comparing(config: Config) -> bool:
    return bool(config.context or ids(config))


def compare_sources(counts: Counts, config: Config) -> Counts:
    """All steps in one process: from a window and segment's counts to what the judge takes."""
    if not needs_comparing(config):
        return counts
    tables = [overview(counts, config)]
    plan = make_plan(tables[0], config)
    holdings = defaultdict(list)
    for shard, part in scatter(counts, plan, config):
        histograms, dealt = compare_shard(shard, [part], plan, config)
        tables += histograms
        for target, held in dealt.items():
            holdings[target].append(held)
    for (name, _), parts in holdings.items():
        tables += compare_holders(parts, name)
    return merge(tables)


def scatter(counts: Counts, plan: Plan, config: Config) -> Iterator[tuple[Shard, Counts]]:
    """Cut a partial count so that all records of a context, or of an id, go to one shard."""
    if plan.guides:
        rows = np.concatenate([rows_of(counts, guide.value.name) for guide in plan.guides])
        yield from cut(counts.take(rows), "context", CONTEXTS, plan.shards)
    for name in ids(config):
        own = counts.select([*KEYS, "count"]).take(rows_of(counts, name))
        yield from cut(own.filter(own["label"].is_valid()), "label", name, plan.shards)


def compare_shard(
    shard: Shard, parts: Iterable[Counts], plan: Plan, config: Config
) -> tuple[list[Counts], dict[Shard, Holdings]]:
    """Histograms for the judge, and holdings for `compare_holders`."""
    counts, (name, number) = merge(parts), shard
    if name == CONTEXTS:
        return [t for guide in plan.guides for t in compare_in_context(counts, guide, config)], {}
    histograms, holdings = compare_values(counts, name, number, plan)
    return histograms, {(name, target): held for target, held in holdings.items()}


def cut(counts: Counts, key: str, name: str, shards: int) -> Iterator[tuple[Shard, Counts]]:
    """The rows of each shard, by a hash of `key`, as tables that stand alone."""
    shard = np.zeros(len(counts), np.int64)
    if shards > 1:
        shard_of = shards_of(text_hashes(counts[key].dictionary), shards)
        shard = np.append(shard_of, 0)[codes(counts[key])]
    for number, rows in groups(shard):
        part = counts.take(rows)
        columns = [part[n] if n == "count" else compact(part[n]) for n in part.column_names]
        yield (name, number), pa.record_batch(columns, part.column_names)
