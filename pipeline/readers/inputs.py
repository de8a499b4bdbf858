"""From what the user names (files, folders, globs, URLs, `-`) to a list of files."""

import glob
import os
import re
import shutil
import sys
import urllib.request
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from http.client import HTTPException
from pathlib import Path, PurePosixPath
from typing import BinaryIO

from pyarrow import fs

from ...monitors.errors import ConfigError, SourcesieveError
from ...monitors.folder import locate

_DOWNLOAD_TIMEOUT_SECONDS = 60
# In a folder: what is hidden, markers such as `_SUCCESS`, notes and unfinished files.
_NOT_DATA = re.compile(
    r"/[._]|/(readme|license)(\.[^./]+)?$|\.(md|ya?ml|html|pdf|png|crc|tmp|part)$", re.IGNORECASE
)


@dataclass(frozen=True)
class InputFile:
    name: str
    """What messages call it."""
    files: fs.FileSystem
    path: str
    size: int
    modified: int | None


def find_files(inputs: Sequence[str], scratch: Path, skip: str | None = None) -> list[InputFile]:
    """Each file once. What can be read only once, such as a pipe, is copied into `scratch`.

    Folders and globs leave out what lies in the folder `skip`, which is where results go.
    """
    found: dict[str, InputFile] = {}
    inside_skip = locate(skip)[1].rstrip("/") + "/" if skip else "\0"
    for number, given in enumerate(inputs):
        try:
            files = _expand(given, scratch / f"input-{number}", inside_skip)
        except UnicodeError:
            raise SourcesieveError(f"{given}: a file's name is not UTF-8; rename it") from None
        except (OSError, HTTPException, ValueError) as error:
            cause = getattr(error, "strerror", None) or error
            raise SourcesieveError(f"cannot read {_without_query(given)}: {cause}") from None
        if not files:
            raise ConfigError(f"{given}: no such file, or no files in it")
        for file in files:
            local = isinstance(file.files, fs.LocalFileSystem)
            found.setdefault(os.path.realpath(file.path) if local else file.path, file)
    return list(found.values())


def _expand(given: str, copy: Path, inside_skip: str) -> list[InputFile]:
    if given == "-":
        return [_spool(sys.stdin.buffer, "standard input", copy)]
    if re.match(r"https?://[^/@]*(/|$)", given):
        with urllib.request.urlopen(given, timeout=_DOWNLOAD_TIMEOUT_SECONDS) as reply:
            file = _spool(reply, _without_query(given), copy)
            if reply.length:
                raise OSError("the download broke off")
            return [file]
    if Path(given).is_fifo():
        with Path(given).open("rb") as pipe:
            return [_spool(pipe, given, copy)]

    files, path = locate(given)
    info = files.get_file_info(path)
    if info.type == fs.FileType.File:
        return [InputFile(_without_query(given), files, path, info.size, info.mtime_ns)]
    if info.type == fs.FileType.Directory:
        infos = [i for i in _below(files, path) if not _NOT_DATA.search("/" + i.path[len(path) :])]
    else:
        infos = _glob(files, path)
    here = f"{Path.cwd()}/"
    return [
        InputFile(info.path.removeprefix(here), files, info.path, info.size, info.mtime_ns)
        for info in sorted(infos, key=lambda info: info.path)
        if info.is_file and not info.path.startswith(inside_skip)
    ]


def _glob(files: fs.FileSystem, pattern: str) -> list[fs.FileInfo]:
    if isinstance(files, fs.LocalFileSystem):
        return files.get_file_info(glob.glob(pattern, recursive=True))  # noqa: PTH207
    root = re.split(r"[*?\[]", pattern)[0].rpartition("/")[0]
    wanted = PurePosixPath(pattern)
    if "**" in wanted.parts:
        return [info for info in _below(files, root) if PurePosixPath(info.path).match(wanted.name)]
    return [info for info in _below(files, root) if PurePosixPath(info.path).match(pattern)]


def _below(files: fs.FileSystem, folder: str) -> Iterable[fs.FileInfo]:
    return files.get_file_info(fs.FileSelector(folder, allow_not_found=True, recursive=True))


def _spool(stream: BinaryIO, name: str, copy: Path) -> InputFile:
    with copy.open("wb") as file:
        shutil.copyfileobj(stream, file)
    status = copy.stat()
    return InputFile(name, fs.LocalFileSystem(), str(copy), status.st_size, status.st_mtime_ns)


def _without_query(location: str) -> str:
    """A URL's query may hold a signature, and names end up in stored dead letters."""
    return location.partition("?")[0] if "://" in location else location
