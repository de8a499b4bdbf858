"""Findings as sentences, for the pages and `explain`."""

import math
import re

import numpy as np

from ..config import Config
from ..history.standing import Standing
from ..history.update import Signals
from ..judge.decided_precision import Precision
from ..judge.reasons import RING_ENDING
from ..results import Ring, Summary
from ..text.escapes import printable
from .confusion import Confusion
from .evidence import Cell, Evidence
from .figures import amount as amount
from .figures import amounts_range as amounts_range
from .figures import counted, figure, moment, period, share
from .figures import share_range as share_range
from .names import name
from .tracks import Track

CROWDED = 1 / 3  # of sources flagged: with those that were missed, the bad may be half
NOTABLE_DRIFT = 0.15  # where the alert in deploy/ fires
STATUS_WORDS = {
    "flagged": "flagged",
    "silent": "silent",
    "ok": "not flagged",
    "insufficient": "too little data",
}
NOT_CLEARED = "This does not prove it honest: a source that lies little, or seldom, can pass."
UNCERTIFIED = (
    "Read with care. The unflagged sources lean to one side, by their nature or because some push "
    "a little each. One window cannot tell which, so the truth may lie anywhere in the intervals."
)
BLIND_SPOTS = (
    "sources that lie little or seldom, a ring within the honest spread, or a bad majority"
)
CROWDED_WARNING = (
    "Over a third of the sources are flagged. Nothing can tell which side is genuine once half are "
    "bad, so check that these are not simply a second kind of honest source."
)
MAJORITY_CHANGED = (
    "These flags may accuse the honest. Most sources changed at once, and the flagged ones behave "
    "as everybody did before. Standings are frozen until that settles."
)


def honest_range(cell: Cell) -> str:
    return f"{share(cell.low).removesuffix('%')}\N{EN DASH}{share(cell.high)}"


def place(summary: Summary) -> str:
    segment = f", segment {name(summary.segment)}" if summary.segment else ""
    return period(summary.window) + segment


def verdict(summary: Summary) -> str:
    """The flags, and whatever else keeps their absence from being an all-clear."""
    silent, changed = summary.silent_sources, len(summary.changed_trusted)
    others = []
    if silent:
        others.append(f"{counted(silent, 'source')} {'is' if silent == 1 else 'are'} silent")
    if changed:
        others.append(f"{counted(changed, 'trusted source')} changed")
    if (moved := summary.boosted_items + summary.bombed_items) and not summary.flagged_sources:
        others.append(f"{counted(moved, 'item')} {'is' if moved == 1 else 'are'} {_moves(summary)}")
    if not others:
        return _flags(summary)
    if summary.flagged_sources:
        return f"{_flags(summary)}; {' and '.join(others)}"
    if summary.insufficient_sources == summary.sources:
        return " and ".join(others)
    return f"{' and '.join(others)}, though {'no source' if moved else 'none'} is flagged"


def _moves(summary: Summary) -> str:
    counts = {"boosted": summary.boosted_items, "bombed": summary.bombed_items}
    return " or ".join(verdict for verdict, count in counts.items() if count)


def _flags(summary: Summary) -> str:
    sources = counted(summary.sources, "source")
    if summary.flagged_sources:
        verb = "is" if summary.flagged_sources == 1 else "are"
        records = share(summary.flagged_records / summary.records)
        return f"{summary.flagged_sources:,} of {sources} {verb} flagged, with {records} of records"
    if summary.insufficient_sources == summary.sources:
        return f"Too little data to judge {sources}"
    return f"None of {sources} is flagged"


def ring_finding(ring: Ring) -> str:
    """A ring's reason without the advice, which a page gives once for all rings."""
    return ring.reason.rpartition(". ")[0] or ring.reason


def own_reason(reason: str) -> str:
    """A source's reason without its ring, for where the ring is shown beside it."""
    return re.sub(RING_ENDING, "", reason)


def score(value: float) -> str:
    return f"{value:z,.{1 if abs(value) < 1_000 else 0}f}"


