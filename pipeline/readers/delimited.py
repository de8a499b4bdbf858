"""CSV and TSV."""

import csv
import functools
import re
from dataclasses import replace
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from ...monitors.config import Config
from ...monitors.counting.coded import encode
from ...monitors.errors import SourcesieveError
from .batch import Batch, no_fields
from .blocks import Block, Header, concatenated, count_lines, literal
from .names import find, matches, no_column
from .quotes import surely_closed

WRONG_WIDTH, UNCLOSED_QUOTE = "wrong number of fields", "unclosed quote"

_SEPARATORS = ",;\t|"
_BOM = r"(\xef\xbb\xbf)"
_EMPTY = r'\s*("\s*")?\s*'
_LINES_SEARCHED = 100  # titles and notes may stand above the header
_ROW = re.compile(rb'((?:(?<!\w)"[^"]*"(?!\w)|[^\r\n])*+)(\r*\n|\r|\Z)')


def read_header(head: bytes, name: str, config: Config) -> tuple[Header, int]:
    """The first row that names the config's columns, and the offset just after it."""
    fields, separators = config.fields, config.input.separator or _SEPARATORS
    misfits = []
    for row in islice(_ROW.finditer(head), _LINES_SEARCHED):
        named, header = _as_header(row[1], row[2][-1:] or b"\n", fields, separators)
        if named == len(fields):
            _column_numbers(header.names, fields, name)  # refuses a name that stands twice
            return header, row.end()
        misfits.append((named, header))
    _, nearest = max(misfits, key=_fit)
    if b"\0" in nearest.text or "\ufffd" in "".join(nearest.names):
        raise not_text(name, config)
    raise no_column(next(f for f in fields if not matches(f, nearest.names)), nearest.names, name)


def not_text(name: str, config: Config) -> SourcesieveError:
    return SourcesieveError(
        f"{name} is not {config.input.encoding} text; if it is text, "
        "name its encoding with --encoding, such as utf-16 or cp1252"
    )


def parse_csv(block: Block, config: Config) -> Batch:
    """Blank rows and repeats of the header are not records."""
    header = block.header
    assert header
    try:
        fields = _parse(block.data, header, config)
        block = replace(block, rows=len(fields))
        if not (_may_hold_filler(fields, header, config) or _has_stray_quote(block)):
            return Batch(fields, block, np.arange(len(fields)))
    except pa.ArrowInvalid:
        pass  # some row has the wrong width, so pick out those that Arrow can take

    separators = block.quotes.outside(np.flatnonzero(block.text == ord(header.separator)))
    fits = np.diff(separators.searchsorted(block.offsets)) == len(header.names) - 1
    unclosed = np.diff(block.quotes.unclosed.searchsorted(block.offsets)) > 0
    blank = rf"{_EMPTY}({literal(header.separator.encode())}{_EMPTY})*"
    wanted = ~block.matches(rf"^{_BOM}?{blank}$") & ~_repeats_header(block, header) & ~unclosed
    positions = np.flatnonzero(wanted & fits)
    fields = _parse(concatenated(block.records.take(positions)), header, config)
    malformed = {WRONG_WIDTH: wanted & ~fits, UNCLOSED_QUOTE: unclosed}
    return Batch(fields, block, positions, {r: np.flatnonzero(m) for r, m in malformed.items()})


def _parse(data: bytes | bytearray | pa.Buffer, header: Header, config: Config) -> pa.RecordBatch:
    """Every field is read as bytes, so that no guess about its type can lose anything."""
    if not len(data):
        return no_fields(config.fields)
    columns = [str(at) for at in _column_numbers(header.names, config.fields, "the input")]
    types = {
        column: pa.binary() if name in config.numeric_fields else pa.dictionary("int32", "binary")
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
    return pa.record_batch([table[column].combine_chunks() for column in columns], config.fields)


def _has_stray_quote(block: Block) -> bool:
    """Where Arrow found a row on every line, no quote but the last can be open."""
    assert block.header
    if b'"' not in block.data:
        return False
    closed = surely_closed(block.data, block.header.separator, block.size)
    simple = closed and block.rows == count_lines(block.data, block.header)
    return not simple and len(block.quotes.unclosed) > 0


def _repeats_header(block: Block, header: Header) -> np.ndarray:
    """Only its start is compared, since Arrow cannot compile a pattern of a megabyte."""
    start = header.text[:1_000]
    return block.matches(rf"^{_BOM}?{literal(start)}" + (r"\s*$" if start == header.text else ""))


def _may_hold_filler(fields: pa.RecordBatch, header: Header, config: Config) -> bool:
    """Whether some row's source is blank, or is the header's name for that column."""
    title = header.names[find(config.source, header.names, "the input")].encode()
    filler = rf"^{_BOM}?\s*({literal(title)})?\s*$"
    return pc.match_substring_regex(encode(fields[config.source]).dictionary, filler).true_count > 0


@functools.lru_cache(maxsize=256)  # many small files share one header
def _as_header(
    row: bytes, newline: bytes, fields: tuple[str, ...], separators: str
) -> tuple[int, Header]:
    """How many of the fields a row names, split at the separator by which it names the most."""
    text = re.sub("[\r\n]", " ", row.decode(errors="replace"))
    readings = []
    for separator in separators:
        try:
            cells = next(csv.reader([text], delimiter=separator))
        except csv.Error:  # a cell of over 128 KiB
            cells = [text[:100]]
        names = tuple(cell.strip() for cell in cells)
        named = sum(bool(matches(field, names)) for field in fields)
        readings.append((named, Header(separator, newline, row, names)))
    return max(readings, key=_fit)


def _fit(reading: tuple[int, Header]) -> tuple[int, int]:
    return reading[0], len(reading[1].names)


@functools.lru_cache(maxsize=256)
def _column_numbers(names: tuple[str, ...], fields: tuple[str, ...], where: str) -> list[int]:
    return [find(field, names, where) for field in fields]
