"""JSON Lines. Arrow parses whatever it can; only the lines around an odd one go through Python."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import json as arrow_json

from ...monitors.config import Config
from .batch import Batch
from .blocks import Block, concatenated, count_lines
from .flat_json import parse_flat
from .nested import NOT_AN_OBJECT, RECORDS_SEARCHED, Path, batch_of_dicts, find_paths, pluck

_HEAD_BYTES = 1 << 16
_LINES_FOR_PYTHON = 2_500  # narrowing an odd line down any further costs more than it saves
_EXACT_IN_A_FLOAT = 2**53

# Numbers stay as they were written, so that a long id keeps every digit.
_as_written = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None)
_typed = json.JSONDecoder()


def parse_json_lines(block: Block, config: Config) -> Batch:
    """Blank lines are not records."""
    lines = count_lines(block.data, None)
    if (fields := _parse(block.data, lines, config)) is not None:
        return Batch(fields, block, np.arange(lines))

    blank = pc.match_substring_regex(block.records, r"^\s*$").to_numpy(zero_copy_only=False)
    wanted = np.flatnonzero(~blank)
    pieces, kept = zip(*_parse_in_parts(block, wanted, config), strict=True)
    columns = [pa.concat_arrays([_as_binary(p[name]) for p in pieces]) for name in config.fields]
    positions = np.concatenate(kept)
    malformed = {NOT_AN_OBJECT: np.setdiff1d(wanted, positions, assume_unique=True)}
    return Batch(pa.record_batch(columns, list(config.fields)), block, positions, malformed)


def first_objects(data: bytes | bytearray, limit: int) -> list[Any]:
    """The first lines of a block, parsed; None for those that are not JSON."""
    return [_load(line, _typed) for line in data.split(b"\n", limit)[:limit]]


def _parse_in_parts(
    block: Block, positions: np.ndarray, config: Config
) -> Iterator[tuple[pa.RecordBatch, np.ndarray]]:
    """The fields of those lines that are objects, with their positions."""
    records = block.records.take(positions)
    if (fields := _parse(concatenated(records).to_pybytes(), len(records), config)) is not None:
        yield fields, positions
    elif len(positions) > _LINES_FOR_PYTHON:
        for part in np.array_split(positions, 8):
            yield from _parse_in_parts(block, part, config)
    else:
        dicts = [_load(record, _as_written) for record in records.to_pylist()]
        batch = batch_of_dicts(dicts, config.fields, block)
        yield batch.fields, positions[batch.positions]


def _parse(data: bytes | bytearray, lines: int, config: Config) -> pa.RecordBatch | None:
    """The fields, if every line is an object whose types agree with the first lines'."""
    first = first_objects(data[:_HEAD_BYTES], RECORDS_SEARCHED)
    if not isinstance(first[0], dict):
        return None
    paths = find_paths(first, config.fields)
    for field, path in zip(config.fields, paths, strict=True):
        respelled = set(field.split(".")) - set(".".join(path).split("."))
        if any(f'"{key}"'.encode() in data for key in respelled):
            return None
    columns = None
    if all(len(path) == 1 for path in paths):
        columns = parse_flat(data, [path[0] for path in paths])
    if columns is None and _lines_are_braced(data):
        amounts = {value.name for value in config.values if value.kind == "number"}
        types = [
            _arrow_type(pluck(first, path), name in amounts)
            for name, path in zip(config.fields, paths, strict=True)
        ]
        columns = _parse_typed(data, paths, types)
    if columns is None or len(columns[0]) != lines:
        return None
    return pa.record_batch(columns, list(config.fields))


def _parse_typed(
    data: bytes | bytearray, paths: list[Path], types: list[pa.DataType]
) -> list[pa.Array] | None:
    schema = pa.schema(_struct(list(zip(paths, types, strict=True))))
    try:
        table = arrow_json.read_json(
            pa.BufferReader(data),
            arrow_json.ReadOptions(use_threads=False, block_size=len(data) + 1),
            arrow_json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="ignore"),
        )
        rows = table.to_struct_array().combine_chunks()
        columns = [pc.struct_field(rows, list(path)) for path in paths]
    except pa.ArrowInvalid:
        return None
    return None if any(map(_is_inexact, columns)) else columns


def _lines_are_braced(data: bytes | bytearray) -> bool:
    """Arrow ignores line ends. With this, as many objects as lines means one on each."""
    text = np.frombuffer(data, np.uint8)
    ends = np.flatnonzero(text == ord("\n"))
    last = np.where(text[ends - 1] == ord("\r"), text[ends - 2], text[ends - 1])
    return bool((last == ord("}")).all() and (text[ends[:-1] + 1] == ord("{")).all())


def _arrow_type(values: list[Any], amounts: bool) -> pa.DataType:
    """Text is read as bytes, because Arrow's JSON reader does not check it for UTF-8."""
    kinds = set(map(type, values)) - {type(None)}
    if kinds == {int} and not amounts:
        return pa.int64()
    if kinds and kinds <= {int, float}:
        return pa.float64()
    return pa.bool_() if kinds == {bool} else pa.binary()


def _struct(leaves: Sequence[tuple[Path, pa.DataType]]) -> pa.StructType:
    members = {}
    for key in dict.fromkeys(path[0] for path, _ in leaves):
        below = [(path[1:], kind) for path, kind in leaves if path[0] == key]
        deeper = [leaf for leaf in below if leaf[0]]
        members[key] = _struct(deeper) if deeper else below[0][1]
    return pa.struct(members)


def _is_inexact(column: pa.Array) -> bool:
    if pa.types.is_floating(column.type):
        return (pc.max(pc.abs(column)).as_py() or 0) >= _EXACT_IN_A_FLOAT
    return pa.types.is_nested(column.type)


def _as_binary(column: pa.Array) -> pa.Array:
    is_bytes = getattr(column.type, "value_type", column.type) == pa.binary()
    return (column if is_bytes else column.cast(pa.string())).cast(pa.binary())


def _load(line: bytes | bytearray, decoder: json.JSONDecoder) -> Any:
    try:
        return decoder.decode(line.decode("utf-8-sig", "surrogateescape"))
    except (ValueError, RecursionError):
        return None
