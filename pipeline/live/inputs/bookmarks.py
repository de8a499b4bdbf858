"""How far each file has been read.

A file is known by how it begins, not by its name or inode. So it is still the same file after a log
rotation has renamed, copied or compressed it, and a new one after it was truncated.
"""

import secrets
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from ....monitors.store.store import digest
from ...io.inputs import InputFile
from ...io.partitions import values_in_path

_KNOWN_BY_BYTES = 4_096
_GONE_FILES_KEPT = 1_000  # a rotated file may come back under another name


@dataclass(eq=False)
class Bookmark:
    first: str
    """A digest of the file up to the end of its first record."""
    head: str = digest(b"")
    """A digest of what has been read, up to `_KNOWN_BY_BYTES`."""
    offset: int = 0
    """Bytes of text, after decompression; or record batches of Parquet."""
    line: int = 1
    skipping: bool = False
    path: str = ""
    version: str = ""
    """The file's size and time when it was last read to its end; empty while it is being read."""
    tail: str = ""
    """A digest of the `tail_bytes` before the offset, which move if records are put in earlier.

    For Parquet, the file's size.
    """
    tail_bytes: int = 0
    number: int = 0
    """Under which the journal has its `records`, from entry `since` on; 0 if it has not."""
    since: int = 0
    records: int = 0
    rewritten: bool = False
    """Whether it is to be read from its start, for the records that are not in the journal."""

    def move(self, offset: int, head: bytes) -> None:
        self.offset, self.head = offset, digest(head[: min(offset, _KNOWN_BY_BYTES)])

    def rewind(self) -> None:
        self.move(0, b"")
        self.line, self.skipping, self.tail, self.rewritten = 1, False, "", True

    def fits(self, head: bytes) -> bool:
        return self.head == digest(head[: min(self.offset, _KNOWN_BY_BYTES)])


def version_of(file: InputFile) -> str:
    return f"{file.size} {file.modified}"


class Bookmarks:
    def __init__(self, saved: list[dict[str, Any]], fields: Sequence[str]) -> None:
        self._fields = fields
        self._all = [Bookmark(**each) for each in saved]
        self._index()
        self.by_path = {bookmark.path: bookmark for bookmark in self._all}
        self._gone: dict[str, Bookmark] = {}

    def saved(self) -> list[dict[str, Any]]:
        current = set(self.by_path.values())
        return [dict(vars(bookmark)) for bookmark in sorted(self._all, key=current.__contains__)]

    def find(self, path: str, first: bytes, head: bytes, entries: int = 0) -> Bookmark:
        """The bookmark of the file that begins so, or a new one, after the journal's `entries`."""
        fitting = [mark for mark in self._by_first.get(digest(first), ()) if mark.fits(head)]
        in_path = values_in_path(self._fields, path)
        fitting = [mark for mark in fitting if values_in_path(self._fields, mark.path) == in_path]
        new = Bookmark(digest(first), number=1 + secrets.randbits(31), since=entries)
        return max(fitting, key=lambda mark: mark.offset, default=new)

    def last_at(self, path: str) -> Bookmark | None:
        """Of what was last read under a name, even if that has been deleted since."""
        return self.by_path.get(path) or self._gone.get(path)

    def keep(self, bookmark: Bookmark, path: str) -> None:
        """Note that the file at `path` is being read."""
        if bookmark not in (alike := self._by_first.setdefault(bookmark.first, [])):
            alike.append(bookmark)
            self._all.append(bookmark)
        bookmark.path, bookmark.version = path, ""
        self.by_path[path] = bookmark

    def forget_all_but(self, paths: Collection[str]) -> None:
        self.by_path = {path: mark for path, mark in self.by_path.items() if path in paths}
        current = set(self.by_path.values())
        gone = [bookmark for bookmark in self._all if bookmark not in current]
        self._gone = {bookmark.path: bookmark for bookmark in gone[-_GONE_FILES_KEPT:]}
        if forgotten := set(gone[:-_GONE_FILES_KEPT]):
            self._all = [bookmark for bookmark in self._all if bookmark not in forgotten]
            self._index()

    def _index(self) -> None:
        self._by_first: dict[str, list[Bookmark]] = {}
        for bookmark in self._all:
            self._by_first.setdefault(bookmark.first, []).append(bookmark)
