"""Arrow tables and Parquet files."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ...monitors.config import Config
from ...monitors.errors import ConfigError
from .batch import Batch, Rows
from .names import find
from .nested import Path

BATCH_ROWS = 1 << 20


def batches_of_table(
    table: pa.Table, config: Config, name: str = "the table", first: int = 1
) -> Iterator[Batch]:
    paths = _find_paths(table.schema, config.fields, name)
    for start in range(0, len(table), BATCH_ROWS):
        rows = table.slice(start, BATCH_ROWS)
        columns = [_column(rows, path) for path in paths]
        fields = pa.record_batch(columns, list(config.fields))
        yield Batch(fields, Rows(name, rows, first + start), np.arange(len(rows)))


def batches_of_parquet(
    file: pa.NativeFile, name: str, config: Config, span: range, all_columns: bool = False
) -> Iterator[Batch]:
    """The row groups that fall to the bytes `span` of the file, taking them as equal in size."""
    layout = pq.ParquetFile(file)
    paths = _find_paths(layout.schema_arrow, config.fields, name)
    columns = None if all_columns else [".".join(path) for path in paths]
    coded = [
        ".".join(path)
        for field, path in zip(config.fields, paths, strict=True)
        if field not in config.time_fields and not all_columns
    ]
    parquet = pq.ParquetFile(file, metadata=layout.metadata, read_dictionary=coded)
    total, first = parquet.num_row_groups, 1
    tables: list[pa.RecordBatch] = []
    for group in range(total):
        if group * file.size() // total not in span:
            if not tables:
                first += parquet.metadata.row_group(group).num_rows
            continue
        for rows in parquet.iter_batches(BATCH_ROWS, [group], columns, use_threads=False):
            tables.append(rows)
            if (held := sum(map(len, tables))) >= 0.8 * BATCH_ROWS:
                yield from batches_of_table(pa.Table.from_batches(tables), config, name, first)
                first, tables = first + held, []
    if tables:
        yield from batches_of_table(pa.Table.from_batches(tables), config, name, first)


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
    column = pc.struct_field(column, list(path[1:])) if path[1:] else column
    array = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    if pa.types.is_dictionary(array.type):
        return pa.DictionaryArray.from_arrays(
            array.indices.cast(pa.int32()), _plain(array.dictionary), safe=False
        )
    return _plain(array)


def _plain(array: pa.Array) -> pa.Array:
    """Many of Arrow's functions do not take Polars' string views, or half-width floats."""
    usual = {
        pa.string_view(): pa.large_string(),
        pa.binary_view(): pa.large_binary(),
        pa.float16(): pa.float32(),
        pa.null(): pa.string(),
    }
    return array.cast(usual.get(array.type, array.type))
