"""Results as Prometheus metrics. `docs/operations.md` has the table.

The number of series is bounded, whatever the sources, categories and segments.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from heapq import nlargest

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from ..config import Config
from ..history.shapes import value_profiles
from ..history.update import History
from ..ledger import Ledger
from ..results import Profile, Summary
from ..text.labels import label

MAX_SOURCES = 50
MAX_RINGS = 50
MAX_SEGMENTS = 50
MAX_PROFILES = 100  # pairs of segment and column whose distributions are given
MAX_CATEGORIES = 12  # in one of them
PERCENTS = (1, 5, 25, 50, 75, 95, 99)

_SEGMENT, _COLUMN = ("segment",), ("segment", "column")


def gauge(name: str, text: str, labels: Sequence[str], rows: Iterable[tuple]) -> Metric:
    """Each row holds the text of each label, and then the value."""
    family = GaugeMetricFamily(f"sourcesieve_{name}", text, labels=labels)
    for *texts, value in rows:
        family.add_metric([label(text) for text in texts], value)
    return family


def single(name: str, text: str, value: float | None) -> Metric:
    """A gauge without labels, and without a sample if there is no value."""
    return gauge(name, text, (), [] if value is None else [(value,)])


def ledger_metrics(ledger: Ledger) -> list[Metric]:
    records = CounterMetricFamily("sourcesieve_records", "Records read.", labels=["outcome"])
    outcomes = {"used": ledger.used, "rejected": ledger.total_rejected, "late": ledger.late}
    for outcome, count in outcomes.items():
        records.add_metric([outcome], count)
    rejected = CounterMetricFamily(
        "sourcesieve_rejected_records", "Records rejected, by reason.", labels=["reason"]
    )
    for reason, count in ledger.rejected.items():
        rejected.add_metric([reason], count)
    unused = CounterMetricFamily(
        "sourcesieve_source_unused_records",
        f"Rejected and late records of the top {MAX_SOURCES} sources that send mostly such.",
        labels=["source"],
    )
    for source, count in Counter(ledger.failing).most_common(MAX_SOURCES):
        unused.add_metric([label(source)], count)
    return [records, rejected, unused]


def result_metrics(config: Config, history: History, summaries: Sequence[Summary]) -> list[Metric]:
    """`summaries` are those of the history's newest window."""
    flagged = history.flagged()
    tally = flagged["segment"].value_counts().to_pylist()
    standing = Counter({row["values"]: row["counts"] for row in tally})
    records = Counter({summary.segment: summary.records for summary in summaries})
    wanting = {s.segment for s in summaries if s.silent or s.changed_trusted}
    in_doubt = {name for name, past in history.segments.items() if past.majority_changed}
    segments = nlargest(
        MAX_SEGMENTS,
        records.keys() | standing.keys() | in_doubt,
        key=lambda name: (
            name in in_doubt,
            name in standing or name in wanting,
            records[name],
            name,
        ),
    )
    by_segment = {summary.segment: summary for summary in summaries}
    shown = [by_segment[name] for name in segments if name in by_segment]
    profiles = _value_profiles(shown)
    top = flagged.slice(0, MAX_SOURCES).to_pylist()
    return [
        *_progress(config, history, summaries),
        gauge(
            "flagged_sources",
            "Sources that stand flagged.",
            _SEGMENT,
            ((name, standing[name]) for name in segments),
        ),
        gauge(
            "source_evidence",
            f"Evidence against the top {MAX_SOURCES} sources that stand flagged, in windows.",
            ("segment", "source"),
            ((row["segment"], row["source"], row["evidence"]) for row in top),
        ),
        gauge(
            "majority_changed",
            "1 while flagged sources behave as the majority did before it changed.",
            _SEGMENT,
            ((name, name in in_doubt) for name in segments),
        ),
        *_rings(history, segments),
        *_windows(shown),
        *_columns(history, shown),
        *_distributions(profiles),
        *_intervals(profiles),
    ]


def _progress(config: Config, history: History, summaries: Sequence[Summary]) -> Iterator[Metric]:
    end = history.newest.end if history.newest and config.window else None
    yield single("window_end_timestamp_seconds", "End of the newest window.", end)
    step, lateness = config.step or None, config.live.lateness
    yield single("window_step_seconds", "Time from one window to the next.", step)
    yield single("allowed_lateness_seconds", "How long an ended window stays open.", lateness)
    yield single("window_segments", "Segments in the newest window.", len(summaries))
    seconds = sum(summary.seconds_to_judge for summary in summaries) if summaries else None
    yield single("window_judge_duration_seconds", "Time to judge the newest window.", seconds)


def _rings(history: History, segments: Sequence[str]) -> Iterator[Metric]:
    rings = [(name, r) for name, past in history.segments.items() for r in past.rings if r.flagged]
    counts = Counter(name for name, _ in rings)
    rows = ((name, counts[name]) for name in segments)
    yield gauge("flagged_rings", "Rings that stand flagged.", _SEGMENT, rows)
    top = nlargest(MAX_RINGS, rings, key=lambda pair: pair[1].sources)
    yield gauge(
        "ring_sources",
        "Members of a ring that stands flagged, when it was last seen.",
        ("segment", "ring"),
        ((name, ring.name, ring.sources) for name, ring in top),
    )


