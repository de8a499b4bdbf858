"""The histograms that compare sources, as further columns of a count table."""

from collections.abc import Iterator
from enum import Enum

import numpy as np
import pyarrow as pa

from ...estimators.batches import Floats
from ..counting.coded import constant, encode
from ..counting.counts import Counts
from ..counting.tally import Ints

KEYS = ["column", "source", "label", "number", "dropped"]  # of every table for the judge
UNITS = 16  # expected counts and logarithms are fractions, so they travel in sixteenths


class Comparison(Enum):
    ADJUSTED = "adjusted"
    AGREEMENT = "agreement"
    EXPECTED_AGREEMENT = "expected agreement"
    HABIT = "habit"
    EXPECTED_HABIT = "expected habit"
    RANK = "rank"
    POPULAR = "popular"
    REPEATS = "repeats"
    LOCKSTEP = "lockstep"
    PARTNERS = "partners"
    LOG_EVIDENCE = "log evidence"

    def column(self, name: str) -> str:
        """The column that holds this comparison of a value column. No header can be named so."""
        return f"\0{self.value}\0{name}"

    def table(
        self, name: str, sources: pa.Array, histograms: np.ndarray, labels: pa.Array | None = None
    ) -> Counts:
        """[sources, cells] counts as a count table. A cell without a label is a `number`."""
        source, cell = np.nonzero(histograms)
        cells = labels or pa.array(np.arange(histograms.shape[1], dtype=float))
        return self.rows(name, sources, source, encode(cells).take(cell), histograms[source, cell])

    def rows(
        self, name: str, sources: pa.Array, source: Ints, cell: pa.Array, count: np.ndarray
    ) -> Counts:
        """A count table from its rows. `cell` is dictionary-encoded labels or numbers."""
        is_label = pa.types.is_string(cell.type.value_type)
        columns = {
            "column": constant(self.column(name), pa.string(), len(cell)),
            "source": pa.DictionaryArray.from_arrays(source.astype(np.int32), sources),
            "label": cell if is_label else constant(None, pa.string(), len(cell)),
            "number": constant(None, pa.float64(), len(cell)) if is_label else cell,
            "dropped": constant(None, pa.int8(), len(cell)),
            "count": count.astype(np.int64),
        }
        return pa.record_batch(columns)


EXPECTED = {
    Comparison.AGREEMENT: Comparison.EXPECTED_AGREEMENT,
    Comparison.HABIT: Comparison.EXPECTED_HABIT,
}


def text_hashes(texts: pa.Array) -> np.ndarray:
    """A 64-bit hash of each text, the same on every machine. It is not cryptographic."""
    texts = texts.cast(pa.large_binary())
    _, offsets, data = texts.buffers()
    ends = np.frombuffer(offsets, np.int64)[texts.offset :][: len(texts) + 1]
    lengths = np.diff(ends)
    letters = np.frombuffer(data or b"", np.uint8)[ends[0] : ends[-1]]
    ends = ends - ends[0]
    place = np.arange(len(letters)) - np.repeat(ends[:-1], lengths)
    factors = _scramble(np.arange(1, lengths.max(initial=0) + 1, dtype=np.uint64))
    sums = np.append(np.uint64(0), np.cumsum(factors[place] * letters))
    return _scramble(np.diff(sums[ends]) + lengths.astype(np.uint64))


def hash_numbers(hashes: np.ndarray) -> Floats:
    """The part of each hash that a count table's `number` holds exactly."""
    return (hashes >> np.uint64(11)).astype(float)


def shards_of(hashes: np.ndarray, shards: int) -> Ints:
    return (hashes % np.uint64(shards)).astype(np.int64)


def groups(shard: Ints) -> Iterator[tuple[int, Ints]]:
    """Each number that occurs, and its rows in order."""
    sizes = np.bincount(shard)
    order = np.argsort(shard.astype(np.min_scalar_type(len(sizes))), kind="stable")  # a radix sort
    for number, rows in enumerate(np.split(order, np.cumsum(sizes)[:-1])):
        if len(rows):
            yield number, rows


def _scramble(x: np.ndarray) -> np.ndarray:
    """SplitMix64's finaliser."""
    x = (x ^ x >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ x >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return x ^ x >> np.uint64(31)
