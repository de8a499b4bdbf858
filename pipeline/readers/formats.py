"""What a file's first bytes tell: its compression, its format and where its records begin."""

import codecs
import lzma
import re
from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa

from ...monitors.config import Config
from ...monitors.errors import SourcesieveError
from .blocks import Header
from .delimited import not_text, read_header
from .inputs import InputFile

_COMPRESSION = {
    b"\x1f\x8b": "gzip",
    b"\x28\xb5\x2f\xfd": "zstd",
    b"\x04\x22\x4d\x18": "lz4",
    b"\xfd7zXZ": "xz",
} | {b"BZh%d1AY" % level: "bz2" for level in range(1, 10)}
_MISTAKES = {
    rb"PK\x03\x04|\xd0\xcf\x11\xe0": "a workbook or zip archive; unpack it, or save it as CSV",
    rb"\[\s*\{": "a JSON array, not one object on each line; convert it with: jq -c '.[]'",
    rb"\{\s*\n": "JSON over several lines, not one object on each; convert it with: jq -c .",
}


@contextmanager
def opened(file: InputFile, config: Config) -> Iterator[pa.NativeFile]:
    """The file's bytes, decompressed and in UTF-8."""
    try:
        with file.files.open_input_file(file.path) as raw:
            magic = raw.read(8)
            raw.seek(0)
            codec = next((c for start, c in _COMPRESSION.items() if magic.startswith(start)), None)
            if codec == "xz":
                stream = pa.PythonFile(lzma.LZMAFile(raw), "r")  # noqa: SIM115 (closes with raw)
            else:
                stream = pa.CompressedInputStream(raw, codec) if codec else raw
            encoding = "utf-8" if magic.startswith(b"PAR1") else config.input.encoding
            yield pa.transcoding_input_stream(stream, encoding, "utf-8")
    except UnicodeError as error:
        raise SourcesieveError(f"{file.name} does not fit the given encoding: {error}") from None
    except PermissionError:
        raise SourcesieveError(f"cannot read {file.name}: permission denied") from None
    except (OSError, EOFError, lzma.LZMAError, pa.ArrowException) as error:
        cause = f"is it damaged or cut short? {error}"
        raise SourcesieveError(f"cannot read {file.name}; {cause}") from None


def is_plain(stream: pa.NativeFile) -> bool:
    """Whether what `opened` gave is the file itself, which can be read from any offset."""
    return stream.seekable() and not isinstance(stream, pa.PythonFile)


def format_of(head: bytes, name: str, config: Config) -> str:
    """By the first bytes, so that standard input and misnamed files work."""
    if config.input.format:
        return config.input.format
    if head.startswith(b"PAR1"):
        return "parquet"
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise not_text(name, config)
    start = head[:1024].removeprefix(codecs.BOM_UTF8).lstrip()
    for pattern, mistake in _MISTAKES.items():
        if re.match(pattern, start):
            raise SourcesieveError(f"{name} is {mistake}")
    named_so = re.search(r"\.(jsonl?|ndjson)(\.\w+)?$", name.lower())
    return "jsonl" if start.startswith(b"{") or named_so else "csv"


def find_start(head: bytes, name: str, config: Config) -> tuple[Header | None, int]:
    """A text file's header, if it is CSV, and the offset of its first record."""
    text = head.removeprefix(codecs.BOM_UTF8)
    is_csv = format_of(head, name, config) == "csv"
    header, start = read_header(text, name, config) if is_csv else (None, 0)
    return header, start + len(head) - len(text)
