"""What a live stream does at its limits, on one machine and on a cluster.

A scan refuses its input there. A stream must go on, or one bad source could stop it.
"""

import logging
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..monitors.counts.coded import codes, constant, row_keys, run_starts
from ..monitors.counts.table import Counts, detached, merge, total
from ..monitors.ledger import Ledger
from .records.interpret import LATE, Records

log = logging.getLogger("sourcesieve.watch")

CROWDED_OUT, OTHER = "over the memory limit", "(other)"
MAX_SEGMENTS, MAX_LONE_SEGMENTS = 10_000, 100  # in one window; each costs a judgement and a file
MAX_QUOTA_BYTES = 512 << 20  # a quarter of what Flink can hand a worker for one key
MAX_ROWS_HELD = 12_000_000  # about 0.5 GB of counts, which a worker then hands on
SLICE_BYTES = 4_096  # charged for each slice, which limits the open windows too

_MIN_SOURCE_BYTES = 128  # for each column: the judge makes a histogram of even one record
_LARGE_SHARE, _LARGE_MULTIPLE = 0.1, 10
_SOURCES_WITH_QUOTAS = 1_000
_FREE_BYTES = 2 * SLICE_BYTES  # for each column of a batch, or small bundles would use up a quota


def bytes_by_source(counts: Counts) -> np.ndarray:
    """In the order of the source dictionary. Rows that have the same key share its cost."""
    keys = counts.drop_columns("count")
    sizes = np.full(len(counts), 4.0 * keys.num_columns + 8)
    for name, column in zip(keys.column_names, keys.columns, strict=True):
        if name == "slice" or pa.types.is_string(column.dictionary.type):
            cost = SLICE_BYTES if name == "slice" else _lengths(column.dictionary)
            sharers = np.bincount(codes(column), minlength=len(column.dictionary) + 1)
            sizes += (cost / np.maximum(sharers, 1))[codes(column)]
    held = np.bincount(codes(counts["source"]), sizes, len(counts["source"].dictionary))
    return np.maximum(held, _MIN_SOURCE_BYTES * len(counts["column"].dictionary))


def are_large(held: np.ndarray) -> np.ndarray:
    """Which sources hold over a tenth of all, and ten times the median."""
    median = np.quantile(held, 0.5, method="lower")
    return held > max(_LARGE_SHARE * held.sum(), _LARGE_MULTIPLE * median)


def crowd_out(records: Records, which: pa.BooleanArray) -> Records:
    """Refuse the records of some sources, given as a mask over their dictionary."""
    refused = which.take(records.source.indices).fill_null(False)
    return records.refuse(CROWDED_OUT, refused.to_numpy(zero_copy_only=False))


def taken_back(records: int, reason: str, example: str) -> Ledger:
    """The correction for records that were counted as used, and are in no verdict after all."""
    late, rejected = (records, {}) if reason == LATE else (0, {reason: records})
    return Ledger(used=-records, late=late, rejected=rejected, examples={reason: example})


class Quota:
    """The counts that the largest sources have had a worker send on, within one window."""

    def __init__(self) -> None:
        self._sent: Counter[str] = Counter()

    def admit(self, records: Records) -> Records:
        spent = [name for name, size in self._sent.items() if size > MAX_QUOTA_BYTES]
        return crowd_out(records, pc.is_in(records.source.dictionary, pa.array(spent, pa.string())))

    def charge(self, counts: Counts) -> None:
        sizes = bytes_by_source(counts) - _FREE_BYTES
        top = np.flatnonzero(sizes > 0)
        names = counts["source"].dictionary.take(top).to_pylist()
        sent = self._sent + Counter(dict(zip(names, sizes[top].tolist(), strict=True)))
        self._sent = Counter(dict(sent.most_common(_SOURCES_WITH_QUOTAS)))  # other threads read it


def trimmed(counts: Counts, max_bytes: int, max_source_bytes: int) -> Counts:
    """The counts that fit: large sources go first, and then those with the fewest records."""
    held, source = bytes_by_source(counts), codes(counts["source"])
    records = np.bincount(source, counts["count"].to_numpy(), len(held))
    order = np.lexsort((-records, np.where(held > _LARGE_SHARE * max_source_bytes, held, 0)))
    kept = held <= max_source_bytes
    kept[order] &= np.cumsum(held[order]) <= max_bytes
    if kept.all():
        return counts
    log.warning(f"The records of {np.count_nonzero(~kept):,} sources are {CROWDED_OUT}")
    return detached(counts.filter(kept[source]))


def count_sources(counts: Counts, key: pa.DictionaryArray) -> np.ndarray:
    """How many sources have each value in the dictionary of `key`, a column for these rows."""
    pairs, _ = row_keys([key, counts["source"]], len(counts))
    order = np.argsort(pairs)
    return np.bincount(codes(key)[order[run_starts(pairs[order])]], minlength=len(key.dictionary))


def segments_to_judge(names: pa.Array, sources: np.ndarray) -> pa.Array:
    """Of a window's segments. A source can make them up without end, but is then alone in them."""
    kept = (sources > 1) | (np.count_nonzero(sources == 1) <= MAX_LONE_SEGMENTS)
    kept[np.lexsort((pc.rank(names).to_numpy(), -sources))[MAX_SEGMENTS:]] = False
    return names.filter(kept)


def pool_segments(counts: Counts, judged: pa.Array) -> Counts:
    """A total in which the records of all other segments are only counted, as one source's.

    Judging their sources together could flag one for differing from another segment.
    """
    segment = counts["segment"]
    kept = pc.is_in(segment.dictionary, judged).to_numpy(zero_copy_only=False)[codes(segment)]
    if kept.all():
        return counts
    rest = counts.filter(~kept)
    for at, field in enumerate(rest.schema):
        if field.name not in ("column", "count"):
            value = OTHER if field.name in ("segment", "source") else None
            rest = rest.set_column(at, field, constant(value, field.type.value_type, len(rest)))
    return merge([counts.filter(kept), total(rest)])


def _lengths(texts: pa.Array) -> np.ndarray:
    """With a 0 at the end for null, as `codes` numbers it."""
    return np.append(pc.binary_length(texts), 0)
