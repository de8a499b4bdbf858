"""What the live driver asks of Kafka, a folder or standard input."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from ...readers.batch import Batch
from ..clock import NO_CEILING

WAIT_SECONDS = 0.2  # the longest that a read waits for records


@dataclass(frozen=True)
class Delivery:
    batch: Batch
    partitions: np.ndarray | None = None
    """Each row's partition. Without it, all are in partition 0."""
    stamps: np.ndarray | None = None
    """Each row's message timestamp in microseconds. Without it, the record's own time serves."""
    ceiling: int = NO_CEILING
    """The time, in seconds, at which other files that wait to be read begin."""


class Reader(Protocol):
    @property
    def position(self) -> dict[str, Any]:
        """JSON from which a new reader goes on just after the last delivery."""

    @property
    def partitions(self) -> Collection[int]: ...

    @property
    def backlog(self) -> int | None:
        """How many records wait to be read, if that is known."""

    @property
    def ended(self) -> bool:
        """Whether nothing more can ever come."""

    def read(self) -> list[Delivery]: ...

    def drained(self, since: float) -> Collection[int]:
        """The partitions with nothing left to read, and in reach ever since a monotonic time."""

    def hold_back(self, partitions: Collection[int]) -> None:
        """Leave just these partitions unread for now."""

    def close(self) -> None: ...