def _windows(summaries: Sequence[Summary]) -> Iterator[Metric]:
    statuses = []
    for s in summaries:
        ok = s.sources - s.flagged_sources - s.insufficient_sources
        counts = {"flagged": s.flagged_sources, "ok": ok, "insufficient": s.insufficient_sources}
        counts["silent"] = s.silent_sources
        statuses += [(s.segment, status, count) for status, count in counts.items()]
    text = "Sources in the newest window, by verdict."
    yield gauge("window_sources", text, ("segment", "status"), statuses)
    named = ("segment", "source")
    silent = [(s.segment, name, 1) for s in summaries for name in s.silent][:MAX_SOURCES]
    yield gauge("source_silent", f"1 for up to {MAX_SOURCES} silent sources.", named, silent)
    changed = [(s.segment, name, 1) for s in summaries for name in s.changed_trusted][:MAX_SOURCES]
    text = "1 for a trusted source that has broken from its own past."
    yield gauge("trusted_source_changed", text, named, changed)
    records = ((s.segment, s.records) for s in summaries)
    yield gauge("window_records", "Records in the newest window.", _SEGMENT, records)
    yield gauge(
        "window_flagged_records_ratio",
        "Share of the newest window's records that come from its flagged sources.",
        _SEGMENT,
        ((s.segment, s.flagged_records / max(s.records, 1)) for s in summaries),
    )


def _columns(history: History, summaries: Sequence[Summary]) -> Iterator[Metric]:
    yield gauge(
        "naive_distance_ratio",
        "Total-variation distance of the naive distribution from the genuine one.",
        _COLUMN,
        ((s.segment, p.name, p.distance) for s in summaries for p in s.profiles),
    )
    signals = {s.segment: history.signals(s.window, s.segment) for s in summaries}
    yield gauge(
        "genuine_drift_ratio",
        "Distance of the genuine distribution from its recent past, less the usual one.",
        _COLUMN,
        ((name, *pair) for name, own in signals.items() if own for pair in own.drift.items()),
    )


def _value_profiles(summaries: Sequence[Summary]) -> list[tuple[str, Profile]]:
    return [(s.segment, p) for s in summaries for p in value_profiles(s).values()][:MAX_PROFILES]


def _distributions(values: Sequence[tuple[str, Profile]]) -> Iterator[Metric]:
    for estimate in ("genuine", "naive"):
        shares, quantiles, means = [], [], []
        for segment, profile in values:
            own, amounts = getattr(profile, estimate), getattr(profile, f"{estimate}_amounts")
            key = (segment, profile.name)
            shares += [(*key, profile.cells[at], own[at]) for at in _categories(profile)]
            if amounts:
                quantiles += [(*key, str(p), amounts.quantiles[p]) for p in PERCENTS]
                means.append((*key, amounts.mean))
        whose = f"in the newest window's {estimate} distribution."
        labels = (*_COLUMN, "category")
        yield gauge(f"{estimate}_probability", f"Share of a category {whose}", labels, shares)
        labels = (*_COLUMN, "percentile")
        yield gauge(f"{estimate}_value", f"A percentile of numbers {whose}", labels, quantiles)
        yield gauge(f"{estimate}_mean", f"Mean of numbers {whose}", _COLUMN, means)


def _intervals(values: Sequence[tuple[str, Profile]]) -> Iterator[Metric]:
    shares, quantiles, means = [], [], []
    for segment, profile in values:
        for end, (bound, own) in enumerate(
            {"low": profile.genuine_low, "high": profile.genuine_high}.items()
        ):
            key = (segment, profile.name, bound)
            shares += [(*key, profile.cells[at], own[at]) for at in _categories(profile) if own]
            if ends := profile.genuine_amounts_interval:
                quantiles += [(*key, str(p), ends[end].quantiles[p]) for p in PERCENTS]
                means.append((*key, ends[end].mean))
    labels, text = (*_COLUMN, "bound"), "An end of the interval of sourcesieve_genuine_{}."
    yield gauge(
        "genuine_probability_bound", text.format("probability"), (*labels, "category"), shares
    )
    yield gauge("genuine_value_bound", text.format("value"), (*labels, "percentile"), quantiles)
    yield gauge("genuine_mean_bound", text.format("mean"), labels, means)


def _categories(profile: Profile) -> list[int]:
    """The cells to give. Ranges of numbers move with each window, and would churn the series."""
    cells = range(len(profile.cells))
    if profile.naive_amounts and len(cells) > MAX_CATEGORIES:
        cells = cells[profile.ordered :]
    return nlargest(
        MAX_CATEGORIES, cells, key=lambda at: max(profile.genuine[at], profile.naive[at])
    )
