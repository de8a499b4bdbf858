"""Keeping up with a store whose files land in any order and may be written again."""

import logging
import time
from collections import deque
from dataclasses import dataclass, field, replace

from pyarrow import fs

from .errors import SourcesieveError
from .folder import locate
from .history import History, advance, window_weight
from .ledger import Ledger, add_ledgers
from .store import Store, load_json, save_json
from .windows import Window

log = logging.getLogger("sourcesieve.history")

CHECKPOINT, FORMAT_VERSION = "history.json", 1
HORIZON = 500  # windows that a fresh fold reads, and in which a change is noticed
HORIZON_LENGTHS = 20  # window lengths that it reaches at least, however densely windows slide
REWIND = 16  # states kept in memory, so that a window slightly out of order costs little
MAX_AHEAD = 86_400  # seconds; local times taken for UTC run up to 14 hours ahead

Stamp = tuple[int, int]
"""A file's time and size, which change when it is written again."""


@dataclass(frozen=True)
class Checkpoint:
    """A history, and the latest windows that went into it, oldest first."""

    format: int = FORMAT_VERSION
    history: History = field(default_factory=History)
    folded: tuple[tuple[Window, Stamp], ...] = ()

    def fits(self, stored: list[tuple[Window, Stamp]]) -> bool:
        """Whether the store begins with these windows, but for the oldest having expired."""
        if not self.folded or not stored:
            return True
        ours = [entry for entry in self.folded if entry[0] >= stored[0][0]]
        return ours == [entry for entry in stored if entry[0] <= self.folded[-1][0]]


class Follower:
    """A store's history, equal to a fold over its windows in order, however they arrived."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self.unreadable: set[Window] = set()
        """Damaged windows. They are left out until they can be read."""
        self._files = _Stamps(store, "windows")
        self._saved = _load(store)
        self._states = deque([self._saved], REWIND)

    @property
    def history(self) -> History:
        return self._states[-1].history

    def catch_up(self) -> bool:
        """Fold what is new, from the last state that still holds. True if anything was."""
        weight = window_weight(self.store.config)
        horizon = max(HORIZON, round(HORIZON_LENGTHS / weight))
        stored, before = self._stored()[-horizon:], self._states[-1]
        states = self._states.copy()  # readers see the old history until the new one is whole
        while states and not states[-1].fits(stored):
            states.pop()
        states = states or deque([Checkpoint()], REWIND)
        state = states[-1]
        waiting = [entry for entry in stored if not state.folded or entry[0] > state.folded[-1][0]]
        if waiting:  # whoever wrote them may have changed the trusted list
            self.store = Store.open(self.store.folder.location)
        for window, stamp in waiting:
            try:
                history = advance(state.history, self.store, window, weight)
            except SourcesieveError as error:
                log.error("History leaves out %s: %s", window, error)
                self.unreadable.add(window)
                continue
            folded = (*state.folded, (window, stamp))[-horizon:]
            states.append(state := Checkpoint(history=history, folded=folded))
        self._states = states
        return state is not before

    def save(self) -> None:
        """Write the checkpoint, through which history outlives the windows that expire."""
        if self._saved is not self._states[-1]:
            self._saved = self._states[-1]
            save_json(self.store.folder, CHECKPOINT, self._saved, Checkpoint)

    def _stored(self) -> list[tuple[Window, Stamp]]:
        stamps = {Window.named(name): stamp for name, stamp in self._files.read().items()}
        self.unreadable = {w for w in self.unreadable if w in stamps and not self._is_readable(w)}
        stored = [entry for entry in stamps.items() if entry[0] not in self.unreadable]
        stored.sort(key=lambda entry: entry[0].start)
        limit = time.time() + MAX_AHEAD
        return [entry for entry in stored if entry[0].start <= limit] or stored

    def _is_readable(self, window: Window) -> bool:
        try:
            for summary in self.store.summaries(window):
                self.store.verdicts(window, summary.segment)
        except SourcesieveError:
            return False
        return True


class LedgerTotal:
    """The sum of a store's ledger parts, each read only when it is new or rewritten."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._files = _Stamps(store, "ledgers")
        self._parts: dict[tuple[str, Stamp], Ledger] = {}

    def read(self) -> Ledger:
        self._parts = {
            key: self._parts.get(key) or replace(self._store.ledger(key[0]), examples={})
            for key in self._files.read().items()
        }
        return add_ledgers(self._parts.values())


def read_history(store: Store) -> History:
    """The history of a store as it is now. Nothing is written."""
    follower = Follower(store)
    follower.catch_up()
    return follower.history


class _Stamps:
    """Lists the JSON files in one subfolder of a store."""

    def __init__(self, store: Store, subfolder: str) -> None:
        self._location = f"{store.folder.location}/{subfolder}"
        self._files, self._path = locate(self._location)

    def read(self) -> dict[str, Stamp]:
        try:
            found = self._files.get_file_info(fs.FileSelector(self._path, allow_not_found=True))
        except OSError as error:
            raise SourcesieveError(f"cannot list {self._location}: {error}") from None
        return {
            name.removesuffix(".json"): (info.mtime_ns, info.size)
            for info in found
            if (name := info.base_name).endswith(".json") and not name.startswith(".")
        }


def _load(store: Store) -> Checkpoint:
    """A checkpoint that cannot be used is no loss: the stored windows give it again."""
    if store.folder.exists(CHECKPOINT):
        try:
            checkpoint = load_json(store.folder, CHECKPOINT, Checkpoint)
            if checkpoint.format == FORMAT_VERSION:
                return checkpoint
        except SourcesieveError as error:
            log.error("%s; history is rebuilt from the stored windows", error)
    return Checkpoint()
