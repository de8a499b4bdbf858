"""Stored results. `docs/architecture.md` describes the layout."""

import functools
import hashlib
import json
import re
from bisect import bisect, bisect_left
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Self

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pydantic import TypeAdapter, ValidationError

from ..config import Config
from ..errors import ConfigError, SourcesieveError
from ..folder import Data, Folder, Stamp
from ..ledger import Ledger
from ..results import CONFUSION, IN_EVERY_FORMAT, ITEMS, VERDICTS, Summary, WindowResult
from ..text.json_text import json_lines
from ..windows import Window
from .same_job import counted_by, first_difference, with_kinds_of

FORMAT_VERSION = 2  # which adds counts to all that format 1 has
FILED_LEDGER = "scans-"
"""How the ledger of filed counts is named. They tie a store to its job, as windows do."""
_HEADER = "store.json"
_WINDOW_NAME = re.compile(r"(-?\d+)_(-?\d+)")
# Rows are sorted by source, so the range of names in each group of rows finds one source quickly.
_GROUP_ROWS = 2_048
_REPETITIVE = [
    *("records", "status", "ring", "reason", "histograms.list.element.list.element"),
    "features.list.element",
    *("column", "flagged_records", "measure", "consensus", "verdict", "answer"),
    *("sources", "discounted_sources"),
]
# How the name of each of a result's files ends. One without items has only the first.
_FILES = {VERDICTS: "parquet", ITEMS: "items.parquet", CONFUSION: "confusion.parquet"}

_adapter = functools.cache(TypeAdapter)


def digest(data: Data) -> str:
    """A file name that depends on `data` alone, so that a retried write is harmless."""
    return hashlib.sha256(data).hexdigest()[:24]


class DamagedError(SourcesieveError):
    """A stored file is not as it was written."""


class Store:
    """A folder of results. A window is visible once its file in `windows/` is there."""

    def __init__(self, folder: Folder, config: Config) -> None:
        self.folder = folder
        self.config = config

    @classmethod
    def create(cls, location: str | Path, config: Config, durable: bool = True) -> Self:
        """Start a store, or go on with one that holds results of the same job."""
        folder = Folder(location, durable)
        if earlier := stored_config(location):
            old, new = with_kinds_of(config, earlier), with_kinds_of(earlier, config)
            if change := first_difference(counted_by(old), counted_by(new)):
                raise ConfigError(f"{location} holds results with {change}; choose another folder")
        header = {"format": FORMAT_VERSION, "config": config.model_dump(exclude_defaults=True)}
        folder.write(_HEADER, json.dumps(header, indent=2).encode())
        return cls(folder, config)

    @classmethod
    def open(cls, location: str | Path | Folder) -> Self:
        folder = location if isinstance(location, Folder) else Folder(location)
        if not folder.exists(_HEADER):
            raise SourcesieveError(
                f"{folder.location} holds no results; write some with scan --out"
            )
        header = load_json(folder, _HEADER, dict[str, Any])
        if header.get("format") not in (1, FORMAT_VERSION):
            raise SourcesieveError(
                f"{folder.location} has format {header.get('format')}, and this sourcesieve reads "
                f"format {FORMAT_VERSION}; upgrade sourcesieve"
            )
        try:
            return cls(folder, Config.model_validate(header.get("config")))
        except ValidationError as error:
            raise damaged(folder, _HEADER, error) from None

    def write_window(self, segments: Iterable[tuple[Summary, *tuple[Data, ...]]]) -> None:
        """Store or replace a window, from what `encoded` gives for each of its results."""
        ordered = sorted(segments, key=lambda segment: segment[0].segment)
        window = ordered[0][0].window
        files = {
            _file_name(window, summary.segment, schema): data
            for summary, *tables in ordered
            for schema, data in zip(_FILES, tables, strict=False)
        }
        manifest = _adapter(list[Summary]).dump_json([summary for summary, *_ in ordered])
        earlier = self.folder.names(folder := f"verdicts/{window.name}")
        self.folder.write_all(files | {_manifest_name(window): manifest})
        for name in {f"{folder}/{name}" for name in earlier} - files.keys():
            self.folder.delete(name)

    def windows(self) -> list[Window]:
        """The complete windows, oldest first."""
        return [window for window, _ in self.stamped_windows()]

    def has(self, window: Window) -> bool:
        return self.folder.exists(_manifest_name(window))

    def stamped_windows(self) -> list[tuple[Window, Stamp]]:
        found = sorted(
            (int(named[1]), int(named[2]), stamp)
            for name, stamp in self._json_files("windows").items()
            if (named := _WINDOW_NAME.fullmatch(name))
        )
        return [(Window(start, end), stamp) for start, end, stamp in found]

    def summaries(self, window: Window) -> list[Summary]:
        """One for each segment of a complete window."""
        return load_json(self.folder, _manifest_name(window), list[Summary])

    def verdicts(
        self,
        window: Window,
        segment: str,
        columns: Sequence[str] | None = None,
        sources: Sequence[str] | None = None,
    ) -> pa.Table:
        """A result's rows, or those of some `sources`, for which `columns` must have `source`."""
        return self._read(window, segment, VERDICTS, columns, sources)

    def items(
        self,
        window: Window,
        segment: str,
        columns: Sequence[str] | None = None,
        contexts: Sequence[str] | None = None,
    ) -> pa.Table:
        """A result's `ITEMS`, or those of some `contexts`; then `columns` must have `context`."""
        return self._read(window, segment, ITEMS, columns, contexts)

    def confusion(self, window: Window, segment: str, source: str) -> pa.Table:
        """A source's rows of `CONFUSION`. One with few answers has none."""
        return self._read(window, segment, CONFUSION, None, [source])

    def _read(
        self,
        window: Window,
        segment: str,
        schema: pa.Schema,
        columns: Sequence[str] | None,
        keys: Sequence[str] | None,
    ) -> pa.Table:
        name, columns = _file_name(window, segment, schema), columns or schema.names
        lacking = schema is not VERDICTS and not self.folder.exists(name)
        if lacking and not any(s.items for s in self.summaries(window) if s.segment == segment):
            return schema.empty_table().select(columns)
        with self.folder.open(name) as stream:
            try:
                file = pq.ParquetFile(stream, pre_buffer=True, page_checksum_verification=True)
                absent = set(columns) - IN_EVERY_FORMAT - set(file.schema_arrow.names)
                held = [column for column in columns if column not in absent]
                if keys is None:
                    rows = file.read(held, use_threads=False)
                else:
                    rows = _rows_of(keys, file, held)
                for field in map(schema.field, absent):
                    rows = rows.append_column(field, pa.nulls(len(rows), field.type))
                return rows.select(columns)
            except (OSError, KeyError, ValueError, pa.ArrowException) as error:
                raise damaged(self.folder, name, error) from None

    def is_readable(self, window: Window) -> bool:
        """Whether all of a window's files are there and undamaged."""
        try:
            for summary in self.summaries(window):
                for schema in _FILES if summary.items else [VERDICTS]:
                    self._read(window, summary.segment, schema, None, None)
        except SourcesieveError:
            return False
        return True

    def delete(self, window: Window) -> None:
        self.folder.delete(_manifest_name(window))
        self.folder.delete(f"verdicts/{window.name}")

    def write_dead_letters(self, dead_letters: pa.Table, name: str | None = None) -> str:
        """Keep rejected and late records as JSON Lines, and give the file's name."""
        lines = json_lines(dead_letters, space=" ")
        self.folder.write(name := f"dead-letters/{name or digest(lines)}.jsonl", lines)
        return name

    def write_ledger(self, name: str, ledger: Ledger) -> None:
        """Set one part of the record counts. The store's totals are the sum of its parts."""
        save_json(self.folder, f"ledgers/{name}.json", ledger, Ledger)

    def ledger_names(self) -> list[str]:
        return sorted(self.stamped_ledgers())

    def stamped_ledgers(self) -> dict[str, Stamp]:
        return self._json_files("ledgers")

    def ledger(self, name: str) -> Ledger:
        return load_json(self.folder, f"ledgers/{name}.json", Ledger)

    def _json_files(self, subfolder: str) -> dict[str, Stamp]:
        if not (files := self.folder.stamps(subfolder)):
            Store.open(self.folder)  # raises if the store is gone, and not merely empty
        return {name[: -len(".json")]: at for name, at in files.items() if name.endswith(".json")}


