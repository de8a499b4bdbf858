"""The geometry of the charts. `templates/charts.html` draws it; lengths are in percent."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from ...estimators.batches import Floats
from ..results import Amounts, Profile, Ring
from .measure import flags_moved
from .query import has_status

ORDERED_BARS = 12  # a scale of 0 to 10 and its missing values; longer ones are merged
DENSITY_BINS = 28
SMOOTH_SHARE = 0.75  # of the genuine mass; a density leaves out what is on exact values
MAP_WIDTH, MAP_HEIGHT, MAP_MARGIN = 480, 360, 18
FEWEST_ON_MAP = 5
DOTS_PER_MARK = 6  # a flagged source has a name and a link, so it weighs more on the page
LABEL_OFFSET = 20  # from a member; labels are as wide
RING_COLUMNS, RING_DISTANCE = 2, 0.1  # how many a ring shows, and what is worth showing

Row = tuple[str, float, float, float, float, float]
"""A label, its share, the genuine one, the ends of that one's interval, and the unflagged share."""


@dataclass(frozen=True)
class Bars:
    """Some shares beside the genuine ones."""

    name: str
    rows: list[Row]
    left_out: int
    with_unflagged: bool

    @property
    def top(self) -> float:
        return max(max(row[1:]) for row in self.rows) or 1


def bars(profile: Profile, shares: Sequence[float], most: int = 6) -> Bars:
    """Ordered cells in their order, else the `most` cells that differ most, largest first."""
    ends = profile.genuine_low or profile.genuine, profile.genuine_high or profile.genuine
    apart = shares is profile.naive and flags_moved(profile) > 0
    unflagged = profile.unflagged if apart else shares
    rows = list(zip(profile.cells, shares, profile.genuine, *ends, unflagged, strict=True))
    ordered = rows[: profile.ordered] if profile.ordered > 1 else []
    rest = rows[len(ordered) :]
    if len(ordered) > ORDERED_BARS:
        runs = np.array_split(np.arange(len(ordered)), most + 2)
        ordered = [_merged(ordered[run[0] : run[-1] + 1]) for run in runs]
    # What the flagged sources changed comes before what the cap on busy ones did.
    telling = sorted(
        rest, key=lambda r: (-round(abs(r[1] - r[5]), 2), -round(abs(r[1] - r[2]), 3), -r[2])
    )
    telling = telling if len(telling) == most + 1 else telling[:most]  # never "and 1 more"
    telling.sort(key=lambda row: -row[1])
    return Bars(profile.name, ordered + telling, len(rest) - len(telling), apart)


def _merged(rows: Sequence[Row]) -> Row:
    labels, shares, genuine, low, high, unflagged = zip(*rows, strict=True)
    ends = labels[0].split(" to ")[0], labels[-1].split(" to ")[-1]
    label = " to ".join(dict.fromkeys(ends))
    return label, sum(shares), sum(genuine), sum(low), min(sum(high), 1), sum(unflagged)


def ring_bars(ring: Ring, profiles: Sequence[Profile]) -> list[Bars]:
    """The columns that a ring's reason names, and others in which it differs much."""
    found = []
    for profile, own in zip(profiles, ring.distributions, strict=True):
        named = f"{profile.name}: " in ring.reason
        distance = np.abs(np.subtract(own, profile.genuine)).sum() / 2
        if any(own) and (named or (profile.judged and distance > RING_DISTANCE)):
            found.append(((named, distance), bars(profile, own, most=4)))
    found.sort(key=lambda pair: pair[0], reverse=True)
    return [chart for _, chart in found[:RING_COLUMNS]]


@dataclass(frozen=True)
class Curves:
    """The points of two lines in one frame, and the figures at the ends of an axis."""

    reported: str
    genuine: str
    low: float
    high: float


def density(profile: Profile) -> Curves | None:
    """The reported numbers as a histogram, under the fitted genuine density.

    None where bars say more: when most numbers are a few exact values, or crowd at one end.
    """
    if not profile.density or not profile.naive_amounts or not profile.genuine_amounts:
        return None
    x, pdf = np.array(profile.density).T
    first, third = profile.genuine_amounts.quantiles[25:76:50]
    if np.trapezoid(pdf, x) < SMOOTH_SHARE or third - first < (x[-1] - x[0]) / DENSITY_BINS:
        return None
    quantiles = profile.naive_amounts.quantiles
    # Wide enough for what the bad sources sent, but not so wide that the density is a sliver.
    width = x[-1] - x[0]
    low, high = np.clip([quantiles[1], quantiles[-2]], x[0] - width, x[-1] + width)
    edges = np.linspace(min(low, x[0]), max(high, x[-1]), DENSITY_BINS + 1)
    heights = np.diff(_cdf(profile.naive_amounts, edges)) / np.diff(edges)
    top = max(heights.max(), pdf.max()) or 1
    steps = np.repeat(edges, 2), np.pad(np.repeat(heights, 2), 1)
    start, end = edges[0], edges[-1]
    reported, genuine = (
        _points(100 * (at - start) / (end - start), y / top) for at, y in (steps, (x, pdf))
    )
    return Curves(reported, genuine, start, end)


