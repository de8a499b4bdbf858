"""Telling a file that was written again from one that grew, and from a new one of the same name."""

import logging
from contextlib import suppress

from ....monitors.config import Config
from ....monitors.errors import SourcesieveError
from ...io.files import Piece, read_pieces
from ...io.hashes import record_hashes
from ...io.inputs import InputFile
from .bookmarks import Bookmark
from .growing_file import open_growing
from .journal import Journal, Recorded

log = logging.getLogger("sourcesieve.watch")


def counted_before(
    file: InputFile, bookmark: Bookmark, at_path: Bookmark | None, journal: Journal, config: Config
) -> Recorded | None:
    """If the file is a new version, rewind its bookmark and give the records that need skipping.

    `at_path` is the bookmark of what was last read under the file's name.
    """
    is_new = not bookmark.offset and not bookmark.records
    if is_new and at_path and at_path.number and at_path.records:
        hashes = journal.hashes(at_path.number, at_path.since)
        if not _mostly_among(Recorded(hashes), file, config):
            return None
        bookmark.number, bookmark.since = at_path.number, at_path.since
        bookmark.records = len(hashes)
    elif bookmark.rewritten or not _continues(file, bookmark, config):
        hashes = journal.hashes(bookmark.number, bookmark.since)
        if len(hashes) < bookmark.records or not bookmark.number:
            log.warning(
                f"{file.name} has been written again, and is too old or large to compare with what "
                "was read of it. Reading goes on at the old offset, so some records may be missed "
                "and others counted twice"
            )
            bookmark.rewritten = False
            return None
    else:
        return None
    bookmark.rewind()
    return Recorded(hashes)


def _continues(file: InputFile, bookmark: Bookmark, config: Config) -> bool:
    if not bookmark.tail:
        return True
    with open_growing(file, config) as growing:
        return growing.continues(bookmark)


def _mostly_among(recorded: Recorded, file: InputFile, config: Config) -> bool:
    """Whether over half of the file's records, or of the recorded ones, are in both."""
    before, read = len(recorded), 0
    with suppress(SourcesieveError):  # it may be only half written
        for record_batch in read_pieces([Piece(file)], config):
            read += len(recorded.find(record_hashes(record_batch)))
    return before - len(recorded) > min(before, read) / 2
