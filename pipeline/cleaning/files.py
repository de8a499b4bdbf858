"""The files of kept and quarantined records, in the format that each record came in."""

import json
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ...monitors.counting.coded import recode
from ...monitors.errors import ConfigError
from ...monitors.folder import replacing
from ...monitors.text import defuse_formulas
from ..readers.batch import Origin
from ..readers.blocks import Block, Header, concatenated
from ..readers.tables import Rows
from .quarantine import REASON_COLUMN, Split

CONTEXTS = "contexts.csv"

_NOTHING = pa.scalar(b"", pa.large_binary())


def check_destination(folder: Path) -> None:
    """Nothing is ever overwritten, and so no input is."""
    taken = (path for name in ("kept*", "quarantined*", CONTEXTS) for path in folder.glob(name))
    if first := min(taken, default=None):
        raise ConfigError(f"{first} is already there; remove it, or choose another --out")


class CleanFiles(ExitStack):
    """Files that get their names only when all of them are complete."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.paths: list[Path] = []
        self._folder = folder
        self._drafts = self.enter_context(ExitStack())  # left last, when every file is closed
        self._pairs: dict[object, Sequence[Any]] = {}
        """For each layout of input, where its kept and its quarantined records go."""

    def open(self, name: str) -> pa.NativeFile:
        self.paths.append(self._folder / name)
        draft = self._drafts.enter_context(replacing(self._folder / name))
        return self.enter_context(pa.output_stream(draft, compression=None))

    def write(self, origin: Origin, split: Split) -> None:
        if isinstance(origin, Rows):
            self._write_tables(split.tables(origin))
        elif isinstance(origin, Block) and not origin.fault:
            self._write_text(origin, split)

    def _write_tables(self, tables: Sequence[pa.Table]) -> None:
        layout = tuple(map(str, tables[0].schema))
        if layout not in self._pairs:
            self._pairs[layout] = [
                self.enter_context(pq.ParquetWriter(sink, table.schema))
                for sink, table in zip(self._open_pair("parquet"), tables, strict=True)
            ]
        for writer, table in zip(self._pairs[layout], tables, strict=True):
            writer.write_table(table)

    def _write_text(self, block: Block, split: Split) -> None:
        header = block.header
        if header not in self._pairs:
            suffix = "jsonl" if not header else "tsv" if header.separator == "\t" else "csv"
            self._pairs[header] = pair = self._open_pair(suffix)
            if header:
                pair[0].write(header.text + header.newline)
                pair[1].write(header.text + f"{header.separator}{REASON_COLUMN}\n".encode())
        old_ending = r"[\r\n]+$" if header else r"\}\s*$"
        bare = pc.replace_substring_regex(block.records.take(split.quarantined), old_ending, "")
        endings = recode(split.reasons, lambda reasons: _endings(reasons, header))
        marked = pc.binary_join_element_wise(bare, endings.dictionary_decode(), _NOTHING)
        kept, quarantined = self._pairs[header]
        kept.write(concatenated(block.records.take(split.kept)))
        quarantined.write(concatenated(marked))

    def _open_pair(self, suffix: str) -> tuple[pa.NativeFile, pa.NativeFile]:
        number = f"-{len(self._pairs) + 1}" if self._pairs else ""
        return self.open(f"kept{number}.{suffix}"), self.open(f"quarantined{number}.{suffix}")


def _endings(reasons: pa.Array, header: Header | None) -> pa.Array:
    """For each reason, the end of a record that has it as a further field."""
    if header:
        quoted = pc.replace_substring(defuse_formulas(reasons), '"', '""').to_pylist()
        endings = [f'{header.separator}"{reason}"\n' for reason in quoted]
    else:
        endings = [f',"{REASON_COLUMN}":{json.dumps(reason)}}}\n' for reason in reasons.to_pylist()]
    return pa.array(endings, pa.large_binary())
