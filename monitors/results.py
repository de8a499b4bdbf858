"""The judgement of one window and segment."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any

import pyarrow as pa
from pydantic import AliasChoices, Field

from .windows import Window

VERDICTS = pa.schema(
    {
        "source": pa.string(),
        "records": pa.int64(),
        "score": pa.float64(),
        "probability": pa.float64(),  # of being bad; null in results of format 1
        "status": pa.string(),  # flagged, ok, insufficient or silent
        "ring": pa.int32(),  # null outside rings
        "reason": pa.string(),
        "map_x": pa.float32(),  # sources that behave alike lie close together
        "map_y": pa.float32(),
        "histograms": pa.list_(pa.list_(pa.int64())),  # for each profile, records in each cell
        "features": pa.list_(pa.float32()),  # from which decisions learn
        "against_peers": pa.float32(),  # the probability before the memory's, where that has run
        "measures": pa.list_(pa.float64()),  # from which the memory learns
        "tracked": pa.list_(pa.float32()),  # value, low and high of each `Summary.tracked`
        "changed_since": pa.int64(),  # where it left its own past: the start of that window
        "unexplained": pa.int64(),  # a flagged source's records beyond its expected behaviour
        "unexplained_low": pa.int64(),
        "unexplained_high": pa.int64(),
    }
)
UNEXPLAINED = ("unexplained", "unexplained_low", "unexplained_high")
IN_EVERY_FORMAT = frozenset(
    {"source", "records", "score", "status", "ring", "reason", "map_x", "map_y", "histograms"}
)

MOVER = pa.struct(
    {
        "source": pa.string(),
        "flagged": pa.bool_(),  # or else it lost weight in a crowd, or by repeating itself
        "records": pa.int64(),  # on this item
        "value": pa.float64(),  # the item's measure, over those records
        "shift": pa.float64(),  # its part of reported - genuine
    }
)
ITEMS = pa.schema(
    {
        "context": pa.string(),
        "column": pa.string(),
        "records": pa.int64(),
        "flagged_records": pa.int64(),
        "measure": pa.string(),  # "mean", or "share of" the consensus
        "reported": pa.float64(),
        "genuine": pa.float64(),  # null where only flagged sources sent anything
        "low": pa.float64(),
        "high": pa.float64(),
        "consensus": pa.string(),  # null where the values are many numbers
        "confidence": pa.float64(),
        "verdict": pa.string(),  # ok, boosted, bombed or disputed
        "sources": pa.int64(),
        "discounted_sources": pa.int64(),  # which lost some or all of their weight
        "moved_by": pa.list_(MOVER),  # those of them that moved it most
    }
)
CONFUSION = pa.schema(
    {
        "source": pa.string(),
        "column": pa.string(),
        "consensus": pa.string(),
        "answer": pa.string(),
        "records": pa.int64(),
    }
)
_NO_ITEMS, _NO_CONFUSION = ITEMS.empty_table(), CONFUSION.empty_table()


def as_verdicts(columns: Mapping[str, Any]) -> pa.Table:
    """A table of `VERDICTS`, with nulls for the columns that are left out."""
    rows = len(columns["source"])
    absent = {f.name: pa.nulls(rows, f.type) for f in VERDICTS if f.name not in columns}
    return pa.table({**columns, **absent}, VERDICTS)


def with_columns(verdicts: pa.Table, columns: Mapping[str, Any]) -> pa.Table:
    return as_verdicts(
        {**dict(zip(verdicts.column_names, verdicts.columns, strict=True)), **columns}
    )


@dataclass(frozen=True)
class Amounts:
    """A distribution of numbers."""

    mean: float
    quantiles: tuple[float, ...]
    """At 0%, 1%, ... 100%."""


@dataclass(frozen=True)
class Profile:
    """One judged column, over the cells of the judge's alphabet."""

    name: str
    kind: str
    """The value column's kind, or `context` or `lockstep` for a comparison between sources."""
    cells: tuple[str, ...]
    naive: tuple[float, ...]
    genuine: tuple[float, ...]
    spread: tuple[float, ...]
    """For each cell, the standard deviation of honest sources' true shares."""
    naive_amounts: Amounts | None = None
    genuine_amounts: Amounts | None = None
    density: tuple[tuple[float, float], ...] = ()
    """Points (x, pdf) of the genuine density."""
    note: str = ""
    """What the reader should know, such as why the column was not judged."""
    judged: bool = True
    """False if the column is constant, or is judged only through its comparisons."""
    design_effect: Annotated[
        float, Field(validation_alias=AliasChoices("design_effect", "clump"))
    ] = 1.0
    """How many records tell as much as one independent record. Format 1 calls it `clump`."""
    ordered: int = 0
    """How many of the first cells run from low to high."""
    pooled: tuple[tuple[str, float], ...] = ()
    """The genuine shares of the commonest labels that have no cell of their own."""
    genuine_low: tuple[float, ...] = ()
    genuine_high: tuple[float, ...] = ()
    """The interval of each genuine share. Results of format 1 have no intervals."""
    genuine_amounts_interval: tuple[Amounts, Amounts] | None = None
    unflagged: tuple[float, ...] = ()
    unflagged_mean: float | None = None
    """As reported, but without the flagged sources. Results of format 1 have neither."""
    amounts_against_peers: Amounts | None = None
    """`genuine_amounts` as they were, if the memory has changed them."""

    @property
    def distance(self) -> float:
        """Total-variation distance of the naive distribution from the genuine one."""
        return sum(abs(a - b) for a, b in zip(self.naive, self.genuine, strict=True)) / 2


