"""The counts of closed windows, kept on disk for as long as records may still be added to them."""

import logging
import re
from collections.abc import Mapping

from ...monitors.counts.table import Counts, merge, split
from ...monitors.errors import SourcesieveError
from ...monitors.folder import Folder
from ...monitors.store.count_files import pack_counts, read_counts
from ..limits import Limit
from .open_counts import MAX_OPEN_BYTES

log = logging.getLogger("sourcesieve.watch")

FOLDER = "closed-counts"
_NAME = re.compile(r"(-?\d+)_(\d+)\.zip")


class ClosedCounts:
    """A file for each slice, named after it and the generation that wrote it.

    No file is written over, and a checkpoint says how many generations it includes. So after a
    crash nothing is added twice.
    """

    def __init__(self, folder: Folder, generation: int) -> None:
        self.generation = generation
        self.files: dict[int, str] = {}
        """By the start of their slice."""
        self._folder = folder
        self._outdated: list[str] = []
        named = filter(None, map(_NAME.fullmatch, folder.names(FOLDER)))
        for written, time_slice, name in sorted((int(n[2]), int(n[1]), n[0]) for n in named):
            if written < generation:
                self._note(time_slice, f"{FOLDER}/{name}")
            else:
                folder.delete(f"{FOLDER}/{name}")

    def add(self, counts: Counts) -> None:
        """Add totalled counts to those of their slices, as the next generation."""
        for (time_slice,), table in split(counts, ["slice"]):
            if (earlier := read_slice(self._folder, self.files, time_slice)) is not None:
                table = merge([earlier, table])
                if table.nbytes > MAX_OPEN_BYTES / 4:  # else a source could fill it bit by bit
                    table = Limit(MAX_OPEN_BYTES, MAX_OPEN_BYTES / 4).trim(table)
            name = f"{FOLDER}/{time_slice}_{self.generation}.zip"
            self._folder.write(name, pack_counts([(time_slice, table)]))
            self._note(time_slice, name)
        self.generation += 1

    def sweep(self, start: int) -> None:
        """Delete outdated files and the slices before a time. No checkpoint may still need them."""
        self._outdated += [self.files.pop(at) for at in list(self.files) if at < start]
        while self._outdated:
            self._folder.delete(self._outdated.pop())

    def _note(self, time_slice: int, name: str) -> None:
        if time_slice in self.files:
            self._outdated.append(self.files[time_slice])
        self.files[time_slice] = name


def read_slice(folder: Folder, files: Mapping[int, str], time_slice: int) -> Counts | None:
    """Its table, without `slice`. A damaged one must not stop the stream."""
    if time_slice not in files:
        return None
    try:
        [table] = read_counts(folder, files[time_slice], [time_slice])
    except SourcesieveError as error:
        log.error("A closed window cannot be added to: %s", error)
        return None
    return table.drop_columns("slice")
