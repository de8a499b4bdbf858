"""A source's figures over windows, beside the ranges that its own past led one to expect."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...estimators.batches import Floats
from ..results import Summary

_VOLUME = "records"  # among the tracked figures


@dataclass(frozen=True)
class Track:
    """A figure in which a source is compared with its own past."""

    name: str
    figures: Floats
    """[windows, 3]: its value, and the ends of the range that was expected; NaN where unknown."""
    at: int
    """The window that the evidence is about."""

    @property
    def outside(self) -> Floats:
        """For each window, how far the value is above the range or, if negative, below it."""
        value, low, high = self.figures.T
        return np.where(value > high, value - high, np.where(value < low, value - low, 0))

    @property
    def is_outside(self) -> bool:
        return bool(self.outside[self.at])


def tracks_of(
    summary: Summary, read: Sequence[Summary], rows: dict[int, dict[str, Any]], since: int | None
) -> tuple[Track, ...]:
    """Windows may track different figures, so they are matched by name."""
    places = {name: place for place, name in enumerate(summary.tracked)}
    figures = np.full((len(places) + 1, len(read), 3), np.nan)  # the last takes all others
    volume = figures[places.get(_VOLUME, -1)]
    for at, row in rows.items():
        if row.get("tracked"):
            own = [places.get(name, -1) for name in read[at].tracked]
            figures[own, at] = np.array(row["tracked"], float).reshape(-1, 3)
        elif row["status"] == "silent":  # what was last expected of it still holds
            volume[at] = 0, *volume[at - 1, 1:]
    now = next((at for at, other in enumerate(read) if other.window == summary.window), 0)
    first = next((at for at, other in enumerate(read) if other.window.start == since), now)
    tracks = (Track(name, figures[place], now) for name, place in places.items())

    def urgency(track: Track) -> tuple[float, float]:
        """How far it has been outside since the source changed, in widths of the range."""
        _, low, high = track.figures.T
        far = np.abs(track.outside) / np.where(high > low, high - low, 1)
        return -far[first : now + 1].sum(), -far.sum()

    return tuple(sorted((t for t in tracks if np.isfinite(t.figures[:, 0]).any()), key=urgency))
