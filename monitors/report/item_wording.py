"""An item's findings as words. A `row` is one item in one column."""

from ..results import Summary
from .figures import counted, rounded, share
from .items import Row
from .names import name

VERDICTS = {
    "bombed": "Sources that lost their weight pulled it down.",
    "boosted": "Sources that lost their weight pushed it up.",
    "disputed": "The sources that count do not agree on it, or are too few to settle it.",
    "ok": "No group of suspect sources moved it by more than its interval.",
}


def findings(summary: Summary) -> dict[str, int]:
    """How many items have each verdict but `ok`, if any has."""
    counts = summary.bombed_items, summary.boosted_items, summary.disputed_items
    return {verdict: count for verdict, count in zip(VERDICTS, counts, strict=False) if count}


def verdict(row: Row) -> str:
    if row["reported"] is None:
        return "Its records have no value in this column."
    if row["genuine"] is None:
        return "Only flagged sources sent anything, so its genuine value is unknown."
    return VERDICTS[row["verdict"]]


def measure(row: Row) -> str:
    """Such as `Mean rating`."""
    if row["measure"] == "mean":
        return f"Mean {name(row['column'])}"
    if row["consensus"] is None:
        return name(row["column"])
    return f"Share of {name(row['column'])} “{name(row['consensus'], 30)}”"


def value(number: float | None, row: Row) -> str:
    """A figure on the row's scale, with three digits, or more where its interval is narrow."""
    if number is None:
        return ""
    if row["measure"] != "mean":
        return share(number)
    size = max(abs(row[key] or 0) for key in ("reported", "genuine")) or 1
    width = (row["high"] or 0) - (row["low"] or 0)
    return rounded(number, min(size, 10 * width) if width > size / 1e6 else size)


def interval(row: Row) -> str:
    if row["low"] is None:
        return ""
    return f"{value(row['low'], row)} to {value(row['high'], row)}"


def shift(number: float, row: Row) -> str:
    """A source's part of the gap between reported and genuine."""
    return f"{number:+z.2g}" if row["measure"] == "mean" else f"{100 * number:+z.2g} points"


def weights(row: Row) -> str:
    """Whose records went into the genuine figure."""
    sent = f"{counted(row['sources'] or 0, 'source')} sent {counted(row['records'], 'record')}"
    if row["flagged_records"]:
        sent += f", {row['flagged_records']:,} of them from flagged sources"
    if not (lost := row["discounted_sources"]):
        return f"{sent}. All count in full."
    return f"{sent}. {counted(lost, 'source')} lost some or all weight."
