"""Counting an input file into the store, where nothing adds it up until it is in the index."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow.compute as pc

from ...monitors.config import Config
from ...monitors.counts.coded import codes
from ...monitors.counts.table import Counts, RunningTotal, split
from ...monitors.ledger import Ledger, add_ledgers
from ...monitors.store.count_files import pack_counts, records_in_table
from ...monitors.store.store import Store, digest
from ..io.batch import Batch
from ..io.files import Piece, map_batches
from ..io.hashes import row_hashes
from ..limits import MAX_ROWS_HELD, count_sources
from ..records.count import Counted, check_groups, count_records
from ..records.interpret import LATE, interpret
from ..windows import slice_of
from .activity import activity_of, sample_times
from .index import COUNTS, INPUT, Part, Size, identify, settings_digest

_OPENING_RECORDS = 100


@dataclass
class Reading:
    """What a piece of a file left in the store."""

    piece: Piece
    number: int = 0
    opening: str = ""
    ledger: Ledger = field(default_factory=Ledger)
    samples: list[np.ndarray] = field(default_factory=list)
    sizes: list[tuple[int, Size]] = field(default_factory=list)
    counts: list[str] = field(default_factory=list)
    dead_letters: list[str] = field(default_factory=list)


def read_piece(piece: Piece, store: Store, key: int) -> Reading:
    config, reading, held = store.config, Reading(piece), RunningTotal()

    def count(record_batch: Batch) -> tuple[Counted, str, np.ndarray]:
        records = interpret(record_batch, config)
        opening = opening_of(row_hashes(record_batch.fields[:_OPENING_RECORDS]))
        used = records.source.filter(records.used), records.times[records.used]
        return count_records(records, config), opening, sample_times(*used, key)

    for counted, opening, sample in map_batches(count, [piece], config):
        reading.opening = reading.opening or opening
        reading.ledger = add_ledgers([reading.ledger, counted.ledger])
        reading.samples.append(sample)
        if len(counted.dead_letters):
            reading.dead_letters.append(store.write_dead_letters(counted.dead_letters))
        for table in counted.counts:
            held.add(table)
            if len(held.tables) == 1:  # the first or just merged, so a refusal comes early
                check_groups(held.total(), config)
        if held.rows > MAX_ROWS_HELD and len(held.total()) > MAX_ROWS_HELD // 2:
            write_counts(held.total(), {0: reading}, store)
            held = RunningTotal()
    if held.rows:
        check_groups(held.total(), config)
        write_counts(held.total(), {0: reading}, store)
    return reading


def as_part(readings: Sequence[Reading], config: Config) -> Part:
    """From the pieces of one file, in order."""
    slices: dict[int, Size] = {}
    for time_slice, size in (entry for reading in readings for entry in reading.sizes):
        sources, records = slices.get(time_slice, (0, 0))
        slices[time_slice] = Size(max(sources, size.sources), records + size.records)
    return Part(
        *identify(readings[0].piece.file),
        settings=settings_digest(config),
        opening=readings[0].opening,
        activity=activity_of([sample for reading in readings for sample in reading.samples]),
        ledger=add_ledgers(reading.ledger for reading in readings),
        slices=dict(sorted(slices.items())),
        counts=tuple(name for reading in readings for name in reading.counts),
        number=readings[0].number,
        dead_letters=tuple(name for reading in readings for name in reading.dead_letters),
    )


def with_late(part: Part, slices: Collection[int], pieces: Iterable[Piece], store: Store) -> Part:
    """The part with these slices' records late. Its file is read again, for their dead letters."""
    config, names, ledgers = store.config, [], [part.ledger]
    known = part.ledger.failing

    def refuse(record_batch: Batch) -> Counted:
        records = interpret(record_batch, config)
        late = np.isin(slice_of(records.times, config), list(slices))
        return count_records(records.refuse(LATE, late), config)

    for counted in map_batches(refuse, pieces, config):
        if counted.ledger.late:
            dead_letters = counted.dead_letters.filter(pc.field("reason") == LATE)
            names.append(store.write_dead_letters(dead_letters))
            failing = {n: c for n, c in counted.ledger.failing.items() if n not in known}
            ledgers.append(Ledger(examples={LATE: counted.ledger.examples[LATE]}, failing=failing))
    late = sum(part.slices[time_slice].records for time_slice in slices)
    ledger = add_ledgers([*ledgers, Ledger(used=-late, late=late)])
    return replace(part.without(slices), ledger=ledger, dead_letters=(*part.dead_letters, *names))


def opening_of(hashes: np.ndarray) -> str:
    """From the `row_hashes` of a file's first record batch."""
    return digest(hashes[:_OPENING_RECORDS].tobytes()) if len(hashes) else ""


def write_counts(counts: Counts, readings: Mapping[int, Reading], store: Store) -> None:
    """Store totalled counts, and note them in the readings, which are given by their number."""
    slices = [(time_slice, table) for (time_slice,), table in split(counts, ["slice"])]
    packed = pack_counts(slices)
    store.folder.write(name := f"{COUNTS}/{digest(packed)}.zip", packed)
    for time_slice, table in slices:
        for number, size in _sizes(table, store.config):
            readings[number].sizes.append((time_slice, size))
    for reading in readings.values():
        reading.counts.append(name)


def _sizes(counts: Counts, config: Config) -> Iterator[tuple[int, Size]]:
    """Of each input in the counts of a slice."""
    if INPUT not in counts.column_names:
        yield 0, Size(len(counts["source"].dictionary), records_in_table(counts, config))
        return
    inputs = counts[INPUT]
    records = np.bincount(codes(inputs), counts["count"].to_numpy()) // len(config.values)
    sizes = map(Size, count_sources(counts, inputs).tolist(), records.astype(int).tolist())
    yield from zip(inputs.dictionary.to_pylist(), sizes, strict=True)
