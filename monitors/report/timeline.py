"""The geometry of charts over windows. Across is in slots, one a window, and up is in percent."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ...estimators.batches import Floats
from ..config import Config
from ..results import Summary
from ..windows import Window
from .measure import Measure
from .tracks import Track

GAP_SLOTS = 48  # shared by all gaps, so that a stray year does not crush the rest


@dataclass(frozen=True)
class Gap:
    """Time without results."""

    place: int
    slots: int
    period: Window


@dataclass(frozen=True)
class Axis:
    places: dict[Window, int]
    gaps: list[Gap]

    @classmethod
    def of(cls, windows: Sequence[Window], config: Config) -> "Axis":
        step = config.step or 1
        missing = [(after.start - before.start) // step - 1 for before, after in pairwise(windows)]
        widest = max(GAP_SLOTS // (sum(count > 0 for count in missing) or 1), 1)
        places, gaps = {windows[0]: 0}, []
        for (before, after), count in zip(pairwise(windows), missing, strict=True):
            slots = min(max(count, 0), widest)
            if slots:
                period = Window(before.start + step, after.start)
                gaps.append(Gap(places[before] + 1, slots, period))
            places[after] = places[before] + slots + 1
        return cls(places, gaps)

    @property
    def slots(self) -> int:
        return max(self.places.values()) + 1

    def spread(self, figures: Floats) -> Floats:
        """[slots, lines] from [windows, lines], with NaN in the gaps."""
        spread = np.full((self.slots, figures.shape[1]), np.nan)
        spread[list(self.places.values())] = figures
        return spread


@dataclass(frozen=True)
class Plot:
    """Paths in one frame, by their class in the style sheet, and the figures at its ends."""

    paths: dict[str, str]
    low: float
    high: float


def trend(measure: Measure, summaries: Sequence[Summary], axis: Axis) -> Plot | None:
    """A measure as reported and as genuine, over the windows that have it."""
    unknown = np.nan, np.nan
    found = [next(filter(None, map(measure.read, s.profiles)), unknown) for s in summaries]
    return compared(np.array(found), axis, from_zero=measure.cell is not None)


def compared(figures: Floats, axis: Axis, from_zero: bool = False) -> Plot | None:
    """From [windows, 2]: reported and genuine. None unless several windows have them."""
    figures = axis.spread(figures)
    if np.isfinite(figures[:, 0]).sum() < 2:
        return None
    low, high = 0 if from_zero else np.nanmin(figures), np.nanmax(figures)
    reported, genuine = _depths(figures, low, high).T
    return Plot({"line reported": _line(reported), "line genuine": _line(genuine)}, low, high)


def against_range(track: Track, axis: Axis) -> Plot:
    """A source's figure over the band that was expected of it, with a dot where it left that."""
    figures = axis.spread(track.figures)
    finite = figures[np.isfinite(figures)]
    low, high = finite.min(), finite.max()
    value, bottom, top = _depths(figures, low, high).T
    band = "".join(
        f"M{at} {top[at]:.0f}h1V{bottom[at] + 1:.0f}h-1z"
        for at in np.flatnonzero(np.isfinite(top + bottom))
    )
    outside = (axis.places[w] for w, off in zip(axis.places, track.outside, strict=True) if off)
    dots = "".join(f"M{at}.5 {value[at]:.0f}h0" for at in outside)
    return Plot({"area band": band, "line own": _line(value), "line marks": dots}, low, high)


def _depths(figures: Floats, low: float, high: float) -> Floats:
    """From the top of the frame. A figure that never changes runs along the middle."""
    if low == high:
        return np.where(np.isnan(figures), np.nan, 50 if low else 100)
    return (100 * (high - figures) / (high - low)).clip(0, 100)


def _line(depths: Floats) -> str:
    """Broken wherever a slot has no figure. A lone figure is a dot."""
    known = np.flatnonzero(np.isfinite(depths))
    starts = np.diff(known, prepend=-2) > 1
    return "".join(
        f"M{at}.5 {depth:.0f}h0" if start else f"L{at}.5 {depth:.0f}"
        for at, depth, start in zip(known.tolist(), depths[known].tolist(), starts, strict=True)
    )
