"""Reading a folder, glob or file in which files arrive, grow and are rotated."""

import logging
import re
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ....monitors.config import Config
from ....monitors.errors import ConfigError, SourcesieveError
from ...io.batch import Batch
from ...io.blocks import BLOCK_BYTES
from ...io.files import Unit
from ...io.hashes import record_hashes
from ...io.inputs import InputFile, find_files
from ...io.tables import Rows
from ...io.together import only, parse_together
from ...records.times import EARLIEST, SECOND, parse_times
from ..watermark import FIRST_RECORDS, NO_CEILING, UNSET
from .bookmarks import Bookmark, Bookmarks, version_of
from .growing_file import GrowingFile, open_growing
from .journal import Journal, Recorded
from .reader import WAIT_SECONDS, Delivery, Reader
from .rewrites import counted_before

log = logging.getLogger("sourcesieve.watch")

_PEEK_BYTES, _FILES_PEEKED_AT_ONCE = 1 << 14, 500
_RETRY_SECONDS = 60
_REST_FACTOR = 10  # a folder that is slow to list is listed less often
_LOOK_AGAIN = "no version"


class FolderReader(Reader):
    """Files are read in the order of their times, each to its end.

    The watermark waits at the time where the next file begins, so files that cover the same hours,
    such as one from each host, are judged together. One that comes later is added to their windows.
    """

    in_order = False

    def __init__(
        self, location: str, config: Config, position: dict[str, Any] | None, out: str
    ) -> None:
        """`out` is the folder of results, which may lie inside the watched one."""
        if not (re.search(r"[*?\[]|://", location) or Path(location).expanduser().exists()):
            raise ConfigError(f"{location}: no such file or folder")
        if Path(location).is_fifo():
            raise ConfigError(f"{location} is a pipe; send it to standard input, with watch -")
        self._location, self._config, self._skip = location, config, out
        self._bookmarks = Bookmarks((position or {}).get("files", []), config.fields)
        self._journal = Journal(Path(out).expanduser(), (position or {}).get("journal", 0))
        self._bookmark = Bookmark("")
        self._recorded: Recorded | None = None
        """While a new version of a file is read, what was counted of the earlier ones."""
        self._seen = {path: mark.version for path, mark in self._bookmarks.by_path.items()}
        self._failed: dict[str, float] = {}
        self._waiting: deque[tuple[int, InputFile]] = deque()
        self._reading: Iterator[Sequence[Unit]] = iter(())
        self._has_more = False
        self._next_look = 0.0

    @property
    def position(self) -> dict[str, Any]:
        return {"files": self._bookmarks.saved(), "journal": self._journal.written}

    def read(self) -> list[Delivery]:
        """Small files are delivered together, since each record batch has a fixed cost."""
        units: list[Unit] = []
        ceilings: list[int] = []
        owners: list[Bookmark] = []
        size, deadline = 0, time.monotonic() + WAIT_SECONDS
        while (more := self._next_units(may_look=not units)) is not None:
            units += more
            ceilings += [self._waiting[0][0] if self._waiting else NO_CEILING] * len(more)
            owners += [self._bookmark] * len(more)
            size += sum(unit.size for unit in more)
            if size >= BLOCK_BYTES or time.monotonic() > deadline or self._recorded is not None:
                break
        self.behind = bool(self._waiting) or self._has_more
        deliveries = []
        for record_batch, unit_of in parse_together(units, self._config):
            if not (new := self._record(record_batch, unit_of, owners)).all():
                record_batch, unit_of = only(record_batch, new), unit_of[new]
            rows = unit_of[: len(record_batch.positions)]
            deliveries.append(Delivery(record_batch, size, ceilings=np.take(ceilings, rows)))
        return deliveries

    def sync(self) -> None:
        self._journal.sync()

    def close(self) -> None:
        self._reading = iter(())
        self._journal.close()

    def _record(
        self, record_batch: Batch, unit_of: np.ndarray, owners: list[Bookmark]
    ) -> np.ndarray:
        """Put a record batch's new records in the journal, and say which they are."""
        hashes, new = record_hashes(record_batch), np.ones(len(unit_of), bool)
        numbers = np.array([owner.number for owner in owners])[unit_of]
        if self._recorded is not None:
            again = numbers == self._bookmark.number
            new[again] = ~self._recorded.find(hashes[again])
        self._journal.append(numbers[new], hashes[new])
        for owner, records in zip(owners, np.bincount(unit_of[new]).tolist(), strict=False):
            owner.records += records
        return new

    def _next_units(self, may_look: bool) -> Sequence[Unit] | None:
        if (units := next(self._reading, None)) is not None:
            return units
        if may_look and not self._waiting:
            self._look()
        if not self._waiting:
            return None
        self._reading = self._read(self._waiting.popleft()[1])
        return next(self._reading, [])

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
        starts = np.full(len(changed), UNSET)
        for at in range(0, len(changed) if len(changed) > 1 else 0, _FILES_PEEKED_AT_ONCE):
            some = slice(at, at + _FILES_PEEKED_AT_ONCE)
            starts[some] = self._starts(changed[some])
        self._waiting.extend((int(starts[at]), changed[at]) for at in starts.argsort(kind="stable"))

    def _starts(self, files: Sequence[InputFile]) -> np.ndarray:
        """The time of each file's next records; `UNSET` puts it first."""
        starts = np.full(len(files), NO_CEILING)
        peeked = {at: unit for at, file in enumerate(files) for unit in self._peek(file)}
        for record_batch, unit_of in parse_together(peeked.values(), self._config):
            unit_of = unit_of[: len(record_batch.positions)]
            early = np.arange(len(unit_of)) - np.searchsorted(unit_of, unit_of) < FIRST_RECORDS
            column = record_batch.fields[self._config.time].filter(early)
            times = parse_times(column, self._config.time_format)
            file_of = np.array(list(peeked))[unit_of[early]]
            np.minimum.at(starts, file_of, np.where(times < EARLIEST, NO_CEILING, times // SECOND))
        return np.where(starts == NO_CEILING, UNSET, starts)

    def _peek(self, file: InputFile) -> list[Unit]:
        """The next few records. None of a file that a crash interrupted, to finish that first."""
        with suppress(SourcesieveError), open_growing(file, self._config) as growing:
            if growing.first and self._seen.get(file.path) != "":
                bookmark = replace(self._bookmarks.find(file.path, growing.first, growing.head))
                units = next(growing.read(bookmark, _PEEK_BYTES), [])[-1:]
                return [_first_rows(u) if isinstance(u, Rows) else u for u in units]
        return []

    def _read(self, file: InputFile) -> Iterator[Sequence[Unit]]:
        """A bad file is tried again later, or when it changes: it may be only half written."""
        self._seen[file.path] = version_of(file)
        try:
            with open_growing(file, self._config) as growing:
                if growing.first:
                    yield from self._read_on(file, growing)
                if growing.unsure:
                    self._seen[file.path] = _LOOK_AGAIN
        except SourcesieveError as error:
            if isinstance(error, ConfigError) and not (self._bookmarks.by_path or self._waiting):
                raise
            log.warning(f"Skipped for now: {error}")
            self._failed[file.path] = time.monotonic()
        self._has_more, self._recorded = False, None

    def _read_on(self, file: InputFile, growing: GrowingFile) -> Iterator[Sequence[Unit]]:
        bookmark = self._bookmarks.find(
            file.path, growing.first, growing.head, self._journal.written
        )
        at_path = self._bookmarks.last_at(file.path)
        recorded = counted_before(file, bookmark, at_path, self._journal, self._config)
        self._bookmark, self._recorded = bookmark, recorded
        self._bookmarks.keep(bookmark, file.path)
        for units in growing.read(bookmark, BLOCK_BYTES):
            self._has_more = growing.has_more
            yield units
        bookmark.version = "" if growing.unsure else version_of(file)
        bookmark.rewritten = bool(recorded)  # the rest may still be written
        if recorded and not growing.unsure:
            log.warning(
                f"{file.name} has been written again, and only its new records are read. "
                f"It no longer has {len(recorded):,} earlier ones, which stay counted"
            )


def _first_rows(rows: Rows) -> Rows:
    """A copy, which lets go of the others."""
    return replace(rows, table=rows.take(np.arange(min(len(rows.table), FIRST_RECORDS))))
