"""The report as one file: its first page as HTML, and all pages compressed behind it."""

import base64
import gzip
import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import groupby
from operator import attrgetter
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from ..config import Config
from ..history.tailer import LedgerTotal, read_history
from ..ledger import Ledger
from ..results import Summary, WindowResult
from ..store.decision_log import record_given
from ..store.export import ITEM_COLUMNS
from ..store.store import Store, encoded
from ..windows import Window
from . import pages
from .catalog import Catalog
from .evidence import gather
from .items import gather_items, select_items
from .links import Links
from .query import Query, has_status, select

MAX_BYTES = 1_000_000
MAX_RESULTS = 72  # windows x segments: three days by the hour
MAX_SOURCE_PAGES = 1_000
MAX_SOURCE_CELLS = 60_000  # in those pages' histograms: about what fits, and two seconds' work
_GZIP_LEVEL = 6  # 9 can take a minute on pages that repeat long values
_SHRINK = 0.8  # on a further try, and then by the excess squared: much of the size is fixed
PAST_WINDOWS = 24  # on a source's page, where a longer past would be most of its size
BRIEF = pages.Detail(dots=400, rings=pages.RING_COLOURS)  # all but the first result
SEGMENTS_BESIDE = 12  # of the window that the file opens on, so that its switch works
MAX_ROWS, RESULT_ROWS = 15_000, 5_000  # a row costs far less than a page, so more sources get one
ITEM_PART = 4  # items get rows and pages besides: one for this many of the sources
TRACKS = 2  # plots on a source's page, unless more of its figures are out of range


@dataclass(frozen=True, order=True)
class _Place:
    """A result, small enough to rank all of a large store."""

    flags: int
    notices: int
    """Silent sources, trusted ones that changed, and items that were moved."""
    window: Window
    records: int
    segment: str


@dataclass(frozen=True)
class _Part:
    """What the file holds of one window and segment."""

    summary: Summary
    rows: int
    names: list[str]
    """The sources that have a page."""
    flagged: int
    """How many of those are flagged. They come first."""
    item_rows: int = 0
    items: Sequence[str] = ()
    """Those that have a page."""


class _FileLinks(Links):
    """Pages are numbered, so no user's text is in an address."""

    home = "#1"

    def __init__(self, parts: Sequence[_Part]) -> None:
        self._keys: dict[tuple[str, Window | None, str, str | None], str] = {}
        for number, part in sorted(enumerate(parts, 1), key=lambda pair: pair[1].summary.window):
            window, segment = part.summary.window, part.summary.segment
            self._keys["overview", window, segment, None] = f"#{number}"
            self._keys["standings", None, segment, None] = f"#{number}.standings"
            self._keys["items", window, segment, None] = f"#{number}.items"
            for at, name in enumerate(part.items):
                self._keys["item", window, segment, name] = f"#{number}.item{at + 1}"
            for at, name in enumerate(part.names):
                self._keys["source", window, segment, name] = key = f"#{number}.{at + 1}"
                if at < part.flagged:
                    self._keys["source", None, segment, name] = key

    def address(
        self, page: str, window: Window | None, segment: str, name: str | None, query: str
    ) -> str | None:
        key = self._keys.get((page, window, segment, name))
        return f"{key}?{query}" if key and query else key


def results_report(results: Iterable[WindowResult], config: Config) -> str:
    """The file for results in memory."""
    with TemporaryDirectory(prefix="sourcesieve-") as folder:
        store = Store.create(folder, config, durable=False)
        window_of = attrgetter("summary.window")
        for _, segments in groupby(sorted(results, key=window_of), window_of):
            store.write_window(map(encoded, segments))
        record_given(store)
        return store_report(store)


