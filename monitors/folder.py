"""A local, gs:// or s3:// folder whose files appear whole or not at all."""

import os
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
from pyarrow import fs

from .errors import ConfigError, SourcesieveError


def locate(location: str) -> tuple[fs.FileSystem, str]:
    """The file system and path of a URI or a local path."""
    if "://" not in location:
        return fs.LocalFileSystem(), str(Path(location).expanduser().absolute())
    if re.match(r"\w+://[^/]*:[^/]*@", location):  # it would show in messages and metrics
        raise ConfigError("give credentials through the environment, not in a location")
    try:
        return fs.FileSystem.from_uri(location)
    except (OSError, pa.ArrowException) as error:
        raise SourcesieveError(f"cannot open {location}: {error}") from None


class Folder:
    """Files by their path inside the folder. `durable` writes survive a power cut."""

    def __init__(self, location: str | Path, durable: bool = True) -> None:
        self.location = str(location)
        self._durable = durable
        self._files, self._root = locate(self.location)

    def write(self, name: str, data: bytes | pa.Buffer) -> None:
        with self._explained("write", name) as path:
            if isinstance(self._files, fs.LocalFileSystem):
                self._replace(Path(path), data)
            else:  # an object appears only when its upload ends
                with self._files.open_output_stream(path, compression=None) as upload:
                    upload.write(data)

    def read(self, name: str) -> bytes:
        with self._explained("read", name) as path, self._files.open_input_file(path) as file:
            return file.read()

    def exists(self, name: str) -> bool:
        with self._explained("read", name) as path:
            return self._files.get_file_info(path).type != fs.FileType.NotFound

    def listing(self, folder: str) -> list[fs.FileInfo]:
        """What a subfolder holds, without unfinished writes."""
        with self._explained("list", folder) as path:
            found = self._files.get_file_info(fs.FileSelector(path, allow_not_found=True))
        return [info for info in found if not info.base_name.startswith(".")]

    def names(self, folder: str) -> list[str]:
        return sorted(info.base_name for info in self.listing(folder))

    def delete(self, name: str) -> None:
        """Remove a file or a subfolder, if it is there."""
        with self._explained("delete", name) as path:
            kind = self._files.get_file_info(path).type
            if kind == fs.FileType.Directory:
                self._files.delete_dir(path)
            elif kind == fs.FileType.File:
                self._files.delete_file(path)

    def _replace(self, path: Path, data: bytes | pa.Buffer) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(f".{uuid.uuid4().hex}")
        try:
            with draft.open("wb") as file:
                file.write(data)
                if self._durable:
                    file.flush()
                    os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)

    @contextmanager
    def _explained(self, action: str, name: str) -> Iterator[str]:
        try:
            yield f"{self._root}/{name}"
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno else error
            raise SourcesieveError(f"cannot {action} {self.location}/{name}: {cause}") from None
