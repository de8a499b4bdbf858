"""Cutting text that is still being written into batches.

`scan` refuses a file with an endless line or an unclosed quote. A live stream has to go on, so here
the one line is rejected, and the honest records after it are kept.
"""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ....monitors.config import Config
from ...readers.batch import Batch
from ...readers.blocks import Block, Header, Part, count_lines, literal
from ...readers.files import parse
from ...readers.names import find

MAX_LINE_BYTES = 1 << 20  # Kafka's default limit on a message
MAX_QUOTED_LINES = 1_000
TOO_LONG, UNCLOSED_QUOTE = f"line over {MAX_LINE_BYTES >> 20} MiB", "unclosed quote"

_KEPT_BYTES = 1_000  # of an overlong line, as its dead letter


@dataclass
class Lines:
    """The state of one text stream, from its first record on."""

    name: str
    header: Header | None
    line: int
    """The number of the line that `pending` begins with."""
    skipping: bool = False
    """Whether the rest of an overlong line is still to come."""
    pending: bytes = b""

    def cut(self, chunk: bytes, config: Config, final: bool = False) -> list[Batch]:
        """The records that `chunk` completes. If it is `final`, nothing is left pending."""
        newline = self.header.newline if self.header else b"\n"
        if self.skipping:
            _, found, chunk = chunk.partition(newline)
            self.skipping = not found
        data = self.pending + chunk
        tail = len(data) - data.rfind(newline) - 1
        if tail > MAX_LINE_BYTES or (tail and final):
            data, self.skipping, tail = data + newline, not final, 0
            final = True
        whole = data[: len(data) - tail]
        lines = Block(whole.replace(newline, b"\n"), None, (Part(0, self.name, self.line),))

        bad, end = {}, len(whole)
        if len(whole) > MAX_LINE_BYTES:
            bad[TOO_LONG] = np.flatnonzero(np.diff(lines.offsets) > MAX_LINE_BYTES + 1)
        if self.header and b'"' in whole:
            unclosed, settled = _unclosed_quotes(lines, self.header, config, final)
            bad[UNCLOSED_QUOTE] = np.setdiff1d(unclosed, bad.get(TOO_LONG, [])).astype(int)
            end = lines.offsets[settled]
        self.pending = data[end:]
        self.line += count_lines(whole[:end], self.header)
        return list(self._batches(whole[:end], lines, bad, config)) if end else []

    def _batches(
        self, data: bytes, lines: Block, bad: dict[str, np.ndarray], config: Config
    ) -> Iterator[Batch]:
        if bad := {reason: rows for reason, rows in bad.items() if len(rows)}:
            nothing = pa.record_batch({name: pa.array([], pa.binary()) for name in config.fields})
            yield Batch(nothing, _Shortened(lines), np.empty(0, int), bad)
            rows = np.sort(np.concatenate(list(bad.values())))
            starts, ends = [0, *lines.offsets[rows + 1] - 1], [*lines.offsets[rows], len(data)]
            # The line ends stay, so that the other records keep their line numbers.
            data = b"".join(data[start:end] for start, end in zip(starts, ends, strict=True))
        yield parse(Block(data, self.header, lines.parts), config)


@dataclass(frozen=True)
class _Shortened:
    lines: Block

    def places(self, positions: np.ndarray) -> list[str]:
        return self.lines.places(positions)

    def texts(self, positions: np.ndarray) -> list[str]:
        texts = self.lines.texts(positions)
        return [text if len(text) < MAX_LINE_BYTES else text[:_KEPT_BYTES] for text in texts]


def _unclosed_quotes(lines: Block, header: Header, config: Config, final: bool) -> tuple[list, int]:
    """The lines whose quote is never closed, and how many lines need no more text to tell.

    A quote may run over several lines, if it ends at the end of a field and covers no line that
    looks like a record itself.
    """
    ends = literal(header.separator.encode()) + r"\r\n"
    quoted, bare = r'[^"]*(?:""[^"]*)*', rf'(?:[^"{ends}][^{ends}]*)?'
    left_open = rf'(?:(?:"{quoted}")?{bare}[{ends}])*"{quoted}'
    opens = pc.match_substring_regex(lines.records, f"^{left_open}$")
    goes_on = re.compile(rf'{quoted}(?:"[{ends}]{left_open})?'.encode())
    closes = re.compile(rf'{quoted}"[{ends}]'.encode())
    time = find(config.time or "", header.names, "the input")

    def is_a_record(line: bytes | bytearray) -> bool:
        text = line[: csv.field_size_limit()].decode(errors="replace").replace("\r", "")
        cells = next(csv.reader([text], delimiter=header.separator), [])
        return len(cells) == len(header.names) and bool(re.search(r"\d{4}", cells[time]))

    unclosed: list[int] = []
    total, stop, fine = len(opens), 0, True
    for start in np.flatnonzero(opens.to_numpy(zero_copy_only=False)).tolist():
        if start >= stop:
            for stop in range(start + 1, start + MAX_QUOTED_LINES + 1):
                if stop == total and not final:
                    return unclosed, start
                span = slice(lines.offsets[stop], lines.offsets[min(stop + 1, total)])
                line, fine = lines.data[span], False
                if not line or span.stop - lines.offsets[start] > MAX_LINE_BYTES:
                    break
                if not goes_on.fullmatch(line):
                    fine = bool(closes.match(line))
                    break
                if is_a_record(line):
                    break
            stop += fine
        if not fine:
            unclosed.append(start)
    return unclosed, total
