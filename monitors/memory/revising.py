"""A window's verdicts, with the findings of the memory added to those against peers."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...estimators.batches import Floats, Mask
from ...estimators.scoring.sources import FEWEST_RECORDS
from ...estimators.scoring.verdicts import flags
from ..config import Config
from ..counts.tally import FURTHER_SOURCES, is_in
from ..judge.decided import decided_in
from ..judge.measures import as_lists
from ..judge.unexplained import with_unexplained
from ..judge.words import figures, sentence
from ..results import UNEXPLAINED, VERDICTS, WindowResult, as_verdicts, with_columns
from .excuses import excused
from .genuine import without_changed
from .segment import Findings, against_peers
from .wording import plotted, say_change, say_time

LEAST_ODDS = 3  # more than in one window's test against peers, since this one is made in each
SURE = 1e4  # odds beyond which one figure is no better a reason than another
SHARP = 100  # the odds from which a trusted source's change is reported
MOST_NAMED = 100


def revised(result: WindowResult, found: Findings, config: Config) -> WindowResult:
    """Odds add up, since changing is one more way of being bad."""
    names, before = result.verdicts["source"].combine_chunks(), against_peers(result)
    cleared, trusted = _cleared(result, config), is_in(names, config.trusted)
    changed = found.odds.sum(axis=0) * ~cleared
    unchanged = changed < 10 * found.prior
    result, freed = excused(result, np.where(unchanged, found.record, 1), config.fdr)

    verdicts, summary = result.verdicts, result.summary
    records, score, chance = (verdicts[c].to_numpy() for c in ("records", "score", "probability"))
    by_peers, unjudged = (is_in(verdicts["status"], [s]) for s in ("flagged", "insufficient"))
    odds = (changed + found.pool.odds) * ~(cleared | trusted)
    by_past = flags(odds, odds > LEAST_ODDS, config.fdr) | (found.pool.odds * odds > 0)
    flagged, reported = by_peers | by_past, trusted & (changed > SHARP)
    has_past = np.any([tracker.ready for tracker in found.trackers[1:]], axis=0)
    has_past &= (records >= FEWEST_RECORDS) & ~is_in(names, [FURTHER_SOURCES])
    insufficient = unjudged & ~(flagged | has_past | reported)
    probability = (chance + odds) / (1 + odds)

    reason = pc.if_else(unjudged & ~insufficient, "in line with its own past", verdicts["reason"])
    if (told := (odds > 1) | reported).any():
        said = _reasons(found, told, config)
        ending = pa.array(["unusual, but not enough to flag", "trusted, so never flagged", None])
        ending = ending.take(np.where(flagged, 2, reported)[told])
        ending = pc.if_else(by_peers[told], reason.filter(told).combine_chunks(), ending)
        said = pc.binary_join_element_wise(said, ending, "; ", null_handling="skip")
        reason = pc.replace_with_mask(reason.combine_chunks(), pa.array(told), said)

    tracked = [plotted(f.words, t) for f, t in zip(found.figures, found.trackers, strict=True)]
    columns = {
        "score": _ranked(np.maximum(score, np.log(odds / found.prior + 1e-300)), flagged, by_past),
        "probability": probability,
        "against_peers": before,
        "status": pa.array(["ok", "flagged", "insufficient"]).take(flagged + 2 * insufficient),
        "reason": reason,
        "tracked": as_lists(np.hstack(tracked, dtype=np.float32)),
        "changed_since": pa.array(found.since, mask=~(told & (changed > 1))).cast(pa.int64()),
    }
    summary = replace(
        summary,
        flagged_sources=int(flagged.sum()),
        flagged_records=int(records[flagged].sum()),
        insufficient_sources=int(insufficient.sum()),
        expected_false_flags=float((1 - probability) @ flagged),
        expected_missed=float(probability @ ~flagged),
        flagged_by_past=int(by_past.sum()),
        changed_trusted=tuple(names.filter(reported)[:MOST_NAMED].to_pylist()),
        tracked=tuple(figure.name for figure in found.figures),
    )
    result = replace(result, summary=summary, verdicts=with_columns(verdicts, columns))
    if (by_past & ~by_peers).any() or freed.any():
        result = with_unexplained(
            without_changed(result, 1 - before.astype(float), 1 - probability)
        )
        result = _unexplained_by_past(result, found, by_past & ~by_peers & (changed > 1))
    return _with_silent(result, found.silent, config)


def _unexplained_by_past(result: WindowResult, found: Findings, changed: Mask) -> WindowResult:
    """What is expected of these sources is their own past, and not what their peers do."""
    rows, verdicts = np.flatnonzero(changed), result.verdicts
    shares = np.array([tracker.changed_shares(rows) for tracker in found.trackers])
    strongest = shares[found.odds[:, rows].argmax(axis=0), :, np.arange(len(rows))]
    records = np.rint(strongest.T * verdicts["records"].to_numpy()[rows]).astype(np.int64)
    columns = {
        name: pc.replace_with_mask(
            verdicts[name].combine_chunks(), pa.array(changed), pa.array(own)
        )
        for name, own in zip(UNEXPLAINED, records, strict=True)
    }
    return replace(result, verdicts=with_columns(verdicts, columns))


def _cleared(result: WindowResult, config: Config) -> Mask:
    """The sources that were decided to be honest in this window, and the pool of further ones."""
    names, records = (result.verdicts[column].combine_chunks() for column in ("source", "records"))
    decided = decided_in(result.summary.window, names, records.to_numpy(), config.decisions)
    cleared = is_in(names, [FURTHER_SOURCES])
    cleared[decided.rows[decided.binding & ~decided.bad]] = True
    return cleared


def _ranked(score: Floats, flagged: Mask, by_past: Mask) -> Floats:
    """Flagged sources rank above all others."""
    score = np.where(by_past, np.maximum(score, score[~flagged].max(initial=0) + 0.02), score)
    return np.where(flagged, score, np.minimum(score, score[flagged].min(initial=np.inf) - 0.01))


def _reasons(found: Findings, told: Mask, config: Config) -> pa.Array:
    """Of the figure that speaks most against each of these sources."""
    rows = np.flatnonzero(told)
    odds = np.vstack([found.odds[:, rows], found.pool.odds[rows]])
    strongest = odds.clip(max=SURE).argmax(axis=0)  # of several sure figures, the first is plainest
    reasons = pa.nulls(len(rows), pa.string())
    for at in np.unique(strongest):
        own = rows[strongest == at]
        if at == len(found.figures):
            now, usual = found.pool.say(own)
            said = sentence(now, " over its recent windows, among all sources ", usual)
        else:
            now, usual = say_change(found.figures[at].words, found.trackers[at], own)
            since = say_time(np.nan_to_num(found.since[own]), config.length)
            said = sentence(now, " since ", since, ", usually ", usual)
        reasons = pc.replace_with_mask(reasons, pa.array(strongest == at), said)
    return reasons


def _with_silent(result: WindowResult, silent: pa.Table, config: Config) -> WindowResult:
    """A silence that a decision has seen is accepted."""
    window = result.summary.window
    accepted = [d.source for d in config.decisions if not d.bad and d.covers(window)]
    if len(silent):
        silent = silent.filter(~is_in(silent["source"], [*accepted, FURTHER_SOURCES]))
    if not (count := len(silent)):
        return result
    since = say_time(silent["since"].to_numpy(), config.length)
    usually = figures(silent["usually"].to_numpy().round(), 3)
    empty = [[0] * len(profile.cells) for profile in result.summary.profiles]
    rows = {
        "source": silent["source"],
        "records": np.zeros(count, np.int64),
        "score": np.full(count, min(pc.min(result.verdicts["score"]).as_py(), 0.0)),
        "probability": np.zeros(count),
        "status": pa.repeat("silent", count),
        "reason": sentence("no records since ", since, ", usually ", usually, " in a window"),
        "histograms": pa.repeat(pa.scalar(empty, VERDICTS.field("histograms").type), count),
        "changed_since": silent["since"].cast(pa.int64()),
    }
    verdicts = pa.concat_tables([result.verdicts, as_verdicts(rows)]).sort_by("source")
    largest = silent.sort_by([("usually", "descending")])["source"][:MOST_NAMED]
    summary = replace(result.summary, silent_sources=count, silent=tuple(largest.to_pylist()))
    return replace(result, summary=summary, verdicts=verdicts)
