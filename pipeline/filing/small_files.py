"""Counting small files together, since each record batch and each stored file has a fixed cost.

Their counts share one file, where the further key `input` tells them apart.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import islice

import numpy as np
import pyarrow as pa

from ...monitors.config import Config
from ...monitors.counts.coded import codes, compact, encode, recode
from ...monitors.counts.table import Counts, merge
from ...monitors.ledger import Ledger
from ...monitors.store import Store
from ..io.blocks import BLOCK_BYTES
from ..io.files import WHOLE, Piece, Unit, read_units
from ..io.hashes import row_hashes
from ..io.together import only, parse_together
from ..records.count import count_records
from ..records.interpret import Records, interpret
from ..records.senders import with_senders
from .activity import sample_times
from .index import INPUT
from .reading import Reading, opening_of, read_piece, write_counts

_SMALL_BYTES = 1 << 20  # a file of this size takes as long to parse as those fixed costs


def read_all(pieces: Iterable[Piece], store: Store, key: int) -> Iterator[Reading]:
    """One `Reading` for each piece."""
    waiting: list[tuple[Piece, Unit]] = []
    size = 0
    for piece in pieces:
        if unit := _only_unit(piece, store.config):
            waiting.append((piece, unit))
            size += unit.size
        else:
            yield read_piece(piece, store, key)
        if size >= BLOCK_BYTES:
            yield from _read_together(waiting, store, key)
            waiting, size = [], 0
    yield from _read_together(waiting, store, key)


def _only_unit(piece: Piece, config: Config) -> Unit | None:
    if piece.span != WHOLE or piece.file.size >= _SMALL_BYTES:
        return None
    with closing(read_units(piece, config)) as units:
        first = list(islice(units, 2))
    return first[0] if len(first) == 1 else None


def _read_together(files: Sequence[tuple[Piece, Unit]], store: Store, key: int) -> list[Reading]:
    """A file with a record that is rejected is read alone, to have dead letters of its own."""
    config = store.config
    tables: list[Counts] = []
    readings: dict[int, Reading] = {}
    units = (unit for _, unit in files if len(files) > 1)
    for record_batch, file_of in parse_together(units, config):
        records, rows = interpret(record_batch, config), len(record_batch.positions)
        if len(spoilt := np.append(file_of[:rows][~records.used], file_of[rows:])):
            sound = ~np.isin(file_of, spoilt)
            record_batch, file_of = only(record_batch, sound), file_of[sound]
            records = interpret(record_batch, config)
        hashes = row_hashes(record_batch.fields)
        for number in np.unique(file_of).tolist():
            own = slice(*np.searchsorted(file_of, [number, number + 1]))
            source = compact(records.source[own])
            sample = sample_times(source, records.times[own], key)
            ledger = with_senders(Ledger(), source, [])
            opening = opening_of(hashes[own])
            readings[number] = Reading(files[number][0], number, opening, ledger, [sample])
        tables += _count_by_file(records, file_of, config)
    if tables:
        write_counts(merge(tables), readings, store)
    for reading in readings.values():
        used = sum(size.records for _, size in reading.sizes)
        reading.ledger = replace(reading.ledger, read=used, used=used)
    return [
        readings.get(at) or read_piece(piece, store, key) for at, (piece, _) in enumerate(files)
    ]


def _count_by_file(records: Records, file_of: np.ndarray, config: Config) -> Iterator[Counts]:
    """Each pair of file and segment passes for a segment, and is taken apart again."""
    segments = records.segment.dictionary
    paired = replace(records, segment=encode(file_of * len(segments) + codes(records.segment)))
    for table in count_records(paired, config).counts:
        at, pairs = table.column_names.index("segment"), table["segment"]
        file, segment = np.divmod(pairs.dictionary.to_numpy(), len(segments))
        table = table.set_column(at, "segment", _with_values(pairs, segments.take(segment)))
        yield table.add_column(at, INPUT, _with_values(pairs, pa.array(file)))


def _with_values(column: pa.DictionaryArray, values: pa.Array) -> pa.DictionaryArray:
    return recode(column, lambda _: values)
