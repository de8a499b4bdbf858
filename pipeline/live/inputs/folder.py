"""Reading a folder, glob or file in which files arrive, grow and are rotated."""

import logging
import re
import time
from collections import deque
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from ....monitors.config import Config
from ....monitors.errors import ConfigError, SourcesieveError
from ...counting.times import EARLIEST, SECOND, parse_times
from ...readers.batch import Batch
from ...readers.blocks import BLOCK_BYTES
from ...readers.inputs import InputFile, find_files
from ..clock import FIRST_RECORDS, NO_CEILING, UNSET
from .bookmarks import Bookmarks, version_of
from .growing_file import open_growing
from .reader import WAIT_SECONDS, Delivery

log = logging.getLogger("sourcesieve.watch")

_PEEK_BYTES = 1 << 14
_RETRY_SECONDS = 60
_REST_FACTOR = 10  # a folder that is slow to list is listed less often
_LOOK_AGAIN = "no version"


class FolderReader:
    """Files are read in the order of their times, each to its end.

    The clock waits at the time where the next file begins, so files that cover the same hours, such
    as one from each host, do not make each other late.
    """

    partitions = (0,)
    backlog = None
    ended = False

    def __init__(
        self, location: str, config: Config, position: dict[str, Any] | None, skip: str
    ) -> None:
        """`skip` is the folder of results, which may lie inside the watched one."""
        if not (re.search(r"[*?\[]|://", location) or Path(location).expanduser().exists()):
            raise ConfigError(f"{location}: no such file or folder")
        if Path(location).is_fifo():
            raise ConfigError(f"{location} is a pipe; send it to standard input, with watch -")
        self._location, self._config, self._skip = location, config, skip
        self._bookmarks = Bookmarks((position or {}).get("files", []))
        self._seen = {path: mark.version for path, mark in self._bookmarks.by_path.items()}
        self._failed: dict[str, float] = {}
        self._waiting: deque[tuple[int, InputFile]] = deque()
        self._reading: Iterator[list[Batch]] = iter(())
        self._has_more = False
        self._next_look = 0.0

    @property
    def position(self) -> dict[str, Any]:
        return {"files": self._bookmarks.saved()}

    def read(self) -> list[Delivery]:
        if (batches := next(self._reading, None)) is None:
            if not self._waiting:
                self._look()
            if self._waiting:
                self._reading = self._read(self._waiting.popleft()[1])
                batches = next(self._reading, None)
        ceiling = self._waiting[0][0] if self._waiting else NO_CEILING
        return [Delivery(batch, ceiling=ceiling) for batch in batches or ()]

    def drained(self, since: float) -> Collection[int]:
        return () if self._waiting or self._has_more else self.partitions

    def hold_back(self, partitions: Collection[int]) -> None:
        """There is only one."""

    def close(self) -> None:
        self._reading = iter(())

    def _look(self) -> None:
        """List the files, unless that was done too recently for how long it takes."""
        time.sleep(min(WAIT_SECONDS, max(0, self._next_look - time.monotonic())))
        if (started := time.monotonic()) < self._next_look:
            return
        try:
            files = find_files([self._location], Path(), self._skip)
        except ConfigError:  # there are none yet
            files = []
        except SourcesieveError as error:
            log.warning(f"Waiting: {error}")
            self._next_look, self._has_more = time.monotonic() + _RETRY_SECONDS, True
            return
        rest = max(WAIT_SECONDS, _REST_FACTOR * (time.monotonic() - started))
        self._next_look, self._has_more = time.monotonic() + rest, False
        self._seen = {file.path: self._seen[file.path] for file in files if file.path in self._seen}
        again = {path for path, moment in self._failed.items() if moment < started - _RETRY_SECONDS}
        self._failed = {path: self._failed[path] for path in self._failed.keys() - again}
        changed = [f for f in files if f.path in again or self._seen.get(f.path) != version_of(f)]
        self._bookmarks.forget_all_but(self._seen)
        starts = [self._start(file) if len(changed) > 1 else UNSET for file in changed]
        self._waiting.extend(sorted(zip(starts, changed, strict=True), key=lambda pair: pair[0]))

    def _start(self, file: InputFile) -> int:
        """The time of the next records. A file that a crash interrupted is finished first."""
        if self._seen.get(file.path) == "":
            return UNSET
        with suppress(SourcesieveError), open_growing(file, self._config) as tail:
            bookmark = replace(self._bookmarks.find(tail.first, tail.head))
            for batch in next(tail.read(bookmark, _PEEK_BYTES), ()) if tail.first else ():
                column = batch.fields[self._config.time][:FIRST_RECORDS]
                if len(times := parse_times(column, self._config.time_format)):
                    return int(min(times[times >= EARLIEST] // SECOND, default=UNSET))
        return UNSET

    def _read(self, file: InputFile) -> Iterator[list[Batch]]:
        """A bad file is tried again later, or when it changes: it may be only half written."""
        self._seen[file.path] = version_of(file)
        try:
            with open_growing(file, self._config) as tail:
                if tail.first:
                    bookmark = self._bookmarks.find(tail.first, tail.head)
                    self._bookmarks.keep(bookmark, file.path)
                    for batches in tail.read(bookmark, BLOCK_BYTES):
                        self._has_more = tail.has_more
                        yield batches
                    bookmark.version = "" if tail.unsure else version_of(file)
                if tail.unsure:
                    self._seen[file.path] = _LOOK_AGAIN
        except SourcesieveError as error:
            if isinstance(error, ConfigError) and not (self._bookmarks.by_path or self._waiting):
                raise
            log.warning(f"Skipped for now: {error}")
            self._failed[file.path] = time.monotonic()
        self._has_more = False