def cautions(summary: Summary, signals: Signals | None) -> list[str]:
    """Reasons to doubt a result, or to look beyond its flags. Each opens with its gist."""
    if signals and signals.majority_changed:
        return [MAJORITY_CHANGED]
    judged = summary.insufficient_sources < summary.sources
    found = [UNCERTIFIED] if judged and not summary.certified else []
    if summary.flagged_sources - summary.flagged_by_past > CROWDED * summary.sources:
        found.append(CROWDED_WARNING)
    drifts = signals.drift if signals else {}
    if drifted := [name(column) for column, drift in drifts.items() if drift >= NOTABLE_DRIFT]:
        found.append(
            f"The genuine distribution has shifted. In {', '.join(drifted[:5])} it differs from "
            "recent windows, among the unflagged sources too."
        )
    return found


def standing(held: Standing | None) -> str:
    if held is None:
        return "No recent flag counts against it."
    flags = f"In all, {counted(held.windows, 'recent window')} flagged it."
    if held.flagged:
        return f"It has stood flagged since {moment(held.since)} UTC. {flags}"
    return f"Under watch, with too little against it to raise or keep an alert. {flags}"


def source_verdict(evidence: Evidence) -> str:
    if evidence.is_changed_trusted:
        return "Trusted, but changed"
    if evidence.status != "flagged":
        words = {"insufficient": "Too little data to judge", "ok": "Not flagged"}
        return words.get(evidence.status, "Silent")
    if evidence.is_decided:
        return "Flagged, by a decision"
    if evidence.ring:
        return f"Flagged, in ring {evidence.ring.number}"
    return "Flagged, against its own past" if evidence.broke_from_past else "Flagged, acting alone"


def volume(evidence: Evidence) -> str:
    if not evidence.records:
        return "It sent no records."
    part = share(evidence.records / evidence.summary.records)
    return f"It sent {counted(evidence.records, 'record')}, {part} of all."


def unexplained(evidence: Evidence) -> str:
    """It is measured against the other sources, so it says nothing of a change from its past."""
    if evidence.unexplained is None or (evidence.broke_from_past and not evidence.ring):
        return ""
    if not evidence.unexplained_high:
        return "No one column shows how many of them are unexplained."
    if evidence.unexplained_low == evidence.unexplained_high:
        return f"Honest behaviour cannot explain {evidence.unexplained:,} of them."
    ends = f"{evidence.unexplained_low:,} to {evidence.unexplained_high:,}"
    return f"Honest behaviour cannot explain about {evidence.unexplained:,} of them ({ends})."


def agreement(confusion: Confusion) -> str:
    records = counted(confusion.records, "record")
    return f"{share(confusion.agreement)} of {records} match the final consensus"


def decided(evidence: Evidence) -> str:
    """A source's decision, and how it bears on the verdict that is shown."""
    if not (decision := evidence.decision):
        return ""
    when = f" on {moment(decision.time // 60 * 60)} UTC" if decision.time else ""
    note = f" Note: {printable(decision.note)}" if decision.note else ""
    bearing = ""
    if not decision.bad and not decision.has_seen(evidence.summary.window, evidence.records):
        bearing = " That cleared what had been seen by then, and these records came later."
    elif decision.bad != (evidence.status == "flagged") and evidence.status != "silent":
        bearing = " This window was judged before that."
    return f"Decided {decision.word}{when}.{bearing}{note}"


def is_scored(evidence: Evidence) -> bool:
    """Whether the score is what the verdict rests on."""
    if evidence.is_decided:
        return False
    if evidence.status == "flagged":
        return evidence.score > 0
    return evidence.status == "ok" and not evidence.is_changed_trusted


