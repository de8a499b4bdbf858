"""The unit that every reader makes: many records, column by column."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
import pyarrow as pa


class Origin(Protocol):
    """What a batch was read from. It is consulted only about records that go unused."""

    def places(self, positions: np.ndarray) -> list[str]:
        """Where these records are, such as `clicks.csv line 7`."""

    def texts(self, positions: np.ndarray) -> list[str]:
        """The records as they came."""


@dataclass(frozen=True)
class Batch:
    fields: pa.RecordBatch
    """The columns that the config reads, under the config's names for them, in any Arrow type."""
    origin: Origin
    positions: np.ndarray
    """For each row of `fields`, which record of the origin it is."""
    malformed: Mapping[str, np.ndarray] = field(default_factory=dict)
    """By reason, the positions of the records that could not be split into fields."""
    arrivals: np.ndarray | None = None
    """On a live stream, when each row arrived, in microseconds since 1970."""

    @property
    def read(self) -> int:
        return len(self.positions) + sum(map(len, self.malformed.values()))


@dataclass(frozen=True)
class Rows:
    """The origin of records that were never text."""

    name: str
    rows: pa.Table | Sequence[Any]
    first: int = 1

    def places(self, positions: np.ndarray) -> list[str]:
        return [f"{self.name} row {self.first + position}" for position in positions]

    def texts(self, positions: np.ndarray) -> list[str]:
        if isinstance(self.rows, pa.Table):
            chosen = pa.table(
                list(map(_printable, self.rows.take(positions))), self.rows.column_names
            )
            return [json.dumps(row, default=str) for row in chosen.to_pylist()]
        return [json.dumps(self.rows[at], default=str, skipkeys=True) for at in positions]


def _printable(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Arrow's times reach years that Python's cannot."""
    dated = pa.types.is_timestamp(column.type) or pa.types.is_date(column.type)
    return column.cast(pa.string()) if dated else column
