"""From the counts of one window and segment to a verdict on every source."""

import time
from collections.abc import Sequence
from typing import TypeVar

import numpy as np
import pyarrow as pa

from ...estimators.scoring.score import score_sources
from ...estimators.scoring.scores import Column, SourceScores
from ..comparing.comparisons import groups
from ..config import Config
from ..counting.counts import Counts
from ..counting.tally import Ints, is_in, ranked
from ..errors import SourcesieveError
from ..results import VERDICTS, Profile, Ring, Summary, WindowResult
from ..windows import Window
from .gangs import partner_links, with_gangs
from .profiles import profile
from .reasons import ring_reason, source_reasons
from .view import View
from .views import views

# Of one window and segment, which one worker judges. At either limit that takes tens of GB.
MAX_SOURCES = 20_000_000
MAX_ROWS = 500_000_000
_MAX_HISTOGRAM_CELLS = 2**31 - 1  # what the offsets of an Arrow list can address

_Item = TypeVar("_Item")


def judge(window: Window, segment: str, counts: Counts, config: Config) -> WindowResult:
    """Judge a merged count table. The order of its rows and dictionaries has no effect."""
    started = time.perf_counter()
    _check_limit(window, segment, "distinct counts", len(counts), MAX_ROWS)
    source, names = ranked(counts["source"])
    _check_limit(window, segment, "sources", len(names), MAX_SOURCES)
    seen = views(counts, source, len(names), config)
    cells = len(names) * sum(len(view.cells) for view in seen)
    _check_limit(window, segment, "histogram cells", cells, _MAX_HISTOGRAM_CELLS)

    histograms, listed = _histograms(seen, len(names))
    judged, judged_histograms = _judged(seen, seen), _judged(seen, histograms)
    records = histograms[0].sum(axis=1)
    trusted = is_in(names, config.trusted)
    scores = score_sources(
        [Column(x, v.ordered > 1, v.harm) for v, x in zip(judged, judged_histograms, strict=True)],
        config.fdr,
        trusted=trusted,
        known_bad=is_in(names, config.known_bad),
        min_effect=config.min_effect,
        max_bad_fraction=config.max_bad_fraction,
        method=config.method,
    )

    ring = with_gangs(scores, partner_links(counts, source, names, config))

    spreads = iter(scores.spreads)
    profiles = [profile(v, scores.weights, next(spreads) if v.judged else None) for v in seen]
    status = np.where(scores.flagged, 1, 2 * scores.insufficient)
    verdicts = {
        "source": names,
        "records": records,
        "score": scores.score,
        "status": pa.array(["ok", "flagged", "insufficient"]).take(status),
        "ring": pa.array(ring, mask=ring == 0),
        "reason": source_reasons(judged, judged_histograms, scores, ring, trusted),
        "map_x": scores.position[:, 0].astype(np.float32),
        "map_y": scores.position[:, 1].astype(np.float32),
        "histograms": listed,
    }
    summary = Summary(
        window=window,
        segment=segment,
        sources=len(names),
        records=int(records.sum()),
        flagged_sources=int(scores.flagged.sum()),
        flagged_records=int(records[scores.flagged].sum()),
        insufficient_sources=int((status == 2).sum()),
        profiles=tuple(profiles),
        rings=tuple(
            _ring(number, members, seen, histograms, profiles, scores)
            for number, members in groups(ring)
            if number
        ),
        certified=all(certificate.passed for certificate in scores.certificates),
        seconds_to_judge=time.perf_counter() - started,
    )
    return WindowResult(summary, pa.table(verdicts, VERDICTS))


def _check_limit(window: Window, segment: str, what: str, found: int, limit: int) -> None:
    if found > limit:
        where = f'{window}, segment "{segment}"' if segment else window
        raise SourcesieveError(
            f"{where}: {found:,} {what} are more than the limit of {limit:,} for one window and "
            "segment; use a shorter --window, a --segment or fewer --value columns"
        )


def _judged(seen: Sequence[View], items: Sequence[_Item]) -> list[_Item]:
    """Of one item for each view, those of the judged views; the model needs at least one."""
    return [item for view, item in zip(seen, items, strict=True) if view.judged] or [items[0]]


def _histograms(seen: Sequence[View], sources: int) -> tuple[list[Ints], pa.Array]:
    """Each view's [sources, cells] counts, and the same memory as a column of `VERDICTS`."""
    edges = np.cumsum([0, *(len(view.cells) for view in seen)])
    flat = np.zeros(sources * edges[-1], np.int64)
    for view, start in zip(seen, edges, strict=False):
        tally = view.tally
        np.add.at(flat, tally.source * edges[-1] + start + view.cell_of[tally.value], tally.count)
    starts = np.append(np.arange(sources)[:, None] * edges[-1] + edges[:-1], len(flat))
    inner = pa.ListArray.from_arrays(starts.astype(np.int32), flat)
    outer = pa.ListArray.from_arrays(np.arange(sources + 1, dtype=np.int32) * len(seen), inner)
    return np.split(flat.reshape(sources, edges[-1]), edges[1:-1], axis=1), outer


def _ring(
    number: int,
    members: Ints,
    seen: Sequence[View],
    histograms: Sequence[Ints],
    profiles: Sequence[Profile],
    scores: SourceScores,
) -> Ring:
    totals = [histogram[members].sum(axis=0) for histogram in histograms]
    shares = [total / max(total.sum(), 1) for total in totals]
    shift = 0.0
    for view, column, total, own in zip(seen, profiles, totals, shares, strict=True):
        if view.kind in ("category", "number"):
            others = max(view.tally.count.sum() - total.sum(), 1)
            shift = max(shift, np.abs(own - column.naive).sum() / 2 * total.sum() / others)
    reason = ring_reason(_judged(seen, seen), _judged(seen, totals), scores, members)
    distributions = tuple(tuple(own.tolist()) for own in shares)
    return Ring(number, len(members), int(totals[0].sum()), distributions, float(shift), reason)