@dataclass(frozen=True)
class Ring:
    """Flagged sources that behave alike."""

    number: int
    sources: int
    records: int
    distributions: tuple[tuple[float, ...], ...]
    """One for each profile."""
    shift: float
    """The largest total-variation distance by which the ring moved a naive distribution."""
    reason: str


@dataclass(frozen=True)
class Summary:
    """All of a judgement but its rows for single sources."""

    window: Window
    segment: str
    """Empty for a job without segments."""
    sources: int
    records: int
    flagged_sources: int
    flagged_records: int
    insufficient_sources: int
    profiles: tuple[Profile, ...]
    rings: tuple[Ring, ...]
    certified: bool
    """Whether the filter rules out a push to one side that moves a distribution by `min_effect`."""
    seconds_to_judge: float
    expected_false_flags: float | None = None
    expected_missed: float | None = None
    """The honest among the flagged sources, and the bad among the rest, by their probabilities."""
    silent_sources: int = 0
    """They have a row with no records, and are not among `sources`."""
    flagged_by_past: int = 0
    """The flagged sources whose own past speaks against them, whatever their peers do."""
    silent: tuple[str, ...] = ()
    """The names of those of them that usually send most."""
    changed_trusted: tuple[str, ...] = ()
    """The trusted sources that broke from their own past. They are reported, and not flagged."""
    tracked: tuple[str, ...] = ()
    """The figures in which each source is compared with its own past, such as `records`."""
    items: int = 0
    """Distinct contexts. An item has a verdict in each column, and is counted under each."""
    boosted_items: int = 0
    bombed_items: int = 0
    disputed_items: int = 0


@dataclass(frozen=True)
class WindowResult:
    """A summary, and a table of `VERDICTS` sorted by source."""

    summary: Summary
    verdicts: pa.Table
    items: pa.Table = field(default_factory=lambda: _NO_ITEMS)
    """`ITEMS`, sorted by context and column."""
    confusion: pa.Table = field(default_factory=lambda: _NO_CONFUSION)
    """`CONFUSION`, sorted by source: the cells of each one's matrix that are not 0."""

    def __reduce__(self) -> tuple[type, tuple]:
        """Empty tables are left out, since they take as long to pickle as small ones."""
        further = (self.items, self.confusion) if len(self.items) or len(self.confusion) else ()
        return WindowResult, (self.summary, self.verdicts, *further)