def strength(evidence: Evidence) -> str:
    """How much speaks against a source, in words that agree with its verdict."""
    if evidence.is_decided:
        return "The verdict rests on the decision, whatever its records show."
    since = evidence.changed_since
    when = "" if since is None else f" since {moment(since)} UTC"
    if evidence.status == "silent":
        return f"By its own past it should have sent records. It has been silent{when}."
    if evidence.status == "insufficient":
        return "There is too little, of its own or to compare it with, to flag it or to clear it."
    parts = [f"It has been unlike its own past{when}."] if when or evidence.broke_from_past else []
    if is_scored(evidence):
        parts += [odds(evidence.score), chance(evidence.probability)]
        if evidence.status == "ok" and evidence.score >= math.log(2):
            parts.append("A flag takes more, since among many honest sources a few look like this.")
    return " ".join(filter(None, parts)) or "The flag does not rest on its records in this window."


def doubt(evidence: Evidence, config: Config) -> str:
    """Whether to believe a source's verdict."""
    if evidence.is_decided:
        return "The decision can be changed, or taken back, with sourcesieve decide."
    if evidence.status == "silent":
        return "Silence accuses nobody. The source may be down or retired, or its records late."
    if evidence.is_changed_trusted:
        return (
            "A trusted source is never flagged, so its records still count. Find out what changed."
        )
    if evidence.broke_from_past:
        return "A change is not always a fault: one that was intended looks the same."
    return false_flags(evidence.summary, config) if evidence.status == "flagged" else NOT_CLEARED


def reading(track: Track) -> str:
    """Such as `12, below the expected 950 to 1,050`."""
    value, low, high = track.figures[track.at]
    if not np.isfinite(value):
        return "unknown in this window"
    if np.isnan(low + high):
        return f"{figure(value, 0)}, with no expected range yet"
    side = "above" if value > high else "below" if value < low else "within"
    own, least, most = (figure(number, high - low) for number in (value, low, high))
    return f"{own}, {side} the expected {least} to {most}"


def odds(value: float) -> str:
    """What a score means.

    >>> odds(3)
    'The model finds its records about 20 times likelier from a bad source than an honest one.'
    """
    if abs(value) < math.log(2):
        return "Its records fit a bad source and an honest one about equally well."
    sides = ["a bad source", "an honest one"] if value > 0 else ["an honest source", "a bad one"]
    times = "over a million"
    if abs(value) < math.log(1e6):
        times = f"about {float(f'{math.exp(abs(value)):.1g}'):,.0f}"
    return f"The model finds its records {times} times likelier from {sides[0]} than {sides[1]}."


def chance(probability: float | None) -> str:
    """Results of format 1 have no probability."""
    return (
        ""
        if probability is None
        else f"It puts the chance that this source is bad at {share(probability)}."
    )


def false_flags(summary: Summary, config: Config) -> str:
    expected, flags = summary.expected_false_flags, summary.flagged_sources
    claim = f"at most {config.fdr * 100:g}% of flags to be false"
    if expected is not None and flags > 1:
        some = f"about {expected:,.0f}" if expected >= 1 else "less than one"
        claim = f"{some} of these {flags:,} flags to be false"
    return f"The model expects {claim}. On real data more can be: see the rates in the manual."


def checked(precision: Precision) -> str:
    low, high = precision.interval
    return (
        f"Decisions confirmed {precision.confirmed:,} of {counted(precision.checked, 'flag')} that "
        f"the scorer raised by itself. If those are typical, {low:.0%} to {high:.0%} of such flags "
        "are right."
    )


def not_ruled_out(summary: Summary) -> str:
    """What a result without flags still leaves open."""
    text = f"That is no all-clear. It does not rule out {BLIND_SPOTS}."
    if (missed := summary.expected_missed or 0) >= 1:
        text += f" By the model, about {missed:,.0f} of these sources may be bad unnoticed."
    return text


def track_record(evidence: Evidence) -> str:
    flags = [seen.window for seen in evidence.past if seen.status == "flagged"]
    silent = sum(seen.status == "silent" for seen in evidence.past)
    seen = f"Seen in {len(evidence.past) - silent:,} of these {len(evidence.windows):,} windows"
    seen += f", silent in {silent:,}" if silent else ""
    if not flags:
        return f"{seen} and flagged in none."
    since = sum(seen.window > flags[-1] for seen in evidence.past)
    return f"{seen} and flagged in {len(flags):,}" + (
        f", but not in the last {since:,}." if since else ", including the last."
    )
