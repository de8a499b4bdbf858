"""The counts of the windows that are still open, kept within their limits."""

import logging
from collections.abc import Callable
from itertools import islice, takewhile

import numpy as np
import pyarrow as pa

from ...monitors.config import Config
from ...monitors.counts.coded import codes
from ...monitors.counts.table import Counts, RunningTotal, detached
from ...monitors.ledger import Ledger
from ...monitors.store.count_files import records_in_table
from ...monitors.windows import Window, iso
from ..limits import (
    LONE,
    MAX_LONE_WINDOWS,
    SLICE_BYTES,
    Gate,
    Limit,
    are_lone_slices,
    bytes_by_source,
    taken_back,
)
from ..windows import count_windows, windows_over

log = logging.getLogger("sourcesieve.watch")

MAX_OPEN_BYTES = 1 << 30  # about 25 million rows of counts
WINDOWS_PER_RUN = 500  # a signal waits for the run to end


class OpenCounts:
    """`recount` hears of records that were counted as used, and are dropped after all."""

    def __init__(
        self, config: Config, counts: Counts | None, recount: Callable[[Ledger], None]
    ) -> None:
        self._config, self._recount = config, recount
        self._judged: pa.Array | None = None  # the sources of the windows that closed last
        self._replace(counts)

    @property
    def is_filling(self) -> bool:
        return self._bytes > MAX_OPEN_BYTES / 8

    def total(self) -> Counts | None:
        return self._sum.total() if self._sum.rows else None

    def add(self, table: Counts) -> None:
        table = detached(table)
        self._sum.add(table)
        self._bytes += table.nbytes + SLICE_BYTES * len(table["slice"].dictionary)
        if self._bytes > self._review_at:
            self._replace(self.total())

    def windows(self, after: int, until: int) -> list[Window]:
        """A run's worth of the windows with records that end after one time and by another."""
        if count_windows(self._slices(until), self._config) > MAX_LONE_WINDOWS:
            self._forget_lone_slices(after, until)
        windows = windows_over(self._slices(until).tolist(), self._config, after)
        return list(islice(takewhile(lambda window: window.end <= until, windows), WINDOWS_PER_RUN))

    def note_judged(self, window: Window) -> None:
        """Its sources are the last to be refused."""
        if (counts := self.total()) is not None:
            closed = counts["source"].filter(between(counts, window.start, window.end))
            self._judged = closed.unique().dictionary_decode()

    def take_before(self, start: int) -> Counts | None:
        """Remove the slices that begin before a time, and give them."""
        if (counts := self.total()) is None:
            return None
        early = between(counts, -np.inf, start)
        self._replace(detached(counts.filter(~early)))
        return counts.filter(early)

    def _slices(self, until: int) -> np.ndarray:
        """The starts, in order, of those that begin before a time."""
        starts = [table["slice"].dictionary.to_numpy() for table in self._sum.tables]
        slices = np.concatenate([np.empty(0, np.int64), *starts])
        return np.unique(slices[slices < until])

    def _forget_lone_slices(self, after: int, until: int) -> None:
        """One source can open a window with every record, which would keep the others waiting."""
        counts, length = self._sum.total(), self._config.length
        starts = counts["slice"].dictionary.to_numpy()
        lone = (
            are_lone_slices(counts, self._config) & (starts >= after) & (starts + length <= until)
        )
        if (windows := count_windows(starts[lone], self._config)) > MAX_LONE_WINDOWS:
            log.warning(
                f"About {windows:,} windows from {iso(int(starts[lone].min()))} on are not judged, "
                "since each has only one source. Is its clock wrong?"
            )
            rows = lone[codes(counts["slice"])]
            records = records_in_table(counts.filter(rows), self._config)
            example = f"those from {iso(int(starts[lone].min()))}"
            self._recount(taken_back(records, LONE, example))
            self._replace(detached(counts.filter(~rows)))

    def _replace(self, counts: Counts | None) -> None:
        self._sum, self._bytes, self.gate = RunningTotal(), 0, Gate()
        if counts is not None and len(counts):
            self._sum.add(counts)
            names, held = counts["source"].dictionary, bytes_by_source(counts)
            self._bytes = int(held.sum())
            self.gate = Limit(MAX_OPEN_BYTES).gate(names, held, self._judged)
        self._review_at = self._bytes + MAX_OPEN_BYTES // 8


def between(counts: Counts, start: float, end: float) -> np.ndarray:
    """Which rows are of slices that begin in a span of time."""
    slices = counts["slice"].dictionary.to_numpy()
    return ((slices >= start) & (slices < end))[codes(counts["slice"])]
