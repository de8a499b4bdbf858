"""The mean, quantiles and density of a numeric column, from its finest cells."""

import numpy as np

from ...estimators.batches import Floats, Mask
from ...estimators.fitting import fit_density
from ..counting.tally import Tally, Values
from ..results import Amounts

REACHED_BY = 3  # the genuine range is the one that this many sources reach
STRAY_FACTOR = 10  # a number this many widths outside that range is a stray
DENSITY_POINTS = 120
DENSITY_RECORDS = 1_000  # with fewer records, or fewer distinct numbers, bars say all there is
DENSITY_NUMBERS = 24
_PERCENTS = np.linspace(0, 1, 101)


def amounts(values: Values, mass: Floats) -> Amounts | None:
    """The figures for a given mass of each number; None if there is no mass."""
    held = np.flatnonzero(mass)
    if not len(held):
        return None
    mass, low, high = mass[held] / mass.sum(), values.low[held], values.high[held]
    reached = np.cumsum(mass)
    cell = np.minimum(np.searchsorted(reached, _PERCENTS - 1e-12), len(mass) - 1)
    cell[-1] = len(mass) - 1
    beyond = np.clip(reached[cell] - _PERCENTS, 0, mass[cell]) / np.maximum(mass[cell], 1e-300)
    quantiles = high[cell] - (high - low)[cell] * beyond
    return Amounts(float(mass @ ((low + high) / 2)), tuple(quantiles.tolist()))


def without_strays(tally: Tally, mass: Floats, counted: Mask) -> Floats:
    """Drop numbers far beyond what several of the `counted` sources send.

    One slip, such as 1e15, does not make its source bad, yet it would own the mean.
    """
    values = tally.values
    rows = np.flatnonzero((tally.value < len(mass)) & counted[tally.source])
    if not len(rows):
        return mass
    firsts = np.flatnonzero(np.diff(tally.source[rows], prepend=-1))
    least, greatest = tally.value[rows[firsts]], tally.value[rows[np.roll(firsts, -1) - 1]]
    rank = min(REACHED_BY, (len(firsts) + 1) // 2) - 1
    low = values.low[np.partition(least, rank)[rank]]
    high = values.high[-np.partition(-greatest, rank)[rank]]
    reach = STRAY_FACTOR * ((high - low) or max(abs(high), 1))
    return mass * ((values.high >= low - reach) & (values.low <= high + reach))


def density_points(
    values: Values, mass: Floats, records: float, quantiles: tuple[float, ...]
) -> tuple[tuple[float, float], ...]:
    """Points (x, pdf) between the first and the last percentile."""
    held, start, end = np.flatnonzero(mass), quantiles[1], quantiles[-2]
    if len(held) <= DENSITY_NUMBERS or records < DENSITY_RECORDS or end - start < 1e-100:
        return ()
    low, high = values.low[held], values.high[held]
    # Rounded numbers, such as whole minutes, stand for the step around them.
    step = (low[1:] - high[:-1]).min()
    pad = step / 2 if step * 1_000 > end - start else 0
    edges = np.maximum.accumulate(np.column_stack([low - pad, high + pad]).ravel())
    masses = np.zeros(len(edges) - 1)
    masses[::2] = mass[held]
    x = np.union1d(np.linspace(start, end, DENSITY_POINTS - 49), quantiles[2:-1:2])
    with np.errstate(all="ignore"):
        pdf = np.nan_to_num(fit_density(edges, masses, records).pdf(x))
    return tuple(zip(x.tolist(), pdf.tolist(), strict=True))
