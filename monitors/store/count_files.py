"""Counts at rest: a zip archive with a member for each slice, so that one can be read alone."""

import io
import zipfile
import zlib
from collections.abc import Container, Iterable, Iterator

import pyarrow as pa

from ..config import Config
from ..counts.coded import constant
from ..counts.table import Counts
from ..folder import Folder
from .store import damaged

ARCHIVE_ERRORS = (
    zipfile.BadZipFile,
    zlib.error,
    OSError,
    EOFError,
    KeyError,
    ValueError,
    RuntimeError,
)
"""What a flipped bit can raise. Some flags make `zipfile` ask for a password or another codec."""

_OPTIONS = pa.ipc.IpcWriteOptions(compression="zstd", use_threads=False)


def pack_counts(slices: Iterable[tuple[int, Counts]]) -> pa.Buffer:
    """From each slice's start and its table without `slice`. Equal tables give equal bytes."""
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for time_slice, table in slices:
            with (
                archive.open(
                    zipfile.ZipInfo(f"{time_slice}.arrows"), "w", force_zip64=True
                ) as member,
                pa.ipc.new_stream(member, table.schema, options=_OPTIONS) as writer,
            ):
                writer.write(table)
    return pa.py_buffer(packed.getbuffer())


def read_counts(folder: Folder, name: str, slices: Container[int]) -> Iterator[Counts]:
    """A table, led by `slice`, for each of these slices that the file has."""
    with folder.open(name) as file:
        try:
            archive = zipfile.ZipFile(file)
            for member in archive.namelist():
                if (time_slice := int(member.removesuffix(".arrows"))) in slices:
                    table = pa.ipc.open_stream(archive.read(member)).read_next_batch()
                    yield table.add_column(0, "slice", constant(time_slice, pa.int64(), len(table)))
        except ARCHIVE_ERRORS as error:
            raise damaged(folder, name, error) from None


def records_in_table(counts: Counts, config: Config) -> int:
    """Each record is counted once for each value column."""
    return int(counts["count"].to_numpy().sum()) // len(config.values)
