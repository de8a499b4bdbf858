"""CSV and TSV."""

import csv
import functools
import re
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from ...monitors.config import Config
from ...monitors.errors import SourcesieveError
from .batch import Batch
from .blocks import Block, Header, concatenated, literal, outside_quotes
from .names import find, matches

WRONG_WIDTH = "wrong number of fields"

_SEPARATORS = ",;\t|"
_BOM = r"(\xef\xbb\xbf)"
_EMPTY = r'\s*("\s*")?\s*'
_LINES_SEARCHED = 100  # titles and notes may stand above the header
_LINE = re.compile(rb'((?:"[^"]*"|[^\r\n])*+)(\r*\n|\r|\Z)')


def read_header(head: bytes, name: str, config: Config) -> tuple[Header, int]:
    """The row that names the config's columns, and the offset just after it."""
    fields, separators = config.fields, config.input.separator or _SEPARATORS
    best, best_fit = None, (-1, 0)
    for line in islice(_LINE.finditer(head), _LINES_SEARCHED):
        header, fit = _as_header(line[1], line[2][-1:] or b"\n", fields, separators)
        if fit > best_fit:
            best, best_fit = (header, line), fit
        if fit[0] == len(fields):
            break
    assert best
    header, line = best
    if best_fit[0] < len(fields) and not _is_text(line[1]):
        raise SourcesieveError(
            f"{name} is not {config.input.encoding} text; if it is text, "
            "name its encoding with --encoding, such as utf-16 or cp1252"
        )
    _positions(header.names, fields, name)
    return header, line.end()


def parse_csv(block: Block, config: Config) -> Batch:
    """Blank rows and repeats of the header are not records."""
    header = block.header
    assert header
    try:
        fields = _parse(block.data, header, config)
        if not _may_hold_filler(fields[config.source], header, config):
            return Batch(fields, block, np.arange(len(fields)))
    except pa.ArrowInvalid:
        pass

    records = block.records
    blank = rf"{_EMPTY}({literal(header.separator.encode())}{_EMPTY})*"
    filler = pc.match_substring_regex(records, rf"^{_BOM}?({blank}|{literal(header.text)}\s*)$")
    wanted = ~filler.to_numpy(zero_copy_only=False)
    text = np.frombuffer(block.data, np.uint8)
    separators = outside_quotes(text, np.flatnonzero(text == ord(header.separator)), header)
    fits = np.diff(np.searchsorted(separators, block.offsets)) == len(header.names) - 1
    positions = np.flatnonzero(wanted & fits)
    fields = _parse(concatenated(records.take(positions)), header, config)
    return Batch(fields, block, positions, {WRONG_WIDTH: np.flatnonzero(wanted & ~fits)})


def _parse(data: bytes | bytearray | pa.Buffer, header: Header, config: Config) -> pa.RecordBatch:
    """Every field is read as bytes, so that no guess about its type can lose anything."""
    if not len(data):
        return pa.record_batch({name: pa.array([], pa.binary()) for name in config.fields})
    columns = [str(at) for at in _positions(header.names, config.fields, "the input")]
    types = {
        column: pa.binary() if name in config.time_fields else pa.dictionary("int32", "binary")
        for column, name in zip(columns, config.fields, strict=True)
    }
    table = arrow_csv.read_csv(
        pa.BufferReader(data),
        arrow_csv.ReadOptions(
            use_threads=False,
            block_size=len(data) + 1,
            column_names=[str(at) for at in range(len(header.names))],
        ),
        arrow_csv.ParseOptions(
            delimiter=header.separator, newlines_in_values=True, ignore_empty_lines=False
        ),
        arrow_csv.ConvertOptions(column_types=types, include_columns=list(types)),
    )
    return table.select(columns).rename_columns(config.fields).combine_chunks().to_batches()[0]


def _may_hold_filler(sources: pa.Array, header: Header, config: Config) -> bool:
    """Whether some row's source is blank, or is the header's name for that column."""
    title = header.names[find(config.source, header.names, "the input")].encode()
    pattern = rf"^{_BOM}?\s*({literal(title)})?\s*$"
    distinct = pc.dictionary_encode(sources).dictionary
    return pc.any(pc.match_substring_regex(distinct, pattern)).as_py()


@functools.lru_cache(maxsize=256)  # many small files share one header
def _as_header(
    line: bytes, newline: bytes, fields: tuple[str, ...], separators: str
) -> tuple[Header, tuple[int, int]]:
    """A line split where it names the most fields; how many it names, and how many it has."""
    text = line[: csv.field_size_limit()].decode(errors="replace").replace("\r", " ")
    readings = []
    for separator in separators:
        cells = next(csv.reader([text.replace("\n", " ")], delimiter=separator), [])
        names = tuple(cell.strip() for cell in cells)
        named = sum(bool(matches(field, names)) for field in fields)
        readings.append((Header(separator, newline, line, names), (named, len(names))))
    return max(readings, key=lambda reading: reading[1])


@functools.lru_cache(maxsize=256)
def _positions(names: tuple[str, ...], fields: tuple[str, ...], where: str) -> list[int]:
    return [find(field, names, where) for field in fields]


def _is_text(line: bytes) -> bool:
    return b"\0" not in line and "\ufffd" not in line.decode(errors="replace")