def stored_config(location: str | Path) -> Config | None:
    """The settings of the results in a folder, if it has any."""
    folder = Folder(location)
    if not folder.exists(_HEADER):
        return None
    store = Store.open(folder)
    filed = any(name.startswith(FILED_LEDGER) for name in store.ledger_names())
    return store.config if filed or store.windows() else None


def encoded(result: WindowResult) -> tuple[Summary, *tuple[pa.Buffer, ...]]:
    """A result's summary and files."""
    further = (result.items, result.confusion) if result.summary.items else ()
    return result.summary, *map(as_parquet, (result.verdicts, *further))


def as_parquet(table: pa.Table) -> pa.Buffer:
    """Of a table that is sorted by its first column."""
    sink = pa.BufferOutputStream()
    pq.write_table(
        table,
        sink,
        row_group_size=_GROUP_ROWS,
        write_statistics=table.column_names[:1],
        use_dictionary=_REPETITIVE,
        write_page_checksum=True,
        store_schema=False,
    )
    return sink.getvalue()


def save_json(folder: Folder, name: str, value: object, kind: Any) -> None:
    """Write a value of the type `kind`."""
    folder.write(name, _adapter(kind).dump_json(value))


def load_json(folder: Folder, name: str, kind: Any) -> Any:
    """Read a value of the type `kind`."""
    try:
        return _adapter(kind).validate_json(folder.read(name))
    except ValidationError as error:
        raise damaged(folder, name, error) from None


def damaged(folder: Folder, name: str, error: Exception) -> DamagedError:
    cause = error.errors()[0]["msg"] if isinstance(error, ValidationError) else str(error).strip()
    return DamagedError(f"{folder.location}/{name} is damaged ({cause}); delete it and scan again")


def _rows_of(keys: Sequence[str], file: pq.ParquetFile, columns: Sequence[str]) -> pa.Table:
    """Reads only the groups of rows whose range of names, if they have one, holds a key."""
    names, wanted, found = sorted(keys), pa.array(keys, pa.string()), []
    for group in range(file.num_row_groups):
        held = file.metadata.row_group(group).column(0).statistics
        if held and held.has_min_max and bisect_left(names, held.min) == bisect(names, held.max):
            continue
        rows = file.read_row_group(group, columns, use_threads=False)
        found.append(rows.filter(pc.is_in(rows[file.schema_arrow.names[0]], wanted)))
    return pa.concat_tables(found) if found else file.read_row_groups([], columns)


def _manifest_name(window: Window) -> str:
    return f"windows/{window.name}.json"


def _file_name(window: Window, segment: str, schema: pa.Schema) -> str:
    return f"verdicts/{window.name}/{digest(segment.encode())}.{_FILES[schema]}"
