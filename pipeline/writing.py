"""Writing simulated records in the formats that the readers take."""

import json
from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyarrow import csv

from ..monitors.errors import ConfigError, SourcesieveError
from .readers.blocks import concatenated

FORMATS = ("csv", "jsonl", "parquet")


def write_file(tables: Iterable[pa.Table], path: str) -> None:
    """The format, and for text the compression, follow from the file's name."""
    style = next((s[1:] for s in Path(path).suffixes[::-1] if s[1:] in FORMATS), None)
    if not style:
        raise ConfigError(f"{path} should end in .csv, .jsonl or .parquet")
    try:
        with pa.output_stream(path) as sink:
            write_stream(tables, sink, style)
    except OSError as error:
        raise SourcesieveError(f"cannot write {path}: {error}") from None


def write_stream(tables: Iterable[pa.Table], sink: BinaryIO, style: str) -> None:
    """Text is flushed after each table."""
    rest = iter(tables)
    if style == "parquet":
        first = next(rest)
        with pq.ParquetWriter(sink, first.schema) as writer:
            for table in chain([first], rest):
                writer.write_table(table)
        return
    for number, table in enumerate(rest):
        if style == "csv":
            csv.write_csv(table, sink, csv.WriteOptions(include_header=not number))
        else:
            sink.write(concatenated(json_lines(table)))
        sink.flush()


def json_lines(table: pa.Table) -> pa.LargeBinaryArray:
    """Each row as a JSON object and a newline. The simulation's text needs no escaping."""
    parts: list[str | pa.ChunkedArray] = []
    for name, column in zip(table.column_names, table.columns, strict=True):
        text = column.cast(pa.string())
        if not (pa.types.is_integer(column.type) or pa.types.is_floating(column.type)):
            text = pc.binary_join_element_wise('"', text, '"', "")
        parts += [("," if parts else "{") + json.dumps(name) + ":", text.fill_null("null")]
    return pc.binary_join_element_wise(*parts, "}\n", "").cast(pa.large_binary()).combine_chunks()
