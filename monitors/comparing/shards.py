"""Cutting count tables by a hash of one of their keys."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from ...estimators.batches import Indices
from ..counting.coded import codes
from ..counting.counts import Counts, detached
from ..counting.tally import groups

_BLOCK_BYTES = 2**18  # of text hashed at a time, since each byte takes 32 meanwhile


def cut(
    counts: Counts, key: str, name: str, shards: int
) -> Iterator[tuple[tuple[str, int], Counts]]:
    """`(name, number)` and the rows of each shard, as a table that stands alone."""
    shard_of = np.append(shards_of(text_hashes(counts[key].dictionary), shards), 0)  # 0 for null
    for number, rows in groups(shard_of[codes(counts[key])]):
        yield (name, number), detached(counts.take(rows))


def shards_of(hashes: np.ndarray, shards: int) -> Indices:
    return (hashes % np.uint64(shards)).astype(np.int64)


def text_hashes(texts: pa.Array) -> np.ndarray:
    """A 64-bit hash of each text, the same on every machine. It is not cryptographic."""
    texts = texts.cast(pa.large_binary())
    _, offsets, data = texts.buffers()
    ends = np.frombuffer(offsets, np.int64)[texts.offset :][: len(texts) + 1]
    if ends[-1] - ends[0] > _BLOCK_BYTES and (half := len(texts) // 2):
        return np.append(text_hashes(texts[:half]), text_hashes(texts[half:]))
    lengths = np.diff(ends)
    letters = np.frombuffer(data or b"", np.uint8)[ends[0] : ends[-1]]
    ends = ends - ends[0]
    place = np.arange(len(letters)) - np.repeat(ends[:-1], lengths)
    factors = _scramble(np.arange(1, lengths.max(initial=0) + 1, dtype=np.uint64))
    sums = np.append(np.uint64(0), np.cumsum(factors[place] * letters))
    return _scramble(np.diff(sums[ends]) + lengths.astype(np.uint64))


def _scramble(x: np.ndarray) -> np.ndarray:
    """SplitMix64's finaliser."""
    x = (x ^ x >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ x >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return x ^ x >> np.uint64(31)
