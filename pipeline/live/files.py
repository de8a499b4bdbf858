"""Reading a folder, glob or file in which files arrive, grow and are rotated."""

import logging
import re
import time
from collections import deque
from collections.abc import Collection, Generator, Iterator
from contextlib import closing, suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa

from ...monitors.config import Config
from ...monitors.errors import ConfigError, SourcesieveError
from ..readers.batch import Batch
from ..readers.blocks import BLOCK_BYTES, Header, count_lines
from ..readers.files import (
    HEAD_BYTES,
    Piece,
    decoded,
    explained,
    find_start,
    format_of,
    parse,
    read_units,
)
from ..readers.inputs import InputFile, find_files
from ..times import EARLIEST, SECOND, parse_times
from .bookmarks import KNOWN_BY_BYTES, Bookmarks, version_of
from .clock import FIRST_RECORDS, NO_CEILING, UNSET
from .lines import Lines
from .reader import WAIT_SECONDS, Delivery

log = logging.getLogger("sourcesieve.watch")

_PEEK_BYTES = 1 << 14
_RETRY_SECONDS = 60
_REST_FACTOR = 10  # a folder that is slow to list is listed less often
_WRITE_BUFFER_BYTES = 4_096  # a writer that buffers its output stops at a multiple of this


class FileReader:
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
                self._reading = self._read_or_warn(self._waiting.popleft()[1])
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
        self._has_more = False
        self._next_look = time.monotonic() + max(
            WAIT_SECONDS, _REST_FACTOR * (time.monotonic() - started)
        )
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
        with suppress(SourcesieveError), closing(self._read(file, peek=True)) as reading:
            for batch in next(reading, ()):
                column = batch.fields[self._config.time][:FIRST_RECORDS]
                times = parse_times(column, self._config.time_format)
                if len(times):
                    return int(min(times[times >= EARLIEST] // SECOND, default=UNSET))
        return UNSET

    def _read_or_warn(self, file: InputFile) -> Generator[list[Batch]]:
        """A bad file is tried again later, or when it changes: it may be only half written."""
        self._seen[file.path] = version_of(file)
        try:
            yield from self._read(file)
        except SourcesieveError as error:
            if isinstance(error, ConfigError) and not (self._bookmarks.by_path or self._waiting):
                raise
            log.warning(f"Skipped for now: {error}")
            self._failed[file.path] = time.monotonic()
        self._has_more = False

    def _read(self, file: InputFile, peek: bool = False) -> Generator[list[Batch]]:
        """The batches that are new. Unless this is a `peek`, the bookmark moves with each."""
        config = self._config
        with explained(file.name), file.files.open_input_file(file.path) as raw:
            stream = decoded(raw, config)
            head = stream.read(HEAD_BYTES)
            is_table = format_of(head, file.name, config) == "parquet"
            age = time.time() - (file.modified or 0) / 1e9
            still = is_table or age > config.live.idle / 2
            if not (still or re.search(rb"\S[^\n]*\n", head)) or not head.strip():
                self._seen.pop(file.path, None)
                return
            header, start = (None, 0) if is_table else find_start(head, file.name, config)
            first = head if is_table else head[: _line_end(head, start)]
            bookmark = self._bookmarks.find(first, head)
            if peek:
                bookmark = replace(bookmark)
            else:
                self._bookmarks.keep(bookmark, file.path)

            if is_table:
                for unit in islice(read_units(Piece(file), config), bookmark.offset, None):
                    bookmark.move(bookmark.offset + 1, head)
                    self._has_more = not peek
                    yield [parse(unit, config)]
            else:
                offset = max(start, bookmark.offset)
                line = max(bookmark.line, 1 + count_lines(head[:start], header))
                lines = Lines(file.name, header, line, bookmark.skipping)
                ahead = _skip_to(offset, head, stream, seekable=stream is raw)
                size, ended = _PEEK_BYTES if peek else BLOCK_BYTES, False
                while not ended:
                    chunk = ahead[:size] + stream.read(max(0, size - len(ahead)))
                    ahead, offset, ended = ahead[size:], offset + len(chunk), len(chunk) < size
                    batches = lines.cut(chunk, config)
                    if ended and still and _looks_whole(lines.pending, header, offset):
                        batches += lines.cut(b"", config, final=True)
                    bookmark.move(offset - len(lines.pending), head[:KNOWN_BY_BYTES])
                    bookmark.line, bookmark.skipping = lines.line, lines.skipping
                    self._has_more = not (ended or peek)
                    yield batches
                if lines.pending and not still:
                    self._seen.pop(file.path, None)
                    return
            bookmark.version = version_of(file)


def _line_end(text: bytes, start: int) -> int:
    found = re.compile(rb"\s*[^\r\n]*").match(text, start)
    return found.end() if found else start


def _skip_to(offset: int, head: bytes, stream: pa.NativeFile, seekable: bool) -> bytes:
    """Bring a stream whose `head` has been read to `offset`, and return what is left of that."""
    if offset > len(head) and seekable:
        stream.seek(offset)
    else:
        for at in range(len(head), offset, BLOCK_BYTES):
            stream.read(min(BLOCK_BYTES, offset - at))
    return head[offset:]


def _looks_whole(tail: bytes, header: Header | None, size: int) -> bool:
    """Whether the end of a file that no longer changes is a record, though it has no line end."""
    if not header:
        return tail.rstrip().endswith(b"}")
    wide = tail.count(header.separator.encode()) >= len(header.names) - 1
    return wide and size % _WRITE_BUFFER_BYTES != 0
