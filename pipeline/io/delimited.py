"""CSV and TSV."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from ...monitors.config import Config
from ...monitors.counts.coded import encode
from .batch import Batch, no_fields
from .blocks import Block, Header, concatenated, count_lines, literal
from .headers import column_numbers
from .quotes import (
    BACKSLASHES,
    NO_QUOTING,
    NOT_IN_PROSE,
    QUOTINGS,
    has_backslashed_quote,
    has_quote_in,
    surely_closed,
    unescaped,
)

WRONG_WIDTH, UNCLOSED_QUOTE = "wrong number of fields", "unclosed quote"
TOTALS = "row of totals"

_BOM = r"(\xef\xbb\xbf)"
_EMPTY = r'\s*("\s*")?\s*'


def parse_csv(block: Block, config: Config) -> Batch:
    """Blank rows and repeats of the header are not records."""
    batch = _parse_rows(block, config)
    return batch if config.time else _without_totals(batch, block, config)


def _parse_rows(block: Block, config: Config) -> Batch:
    header = block.header
    assert header
    standard = block.standard() if has_backslashed_quote(block.data) else block
    try:
        fields = _parse(standard.data, header, config, len(header.names))
        standard = replace(standard, rows=len(fields))
        if not (_may_hold_filler(fields, header, config) or _has_stray_quote(standard)):
            return Batch(fields, replace(block, rows=len(fields)), np.arange(len(fields)))
    except pa.ArrowInvalid:
        pass  # some row has another width
    batch = _parse_by_width(standard, header, config)
    return batch if standard.data is block.data else replace(batch, origin=block)


def measure_rows(block: Block) -> tuple[np.ndarray, np.ndarray]:
    """Each record's number of fields, and the first of `QUOTINGS` by which it has the header's."""
    assert block.header
    separators, width = np.flatnonzero(block.text == ord(block.header.separator)), block.width

    def fields_between(offsets: np.ndarray) -> np.ndarray:
        return np.diff(offsets.searchsorted(block.offsets)) + 1

    widths = fields_between(block.quotes.outside(separators))
    unclosed = block.quotes.unclosed_in(block.offsets)
    quotings, odd = np.zeros(len(widths), np.int8), unclosed | (widths != width)
    if b'"' in block.header.text or not (b'"' in block.data or b"\\" in block.data):
        return widths, quotings
    odd &= ~block.matches(r"[\r\n][^\r\n]")
    may_be_escaped = odd & (widths > width) & ~block.matches(r"\\[\r\n]")
    escaped_widths = fields_between(unescaped(block.data, separators))
    quotings[may_be_escaped & (escaped_widths == width)] = BACKSLASHES
    may_be_text = odd if block.header.separator in NOT_IN_PROSE else odd & unclosed
    quotings[may_be_text & (fields_between(separators) == width)] = NO_QUOTING
    return np.where(quotings, width, widths), quotings


def _parse_by_width(block: Block, header: Header, config: Config) -> Batch:
    """Arrow takes only rows that are all alike, so it gets them in such groups."""
    widths, quotings = measure_rows(block)
    used = _columns(header, config).values()
    unclosed = block.quotes.unclosed_in(block.offsets) & (quotings == 0)
    if header.separator not in NOT_IN_PROSE and (quotings == NO_QUOTING).any():
        # Between commas it may as well be damage, so it is let pass only in a field not in use.
        in_use = has_quote_in(used, block.text, header.separator, block.offsets)
        unclosed |= (quotings == NO_QUOTING) & in_use
    last_used = max(used, default=0)
    fits = (widths >= max(block.width - header.may_lack, last_used + 1)) & (widths <= block.width)
    empty_field = f"({literal(header.separator.encode())}{_EMPTY})"
    if header.may_add:
        ends_empty = block.matches(f"{empty_field}{{{header.may_add}}}$")
        fits |= (widths == block.width + header.may_add) & ends_empty
    blank = block.matches(f"^{_BOM}?{_EMPTY}{empty_field}*$")
    wanted = ~blank & ~_repeats_header(block, header) & ~unclosed
    positions = np.flatnonzero(wanted & fits)

    shapes, parts = (widths * len(QUOTINGS) + quotings)[positions], []
    for shape in np.flatnonzero(np.bincount(shapes)).tolist():
        data = concatenated(block.records.take(positions[shapes == shape]))
        parts.append(_parse(data, header, config, *divmod(shape, len(QUOTINGS))))
    fields = parts[0] if parts else no_fields(config.fields)
    if len(parts) > 1:
        fields = pa.concat_batches(parts).take(shapes.argsort(kind="stable").argsort())
    malformed = {WRONG_WIDTH: wanted & ~fits, UNCLOSED_QUOTE: unclosed}
    return Batch(fields, block, positions, {r: np.flatnonzero(m) for r, m in malformed.items()})


def _parse(
    data: bytes | bytearray | pa.Buffer,
    header: Header,
    config: Config,
    width: int,
    quoting: int = 0,
) -> pa.RecordBatch:
    """Every field is read as bytes, so that no guess about its type can lose anything."""
    if not len(data):
        return no_fields(config.fields)
    found = _columns(header, config)
    columns = [str(found.get(name, "absent")) for name in config.fields]
    types = dict.fromkeys(columns, pa.binary())
    table = csv.read_csv(
        pa.BufferReader(data),
        csv.ReadOptions(
            use_threads=False, block_size=len(data) + 1, column_names=list(map(str, range(width)))
        ),
        csv.ParseOptions(
            delimiter=header.separator,
            newlines_in_values=True,
            ignore_empty_lines=False,
            **QUOTINGS[quoting],
        ),
        csv.ConvertOptions(
            column_types=types, include_columns=list(types), include_missing_columns=True
        ),
    )
    # The reader could make dictionaries itself, but takes half as long again on many values.
    fields = [
        table[column].combine_chunks() if name in config.numeric_fields else encode(table[column])
        for column, name in zip(columns, config.fields, strict=True)
    ]
    return pa.record_batch(fields, config.fields)


def _without_totals(batch: Batch, block: Block, config: Config) -> Batch:
    """A spreadsheet's last row may be a sum. In a job with times, it has none."""
    source = encode(batch.fields[config.source])
    named = pc.match_substring_regex(source.dictionary, r"(?i)^\s*(grand )?totals?:?\s*$")
    if not named.true_count:
        return batch
    is_total = np.asarray(named.take(source.indices).fill_null(False))
    is_last = np.diff(block.part_of(batch.positions), append=-1) != 0
    if (is_total & ~is_last).any():  # a source of that name
        return batch
    malformed = {**batch.malformed, TOTALS: batch.positions[is_total]}
    return Batch(
        batch.fields.filter(~is_total), batch.origin, batch.positions[~is_total], malformed
    )


def _columns(header: Header, config: Config) -> dict[str, int]:
    return column_numbers(header.names, config.fields, "the input")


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
    """Whether the first field in use is blank in some row, or is the header's name for it."""
    for name, at in _columns(header, config).items():
        filler = rf"^{_BOM}?\s*({literal(header.names[at].encode())})?\s*$"
        return pc.match_substring_regex(encode(fields[name]).dictionary, filler).true_count > 0
    return True
