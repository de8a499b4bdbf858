"""`inputs.json`: the files that a store has counted. Writing it is what makes a scan count."""

import os
import secrets
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import product
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from ...monitors.config import Config
from ...monitors.counts.table import Counts, detached, total
from ...monitors.ledger import Ledger, add_ledgers
from ...monitors.store.count_files import read_counts
from ...monitors.store.store import FILED_LEDGER, Store, digest, load_json, save_json
from ...monitors.windows import Window
from ..io.inputs import InputFile
from .activity import Activity

NAME, COUNTS = "inputs.json", "counts"
INPUT = "input"
"""The further key of counts that several parts share."""

Mark = tuple[str, str]
"""A `path` and a `stamp`, by which an unchanged file is known without reading it."""
Wanted = tuple[str, dict[int, list[int]]]
"""A file of counts, and for each of some slices the `number` of each part to take from it."""


class Size(NamedTuple):
    """Sources come first, so that one loud source does not make a slice the larger."""

    sources: int
    records: int


@dataclass(frozen=True)
class Part:
    """What one input file adds to the store."""

    path: str
    """Empty for a pipe."""
    stamp: str
    """The file's size and time; empty if it has none."""
    settings: str
    """A digest of the config that it was scanned with; empty if it is to be read again."""
    opening: str
    """A digest of its first records, which a renamed, compressed or longer file still has."""
    activity: Activity
    ledger: Ledger
    slices: dict[int, Size]
    """Those that it adds to. Its files of counts may hold more."""
    counts: tuple[str, ...]
    number: int
    """Its `INPUT`, if it shares those files."""
    dead_letters: tuple[str, ...]

    @property
    def mark(self) -> Mark:
        return self.path, self.stamp

    @property
    def sources(self) -> int:
        return max((size.sources for size in self.slices.values()), default=0)

    def without(self, slices: Container[int]) -> Self:
        return replace(self, slices={at: n for at, n in self.slices.items() if at not in slices})


@dataclass(frozen=True)
class Index:
    key: int = field(default_factory=lambda: secrets.randbits(63))
    """It keys the sample of sources, and names the ledger."""
    parts: tuple[Part, ...] = ()
    windows: frozenset[Window] = frozenset()
    """Those that are the sum of these parts. Others are of format 1 or from a stream."""
    unfinished: frozenset[Window] = frozenset()
    """Those that a scan set out to write. If it was killed, they hold what it never committed."""
    recounted: int = 0
    """Records of these parts that another ledger of the store has already."""
    decisions: str = ""
    """A digest of those with which its windows were judged."""

    @property
    def ledger(self) -> Ledger:
        whole = add_ledgers(part.ledger for part in self.parts)
        held = sum(size.records for part in self.parts for size in part.slices.values())
        used = max(held - self.recounted, 0)
        return replace(whole, read=whole.read - whole.used + used, used=used)


def load(store: Store) -> Index:
    return load_json(store.folder, NAME, Index) if store.folder.exists(NAME) else Index()


def save(store: Store, index: Index) -> None:
    save_json(store.folder, NAME, index, Index)


def commit(store: Store, index: Index) -> None:
    """Make this the store's index, and delete what only earlier versions of its files had."""
    before = load(store)
    save(store, index)
    store.write_ledger(f"{FILED_LEDGER}{index.key:x}", index.ledger)
    for name in _dead_letters(before.parts) - _dead_letters(index.parts):
        store.folder.delete(name)
    needed = {name for part in index.parts for name in part.counts}
    for name in stored_counts(store) - needed:
        store.folder.delete(name)


def stored_counts(store: Store) -> set[str]:
    return {f"{COUNTS}/{name}" for name in store.folder.names(COUNTS)}


def counts_in(parts: Iterable[Part], slices: set[int]) -> Iterable[Wanted]:
    """What these parts add to these slices."""
    files: dict[str, dict[int, list[int]]] = {}
    for part in parts:
        for name, time_slice in product(part.counts, slices.intersection(part.slices)):
            files.setdefault(name, {}).setdefault(time_slice, []).append(part.number)
    return files.items()


def read_wanted(wanted: Wanted, store: Store) -> Iterator[Counts]:
    """Tables that are led by `slice`."""
    name, slices = wanted
    for table in read_counts(store.folder, name, slices):
        numbers = slices[table["slice"][0].as_py()]
        if INPUT not in table.column_names:
            yield from [table] * len(numbers)  # files with equal counts have one file of them
        else:
            times = np.bincount(numbers, minlength=max(table[INPUT].dictionary.to_pylist()) + 1)
            rows = np.repeat(np.arange(len(table)), times[table[INPUT].to_numpy(False)])
            yield detached(total(table.drop_columns(INPUT).take(rows)))


def identify(file: InputFile) -> Mark:
    """What came from a pipe or a URL lies in a passing copy."""
    stamp = "" if file.modified is None else f"{file.size} {file.modified}"
    if file.files.type_name != "local":
        return f"{file.files.type_name}://{file.path}", stamp
    if file.name.startswith(("http://", "https://")):
        return file.name, ""
    named = Path(file.name).expanduser()
    if file.name.startswith("file://") or (named.exists() and not named.is_fifo()):
        return os.path.realpath(file.path), stamp
    return "", ""


def settings_digest(config: Config) -> str:
    return digest(config.model_dump_json(exclude={"live"}, exclude_defaults=True).encode())


def decisions_digest(config: Config) -> str:
    return digest(repr(config.decisions).encode()) if config.decisions else ""


def _dead_letters(parts: Iterable[Part]) -> set[str]:
    return {name for part in parts for name in part.dead_letters}
