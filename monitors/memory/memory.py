"""The memory of a job: a fold over its results in the order of their windows."""

import logging
from bisect import bisect, bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import pyarrow.compute as pc

from ..config import Config
from ..errors import SourcesieveError
from ..results import WindowResult
from ..store import Store
from ..windows import ALL_TIME, Window
from .revising import revised
from .segment import FORGET_AFTER, Findings, SegmentMemory

log = logging.getLogger("sourcesieve.memory")

MOST_REPLAYED = 500  # window lengths. The memory has all but forgotten what came before


@dataclass
class Memory:
    segments: dict[str, SegmentMemory] = field(default_factory=dict)
    last: Window | None = None
    """The newest window that it has seen."""
    absent: dict[str, float] = field(default_factory=dict)
    """For how many windows each segment has had no records."""

    def revise(self, results: Iterable[WindowResult], config: Config) -> Iterator[WindowResult]:
        """Give results in order. Each is revised by earlier windows, and never by later ones."""
        for result in results:
            if result.summary.window == ALL_TIME:
                yield result
            else:
                yield revised(result, self.step(result, config), config)

    def step(self, result: WindowResult, config: Config) -> Findings:
        window, segment = result.summary.window, result.summary.segment
        if window != self.last:
            step = config.step / config.length
            self.absent = {name: n + step for name, n in self.absent.items() if n < FORGET_AFTER}
            self.segments = {name: self.segments[name] for name in self.absent}
        self.last, self.absent[segment] = window, 0.0
        return self.segments.setdefault(segment, SegmentMemory()).step(result, config)

    def replay(self, store: Store, stored: Sequence[Window], until: Window, config: Config) -> None:
        """Learn from the windows between the last one and `until`. `stored` are in order."""
        first, end = bisect(stored, self.last) if self.last else 0, bisect_left(stored, until)
        most = round(MOST_REPLAYED * config.length / config.step)
        for window in stored[max(first, end - most) : end]:
            try:
                results = [
                    WindowResult(summary, store.verdicts(window, summary.segment))
                    for summary in store.summaries(window)
                ]
            except SourcesieveError as error:
                log.warning(f"The memory leaves out {window}: {error}")
                continue
            for result in results:
                heard = result.verdicts.filter(pc.not_equal(result.verdicts["status"], "silent"))
                self.step(WindowResult(result.summary, heard), config)
