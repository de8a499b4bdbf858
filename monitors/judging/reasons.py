"""Why each source has its status, in plain words with observed and expected figures."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.special import rel_entr

from ...estimators.batches import Floats, Indices, Mask
from ...estimators.scoring.scores import Kind, SourceScores
from ..text import printable
from .view import LABEL_WIDTH, View

NOTABLE = 2.0  # evidence of 7 to 1 is worth a mention, for a second column or an unflagged source
SHORTFALL = 0.5  # a lack of records is named only where it says twice as much as any excess
BLOCK_SOURCES = 20_000  # explained at a time, which bounds temporary arrays
RING_ADVICE = "If this is a distinct honest group, use --segment, --context or the trusted list"


def source_reasons(
    views: Sequence[View], scores: SourceScores, ring: Indices, trusted: Mask
) -> pa.Array:
    """One reason for each source. `views` are the judged ones."""
    notable = scores.flagged | ((scores.score > NOTABLE) & ~scores.insufficient)
    rows = np.flatnonzero(notable)
    plain = pa.array(["within the spread of honest sources", "too little data to judge"])
    reasons = plain.take(scores.insufficient.astype(np.int8))
    if not len(rows):
        return reasons

    kind, flagged = scores.kind[rows], scores.flagged[rows]
    too_regular = kind == Kind.TOO_REGULAR
    standing = {
        "trusted, so never flagged": trusted[rows],
        "unusual, but not enough to flag": ~flagged,
        "listed as known bad": kind == Kind.KNOWN_BAD,
        "closer to the average, or to other sources, than chance allows": too_regular,
    }
    first_true = np.argmax([*standing.values(), np.ones(len(rows), bool)], axis=0)
    rings = [f"one of {n:,} sources in ring {i}" for i, n in enumerate(np.bincount(ring)) if i]
    parts = [
        *_column_clauses(views, scores, rows),
        pa.array([*standing, None]).take(first_true),
        pa.array([None, *rings], pa.string()).take(ring[rows]),
    ]
    joined = pc.binary_join_element_wise(*parts, "; ", null_handling="skip")
    return pc.replace_with_mask(reasons, pa.array(notable), joined)


def ring_reason(views: Sequence[View], scores: SourceScores, members: Indices) -> str:
    """What sets a ring apart. `views` are the judged ones."""
    evidence = scores.evidence[members].mean(axis=0)
    parts: list[str] = []
    for i in np.argsort(-evidence, kind="stable")[:2]:
        if not parts or evidence[i] > NOTABLE:
            totals = views[i].counts[members].sum(axis=0, keepdims=True)
            parts += _clauses(views[i], totals, scores.distributions[i]).to_pylist()
    if (scores.kind[members] == Kind.TOO_REGULAR).mean() > 1 / 2:
        parts.append("its members are more alike than chance allows")
    return f"{'; '.join(parts)}. {RING_ADVICE}"


def _column_clauses(views: Sequence[View], scores: SourceScores, rows: Indices) -> list[pa.Array]:
    """For the given sources, a clause on their most telling column, and one on the next."""
    evidence = scores.evidence[rows]
    parts = []
    for place, column in enumerate(np.argsort(-evidence, axis=1, kind="stable").T[:2]):
        needed = (scores.kind[rows] != Kind.KNOWN_BAD) & (place == 0)
        column = np.where(needed | (evidence[np.arange(len(rows)), column] > NOTABLE), column, -1)
        clauses = pa.nulls(len(rows), pa.string())
        for i in np.unique(column[column >= 0]):
            blocks = np.array_split(rows[column == i], len(rows) // BLOCK_SOURCES + 1)
            view, genuine = views[i], scores.distributions[i]
            found = [_clauses(view, view.counts[block], genuine) for block in blocks]
            clauses = pc.replace_with_mask(clauses, pa.array(column == i), pa.concat_arrays(found))
        parts.append(clauses)
    return parts


def _clauses(view: View, counts: Floats, genuine: Floats) -> pa.Array:
    """For each histogram, such a clause as `rating: 96% are 5, genuine 48%`."""
    first, last = _runs(view)
    seen, expected = (_run_shares(x, first, last) for x in (counts, genuine[None]))
    expected = expected.clip(1e-4, 1 - 1e-4)
    surprise = rel_entr(seen, expected) + rel_entr(1 - seen, 1 - expected)
    surprise *= np.where(seen > expected, 1, SHORTFALL if view.harm is None else 0)
    best = surprise.argmax(axis=1)

    used, run = np.unique(best, return_inverse=True)
    endings = [f" {view.phrase(first[i], last[i])}, genuine " for i in used.tolist()]
    return pc.binary_join_element_wise(
        f"{printable(view.name, 2 * LABEL_WIDTH)}: ",
        _percents(seen[np.arange(len(best)), best]),
        pa.array(endings, pa.string()).take(run),
        _percents(expected[0, best]),
        "",
    )


def _runs(view: View) -> tuple[Indices, Indices]:
    """The first and last cell of each run of cells that a reason may speak of, shortest first."""
    top = view.ordered - 1
    runs = {(cell, cell) for cell in range(view.ordered, len(view.cells))}
    if view.harm is not None:
        rising = view.harm[top] > view.harm[0]
        runs |= {(cell + 1, top) if rising else (0, cell) for cell in range(top)}
    else:
        runs |= {(cell, cell + more) for more in (0, 1, 2, 4) for cell in range(top + 1 - more)}
        runs |= {run for cell in range(top) for run in ((0, cell), (cell + 1, top))}
    first, last = np.array(sorted(runs, key=lambda run: (run[1] - run[0], run))).T
    return first, last


def _run_shares(counts: np.ndarray, first: Indices, last: Indices) -> Floats:
    below = np.zeros((len(counts), counts.shape[1] + 1))
    np.cumsum(counts, axis=1, out=below[:, 1:])
    return (below[:, last + 1] - below[:, first]) / np.maximum(below[:, -1:], 1e-300)


def _percents(shares: Floats) -> pa.Array:
    """Whole percentages, which are 0% and 100% only when exactly so."""
    words = pa.array([*(f"{percent}%" for percent in range(101)), "under 1%", "over 99%"])
    whole = np.rint(shares * 100).astype(int)
    nearly = [(whole == 0) & (shares > 0), (whole == 100) & (shares < 1)]
    return words.take(np.select(nearly, [101, 102], whole))
