"""Noticing windows whose files were damaged or deleted after history took them in."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import pyarrow as pa

from ..errors import SourcesieveError
from ..results import Summary
from ..store import Store
from ..windows import Window

log = logging.getLogger("sourcesieve.monitor")

SECONDS_BETWEEN_CHECKS = 5


class CheckedStore(Store):
    """Logs and remembers each window that a reader, in any thread, fails on."""

    def __init__(self, store: Store) -> None:
        super().__init__(store.folder, store.config)
        self.damaged: set[Window] = set()
        self._sound: object = None  # the window that was last read whole, and its files then
        self._next_check = 0.0

    def summaries(self, window: Window) -> list[Summary]:
        with self._noting(window):
            return super().summaries(window)

    def _read(self, window: Window, *arguments: Any, **named: Any) -> pa.Table:
        with self._noting(window):
            return super()._read(window, *arguments, **named)

    def check(self, newest: Window | None) -> None:
        """Forget windows that are mended or gone, and read the newest if its files have changed."""
        if time.monotonic() < self._next_check:
            return
        self._next_check = time.monotonic() + SECONDS_BETWEEN_CHECKS
        with suppress(SourcesieveError):  # a store that is out of reach has a metric of its own
            for window in self.damaged.copy():
                if not self.has(window) or self.is_readable(window):
                    self.damaged.discard(window)
            if newest and self.has(newest):
                state = newest, self.folder.stamps(f"verdicts/{newest.name}")
                if state != self._sound and self.is_readable(newest):
                    self._sound = state

    @contextmanager
    def _noting(self, window: Window) -> Iterator[None]:
        try:
            yield
        except SourcesieveError as error:
            if window not in self.damaged and self.has(window):  # else it has just expired
                log.error("The window %s cannot be read: %s", window, error)
                self.damaged.add(window)
            raise
