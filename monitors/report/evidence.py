"""The evidence on single sources, for their pages, `explain` and the API."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow.compute as pc

from ...estimators.scoring.scores import Spread
from ..decision import Decision
from ..errors import SourcesieveError, suggest
from ..history.standing import Standing
from ..history.update import Signals
from ..results import UNEXPLAINED, VERDICTS, Profile, Ring, Summary
from ..text.labels import is_altered, label, resolve
from ..windows import Window
from .catalog import NEARBY_VERDICTS, NEARBY_WINDOWS, Catalog, NotFoundError
from .confusion import Confusion, confusions
from .tracks import Track, tracks_of

COVERAGE = 0.95  # of honest sources, whose share of a cell lies inside the range shown
CELLS_SHOWN = 10  # of a column without an order
_NAMES_COMPARED = 2_000  # with a name that was not found
_PAST_COLUMNS = ["source", "records", "score", "status"]
_AS_STORED = [*_PAST_COLUMNS, "reason", "probability", "changed_since", *UNEXPLAINED]


@dataclass(frozen=True)
class Cell:
    label: str
    records: int
    share: float
    genuine: float
    low: float
    high: float
    """From `low` to `high` is what honest sources with as many records show."""

    @property
    def outside(self) -> float:
        """How far the share is above the honest range or, if negative, below it."""
        return self.share - min(max(self.share, self.low), self.high)


@dataclass(frozen=True)
class Histogram:
    """One source's records in one profile."""

    name: str
    note: str
    judged: bool
    ordered: bool
    cells: tuple[Cell, ...]

    @property
    def outside(self) -> float:
        return sum(abs(cell.outside) for cell in self.cells)

    @property
    def shown(self) -> Sequence[Cell]:
        """All cells if they have an order, else the most telling."""
        if self.ordered:
            return self.cells
        telling = sorted(self.cells, key=lambda c: (-abs(c.outside), -c.share, -c.genuine))
        return sorted(telling[:CELLS_SHOWN], key=lambda c: (-c.share, -c.genuine))


@dataclass(frozen=True)
class Sighting:
    """A source's verdict in one window."""

    window: Window
    records: int
    score: float
    status: str


@dataclass(frozen=True)
class Evidence:
    summary: Summary
    source: str
    records: int
    score: float
    status: str
    reason: str
    probability: float | None
    changed_since: int | None
    """When it left its own past."""
    unexplained: int | None
    unexplained_low: int | None
    unexplained_high: int | None
    """A flagged source's records beyond its expected behaviour, with the interval."""
    decision: Decision | None
    confusions: tuple[Confusion, ...]
    ring: Ring | None
    histograms: tuple[Histogram, ...]
    """Those that the reason is about, and then the most telling."""
    windows: tuple[Window, ...]
    """Those that were searched for `past`."""
    past: tuple[Sighting, ...]
    tracks: tuple[Track, ...]
    """Over `windows`. Those that were furthest outside their range come first."""
    standing: Standing | None
    """Across windows, as of the newest. None if nothing recent speaks against the source."""
    signals: Signals | None

    @property
    def is_decided(self) -> bool:
        """Whether it was judged with its decision in force."""
        decision = self.decision
        return decision is not None and f"decided to be {decision.word}" in self.reason.split("; ")

    @property
    def is_changed_trusted(self) -> bool:
        return self.source in self.summary.changed_trusted

    @property
    def broke_from_past(self) -> bool:
        """Whether its own past, and not its peers, is what speaks against it."""
        flagged_for_it = self.status == "flagged" and self.changed_since is not None
        return flagged_for_it or self.is_changed_trusted or self.status == "silent"


