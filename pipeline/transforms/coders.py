"""How Beam encodes our large elements.

It measures many elements for its metrics, and by default it pickles them to do so.
"""

import pickle

import apache_beam as beam

from ...monitors.counts.table import RunningTotal
from ..io.batch import Batch
from .pieces import from_pieces, to_pieces


class BatchCoder(beam.coders.Coder):
    """Compressed, because a runner copies the bytes of a waiting batch several times."""

    def encode(self, value: Batch) -> bytes:
        return pickle.dumps(list(to_pieces(value)))

    def decode(self, encoded: bytes) -> Batch:
        return next(from_pieces(pickle.loads(encoded)))

    def estimate_size(self, value: Batch) -> int:
        return value.fields.get_total_buffer_size()


class TablesCoder(beam.coders.Coder):
    def encode(self, value: RunningTotal) -> bytes:
        return pickle.dumps(value, pickle.HIGHEST_PROTOCOL)

    def decode(self, encoded: bytes) -> RunningTotal:
        return pickle.loads(encoded)

    def estimate_size(self, value: RunningTotal) -> int:
        return sum(table.get_total_buffer_size() for table in value.tables)
