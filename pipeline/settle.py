"""Deciding once, from a sample, what the config leaves open: kinds, time format, decimal mark."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..monitors.config import Config, Value, ValueKind
from ..monitors.counting.coded import recode
from ..monitors.errors import ConfigError
from .counting.cells import raw_values
from .counting.dates import DATE_ORDERS
from .counting.fields import COMMA_NUMBER, POINT_NUMBER, as_names
from .counting.kinds import infer_kind, with_kinds
from .counting.records import NOT_UTF8, interpret
from .counting.times import EARLIEST, LATEST, NUMBER, UNREADABLE, parse_times
from .readers.batch import Batch
from .readers.blocks import Block
from .readers.dicts import dotted_names, spellings
from .readers.files import Piece, parse, read_units
from .readers.inputs import InputFile
from .readers.json_lines import example_objects
from .readers.names import no_column

_PARTS_SAMPLED = 16
_ROWS_SAMPLED = 100_000
_ROWS_ENOUGH = 2_000  # of one file; its first block holds fewer only if the records are long
_CHARACTERS_SAMPLED = 1_000
_NEARLY_ALL = 0.99
# By their length, the numbers that are dates. Read as epoch times, most would be in the 1970s.
_DIGIT_DATES = {4: "%Y", 6: "%Y%m", 8: "%Y%m%d", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}

T = TypeVar("T")


def sample_files(files: Sequence[InputFile], config: Config) -> list[Batch]:
    """The start of a few files, spread over all that are not empty."""
    starts = []
    for file in _spread([file for file in files if file.size]):
        with closing(read_units(Piece(file), config)) as units:
            for unit in islice(units, 2):
                starts.append(parse(unit, config))
                if starts[-1].read >= _ROWS_ENOUGH:
                    break
    return sample_batches(starts)


def sample_batches(batches: Sequence[Batch]) -> list[Batch]:
    """The first rows of a few batches."""
    chosen = _spread(batches)
    rows = slice(_ROWS_SAMPLED // max(1, len(chosen)))
    return [replace(b, fields=b.fields[rows], positions=b.positions[rows]) for b in chosen]


def settle(config: Config, sample: Sequence[Batch]) -> Config:
    """The config with every choice made, or an error if it does not fit the sample."""
    _check_keys(config, sample)
    _check_encoding(config, sample)
    time_format = config.time_format or _time_format(config, sample)
    decimal = config.input.decimal or _decimal(config, sample)
    reading = config.input.model_copy(update={"decimal": decimal})
    config = config.model_copy(update={"time_format": time_format, "input": reading})
    return with_kinds(config, lambda value: _kind(value, config, sample))


def _spread(parts: Sequence[T]) -> Sequence[T]:
    return parts[:: len(parts) // _PARTS_SAMPLED + 1]


def _kind(value: Value, config: Config, sample: Sequence[Batch]) -> ValueKind:
    columns = [raw_values(interpret(batch, config), value, config) for batch in sample]
    kind = infer_kind(value, _text(columns), config.input.decimal)
    if value.suspect and kind != "number":
        raise ConfigError(
            f'suspect needs an ordered column, and "{value.name}" holds text; '
            "list its categories from low to high under order in the config"
        )
    return kind


def _check_keys(config: Config, sample: Sequence[Batch]) -> None:
    """JSON has no header, so a mistyped key shows only as a column that is never there."""
    optional = {name for value in config.values if value.kind for name in value.fields}
    blocks = [batch.origin for batch in sample if isinstance(batch.origin, Block)]
    if not blocks or any(block.header for block in blocks):
        return
    empty = [name for name in config.fields if not len(_sampled(sample, [name]).drop_null())]
    for name in (name for name in empty if name not in optional):
        examples = [record for block in blocks for record in example_objects(block, [name])]
        if examples and not spellings(name, examples):
            keys = dict.fromkeys(key for record in examples for key in dotted_names(record))
            raise no_column(name, list(keys), blocks[0].parts[0].name)


def _check_encoding(config: Config, sample: Sequence[Batch]) -> None:
    """One damaged record is only rejected. Several mean that the file has another encoding."""
    for batch in sample:
        positions = interpret(batch, config).unused().get(NOT_UTF8, np.empty(0))
        if len(positions) > max(1, batch.read / 1_000):
            raise ConfigError(
                f"{batch.origin.places(positions[:1])[0]} is not UTF-8; "
                "name the file's encoding with --encoding, such as cp1252"
            )


def _time_format(config: Config, sample: Sequence[Batch]) -> str | None:
    """A format only where the sample allows no other reading."""
    columns = [batch.fields[name] for batch in sample for name in config.time_fields]
    text = _text([c for c in columns if not pa.types.is_temporal(c.type)]).drop_null()
    if not len(text):
        return None

    def share_read(written: pa.Array, time_format: str) -> float:
        times = parse_times(written, time_format)
        return float(np.mean((times >= EARLIEST) & (times < LATEST)))

    def ask(example: pa.Array, choices: str) -> ConfigError:
        return ConfigError(
            f'the time "{example[0]}" in column "{config.time_fields[0]}" could be read in more '
            f"than one way; give --time-format {choices}"
        )

    numbers = text.filter(pc.match_substring_regex(text, NUMBER))
    if len(numbers) > len(text) / 2:
        digits = _DIGIT_DATES.get(pc.mode(pc.binary_length(numbers))[0]["mode"].as_py())
        if digits and share_read(numbers, digits) >= _NEARLY_ALL:
            return digits
        days = numbers.filter(pc.match_substring_regex(numbers, r"^[3-5]\d{4}([.,]\d+)?$"))
        if len(days) >= _NEARLY_ALL * len(numbers):
            raise ask(days, "spreadsheet (days since 1900) or epoch (seconds since 1970)")
    unread = text.filter(parse_times(text) == UNREADABLE)
    unclear = unread.filter(pc.match_substring_regex(unread, r"^\d\d?[-/.]\d\d?[-/.]\d\d"))
    if len(unclear) <= (1 - _NEARLY_ALL) * len(text):
        return None
    (worse, _), (better, order) = sorted((share_read(text, o), o) for o in DATE_ORDERS)
    if better >= _NEARLY_ALL and worse < 0.9:
        return order
    raise ask(unclear, 'day-first, month-first or a format such as "%d/%m/%y %H:%M"')


def _decimal(config: Config, sample: Sequence[Batch]) -> str | None:
    names = [v.name for v in config.values if v.fields == (v.name,) and v.kind != "category"]
    text = _sampled(sample, [name for name in names if name not in config.time_fields]).unique()
    point = pc.match_substring_regex(text, POINT_NUMBER)
    comma = pc.match_substring_regex(text, COMMA_NUMBER)
    only_point, only_comma = (
        len(text.filter(pc.and_not(this, other)))
        for this, other in [(point, comma), (comma, point)]
    )
    unclear = text.filter(pc.and_(pc.and_(point, comma), pc.match_substring(text, ",")))
    if only_comma > 100 * only_point:
        return ","
    if not len(unclear):
        return None
    if only_point > 100 * only_comma:
        return "."
    raise ConfigError(
        f'the number "{unclear[0]}" could be read in two ways; give --decimal , or --decimal .'
    )


def _sampled(sample: Sequence[Batch], names: Sequence[str]) -> pa.Array:
    return _text([batch.fields[name] for batch in sample for name in names])


def _text(columns: Sequence[pa.Array]) -> pa.Array:
    """Cut to a length at which a long value that Parquet stores once cannot fill the memory."""
    short = partial(pc.utf8_slice_codeunits, start=0, stop=_CHARACTERS_SAMPLED)
    parts = [recode(as_names(column), short).dictionary_decode() for column in columns]
    return pa.chunked_array(parts, pa.string()).combine_chunks()
