"""The one rule for records that come too late, or claim to come from the future."""

from typing import TypeVar

import numpy as np

from ...monitors.config import Config
from .times import SECOND

_MAX_CLOCK_ERROR = 3_600  # seconds by which an honest sender's clock may run ahead

Times = TypeVar("Times", int, np.ndarray)


def first_window_end(times: Times, config: Config) -> Times:
    """In seconds, the end of the first window to close over each time in microseconds."""
    window = config.window or 0
    step = config.every or window
    return (times // SECOND - window) // step * step + step + window


def last_window_end(times: Times, config: Config) -> Times:
    """The same for the last window."""
    window = config.window or 0
    step = config.every or window
    return times // SECOND // step * step + window


def next_closing(now: int, config: Config) -> int:
    """The first second after `now` at which a window closes."""
    lateness = config.live.lateness
    return first_window_end((now - lateness) * SECOND, config) + lateness


def untimely(
    times: np.ndarray, arrivals: np.ndarray, config: Config
) -> tuple[np.ndarray, np.ndarray]:
    """Which records arrived after a window of theirs had closed, and which before they happened."""
    now = arrivals // SECOND
    late = first_window_end(times, config) + config.live.lateness <= now
    return late, times // SECOND > now + max(_MAX_CLOCK_ERROR, config.live.lateness)
