"""Arrow tables and Parquet files."""

import json
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ...monitors.config import Config
from ...monitors.counting.coded import encode, recode
from ...monitors.errors import ConfigError
from .batch import KEPT_BYTES, TEXT_TYPES, Batch, Part, name_places
from .names import Path, find

BATCH_ROWS = 1 << 20

_BATCH_BYTES = 512 << 20  # one Arrow array holds at most 2 GiB of text
_WHOLE_ROWS = 1 << 16  # at a time, where all columns are read
# Many of Arrow's functions take none of the types on the left. Polars gives views.
_USUAL_TYPES = {
    "string_view": pa.large_string(),
    "binary_view": pa.large_binary(),
    "halffloat": pa.float32(),
    "null": pa.string(),
}


@dataclass(frozen=True)
class Rows:
    """Records in an Arrow table."""

    table: pa.Table
    parts: tuple[Part, ...]

    @property
    def layout(self) -> object:
        """Equal for rows that can be joined."""
        return self.table.schema

    @property
    def size(self) -> int:
        return self.table.get_total_buffer_size()

    def take(self, positions: np.ndarray) -> pa.Table:
        """The rows at ascending positions. `Table.take` fails on over 2 GiB, and on views."""
        chosen = np.zeros(len(self.table), bool)
        chosen[positions] = True
        columns = [column.cast(_without_views(column.type)).filter(chosen) for column in self.table]
        return pa.Table.from_arrays(columns, schema=self.table.schema)

    def places(self, positions: np.ndarray) -> pa.StringArray:
        return name_places(self.parts, "row", positions)

    def texts(self, positions: np.ndarray) -> pa.StringArray:
        columns = [_showable(_combined(column)) for column in self.take(positions)]
        rows = pa.table(columns, self.table.column_names).to_pylist()
        return pa.array([json.dumps(row, default=_shown) for row in rows], pa.string())


def batches_of_table(table: pa.Table, config: Config) -> Iterator[Batch]:
    return (parse_rows(rows, config) for rows in cut_table(table, config))


def cut_table(
    table: pa.Table, config: Config, name: str = "the table", first: int = 1
) -> Iterator[Rows]:
    used = table.select(list({path[0] for path in _find_paths(table.schema, config.fields, name)}))
    size = used.get_total_buffer_size()  # Arrow 21 has no `nbytes` for views
    step = max(1, min(BATCH_ROWS, len(table) * _BATCH_BYTES // max(1, size)))
    for start in range(0, len(table), step):
        yield Rows(table.slice(start, step), (Part(0, name, first + start),))


def parse_rows(rows: Rows, config: Config) -> Batch:
    paths = _find_paths(rows.table.schema, config.fields, rows.parts[0].name)
    fields = pa.record_batch([_column(rows.table, path) for path in paths], config.fields)
    return Batch(fields, rows, np.arange(len(fields)))


def read_parquet(
    file: pa.NativeFile, name: str, config: Config, span: range, all_columns: bool = False
) -> Iterator[Rows]:
    """The row groups that fall to the bytes `span` of the file, taking them as equal in size.

    A checkpoint of `watch` counts what this yields, so where it cuts must not change.
    """
    layout = pq.ParquetFile(file)
    paths = _find_paths(layout.schema_arrow, config.fields, name)
    columns = dict(zip(config.fields, map(".".join, paths), strict=True))
    coded = [column for field, column in columns.items() if field not in config.time_fields]
    parquet = pq.ParquetFile(
        file,
        metadata=layout.metadata,
        read_dictionary=None if all_columns else coded,
        page_checksum_verification=True,
    )
    step, wanted = (_WHOLE_ROWS, None) if all_columns else (BATCH_ROWS, list(columns.values()))
    total = parquet.num_row_groups
    groups = [group for group in range(total) if group * file.size() // total in span]
    first = 1 + sum(parquet.metadata.row_group(g).num_rows for g in range(min(groups, default=0)))
    held, count = [], 0
    for group in groups:
        for rows in parquet.iter_batches(step, [group], wanted, use_threads=False):
            held.append(rows)
            if (count := count + len(rows)) >= 0.8 * step:
                yield from cut_table(pa.Table.from_batches(held), config, name, first)
                held, first, count = [], first + count, 0
    if count:
        yield from cut_table(pa.Table.from_batches(held), config, name, first)


def plain(array: pa.Array) -> pa.Array:
    """The same values in a type that all of Arrow's functions take."""
    if pa.types.is_dictionary(array.type):
        indices = array.indices.cast(pa.int32())
        return pa.DictionaryArray.from_arrays(indices, plain(array.dictionary), safe=False)
    if isinstance(array.type, pa.UuidType):
        return recode(encode(array.storage), _spelled_uuids)
    if isinstance(array, pa.ExtensionArray):
        return plain(array.storage)
    if pa.types.is_fixed_size_binary(array.type):
        return array.cast(pa.binary())
    return array.cast(_USUAL_TYPES.get(str(array.type), array.type))


def _without_views(kind: pa.DataType) -> pa.DataType:
    if "_view" not in str(kind):
        return kind
    if pa.types.is_struct(kind):
        return pa.struct([member.with_type(_without_views(member.type)) for member in kind])
    if pa.types.is_large_list(kind):
        return pa.large_list(_without_views(kind.value_type))
    return _USUAL_TYPES.get(str(kind), kind)


def _find_paths(schema: pa.Schema, fields: Sequence[str], where: str) -> list[Path]:
    leaves = list(_leaves(schema, ()))
    names = [".".join(path) for path, _ in leaves]
    found = [leaves[find(field, names, where)] for field in fields]
    for field, (_, kind) in zip(fields, found, strict=True):
        if pa.types.is_nested(kind):
            raise ConfigError(f'{where}: column "{field}" holds {kind}, not single values')
    return [path for path, _ in found]


def _leaves(members: pa.Schema | pa.StructType, path: Path) -> Iterator[tuple[Path, pa.DataType]]:
    for member in members:
        if pa.types.is_struct(member.type):
            yield from _leaves(member.type, (*path, member.name))
        else:
            yield (*path, member.name), member.type


def _column(table: pa.Table, path: Path) -> pa.Array:
    column = table[path[0]]
    return _combined(pc.struct_field(column, list(path[1:])) if path[1:] else column)


def _combined(column: pa.ChunkedArray) -> pa.Array:
    """Chunks are made plain first, since together they could overflow narrow indices."""
    chunks = list(map(plain, column.chunks))
    return chunks[0] if len(chunks) == 1 else pa.chunked_array(chunks).combine_chunks()


def _spelled_uuids(raw: pa.Array) -> pa.Array:
    return pa.array([str(uuid.UUID(bytes=value)) for value in raw.to_pylist()], pa.string())


def _showable(column: pa.Array) -> pa.Array:
    """Arrow's times reach years and zones that Python's cannot, and its text may not be UTF-8."""
    if pa.types.is_dictionary(column.type):
        values = _showable(column.dictionary)
        if values.type == pa.large_binary():  # stored once, but written out for every row
            values = pc.binary_slice(values, 0, KEPT_BYTES)
        return values.take(column.indices)
    if pa.types.is_timestamp(column.type):
        column = column.cast(pa.timestamp(column.type.unit))
    if pa.types.is_temporal(column.type):
        return column.cast(pa.string())
    return column.cast(pa.large_binary()) if column.type in TEXT_TYPES else column


def _shown(value: object) -> str:
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)
