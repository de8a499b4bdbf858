"""What a live stream does under overload, on one machine and on a cluster.

A scan refuses its input there. A stream must go on, or one bad source could stop it. So the
sources that cause the load give way first, and then those of which least is known.
"""

import logging
import math
from collections import Counter
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..monitors.config import Config
from ..monitors.counts.coded import codes, constant, recode, row_keys, run_starts
from ..monitors.counts.table import Counts, detached, merge, total
from ..monitors.ledger import Ledger
from .records.interpret import LATE, Records

log = logging.getLogger("sourcesieve.watch")

CROWDED_OUT, LONE, OTHER = "over the memory limit", "alone in a flood of windows", "(other)"
MAX_SEGMENTS, MAX_LONE_SEGMENTS = 10_000, 100  # in one window; each costs a judgement and a file
MAX_LONE_WINDOWS = 1_000  # that close at once; judging them takes seconds
MAX_QUOTA_BYTES = 512 << 20  # a quarter of what Flink can hand a worker for one key
MAX_ROWS_HELD = 12_000_000  # about 0.5 GB of counts, which a worker then hands on
SLICE_BYTES = 4_096  # charged for each slice, which limits the open windows too

_MIN_SOURCE_BYTES = 128  # for each column: the judge makes a histogram of even one record
_TIGHT, _NEARLY_FULL = 1 / 4, 3 / 4  # of a limit
_LARGE_SHARE, _LARGE_MULTIPLE = 0.1, 10
_SOURCES_WITH_QUOTAS = 1_000
_FREE_BYTES = 2 * SLICE_BYTES  # for each table of counts, or small bundles would use up a quota


@dataclass(frozen=True)
class Gate:
    """Whose further records are taken."""

    refused: pa.Array | None = None
    only: pa.Array | None = None

    def admit(self, records: Records) -> Records:
        for names, are_welcome in ((self.refused, False), (self.only, True)):
            if names is not None:
                unwelcome = pc.not_equal(pc.is_in(records.source.dictionary, names), are_welcome)
                rows = unwelcome.take(records.source.indices).fill_null(False)
                records = records.refuse(CROWDED_OUT, rows.to_numpy(zero_copy_only=False))
        return records


@dataclass(frozen=True)
class Limit:
    """The bytes of counts that all sources may hold together, and that one may hold.

    Where records are still to be counted, `gate` refuses them. It starts early, since what is held
    stays. Where they have been counted, `trim` drops just enough.
    """

    together: float = math.inf
    each: float = math.inf

    def gate(self, names: pa.Array, held: np.ndarray, known: pa.Array | None = None) -> Gate:
        """Near the limit, refuse the large sources; then those that are not known; at last, all."""
        refused = held > self.each
        if held.sum() > _TIGHT * self.together:
            refused |= self._are_large(held)
        others = held[~refused].sum()  # one that overshot must not crowd out the rest
        if others > self.together:
            refused[:] = True
        return Gate(
            names.filter(refused) if refused.any() else None,
            (known or names) if others > _NEARLY_FULL * self.together else None,
        )

    def trim(self, counts: Counts) -> Counts:
        """The counts that fit: large sources go first, and then those with the fewest records."""
        held, source = bytes_by_source(counts), codes(counts["source"])
        kept = held <= self.each
        if held[kept].sum() > self.together:
            records = np.bincount(source, counts["count"].to_numpy(), len(held))
            order = np.lexsort((-records, held * self._are_large(held)))
            kept[order] &= np.cumsum((held * kept)[order]) <= self.together
        if kept.all():
            return counts
        log.warning(f"The records of {np.count_nonzero(~kept):,} sources are {CROWDED_OUT}")
        return detached(counts.filter(kept[source]))

    def _are_large(self, held: np.ndarray) -> np.ndarray:
        """Which sources hold over a tenth of the room that one may fill, and ten medians."""
        room, median = (
            min(self.each, _TIGHT * self.together),
            np.quantile(held, 0.5, method="lower"),
        )
        return held > max(_LARGE_SHARE * room, _LARGE_MULTIPLE * median)


class Quota:
    """The counts that the largest sources have had a worker send on, within one window."""

    def __init__(self) -> None:
        self._sent: Counter[str] = Counter()

    def admit(self, records: Records) -> Records:
        sent = self._sent
        names, held = pa.array(list(sent), pa.string()), np.array(list(sent.values()))
        return Limit(each=MAX_QUOTA_BYTES).gate(names, held).admit(records)

    def charge(self, counts: Counts) -> None:
        sizes = bytes_by_source(counts) - _FREE_BYTES
        top = np.flatnonzero(sizes > 0)
        names = counts["source"].dictionary.take(top).to_pylist()
        sent = self._sent + Counter(dict(zip(names, sizes[top].tolist(), strict=True)))
        self._sent = Counter(dict(sent.most_common(_SOURCES_WITH_QUOTAS)))  # other threads read it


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


def taken_back(records: int, reason: str, example: str) -> Ledger:
    """The correction for records that were counted as used, and are in no verdict after all."""
    late, rejected = (records, {}) if reason == LATE else (0, {reason: records})
    return Ledger(used=-records, late=late, rejected=rejected, examples={reason: example})


def count_sources(counts: Counts, key: pa.DictionaryArray) -> np.ndarray:
    """How many sources have each value in the dictionary of `key`, a column for these rows."""
    pairs, _ = row_keys([key, counts["source"]], len(counts))
    order = np.argsort(pairs)
    return np.bincount(codes(key)[order[run_starts(pairs[order])]], minlength=len(key.dictionary))


def are_lone_slices(counts: Counts, config: Config) -> np.ndarray:
    """For the dictionary of `slice`: whether all windows over a slice have only one source."""
    stretch = recode(counts["slice"], lambda starts: pa.array(starts.to_numpy() // config.length))
    shared = stretch.dictionary.to_numpy()[count_sources(counts, stretch) > 1]
    if config.step < config.length:  # a sliding window lies in two stretches
        shared = np.concatenate([shared - 1, shared, shared + 1])
    return ~np.isin(counts["slice"].dictionary.to_numpy() // config.length, shared)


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