def find(
    catalog: Catalog, name: str, windows: Sequence[Window], segment: str | None
) -> tuple[Summary, str]:
    """The newest result that flagged the source, or else the newest that holds it.

    Its being silent now comes before an old flag, unless it stands flagged.
    `name` may be a label, so the source's own name comes with it.
    """
    newest, damage = None, None
    for window in reversed(windows):
        try:
            for summary in catalog.summaries(window, segment):
                if newest and not summary.flagged_sources:
                    continue
                own = name
                if is_altered(name):
                    own = resolve(name, catalog.verdicts(summary, ["source"])["source"].to_pylist())
                rows = catalog.verdicts(summary, ["source", "status"], [own])
                status = rows["status"].to_pylist()
                if status == ["silent"] and not newest:
                    held = catalog.history.standing(summary.segment, own)
                    if not (held and held.flagged):
                        return summary, own
                if status == ["flagged"]:
                    return summary, own
                if status and not newest:
                    newest = summary, own
        except SourcesieveError as error:
            damage = error
    if newest:
        return newest
    if damage:
        raise damage
    where = f"the newest {len(windows):,} windows" if len(windows) > 1 else str(windows[0])
    where += f', segment "{segment}"' if segment else ""
    for summary in catalog.summaries(windows[-1], segment)[:1]:  # hint at a name that sorts nearby
        names = catalog.verdicts(summary, ["source"])["source"]
        start = max((pc.sum(pc.less(names, name)).as_py() or 0) - _NAMES_COMPARED // 2, 0)
        where += f"; {suggest(name, map(label, names[start:][:_NAMES_COMPARED].to_pylist()))}"
    raise NotFoundError(f'there is no source "{name}" in {where}')


def gather(
    catalog: Catalog, summary: Summary, names: Sequence[str], reach: int = NEARBY_WINDOWS
) -> list[Evidence]:
    """The evidence on some sources of one result, with their past over up to `reach` windows."""
    if not names:
        return []
    nearby = catalog.nearby(summary, min(reach, NEARBY_VERDICTS // (summary.sources or 1)))
    read, past = _past(catalog, nearby, names)
    windows = tuple(other.window for other in read)
    rings = {ring.number: ring for ring in summary.rings}
    return [
        Evidence(
            summary,
            **{key: row[key] for key in _AS_STORED},
            decision=catalog.decisions.get(row["source"]),
            confusions=confusions(catalog.confusion(summary, row["source"])),
            ring=rings.get(row["ring"]),
            histograms=_histograms(summary.profiles, row["histograms"], row["reason"]),
            windows=windows,
            past=tuple(
                Sighting(windows[at], seen["records"], seen["score"], seen["status"])
                for at, seen in past[row["source"]].items()
            ),
            tracks=tracks_of(summary, read, past[row["source"]], row["changed_since"]),
            standing=catalog.history.standing(summary.segment, row["source"]),
            signals=catalog.history.signals(summary.window, summary.segment),
        )
        for row in catalog.verdicts(summary, VERDICTS.names, names).to_pylist()
    ]


def _past(
    catalog: Catalog, nearby: Sequence[Summary], names: Sequence[str]
) -> tuple[list[Summary], dict[str, dict[int, dict[str, Any]]]]:
    """The results that could be read, and each source's rows by their place among those."""
    read: list[Summary] = []
    past: dict[str, dict[int, dict[str, Any]]] = {name: {} for name in names}
    for other in nearby:
        columns = [*_PAST_COLUMNS, "tracked"] if other.tracked else _PAST_COLUMNS
        with suppress(SourcesieveError):  # damaged, or expired since it was listed
            for row in catalog.verdicts(other, columns, names).to_pylist():
                past[row["source"]][len(read)] = row
            read.append(other)
    return read, past


def _histograms(
    profiles: Sequence[Profile], counts: list[list[int]] | None, reason: str
) -> tuple[Histogram, ...]:
    if not counts:
        return ()
    found = [
        _histogram(profile, np.array(own))
        for profile, own in zip(profiles, counts, strict=True)
        if len(own) > 1 and any(own)
    ]
    clauses = f"; {reason}"

    def place(histogram: Histogram) -> tuple[int, bool, float]:
        named_at = clauses.find(f"; {histogram.name}: ")
        return named_at if named_at >= 0 else len(clauses), not histogram.judged, -histogram.outside

    return tuple(sorted(found, key=place))


def _histogram(profile: Profile, counts: np.ndarray) -> Histogram:
    records, genuine = counts.sum(), np.array(profile.genuine)
    spread = Spread(genuine, np.square(profile.spread), profile.design_effect)
    low, high = spread.share_range(records, COVERAGE)
    # Outwards to whole records, or a small source could not help being outside.
    low = np.floor(low * records).clip(0, records - 1) / records
    high = np.ceil(high * records).clip(1, records) / records
    figures = (x.tolist() for x in (counts, counts / records, genuine, low, high))
    cells = tuple(map(Cell, profile.cells, *figures))
    return Histogram(profile.name, profile.note, profile.judged, profile.ordered > 1, cells)