def store_report(store: Store, windows: Sequence[Window] | None = None) -> str:
    """The file for all of a store's windows, or for some, in under `MAX_BYTES`.

    It opens on the result with the most flags, and says what it leaves out.
    """
    catalog = Catalog(store, read_history(store, only=()), windows)
    summaries = (summary for window in catalog.windows for summary in catalog.summaries(window))
    places = [
        _Place(
            s.flagged_sources,
            _notices(s) + s.boosted_items + s.bombed_items,
            s.window,
            s.records,
            s.segment,
        )
        for s in summaries
    ]
    if not places:
        return pages.document(pages.message("No results yet", "No window has been judged."))
    best = _worth_holding(catalog, sorted(places, reverse=True))
    catalog.history = read_history(store, only={summary.segment for summary in best})
    ledger = LedgerTotal(store).read() if windows in (None, store.windows()) else Ledger()
    whole = {"results": len(places), "flags": sum(p.flags for p in places), "ledger": ledger}
    cells = sum(len(profile.cells) for profile in best[0].profiles) or 1
    room = 1.0
    while True:
        kept = best[: max(round(MAX_RESULTS * room**0.5), 1)]
        source_pages = int(min(MAX_SOURCE_PAGES, MAX_SOURCE_CELLS / cells) * room)
        parts = list(_with_sources(catalog, kept, source_pages, rows := int(MAX_ROWS * room)))
        parts = list(_with_items(catalog, parts, source_pages // ITEM_PART, rows // ITEM_PART))
        html = _render(catalog, parts, whole)
        if (size := len(html.encode())) < MAX_BYTES or (len(kept), source_pages) == (1, 0):
            return html
        room *= _SHRINK * (MAX_BYTES / size) ** 2


def _worth_holding(catalog: Catalog, places: Sequence[_Place]) -> list[Summary]:
    """The most flagged result, the newest, the segments beside the first, and then by flags."""
    windows = catalog.window(None), places[0].window
    newest, beside = ([place for place in places if place.window == window] for window in windows)
    chosen = dict.fromkeys([places[0], *newest[:1], *beside[:SEGMENTS_BESIDE], *places])
    return [
        next(s for s in catalog.summaries(place.window) if s.segment == place.segment)
        for place in list(chosen)[:MAX_RESULTS]
    ]


def _render(catalog: Catalog, parts: Sequence[_Part], whole: dict[str, Any]) -> str:
    links = _FileLinks(parts)
    held = {key: asdict(page) for key, page in _pages(catalog, parts, links)}
    packed = gzip.compress(json.dumps(held, ensure_ascii=False).encode(), _GZIP_LEVEL, mtime=0)
    return pages.document(
        pages.overview(catalog, parts[0].summary, links, Query(), BRIEF),
        script=pages.asset("file.js"),
        packed=base64.b64encode(packed).decode(),
        parts=parts,
        **whole,
    )


def _notices(summary: Summary) -> int:
    return summary.silent_sources + len(summary.changed_trusted)


def _with_sources(
    catalog: Catalog, kept: Sequence[Summary], source_pages: int, rows: int
) -> Iterator[_Part]:
    """Sources with a finding get pages first, in whichever result. The others get what is left."""
    sizes = np.array([summary.sources + summary.silent_sources for summary in kept])
    findings = np.array([summary.flagged_sources + _notices(summary) for summary in kept])
    paged = _allot(findings, source_pages)
    paged += _allot(sizes - paged, source_pages - paged.sum())
    listed = np.maximum(_allot(sizes.clip(max=RESULT_ROWS), rows), paged.clip(pages.PAGE_ROWS))
    for summary, count, most in zip(
        kept, paged.tolist(), listed.clip(max=sizes).tolist(), strict=True
    ):
        best = select(catalog.verdicts(summary, ["source", "score", "status"]), Query(), count)[0]
        names = best["source"].to_pylist()
        names += [name for name in summary.changed_trusted[:count] if name not in names]
        yield _Part(summary, most, names, int(has_status(best, "flagged").sum()))


def _with_items(catalog: Catalog, parts: Sequence[_Part], paged: int, rows: int) -> Iterator[_Part]:
    """The most moved of each result."""
    claims = np.array([part.summary.items for part in parts])
    allotted = _allot(claims * len(catalog.config.values), rows), _allot(claims, paged)
    for part, most, count in zip(parts, *(own.tolist() for own in allotted), strict=True):
        best = select_items(catalog.items(part.summary, ITEM_COLUMNS), Query(), most)[0]
        names = best["context"].unique()[:count].to_pylist()
        yield replace(part, item_rows=max(most, pages.PAGE_ROWS), items=names)


def _allot(claims: np.ndarray, budget: int) -> np.ndarray:
    """The first claim gets up to half. The rest is split evenly, as far as it is claimed."""
    given = np.zeros_like(claims)
    given[0] = min(claims[0], budget // 2)
    for done, at in enumerate(np.argsort(claims - given, kind="stable")):
        given[at] += min(claims[at] - given[at], (budget - given.sum()) // (len(claims) - done))
    return given


def _pages(
    catalog: Catalog, parts: Sequence[_Part], links: _FileLinks
) -> Iterator[tuple[str | None, pages.Page]]:
    for part in parts:
        place = part.summary.window, part.summary.segment
        in_full = part is parts[0] and part.names
        detail = replace(pages.IN_FULL if in_full else BRIEF, rows=part.rows)
        yield links.overview(*place), pages.overview(catalog, part.summary, links, Query(), detail)
        for evidence in gather(catalog, part.summary, part.names, PAST_WINDOWS):
            outside = sum(track.is_outside for track in evidence.tracks)
            page = pages.source(evidence, catalog.config, links, max(outside, TRACKS))
            yield links.source(*place, evidence.source), page
        if part.summary.items:
            page = pages.items(catalog, part.summary, links, Query(), part.item_rows)
            yield links.items(*place), page
        for item in gather_items(catalog, part.summary, part.items, PAST_WINDOWS):
            yield links.item(*place, item.name), pages.item(item, catalog.config, links)
    for segment, rows in {part.summary.segment: part.rows for part in reversed(parts)}.items():
        if len(catalog.windows) > 1 and len(catalog.history.flagged(segment)):
            yield links.standings(segment), pages.standings(catalog, segment, links, Query(), rows)