def _cdf(amounts: Amounts, at: Floats) -> Floats:
    """A repeated quantile counts at its middle, so that rounded numbers do not make a comb."""
    numbers, first, repeats = np.unique(amounts.quantiles, return_index=True, return_counts=True)
    return np.interp(at, numbers, (first + (repeats - 1) / 2) / 100, left=0, right=1)


def _points(x: Floats, heights: Floats) -> str:
    return " ".join(map("{:.1f},{:.1f}".format, x.tolist(), (100 - 100 * heights).tolist()))


@dataclass(frozen=True)
class Map:
    dots: str
    """A path of the unflagged sources."""
    marks: list[tuple[str, int | None, int, int]]
    """Flagged sources: name, ring, x and y."""
    labels: list[tuple[int, int, int]]
    """Rings: number, x and y."""
    sampled: bool
    size: tuple[int, int] = (MAP_WIDTH, MAP_HEIGHT)


def source_map(verdicts: pa.Table, rings: Sequence[Ring], most: int) -> Map | None:
    """Up to `most` unflagged sources, and fewer flagged. None if there is little to see."""
    flagged, placed = has_status(verdicts, "flagged"), ~has_status(verdicts, "silent")
    if placed.sum() < FEWEST_ON_MAP:
        return None
    dots = _spaced(np.flatnonzero(placed & ~flagged), most)
    marks = _spaced(np.flatnonzero(flagged), most // DOTS_PER_MARK)
    shown = verdicts.take(np.concatenate([dots, marks]))
    x, y = _axis(shown["map_x"], MAP_WIDTH), _axis(shown["map_y"], MAP_HEIGHT)
    places = list(zip(x.tolist(), y.tolist(), strict=True))
    if len(set(places)) < 2:
        return None
    ring_of = shown["ring"].fill_null(0).to_numpy()
    labels: dict[int, complex] = {}
    for ring in rings:
        if len(members := (x + 1j * y)[ring_of == ring.number]):
            labels[ring.number] = _label_place(members, labels.values())
    named = shown[len(dots) :].select(["source", "ring"]).to_pylist()
    return Map(
        "".join(f"M{a} {b}h0" for a, b in sorted(set(places[: len(dots)]))),
        [(r["source"], r["ring"], *at) for r, at in zip(named, places[len(dots) :], strict=True)],
        [(number, round(at.real), round(at.imag)) for number, at in labels.items()],
        sampled=len(shown) < len(verdicts),
    )


def _label_place(members: np.ndarray, taken: Collection[complex]) -> complex:
    """Beside a ring's central member, so as not to hide a tight ring, and off other labels."""
    centre = members[np.abs(members - members.mean()).argmin()]
    inwards = np.angle(complex(MAP_WIDTH, MAP_HEIGHT) / 2 - centre)
    places = centre + LABEL_OFFSET * np.exp(1j * (inwards + np.array([0, 1.2, -1.2, 2.4, -2.4])))
    return min(places, key=lambda place: sum(abs(place - other) < LABEL_OFFSET for other in taken))


def _spaced(rows: np.ndarray, most: int) -> np.ndarray:
    return rows if len(rows) <= most else rows[np.linspace(0, len(rows) - 1, most).astype(int)]


def _axis(positions: pa.ChunkedArray, length: int) -> np.ndarray:
    """Pixels, with the far distances shortened so that one outlier does not crush the rest."""
    offsets = np.nan_to_num(positions.to_numpy().astype(float))
    offsets -= np.median(offsets)
    eased = np.arcsinh(offsets / (np.quantile(np.abs(offsets), 0.9) or 1))
    centred = (eased - (eased.min() + eased.max()) / 2) / (np.ptp(eased) or 1)
    return np.rint(length / 2 + centred * (length - 2 * MAP_MARGIN)).astype(int)
