"""Stored results as CSV or JSON, for programs."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import BinaryIO

import pyarrow as pa
from pyarrow import csv

from .ledger import Ledger
from .results import Summary
from .store import FORMAT_VERSION, Store
from .text import defuse_formulas
from .windows import Window

_COLUMNS = ["source", "records", "score", "status", "ring", "reason"]


def verdict_rows(summary: Summary, verdicts: pa.Table) -> pa.Table:
    """One row for each source, led by its window and segment. Those are null if there are none."""
    where = {**summary.window.bounds, "segment": summary.segment or None}
    leading = {
        key: pa.repeat(pa.scalar(at, pa.string()), len(verdicts)) for key, at in where.items()
    }
    return pa.table(leading | {name: verdicts[name] for name in _COLUMNS})


def write_sheet(sink: BinaryIO | pa.NativeFile, table: pa.Table, header: bool = True) -> None:
    """CSV that is safe to open in a spreadsheet."""
    if header:
        sink.write(",".join(table.column_names).encode() + b"\n")
    columns = [defuse_formulas(c) if c.type == pa.string() else c for c in table.columns]
    for batch in pa.table(columns, table.column_names).to_batches():
        if len(batch):  # for an empty one, Arrow writes out whatever its buffer last held
            csv.write_csv(batch, sink, csv.WriteOptions(include_header=False))


def write_csv(sink: BinaryIO, store: Store, windows: Sequence[Window]) -> None:
    """One row for every source in every window and segment."""
    for number, (summary, verdicts) in enumerate(_results(store, windows)):
        write_sheet(sink, verdict_rows(summary, verdicts), header=not number)


def write_json(sink: BinaryIO, store: Store, windows: Sequence[Window], ledger: Ledger) -> None:
    """One document, written a result at a time."""
    kinds = {value.name: value.kind for value in store.config.values}
    head = {"format": FORMAT_VERSION, "columns": kinds, "records": asdict(ledger)}
    sink.write(json.dumps(head)[:-1].encode() + b', "results": [')
    for number, (summary, verdicts) in enumerate(_results(store, windows)):
        result = summary.window.bounds | asdict(summary) | {"verdicts": verdicts.to_pylist()}
        del result["window"], result["seconds_to_judge"]
        sink.write((b",\n" if number else b"\n") + json.dumps(result, allow_nan=False).encode())
    sink.write(b"\n]}\n")


def _results(store: Store, windows: Sequence[Window]) -> Iterator[tuple[Summary, pa.Table]]:
    for window in windows:
        for summary in store.summaries(window):
            yield summary, store.verdicts(window, summary.segment, _COLUMNS)
