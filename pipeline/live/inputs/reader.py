"""What `watch` asks of Kafka, a folder or standard input."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...io.batch import Batch

WAIT_SECONDS = 0.2  # the longest that a read waits for records
MAX_RECORD_BYTES = 1 << 20  # Kafka's default limit on a message


@dataclass(frozen=True)
class Delivery:
    record_batch: Batch
    size: int
    """About how many bytes it holds."""
    partitions: np.ndarray | None = None
    """Each row's partition. Without it, all are in partition 0."""
    timestamps: np.ndarray | None = None
    """Each row's message timestamp in microseconds. Without it, or if 0, its own time serves."""
    ceilings: np.ndarray | None = None
    """For each row, the time in seconds at which the next file begins that waits to be read."""


class Reader:
    """The defaults are those of an input with one partition."""

    partitions: Collection[int] = (0,)
    behind = False
    """Whether more records can be read at once."""
    ended = False
    """Whether nothing more can ever come."""
    in_order = True
    """Whether a record that comes after most sources have passed its window is a straggler."""

    @property
    def position(self) -> dict[str, Any]:
        """JSON from which a new reader goes on just after the last delivery."""
        return {}

    @property
    def backlog(self) -> int | None:
        """How many records wait to be read, if that is known."""
        return None

    def read(self) -> list[Delivery]:
        raise NotImplementedError

    def drained(self, since: float) -> Collection[int]:
        """The partitions with nothing left to read, and in reach ever since a monotonic time."""
        return () if self.behind else self.partitions

    def hold_back(self, partitions: Collection[int]) -> None:
        """Leave just these partitions unread for now."""

    def sync(self) -> None:
        """Make durable all that `position` refers to."""

    def acknowledge(self) -> None:
        """`position` has been saved."""

    def close(self) -> None:
        """Let go of connections and files."""
