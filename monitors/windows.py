"""A stretch of event time."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


@dataclass(frozen=True, order=True)
class Window:
    """From `start` up to but not including `end`, in seconds since 1970 UTC."""

    start: int
    end: int

    @property
    def name(self) -> str:
        """A name for paths and URLs."""
        return f"{self.start}_{self.end}"

    @classmethod
    def named(cls, name: str) -> "Window":
        start, end = name.split("_")
        return cls(int(start), int(end))

    @property
    def bounds(self) -> dict[str, str | None]:
        """As CSV and JSON give them."""
        start, end = (None, None) if self == ALL_TIME else (iso(self.start), iso(self.end))
        return {"window_start": start, "window_end": end}

    def __str__(self) -> str:
        return "all records" if self == ALL_TIME else f"{iso(self.start)} to {iso(self.end)}"


ALL_TIME = Window(0, 0)
"""The one window of a job that has no time column."""


def iso(seconds: int) -> str:
    """A time in ISO 8601.

    >>> iso(86_400)
    '1970-01-02T00:00:00Z'
    """
    return (_EPOCH + timedelta(seconds=seconds)).strftime("%Y-%m-%dT%H:%M:%SZ")
