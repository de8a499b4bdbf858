"""Reading files of any supported format into batches."""

import codecs
import lzma
import os
import re
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import accumulate, chain, groupby
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from ...monitors.config import Config
from ...monitors.errors import SourcesieveError
from .batch import Batch, no_fields
from .blocks import BLOCK_BYTES, Block, Header, count_lines, cut
from .delimited import not_text, parse_csv, read_header
from .inputs import InputFile
from .json_lines import parse_json_lines
from .tables import Rows, parse_rows, read_parquet

T = TypeVar("T")
Unit = Block | Rows
"""What is read from a file in one step, and then parsed into one batch."""

HEAD_BYTES = 1 << 20
WHOLE = range(2**62)

_THREADS = min(os.cpu_count() or 1, 8)
_COMPRESSION = {
    b"\x1f\x8b": "gzip",
    b"\x28\xb5\x2f\xfd": "zstd",
    b"\x04\x22\x4d\x18": "lz4",
    b"\xfd7zXZ": "xz",
} | {b"BZh%d1AY" % level: "bz2" for level in range(1, 10)}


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
    file = piece.file
    with explained(file.name), file.files.open_input_file(file.path) as raw:
        stream = decoded(raw, config)
        head = stream.read(min(HEAD_BYTES, file.size + 1) if stream is raw else HEAD_BYTES)
        if format_of(head, file.name, config) == "parquet":
            whole = raw if stream is raw else pa.BufferReader(head + stream.read())
            yield from read_parquet(whole, file.name, config, piece.span, all_columns)
        elif piece.span != WHOLE:
            after = f"{file.name} from byte {piece.span.start}," if piece.span.start else file.name
            yield from cut(_lines_within(raw, piece.span), None, after, 1)
        elif len(head) == HEAD_BYTES or head.removeprefix(codecs.BOM_UTF8).strip():
            header, start = find_start(head, file.name, config)
            if start == HEAD_BYTES:
                raise SourcesieveError(f"the header of {file.name} ends beyond its first MiB")
            ended = stream is raw and len(head) == file.size
            rest = () if ended else iter(lambda: stream.read(BLOCK_BYTES), b"")
            line = 1 + count_lines(head[:start], header)
            yield from cut(chain([head[start:]], rest), header, file.name, line)


def parse(unit: Unit | Batch, config: Config) -> Batch:
    if isinstance(unit, Batch):
        return unit
    if isinstance(unit, Rows):
        return parse_rows(unit, config)
    if unit.fault:
        malformed = {unit.fault: np.arange(len(unit.records))}
        return Batch(no_fields(config.fields), unit, np.arange(0), malformed)
    return parse_csv(unit, config) if unit.header else parse_json_lines(unit, config)


def find_start(head: bytes, name: str, config: Config) -> tuple[Header | None, int]:
    """A text file's header, if it is CSV, and the offset of its first record."""
    text = head.removeprefix(codecs.BOM_UTF8)
    is_csv = format_of(head, name, config) == "csv"
    header, start = read_header(text, name, config) if is_csv else (None, 0)
    return header, start + len(head) - len(text)


def format_of(head: bytes, name: str, config: Config) -> str:
    """By the first bytes, so that standard input and misnamed files work."""
    if config.input.format:
        return config.input.format
    if head.startswith(b"PAR1"):
        return "parquet"
    if head.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise SourcesieveError(f"{name} is a workbook or zip archive; unpack it, or save it as CSV")
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise not_text(name, config)
    start = head[:1024].removeprefix(codecs.BOM_UTF8).lstrip()
    if re.match(rb"\[\s*\{", start):
        raise SourcesieveError(
            f"{name} is a JSON array, not one object on each line; convert it with: jq -c '.[]'"
        )
    if re.match(rb"\{\s*\n", start):
        raise SourcesieveError(
            f"{name} is JSON over several lines, not one object on each; convert it with: jq -c ."
        )
    named_so = re.search(r"\.(jsonl?|ndjson)(\.\w+)?$", name.lower())
    return "jsonl" if start.startswith(b"{") or named_so else "csv"


def decoded(raw: pa.NativeFile, config: Config) -> pa.NativeFile:
    """The file's bytes, decompressed and in UTF-8."""
    magic = raw.read_at(min(8, raw.size()), 0)
    raw.seek(0)
    codec = next((name for start, name in _COMPRESSION.items() if magic.startswith(start)), None)
    if codec == "xz":
        stream = pa.PythonFile(lzma.LZMAFile(raw), "r")  # noqa: SIM115 (closes with raw)
    else:
        stream = pa.CompressedInputStream(raw, codec) if codec else raw
    if magic.startswith(b"PAR1"):
        return stream
    return pa.transcoding_input_stream(stream, config.input.encoding, "utf-8")


def _splits(file: InputFile, config: Config) -> bool:
    """CSV does not: at an arbitrary offset nobody can tell whether a quote is open."""
    with explained(file.name), file.files.open_input_file(file.path) as raw:
        plain = decoded(raw, config) is raw
        return plain and format_of(raw.read(HEAD_BYTES), file.name, config) != "csv"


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


@contextmanager
def explained(name: str) -> Iterator[None]:
    try:
        yield
    except UnicodeError as error:
        raise SourcesieveError(f"{name} does not fit the given encoding: {error}") from None
    except PermissionError:
        raise SourcesieveError(f"cannot read {name}: permission denied") from None
    except (OSError, EOFError, lzma.LZMAError, pa.ArrowException) as error:
        raise SourcesieveError(f"cannot read {name}; is it damaged or cut short? {error}") from None
