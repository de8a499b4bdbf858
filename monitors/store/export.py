"""Stored results as CSV or JSON, for programs."""

import json
from collections.abc import Iterator, Sequence
from typing import BinaryIO

import pyarrow as pa
from pyarrow import csv
from pydantic import TypeAdapter

from ..ledger import Ledger
from ..results import ITEMS, UNEXPLAINED, Summary
from ..text.escapes import defuse_formulas
from ..text.json_text import joined, json_objects
from ..threads import one_ahead
from ..windows import Window
from .store import FORMAT_VERSION, Store

LISTED = ["source", "records", "score", "status", "ring", "reason", "probability"]
"""The columns of a verdict that users see in a table."""
EXPORTED = [*LISTED, *UNEXPLAINED]
"""Those that programs get."""
ITEM_COLUMNS = [name for name in ITEMS.names if name != "moved_by"]
_ROWS_AT_A_TIME = 65_536


def verdict_rows(summary: Summary, verdicts: pa.Table) -> pa.Table:
    return placed(summary, verdicts.select(EXPORTED))


def placed(summary: Summary, rows: pa.Table) -> pa.Table:
    """The rows, led by their window and segment. Those are null if there are none."""
    where = {**summary.window.bounds, "segment": summary.segment or None}
    leading = {key: pa.repeat(pa.scalar(at, pa.string()), len(rows)) for key, at in where.items()}
    return pa.table(leading | {name: rows[name] for name in rows.column_names})


def write_sheet(sink: BinaryIO | pa.NativeFile, table: pa.Table, header: bool = True) -> None:
    """CSV that is safe to open in a spreadsheet."""
    if header:
        sink.write(",".join(table.column_names).encode() + b"\n")
    columns = [defuse_formulas(c) if c.type == pa.string() else c for c in table.columns]
    for record_batch in pa.table(columns, table.column_names).to_batches():
        if len(record_batch):  # for an empty one, Arrow writes out whatever its buffer last held
            csv.write_csv(record_batch, sink, csv.WriteOptions(include_header=False))


def write_csv(sink: BinaryIO, store: Store, windows: Sequence[Window]) -> None:
    """One row for every source in every window and segment."""
    for number, results in enumerate(one_ahead(_results(store, windows))):
        rows = pa.concat_tables(verdict_rows(*result) for result in results).combine_chunks()
        write_sheet(sink, rows, header=not number)


def write_json(sink: BinaryIO, store: Store, windows: Sequence[Window], ledger: Ledger) -> None:
    """One document, written a few results at a time."""
    kinds = {value.name: value.kind for value in store.config.values}
    head = {"format": FORMAT_VERSION, "columns": kinds, "records": ledger.as_dict()}
    sink.write(json.dumps(head)[:-1].encode() + b', "results": [')
    separator, adapter = b"\n", TypeAdapter(Summary)
    for results in _results(store, windows):
        rows = json_objects(pa.concat_tables(verdicts for _, verdicts in results))
        for summary, verdicts in results:
            bounds = json.dumps(summary.window.bounds).encode()
            rest = adapter.dump_json(summary, exclude={"window", "seconds_to_judge"})
            sink.write(separator + bounds[:-1] + b", " + rest[1:-1] + b', "verdicts": [')
            sink.write(joined(rows[: len(verdicts)], ","))
            rows = rows[len(verdicts) :]
            sink.write(b"]}")
            separator = b",\n"
    sink.write(b"\n]}\n")


def _results(store: Store, windows: Sequence[Window]) -> Iterator[list[tuple[Summary, pa.Table]]]:
    """Small results come several at a time, since each call to Arrow has a fixed cost."""
    results, rows = [], 0
    for window in windows:
        for summary in store.summaries(window):
            results.append((summary, store.verdicts(window, summary.segment, EXPORTED)))
            if (rows := rows + summary.sources) >= _ROWS_AT_A_TIME:
                yield results
                results, rows = [], 0
    if results:
        yield results
