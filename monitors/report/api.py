"""The read-only JSON API. `docs/report.md` describes it."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import pyarrow as pa

from ..decision import decision_rows
from ..results import ITEMS, VERDICTS, Summary
from ..store.export import EXPORTED, ITEM_COLUMNS
from ..windows import Window, iso
from .catalog import NEARBY_SUMMARIES, Catalog, NotFoundError
from .evidence import Evidence
from .items import Item, select_items
from .query import Query, select
from .tracks import Track

Json = dict[str, Any]

_COUNTS = ("sources", "records", "flagged_sources", "flagged_records", "insufficient_sources")
_ITEM_COUNTS = ("items", "boosted_items", "bombed_items", "disputed_items")
_COLUMNS = list(dict.fromkeys([*EXPORTED, "changed_since"]))


def windows(catalog: Catalog, query: Query) -> Json:
    """Newest first. The next page starts at a named window, so new ones do not shift it."""
    end = catalog.windows.index(catalog.window(query.window)) + 1 if query.window else None
    stored = catalog.windows[:end]
    items: list[Json] = []
    read = 0
    while stored and len(items) < query.limit and read < NEARBY_SUMMARIES:
        window = stored.pop()
        segments = [_counts(catalog, s) for s in catalog.summaries(window, query.segment)]
        items.append(_bounds(window) | {"segments": segments})
        read += len(catalog.summaries(window))
    following = f"windows?{query.encoded(window=stored[-1].name)}" if stored else None
    return {"items": items, "next": following}


def sources(catalog: Catalog, query: Query) -> Json:
    window = catalog.window(query.window)
    tables = [_with_segment(VERDICTS.empty_table().select(_COLUMNS), "")]
    for summary in catalog.chosen(window, query.segment):
        held = {"flagged": summary.flagged_sources, "silent": summary.silent_sources}
        if held.get(query.status or "") != 0:
            tables.append(_with_segment(catalog.verdicts(summary, _COLUMNS), summary.segment))
    page, total = select(pa.concat_tables(tables), query, query.limit)
    rows = [row | {"changed_since": _time(row["changed_since"])} for row in page.to_pylist()]
    return _paged("sources", window, query, rows, total)


def items(catalog: Catalog, query: Query) -> Json:
    window = catalog.window(query.window)
    tables = [_with_segment(ITEMS.empty_table().select(ITEM_COLUMNS), "")]
    for summary in catalog.chosen(window, query.segment):
        tables.append(_with_segment(catalog.items(summary, ITEM_COLUMNS), summary.segment))
    page, total = select_items(pa.concat_tables(tables), query, query.limit)
    return _paged("items", window, query, page.to_pylist(), total)


def item(found: Item) -> Json:
    return {
        **_bounds(found.summary.window),
        "segment": found.summary.segment,
        "context": found.name,
        "columns": found.rows,
        "past": [_bounds(window) | row for window, rows in found.past.items() for row in rows],
    }


def rings(catalog: Catalog, query: Query) -> Json:
    window = catalog.window(query.window)
    found = [
        (summary, ring)
        for summary in catalog.chosen(window, query.segment)
        for ring in summary.rings
    ]
    items = [
        {
            "segment": summary.segment,
            "ring": ring.number,
            "lasting_name": _lasting_name(catalog, summary, ring.number),
            **{key: getattr(ring, key) for key in ("sources", "records", "shift", "reason")},
            "columns": [
                {"name": p.name, "cells": p.cells, "shares": own, "genuine": p.genuine}
                for p, own in zip(summary.profiles, ring.distributions, strict=True)
            ],
            "members": "sources?"
            + Query(window=window.name, segment=summary.segment, ring=ring.number).encoded(),
        }
        for summary, ring in found[query.offset : query.offset + query.limit]
    ]
    return _paged("rings", window, query, items, len(found))


def precision(catalog: Catalog, query: Query) -> Json:
    """For each segment in which people have checked flags."""
    window = catalog.window(query.window)
    found = [
        {"segment": summary.segment, **asdict(measured), "precision": measured.share}
        | dict(zip(("low", "high"), measured.interval, strict=True))
        for summary in catalog.chosen(window, query.segment)
        if (measured := catalog.precision(summary))
    ]
    return _paged("precision", window, query, found, len(found))


def standings(catalog: Catalog, query: Query) -> Json:
    """The sources that stand flagged across windows."""
    window = catalog.window(None)
    require_standings(catalog)
    if query.window and catalog.window(query.window) != window:
        raise NotFoundError("standings are kept only as of the newest window; pull them again")
    flagged = catalog.history.flagged(query.segment).drop_columns(["flagged", "score"])
    rows = flagged[query.offset : query.offset + query.limit].to_pylist()
    items = [row | {"since": iso(row["since"])} for row in rows]
    return _paged("standings", window, query, items, len(flagged))


def require_standings(catalog: Catalog) -> None:
    if catalog.history.newest is None:  # an empty answer would empty the blocklist
        raise NotFoundError("there are no standings yet; try again when /readyz answers")


def source(evidence: Evidence) -> Json:
    held = evidence.standing
    return {
        **_bounds(evidence.summary.window),
        "segment": evidence.summary.segment,
        **{key: getattr(evidence, key) for key in EXPORTED},
        "ring": evidence.ring and evidence.ring.number,
        "changed_since": _time(evidence.changed_since),
        "decision": evidence.decision and decision_rows([evidence.decision]).to_pylist()[0],
        "standing": held and asdict(held) | {"since": iso(held.since)},
        "columns": [asdict(histogram) for histogram in evidence.histograms],
        "confusion": [
            {"column": confusion.name, "consensus": consensus, "answer": answer, "records": records}
            for confusion in evidence.confusions
            for consensus, answer, records in confusion.cells
        ],
        "past": [asdict(seen) | _bounds(seen.window) for seen in evidence.past],
        "tracked": [_track(track, evidence.windows) for track in evidence.tracks],
    }


def _track(track: Track, windows: Sequence[Window]) -> Json:
    known = np.ma.masked_invalid(track.figures).tolist()
    past = [
        _bounds(window) | {"value": value, "low": low, "high": high}
        for window, (value, low, high) in zip(windows, known, strict=True)
        if value is not None
    ]
    return {"name": track.name, "outside": track.is_outside, "past": past}


def _with_segment(rows: pa.Table, segment: str) -> pa.Table:
    return rows.append_column("segment", pa.repeat(segment, len(rows)))


def _time(seconds: int | None) -> str | None:
    return None if seconds is None else iso(seconds)


def _paged(path: str, window: Window, query: Query, items: list[Json], total: int) -> Json:
    """The next page names the window, so that a pull never mixes two."""
    end = query.offset + len(items)
    following = f"{path}?{query.encoded(window=window.name, offset=end)}" if end < total else None
    return _bounds(window) | {"total": total, "items": items, "next": following}


def _counts(catalog: Catalog, summary: Summary) -> Json:
    signals = catalog.history.signals(summary.window, summary.segment)
    return {
        **{key: getattr(summary, key) for key in ("segment", *_COUNTS, *_ITEM_COUNTS)},
        "certified": summary.certified,
        "silent_sources": summary.silent_sources,
        "changed_trusted": summary.changed_trusted,
        "rings": len(summary.rings),
        "drift": signals and signals.drift,
        "majority_changed": signals and signals.majority_changed,
    }


def _lasting_name(catalog: Catalog, summary: Summary, number: int) -> str | None:
    signals = catalog.history.signals(summary.window, summary.segment)
    return dict(enumerate(signals.rings if signals else (), 1)).get(number)


def _bounds(window: Window) -> Json:
    return {"window": window.name, **window.bounds}
