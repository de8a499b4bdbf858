"""The files of kept and quarantined records, in the format that each record came in."""

import json
import uuid
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ...monitors.counting.coded import encode
from ...monitors.errors import ConfigError, SourcesieveError
from ...monitors.text import defuse_formulas
from ..readers.batch import Batch, Rows
from ..readers.blocks import Block, concatenated
from .quarantine import REASON_COLUMN, Split

CONTEXTS = "contexts.csv"


def check_destination(folder: Path) -> None:
    """Nothing is ever overwritten, and so no input is."""
    taken = (
        path for pattern in ("kept*", "quarantined*", CONTEXTS) for path in folder.glob(pattern)
    )
    if first := min(taken, default=None):
        raise ConfigError(f"{first} is already there; remove it, or choose another --out")


class CleanFiles(ExitStack):
    """Files that get their names only when all of them are complete."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.folder = folder
        self.drafts: dict[Path, Path] = {}
        self.pairs: dict[object, tuple[Any, Any]] = {}
        self.push(self._publish)

    def open(self, name: str) -> pa.NativeFile:
        draft = self.drafts[self.folder / name] = self.folder / f".{uuid.uuid4().hex}"
        return self.enter_context(pa.OSFile(str(draft), "wb"))

    def write(self, batch: Batch, split: Split) -> None:
        kept, held = batch.positions[split.kept], batch.positions[split.quarantined]
        if isinstance(batch.origin, Block):
            self._write_text(batch.origin, kept, held, split.reasons)
        elif isinstance(batch.origin, Rows):
            table: pa.Table = batch.origin.rows
            parts = table.take(kept), table.take(held).append_column(REASON_COLUMN, split.reasons)
            if table.schema not in self.pairs:
                sinks = zip(self._open_pair("parquet"), parts, strict=True)
                writers = [self.enter_context(pq.ParquetWriter(s, p.schema)) for s, p in sinks]
                self.pairs[table.schema] = (writers[0], writers[1])
            for writer, part in zip(self.pairs[table.schema], parts, strict=True):
                writer.write_table(part)

    def _write_text(self, block: Block, kept: np.ndarray, held: np.ndarray, why: pa.Array) -> None:
        header = block.header
        if header not in self.pairs:
            suffix = "jsonl" if not header else "tsv" if header.separator == "\t" else "csv"
            self.pairs[header] = pair = self._open_pair(suffix)
            if header:
                pair[0].write(header.text + header.newline)
                pair[1].write(header.text + f"{header.separator}{REASON_COLUMN}\n".encode())
        if header:
            quoted = pc.replace_substring(defuse_formulas(why), '"', '""')
            ending, added = r"[\r\n]+$", _joined(f'{header.separator}"', quoted, '"\n')
        else:
            distinct = encode(why)
            quoted = pa.array(map(json.dumps, distinct.dictionary.to_pylist()), pa.string())
            ending = r"\}\s*$"
            added = _joined(f',"{REASON_COLUMN}":', quoted.take(distinct.indices), "}\n")
        bare = pc.replace_substring_regex(block.records.take(held), ending, "")
        nothing = pa.scalar(b"", pa.large_binary())
        self.pairs[header][0].write(concatenated(block.records.take(kept)))
        self.pairs[header][1].write(concatenated(pc.binary_join_element_wise(bare, added, nothing)))

    def _open_pair(self, suffix: str) -> tuple[pa.NativeFile, pa.NativeFile]:
        number = f"-{len(self.pairs) + 1}" if self.pairs else ""
        return self.open(f"kept{number}.{suffix}"), self.open(f"quarantined{number}.{suffix}")

    def _publish(self, failure: type[BaseException] | None, error: Any, _: Any) -> None:
        for path, draft in self.drafts.items():
            if failure:
                draft.unlink(missing_ok=True)
            else:
                draft.replace(path)
        if isinstance(error, OSError):
            raise SourcesieveError(f"cannot write in {self.folder}: {error}") from None


def _joined(*parts: str | pa.Array) -> pa.Array:
    return pc.binary_join_element_wise(*parts, "").cast(pa.large_binary())
