"""Cutting text into blocks of whole records.

Blocks parse in parallel, say on which line a bad record is, and end at offsets from which a
growing file can be resumed. Arrow's streaming reader gives none of the three.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...monitors.errors import SourcesieveError

BLOCK_BYTES = 8 << 20
MAX_RECORD_BYTES = 16 << 20

_QUOTE, _LF, _CR = b'"\n\r'


@dataclass(frozen=True)
class Header:
    """The first row of a CSV file."""

    separator: str
    newline: bytes
    text: bytes
    names: tuple[str, ...]


class Part(NamedTuple):
    """From `offset` on, a block holds the file `name` from its line `line` on."""

    offset: int
    name: str
    line: int


@dataclass(frozen=True)
class Block:
    """Whole records of CSV or, without a header, of JSON Lines. The last ends in a newline."""

    data: bytes | bytearray
    header: Header | None
    parts: tuple[Part, ...]

    @cached_property
    def offsets(self) -> np.ndarray:
        """Where each record begins, and then the block's length."""
        text = np.frombuffer(self.data, np.uint8)
        ends = text == _LF
        if not self.header:
            return np.append(0, np.flatnonzero(ends) + 1)
        ends |= (text == _CR) & ~np.append(ends[1:], False)
        return np.append(0, outside_quotes(text, np.flatnonzero(ends), self.header) + 1)

    @property
    def records(self) -> pa.LargeBinaryArray:
        """Each record with its line end."""
        buffers = [None, pa.py_buffer(self.offsets), pa.py_buffer(self.data)]
        return pa.Array.from_buffers(pa.large_binary(), len(self.offsets) - 1, buffers)

    def places(self, positions: np.ndarray) -> list[str]:
        breaks = np.flatnonzero(np.frombuffer(self.data, np.uint8) == _newline(self.header)[0])
        starts, names, lines = zip(*self.parts, strict=True)
        offsets = self.offsets[positions]
        part = np.searchsorted(starts, offsets, side="right") - 1
        line = np.searchsorted(breaks, offsets) + (lines - np.searchsorted(breaks, starts))[part]
        return [f"{names[p]} line {n}" for p, n in zip(part, line, strict=True)]

    def texts(self, positions: np.ndarray) -> list[str]:
        records = self.records.take(positions).to_pylist()
        return [record.rstrip(b"\r\n").decode(errors="backslashreplace") for record in records]


def outside_quotes(text: np.ndarray, positions: np.ndarray, header: Header) -> np.ndarray:
    """Those of the positions that no quoted field covers, by Arrow's rules.

    An even run of quotes changes nothing. An odd run opens or closes at the start of a field.
    Elsewhere it closes, or is an inch mark in an unquoted field: either way we are then outside.
    """
    quotes = np.flatnonzero(text == _QUOTE)
    runs = np.flatnonzero(np.diff(quotes, prepend=-2) > 1)
    odd = quotes[runs[np.diff(runs, append=len(quotes)) % 2 == 1]]
    toggles = (odd == 0) | np.isin(text[odd - 1], [ord(header.separator), _LF, _CR])
    seen = np.cumsum(toggles)
    inside = (seen - np.maximum.accumulate(np.where(toggles, 0, seen))) % 2 == 1
    return positions[~np.append(False, inside)[np.searchsorted(odd, positions)]]


def whole_records(data: bytes | bytearray, header: Header | None) -> int:
    """The length of the longest start of `data` that holds only whole records."""
    if not header or b'"' not in data:
        return data.rfind(_newline(header)) + 1
    text = np.frombuffer(data, np.uint8)
    ends = outside_quotes(text, np.flatnonzero(text == header.newline[0]), header)
    return int(ends[-1]) + 1 if len(ends) else 0


def count_lines(data: bytes | bytearray, header: Header | None) -> int:
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == _newline(header)[0]))


def cut(chunks: Iterable[bytes], header: Header | None, name: str, line: int) -> Iterator[Block]:
    """Blocks from the successive chunks of a file that follow its header."""
    pending = bytearray()
    for chunk in chunks:
        pending += chunk
        if end := whole_records(pending, header):
            data, pending = pending, pending[end:]
            del data[end:]
            yield Block(data, header, (Part(0, name, line),))
            line += count_lines(data, header)
        elif len(pending) > MAX_RECORD_BYTES:
            raise SourcesieveError(
                f"{name} line {line}: a record is longer than {MAX_RECORD_BYTES >> 20} MiB; "
                "is a closing quote or a line end missing?"
            )
    if pending:
        pending += _newline(header)
        if whole_records(pending, header) < len(pending):
            raise SourcesieveError(f"{name} line {line}: a quote opens and is never closed")
        yield Block(pending, header, (Part(0, name, line),))


def join(blocks: list[Block]) -> Block:
    """One block from several with the same header."""
    if len(blocks) == 1:
        return blocks[0]
    starts = np.cumsum([0] + [len(block.data) for block in blocks[:-1]])
    parts = [b.parts[0]._replace(offset=int(at)) for b, at in zip(blocks, starts, strict=True)]
    return Block(b"".join(block.data for block in blocks), blocks[0].header, tuple(parts))


def concatenated(records: pa.LargeBinaryArray) -> pa.Buffer:
    """The records' bytes, end to end."""
    whole = pa.LargeListArray.from_arrays([0, len(records)], records)
    return pc.binary_join(whole, pa.scalar(b"", pa.large_binary()))[0].as_buffer()


def literal(text: bytes) -> str:
    """A regular expression for Arrow that matches just these bytes."""
    return "".join(rf"\x{byte:02x}" for byte in text)


def _newline(header: Header | None) -> bytes:
    return header.newline if header else b"\n"
