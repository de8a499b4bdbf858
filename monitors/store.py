"""Stored results. `docs/architecture.md` describes the layout."""

import functools
import hashlib
import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Self

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import TypeAdapter, ValidationError

from .config import Config
from .errors import ConfigError, SourcesieveError
from .folder import Folder
from .ledger import Ledger
from .results import Summary, WindowResult
from .windows import Window

FORMAT_VERSION = 1
_HEADER = "store.json"
_IDENTITY = ("source", "window", "every", "segment")  # results that differ here do not compare

_adapter = functools.cache(TypeAdapter)


def digest(data: bytes) -> str:
    """A file name that depends on `data` alone, so that a retried write is harmless."""
    return hashlib.sha256(data).hexdigest()[:24]


class Store:
    """A folder of results. A window is visible once `complete` has written its manifest."""

    def __init__(self, folder: Folder, config: Config) -> None:
        self.folder = folder
        self.config = config

    @classmethod
    def create(cls, location: str | Path, config: Config, durable: bool = True) -> Self:
        """Start a store, or go on with one that holds results of the same job."""
        folder = Folder(location, durable)
        if folder.exists(_HEADER) and (earlier := cls.open(location)).windows():
            old, new = earlier.config.model_dump(), config.model_dump()
            if key := next((key for key in _IDENTITY if old[key] != new[key]), None):
                raise ConfigError(
                    f"{location} holds results with {key}: {old[key] or 'none'}, "
                    f"not {new[key] or 'none'}; choose another folder"
                )
        header = {"format": FORMAT_VERSION, "config": config.model_dump(exclude_defaults=True)}
        folder.write(_HEADER, json.dumps(header, indent=2).encode())
        return cls(folder, config)

    @classmethod
    def open(cls, location: str | Path) -> Self:
        folder = Folder(location)
        if not folder.exists(_HEADER):
            raise SourcesieveError(f"{location} holds no results; write some with scan --out")
        header = load_json(folder, _HEADER, dict[str, Any])
        if header.get("format") != FORMAT_VERSION:
            raise SourcesieveError(
                f"{location} has format {header.get('format')}, and this sourcesieve reads "
                f"format {FORMAT_VERSION}; upgrade sourcesieve"
            )
        return cls(folder, Config.model_validate(header["config"]))

    def write_result(self, result: WindowResult) -> Summary:
        sink = pa.BufferOutputStream()
        pq.write_table(result.verdicts, sink, write_statistics=False)
        summary = result.summary
        self.folder.write(_verdicts_name(summary.window, summary.segment), sink.getvalue())
        return summary

    def complete(self, window: Window, summaries: Iterable[Summary]) -> None:
        """Publish a window, after `write_result` for each of its segments."""
        ordered = sorted(summaries, key=lambda summary: summary.segment)
        save_json(self.folder, f"windows/{window.name}.json", ordered, list[Summary])

    def windows(self) -> list[Window]:
        """The complete windows, oldest first."""
        return sorted(Window.named(Path(name).stem) for name in self.folder.names("windows"))

    def summaries(self, window: Window) -> list[Summary]:
        """One for each segment of a complete window."""
        return load_json(self.folder, f"windows/{window.name}.json", list[Summary])

    def verdicts(
        self, window: Window, segment: str, columns: Sequence[str] | None = None
    ) -> pa.Table:
        name = _verdicts_name(window, segment)
        try:
            file = pq.ParquetFile(pa.BufferReader(self.folder.read(name)))
            return file.read(columns, use_threads=False)
        except (OSError, pa.ArrowException) as error:
            raise SourcesieveError(f"{self.folder.location}/{name} is damaged: {error}") from None

    def delete(self, window: Window) -> None:
        self.folder.delete(f"windows/{window.name}.json")
        self.folder.delete(f"verdicts/{window.name}")

    def write_dead_letters(self, letters: pa.Table, name: str | None = None) -> None:
        """Keep rejected and late records as JSON Lines."""
        lines = "".join(json.dumps(letter) + "\n" for letter in letters.to_pylist()).encode()
        self.folder.write(f"dead-letters/{name or digest(lines)}.jsonl", lines)

    def write_ledger(self, name: str, ledger: Ledger) -> None:
        """Set one part of the record counts. The store's totals are the sum of its parts."""
        save_json(self.folder, f"ledgers/{name}.json", ledger, Ledger)

    def ledger_names(self) -> list[str]:
        return [Path(name).stem for name in self.folder.names("ledgers")]

    def ledger(self, name: str) -> Ledger:
        return load_json(self.folder, f"ledgers/{name}.json", Ledger)


def save_json(folder: Folder, name: str, value: object, kind: Any) -> None:
    """Write a value of the type `kind`."""
    folder.write(name, _adapter(kind).dump_json(value))


def load_json(folder: Folder, name: str, kind: Any) -> Any:
    """Read a value of the type `kind`."""
    try:
        return _adapter(kind).validate_json(folder.read(name))
    except ValidationError as error:
        cause = error.errors()[0]["msg"]
        raise SourcesieveError(f"{folder.location}/{name} is damaged: {cause}") from None


def _verdicts_name(window: Window, segment: str) -> str:
    return f"verdicts/{window.name}/{digest(segment.encode())}.parquet"
