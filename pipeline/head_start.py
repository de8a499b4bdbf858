"""Counting the files of a local scan, which can begin before its pipeline does.

Importing Beam and scipy and building the pipeline take a second on one core. Meanwhile the other
cores read, and the pipeline's first step takes over from them.
"""

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import replace

from ..monitors.config import Config
from ..monitors.counts.table import merge
from .io.files import Piece, map_batches
from .io.inputs import InputFile
from .records.count import Counted, count_batch

MAX_BYTES_WAITING = 64 << 20  # of counts and dead letters, before the pipeline has begun

# Beam pickles its steps even in one process, so they find a running read here, by its files.
_begun: dict[tuple[str, ...], Callable[[], Iterator[Counted]]] = {}


def count_pieces(pieces: Sequence[Piece], config: Config) -> Iterator[Counted]:
    """Each batch's ledger and dead letters in order, and counts that add up to those of all."""
    take_over = _begun.pop(_paths(pieces), None)
    return take_over() if take_over else _count(pieces, config)


@contextmanager
def head_start(files: Sequence[InputFile], config: Config) -> Iterator[None]:
    """Begin now what `count_pieces` will be asked to do for these files."""
    pieces, stop = list(map(Piece, files)), threading.Event()
    parts, waiting = _count(pieces, config), deque[Counted]()

    def read_ahead() -> None:
        for part in parts:
            waiting.append(part)
            if _size(waiting) > MAX_BYTES_WAITING:
                _add_up(waiting)
                if _size(waiting) > MAX_BYTES_WAITING / 2:
                    return
            if stop.is_set():
                return
        _add_up(waiting)

    def take_over() -> Iterator[Counted]:
        stop.set()
        reading.result()  # which raises what the reading raised
        while waiting:
            yield waiting.popleft()
        yield from parts

    with closing(parts), ThreadPoolExecutor(1) as thread:
        reading = thread.submit(read_ahead)
        _begun[_paths(pieces)] = take_over
        try:
            yield
        finally:
            stop.set()
            _begun.pop(_paths(pieces), None)


def _count(pieces: Sequence[Piece], config: Config) -> Generator[Counted]:
    """In the reader's threads, since the local runner has only one of its own."""
    yield from map_batches(lambda batch: count_batch(batch, config), pieces, config)


def _add_up(parts: deque[Counted]) -> None:
    """Move all counts to the first part, as one table."""
    if len(tables := [table for part in parts for table in part.counts]) > 1:
        for at, part in enumerate(list(parts)):
            parts[at] = replace(part, counts=[] if at else [merge(tables)])


def _size(parts: Iterable[Counted]) -> int:
    return sum(
        t.get_total_buffer_size() for part in parts for t in (*part.counts, part.dead_letters)
    )


def _paths(pieces: Sequence[Piece]) -> tuple[str, ...]:
    return tuple(piece.file.path for piece in pieces)
