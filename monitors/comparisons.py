"""The histograms that compare sources, as further columns of a count table."""

from collections.abc import Iterator
from enum import Enum

import numpy as np
import pyarrow as pa

from .coded import constant, encode
from .counts import Counts
from .tally import Ints

KEYS = ["column", "source", "label", "number", "dropped"]  # of every table for the judge
UNITS = 16  # expected counts and logarithms are fractions, so they travel in sixteenths


class Comparison(Enum):
    ADJUSTED = "adjusted"
    AGREEMENT = "agreement"
    EXPECTED_AGREEMENT = "expected agreement"
    RANK = "rank"
    POPULAR = "popular"
    REPEATS = "repeats"
    LOCKSTEP = "lockstep"
    LOG_EVIDENCE = "log evidence"

    def column(self, name: str) -> str:
        """The column that holds this comparison of a value column. No header can be named so."""
        return f"\0{self.value}\0{name}"

    def table(
        self, name: str, sources: pa.Array, histograms: np.ndarray, labels: pa.Array | None = None
    ) -> Counts:
        """[sources, cells] counts as a count table. A cell without a label is a `number`."""
        source, cell = (index.astype(np.int32) for index in np.nonzero(histograms))
        cells = histograms.shape[1]
        numbers = pa.nulls(cells, pa.float64()) if labels else np.arange(cells, dtype=float)
        columns = {
            "column": constant(self.column(name), pa.string(), len(cell)),
            "source": pa.DictionaryArray.from_arrays(source, sources),
            "label": encode(labels or pa.nulls(cells, pa.string())).take(cell),
            "number": encode(numbers).take(cell),
            "dropped": constant(None, pa.int8(), len(cell)),
            "count": histograms[source, cell].astype(np.int64),
        }
        return pa.record_batch(columns)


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


def shards_of(hashes: np.ndarray, shards: int) -> Ints:
    return (hashes % np.uint64(shards)).astype(np.int64)


def groups(shard: Ints) -> Iterator[tuple[int, Ints]]:
    """Each shard that occurs, and its rows in order."""
    order, sizes = np.argsort(shard.astype(np.uint16), kind="stable"), np.bincount(shard)
    for number, rows in enumerate(np.split(order, np.cumsum(sizes)[:-1])):
        if len(rows):
            yield number, rows


def _scramble(x: np.ndarray) -> np.ndarray:
    """SplitMix64's finaliser."""
    x = (x ^ x >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ x >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return x ^ x >> np.uint64(31)
