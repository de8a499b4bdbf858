"""The counts of the windows that are still open, and the limits that keep them bounded."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...monitors.config import Config
from ...monitors.counting.coded import codes, compact, recode, run_starts
from ...monitors.counting.counts import Counts, RunningTotal, merge, split, total
from ...monitors.windows import Window
from ..counting.lateness import first_window_end
from ..counting.records import Records
from ..counting.times import SECOND

MAX_OPEN_BYTES = 1 << 30  # about 25 million rows of counts
MAX_SEGMENTS, MAX_LONE_SEGMENTS = 10_000, 100  # in one window; each costs a judgement and a file
CROWDED_OUT, OTHER_SEGMENTS = "over the memory limit", "(other)"

# A source is large if it holds this share of the open counts, and this many times the median.
_LARGE_SHARE, _LARGE_MULTIPLE = 0.1, 10


class OpenCounts:
    def __init__(self, config: Config, counts: Counts | None = None) -> None:
        self._config = config
        self._replace(counts)

    def add(self, table: Counts) -> None:
        table = _compacted(table)
        self._tally.add(table)
        self._bytes += table.nbytes
        if self._bytes > self._review_at:
            self._replace(self.total())

    def total(self) -> Counts | None:
        return self._tally.total() if self._tally.rows else None

    def admit(self, records: Records) -> Records:
        """Near the limit, refuse the sources that hold most; past it, new ones; at last, all."""
        if self._refused is None:
            return records
        names = records.source.dictionary
        refused = pc.is_in(names, self._refused)
        if self._known is not None:
            refused = pc.or_(refused, pc.invert(pc.is_in(names, self._known)))
        which = np.append(refused.to_numpy(zero_copy_only=False), False)
        return records.refuse(CROWDED_OUT, which[codes(records.source)])

    def windows(self, after: int, until: int, limit: int) -> list[Window]:
        """The first windows with records that end after one time and no later than another."""
        length = self._config.window or 0
        step = self._config.every or length
        panes = {pane for t in self._tally.tables for pane in t["pane"].dictionary.to_pylist()}
        ends: list[int] = []
        for pane in sorted(pane for pane in panes if pane < until):
            first = first_window_end(max(pane, ends[-1] if ends else after) * SECOND, self._config)
            ends += range(first, min(pane + length, until) + 1, step)
            if len(ends) >= limit:
                break
        return [Window(end - length, end) for end in ends[:limit]]

    def drop(self, until: int) -> None:
        """Forget the panes whose windows have all ended by then."""
        if (counts := self.total()) is not None:
            start = first_window_end(until * SECOND, self._config) - (self._config.window or 0)
            self._replace(_compacted(counts.filter(_between(counts, start, None))))

    def _replace(self, counts: Counts | None) -> None:
        self._tally, self._bytes = RunningTotal(), 0
        self._refused: pa.Array | None = None
        self._known: pa.Array | None = None
        if counts is not None and len(counts):
            self._tally.add(counts)
            self._bytes = counts.nbytes
            if self._bytes > MAX_OPEN_BYTES / 4:
                names, held = counts["source"].dictionary, _bytes_held(counts)
                large = held > max(_LARGE_SHARE * held.sum(), _LARGE_MULTIPLE * np.median(held))
                self._refused = names if self._bytes > MAX_OPEN_BYTES else names.filter(large)
                self._known = names if self._bytes > MAX_OPEN_BYTES * 3 / 4 else None
        self._review_at = self._bytes + MAX_OPEN_BYTES // 8


def counts_by_segment(
    counts: Counts, windows: Sequence[Window]
) -> Iterator[tuple[Window, str, Counts]]:
    """The totalled counts of the open panes, as those of each window and segment."""
    counts = counts.filter(_between(counts, windows[0].start, windows[-1].end))
    panes = {pane: table for (pane,), table in split(counts, ["pane"])}
    for window in windows:
        parts = [table for pane, table in panes.items() if window.start <= pane < window.end]
        whole = _pool_small_segments(merge(parts) if len(parts) > 1 else parts[0])
        for (segment,), table in split(whole, ["segment"]):
            yield window, segment, table


def _pool_small_segments(counts: Counts) -> Counts:
    """A source can make up segments without end, but is then alone in them."""
    names = counts["segment"].dictionary
    if len(names) <= MAX_LONE_SEGMENTS:
        return counts
    width = len(counts["source"].dictionary)
    pairs = np.sort(codes(counts["segment"]).astype(np.int64) * width + codes(counts["source"]))
    sources = np.bincount(pairs[run_starts(pairs)] // width, minlength=len(names))
    pooled = (sources == 1) & (np.count_nonzero(sources == 1) > MAX_LONE_SEGMENTS)
    pooled[np.lexsort((pc.rank(names).to_numpy(), -sources))[MAX_SEGMENTS:]] = True
    if not pooled.any():
        return counts
    segment = recode(counts["segment"], lambda _: pc.if_else(pooled, OTHER_SEGMENTS, names))
    return total(counts.set_column(0, "segment", segment))


def _bytes_held(counts: Counts) -> np.ndarray:
    """By source. The text of a key is shared among the rows that have it."""
    sizes = np.full(len(counts), 4.0 * (counts.num_columns + 1))
    for column in counts.drop_columns("count").columns:
        if pa.types.is_string(column.dictionary.type):
            lengths = np.append(pc.binary_length(column.dictionary), 0)
            users = np.bincount(codes(column), minlength=len(lengths))
            sizes += (lengths / np.maximum(users, 1))[codes(column)]
    return np.bincount(codes(counts["source"]), sizes, len(counts["source"].dictionary))


def _between(counts: Counts, start: int, end: int | None) -> np.ndarray:
    panes = counts["pane"].dictionary.to_numpy()
    return ((panes >= start) & (end is None or panes < end))[codes(counts["pane"])]


def _compacted(counts: Counts) -> Counts:
    """Without the dictionary entries of rows that are gone, which would pile up for ever."""
    columns = [compact(c) if pa.types.is_dictionary(c.type) else c for c in counts.columns]
    return pa.record_batch(columns, counts.column_names)
