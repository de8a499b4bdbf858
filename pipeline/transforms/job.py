"""What sets one job's graph apart from another's."""

from dataclasses import dataclass

import apache_beam as beam
from apache_beam.runners.portability.fn_api_runner import FnApiRunner

from ...monitors.config import Config
from ...monitors.store import Store
from ...monitors.store.decision_log import with_decisions
from ...monitors.windows import Window
from .windowing import window_delay


@dataclass(frozen=True)
class Job:
    config: Config
    store: Store | None = None
    kept: bool = True
    """Whether the store lasts from run to run. Then the memory begins with its windows."""
    follows_log: bool = False
    """Whether each window is judged with the decisions that the store holds by then."""
    streaming: bool = False
    sharded: bool = False
    """Whether the work on one window is spread over workers. A single one would only copy it."""
    final: bool = False
    """Whether a stored window stands. A stream that starts afresh may find only a part of it."""

    @property
    def delay(self) -> int:
        return window_delay(self.config, self.streaming)

    @property
    def earlier(self) -> Store | None:
        return self.store if self.kept else None

    def store_that_keeps(self, window: Window) -> Store | None:
        """The store, if it has the window already and that is not to be replaced."""
        store = self.earlier
        return store if self.final and store and store.has(window) else None

    def decided(self) -> Config:
        log = self.store.folder if self.store and self.follows_log else None
        return with_decisions(self.config, log)


def has_many_workers(pipeline: beam.Pipeline) -> bool:
    return not isinstance(pipeline.runner, FnApiRunner)
