"""Reading files of any supported format into batches."""

import codecs
import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import accumulate, chain, groupby
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from ...monitors.config import Config
from ...monitors.errors import SourcesieveError
from .batch import Batch, no_fields
from .blocks import BLOCK_BYTES, Block, count_lines, cut
from .delimited import parse_csv
from .formats import find_start, format_of, is_plain, opened
from .inputs import InputFile
from .json_lines import parse_json_lines
from .tables import Rows, parse_rows, read_parquet

T = TypeVar("T")
Unit = Block | Rows
"""What is read from a file in one step, and then parsed into one batch."""

HEAD_BYTES = 1 << 20
WHOLE = range(2**62)

_MAX_UNPACKED_BYTES = 1 << 30
_THREADS = min(os.cpu_count() or 1, 8)


@dataclass(frozen=True)
class Piece:
    """The records of a file that begin within `span`, a range of bytes."""

    file: InputFile
    span: range = WHOLE


def plan(files: Sequence[InputFile], config: Config, task_bytes: int) -> list[list[Piece]]:
    """Tasks of about `task_bytes` each: small files together, large ones split where they can."""
    tasks: list[list[Piece]] = []
    room = 0
    for file in files:
        if file.size > task_bytes and _splits(file, config):
            starts = range(0, file.size, task_bytes)
            tasks += [[Piece(file, range(start, start + task_bytes))] for start in starts]
            room = 0
            continue
        if file.size >= room:
            tasks.append([])
            room = task_bytes
        tasks[-1].append(Piece(file))
        room -= file.size
    return tasks


def read_pieces(
    pieces: Iterable[Piece], config: Config, all_columns: bool = False
) -> Iterator[Batch]:
    return map_batches(lambda batch: batch, pieces, config, all_columns)


def map_batches(
    work: Callable[[Batch], T], pieces: Iterable[Piece], config: Config, all_columns: bool = False
) -> Iterator[T]:
    """`work` on each batch, in order. It runs ahead in threads, as Arrow and numpy free the GIL."""
    units = _join_small(u for piece in pieces for u in read_units(piece, config, all_columns))
    with ThreadPoolExecutor(_THREADS) as workers, ThreadPoolExecutor(1) as reader:

        def start_next() -> Future[T] | None:
            unit = next(units, None)
            return workers.submit(lambda: work(parse(unit, config))) if unit else None

        ahead = deque(reader.submit(start_next) for _ in range(_THREADS))
        while working := ahead.popleft().result():
            ahead.append(reader.submit(start_next))
            yield working.result()


def read_units(piece: Piece, config: Config, all_columns: bool = False) -> Generator[Unit]:
    name, span = piece.file.name, piece.span
    with opened(piece.file, config) as stream:
        head = stream.read(HEAD_BYTES)
        has_more = len(head) == HEAD_BYTES
        if format_of(head, name, config) == "parquet":
            whole = stream if is_plain(stream) else _unpacked(head, stream, name)
            yield from read_parquet(whole, name, config, span, all_columns)
        elif span != WHOLE:
            after = f"{name} from byte {span.start}," if span.start else name
            yield from cut(_lines_within(stream, span), None, after, 1)
        elif has_more or head.removeprefix(codecs.BOM_UTF8).strip():
            header, start = find_start(head, name, config)
            if start == HEAD_BYTES:
                raise SourcesieveError(f"the header of {name} ends beyond its first MiB")
            rest = iter(lambda: stream.read(BLOCK_BYTES), b"") if has_more else ()
            line = 1 + count_lines(head[:start], header)
            yield from cut(chain([head[start:]], rest), header, name, line)


def parse(unit: Unit, config: Config) -> Batch:
    if isinstance(unit, Rows):
        return parse_rows(unit, config)
    if unit.fault:
        malformed = {unit.fault: np.arange(len(unit.records))}
        return Batch(no_fields(config.fields), unit, np.arange(0), malformed)
    return parse_csv(unit, config) if unit.header else parse_json_lines(unit, config)


def _splits(file: InputFile, config: Config) -> bool:
    """CSV does not: at an arbitrary offset nobody can tell whether a quote is open."""
    with opened(file, config) as stream:
        return is_plain(stream) and format_of(stream.read(HEAD_BYTES), file.name, config) != "csv"


def _unpacked(head: bytes, stream: pa.NativeFile, name: str) -> pa.NativeFile:
    """Parquet is read from its end, so a compressed file must first be held in memory."""
    rest = stream.read_buffer(_MAX_UNPACKED_BYTES - len(head))
    if stream.read(1):
        raise SourcesieveError(f"{name} is compressed Parquet of over 1 GiB; unpack it")
    return pa.BufferReader(head + rest)


def _lines_within(raw: pa.NativeFile, span: range) -> Iterator[bytes]:
    start, stop = _next_line(raw, span.start), _next_line(raw, span.stop)
    for offset in range(start, stop, BLOCK_BYTES):
        yield raw.read_at(min(BLOCK_BYTES, stop - offset), offset)


def _next_line(raw: pa.NativeFile, offset: int) -> int:
    """Where the first line that begins at or after `offset` does."""
    if not offset:
        return 0
    for at in range(offset - 1, raw.size(), HEAD_BYTES):
        if (found := raw.read_at(HEAD_BYTES, at).find(b"\n")) >= 0:
            return at + found + 1
    return raw.size()


def _join_small(units: Iterable[Unit]) -> Iterator[Unit]:
    """Units of small files go together, since each batch has a fixed cost."""
    for _, alike in groupby(units, lambda unit: unit.layout):
        held, size = [], 0
        for unit in alike:
            held.append(unit)
            if (size := size + unit.size) >= BLOCK_BYTES // 2:
                yield join(held)
                held, size = [], 0
        if held:
            yield join(held)


def join(units: Sequence[Any]) -> Unit:
    """One unit from several of the same layout."""
    first = units[0]
    if len(units) == 1:
        return first
    lengths = [len(unit.table if isinstance(unit, Rows) else unit.data) for unit in units[:-1]]
    starts = accumulate(lengths, initial=0)
    parts = tuple(u.parts[0]._replace(offset=at) for u, at in zip(units, starts, strict=True))
    if isinstance(first, Rows):
        return Rows(pa.concat_tables(unit.table for unit in units), parts)
    return replace(first, data=b"".join(unit.data for unit in units), parts=parts)
