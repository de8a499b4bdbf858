"""When an input's sources were active, from a sample of them.

It tells a new version of a file from other records under the same name. Each source has one vote,
so no flood of backdated records can pass today's file off as a new version of yesterday's.
"""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from ...monitors.compare.shards import text_hashes
from ...monitors.counts.coded import codes, run_starts
from ..records.times import SECOND

SOURCES = 64  # those with the lowest hashes, so that two inputs sample the same ones
_MOST_TIMES_SAMPLED = 4_096
_TRIMMED = 0.1  # of a source's records at each end, so that stragglers do not stretch its span
_MIN_OVERLAP = 0.1  # of the shorter span; files cut at a time may share that time


@dataclass(frozen=True)
class Activity:
    spans: dict[int, tuple[int, int]]
    """For the hash of each sampled source, the seconds between which it sent most records."""

    @property
    def start(self) -> int:
        return statistics.median_low([start for start, _ in self.spans.values()] or [0])

    @property
    def end(self) -> int:
        return statistics.median_low([end for _, end in self.spans.values()] or [0])

    def overlaps(self, other: "Activity") -> bool:
        """Whether most sources of one input are active in the other at the same time."""
        full = [max(one.spans) for one in (self, other) if len(one.spans) == SOURCES]
        highest = min(full, default=math.inf)  # beyond it, one of the samples says nothing
        fewer = min(sum(source <= highest for source in one.spans) for one in (self, other))
        shared = self.spans.keys() & other.spans.keys()
        return sum(_overlap(self.spans[at], other.spans[at]) for at in shared) > fewer / 2


def sample_times(names: pa.DictionaryArray, times: np.ndarray, key: int) -> np.ndarray:
    """Rows of source hash, time and weight. The `key` keeps senders from choosing the sample."""
    source = codes(names)
    sizes = np.bincount(source, minlength=len(names.dictionary))
    hashes = text_hashes(names.dictionary).view(np.int64) ^ key
    sampled = (sizes > 0) & _among_lowest(hashes, hashes[sizes > 0])
    rows = np.flatnonzero(sampled[source])
    rows = rows[np.argsort(source[rows], kind="stable")]
    sizes = sizes[sampled]
    steps = np.repeat(sizes * len(sizes) // _MOST_TIMES_SAMPLED + 1, sizes)
    kept = (np.arange(len(rows)) - np.repeat(np.cumsum(sizes) - sizes, sizes)) % steps == 0
    return np.column_stack([hashes[source[rows[kept]]], times[rows[kept]] // SECOND, steps[kept]])


def activity_of(samples: Sequence[np.ndarray]) -> Activity:
    """From what `sample_times` gave for each record batch of an input."""
    rows = np.concatenate([np.empty((0, 3), np.int64), *samples])
    rows = rows[_among_lowest(rows[:, 0], np.unique(rows[:, 0]))]
    hashes, times, weights = rows[np.lexsort((rows[:, 1], rows[:, 0]))].T
    sources, source = np.unique(hashes, return_inverse=True)
    totals, below = np.add.reduceat(weights, run_starts(source)), np.cumsum(weights)
    starts, ends = (
        times[np.searchsorted(below, np.cumsum(totals) - above * totals)].tolist()
        for above in (1 - _TRIMMED, _TRIMMED)
    )
    return Activity(dict(zip(sources.tolist(), zip(starts, ends, strict=True), strict=True)))


def _among_lowest(hashes: np.ndarray, distinct: np.ndarray) -> np.ndarray:
    if len(distinct) <= SOURCES:
        return np.ones(len(hashes), bool)
    return hashes <= np.partition(distinct, SOURCES - 1)[SOURCES - 1]


def _overlap(one: tuple[int, int], other: tuple[int, int]) -> bool:
    shorter = min(one[1] - one[0], other[1] - other[0])
    return min(one[1], other[1]) - max(one[0], other[0]) >= _MIN_OVERLAP * shorter
