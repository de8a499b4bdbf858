"""A local, gs:// or s3:// folder whose files appear whole or not at all."""

import os
import re
import uuid
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
from pyarrow import fs

from .errors import ConfigError, SourcesieveError

GCS_PATIENCE = 120  # seconds of retries. Arrow's own 15 minutes would outlast /healthz

Stamp = tuple[int, int]
"""A file's time and size, which change when it is written again."""


def locate(location: str) -> tuple[fs.FileSystem, str]:
    """The file system and path of a URI or a local path."""
    if "://" not in location:
        return fs.LocalFileSystem(), str(Path(location).expanduser().absolute())
    if re.match(r"\w+://[^/]*:[^/]*@", location):  # it would show in messages and metrics
        raise ConfigError("give credentials through the environment, not in a location")
    uri = location
    if uri.startswith("gs://") and "retry_limit_seconds=" not in uri:
        uri += f"{'&' if '?' in uri else '?'}retry_limit_seconds={GCS_PATIENCE}"
    with explained(f"open {location}"):
        return fs.FileSystem.from_uri(uri)


class Folder:
    """Files by their path inside the folder. `durable` writes survive a power cut."""

    def __init__(self, location: str | Path, durable: bool = True) -> None:
        self.location = str(location)
        self._durable = durable
        self._files, self._root = locate(self.location)

    def write(self, name: str, data: bytes | pa.Buffer) -> None:
        with self._at("write", name) as path:
            _write(self._files, path, data, self._durable)

    @contextmanager
    def open(self, name: str) -> Iterator[pa.NativeFile]:
        with self._at("read", name) as path, self._files.open_input_file(path) as file:
            yield file

    def read(self, name: str) -> bytes:
        with self.open(name) as file:
            return file.read()

    def exists(self, name: str) -> bool:
        with self._at("read", name) as path:
            return self._files.get_file_info(path).type != fs.FileType.NotFound

    def stamps(self, folder: str) -> dict[str, Stamp]:
        """What a subfolder holds, without unfinished writes."""
        with self._at("list", folder) as path:
            found = self._files.get_file_info(fs.FileSelector(path, allow_not_found=True))
        return {
            name: (file.mtime_ns, file.size)
            for file in found
            if not (name := file.base_name).startswith(".")
        }

    def names(self, folder: str) -> list[str]:
        return sorted(self.stamps(folder))

    def delete(self, name: str) -> None:
        """Remove a file or a subfolder, if it is there."""
        with self._at("delete", name) as path:
            kind = self._files.get_file_info(path).type
            if kind == fs.FileType.Directory:
                self._files.delete_dir(path)
            elif kind == fs.FileType.File:
                self._files.delete_file(path)

    @contextmanager
    def _at(self, action: str, name: str) -> Iterator[str]:
        with explained(f"{action} {self.location}/{name}"):
            yield f"{self._root}/{name}"


def write_output(location: str, data: bytes) -> None:
    """Write a file that the user named, whole or not at all."""
    files, path = locate(location)
    with explained(f"write {location}"):
        _write(files, path, data, durable=True)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft to write, which then takes the place of `path`. An error or Ctrl-C removes it."""
    if path.exists() and not path.is_file():  # a rename would destroy /dev/null or a pipe
        yield path
        return
    target = path.resolve() if path.is_symlink() else path
    draft = target.with_name(f".{uuid.uuid4().hex}")
    try:
        yield draft
        draft.replace(target)
    except BaseException:
        draft.unlink(missing_ok=True)
        raise


@contextmanager
def explained(action: str) -> Iterator[None]:
    """Turn a failure of the file system into `cannot ACTION: CAUSE`."""
    try:
        yield
    except (OSError, pa.ArrowInvalid) as error:
        cause = os.strerror(number) if (number := getattr(error, "errno", None)) else error
        raise SourcesieveError(f"cannot {action}: {cause}") from None


def _write(files: fs.FileSystem, path: str, data: bytes | pa.Buffer, durable: bool) -> None:
    if not isinstance(files, fs.LocalFileSystem):
        # Arrow publishes whatever a dropped upload holds. Ctrl-C cannot reach another thread.
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(_upload, files, path, data).result()
    target = Path(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    with replacing(target) as draft, draft.open("wb") as file:
        file.write(data)
        if durable and draft != target:
            file.flush()
            os.fsync(file.fileno())


def _upload(files: fs.FileSystem, path: str, data: bytes | pa.Buffer) -> None:
    with files.open_output_stream(path, compression=None) as upload:
        upload.write(data)
