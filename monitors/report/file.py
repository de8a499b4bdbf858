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

from ..config import Config
from ..export import LISTED
from ..history.follower import LedgerTotal, read_history
from ..ledger import Ledger
from ..results import Summary, WindowResult
from ..store import Store, as_parquet
from ..windows import Window
from . import pages
from .catalog import Catalog
from .evidence import gather
from .query import Query, select

MAX_BYTES = 1_000_000
MAX_RESULTS = 72  # windows x segments: three days by the hour
MAX_SOURCE_PAGES = 1_000
MAX_SOURCE_CELLS = 60_000  # in those pages' histograms: about what fits, and two seconds' work
_GZIP_LEVEL = 6  # 9 can take a minute on pages that repeat long values
_SHRINK = 0.8  # on a further try, and then by the excess squared: much of the size is fixed
PAST_WINDOWS = 24  # on a source's page, where a longer past would be most of its size
BRIEF = pages.Detail(dots=400, rings=pages.RING_COLOURS)  # all but the first result
SEGMENTS_BESIDE = 12  # of the window that the file opens on, so that its switch works
ROWS_PER_PAGE = 5  # a row of the table costs far less than a page, so more sources get one


@dataclass(frozen=True, order=True)
class _Place:
    """A result, small enough to rank all of a large store."""

    flags: int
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


class _FileLinks:
    """Pages are numbered, so no user's text is in an address."""

    live = False

    def __init__(self, parts: Sequence[_Part]) -> None:
        self._keys: dict[tuple[Window | None, str, str | None], str] = {}
        for number, part in enumerate(parts, 1):
            place = part.summary.window, part.summary.segment
            self._keys[*place, None] = f"#{number}"
            self._keys |= {(*place, x): f"#{number}.{i}" for i, x in enumerate(part.names, 1)}
            for name in part.names:
                self._keys.setdefault((None, part.summary.segment, name), self._keys[*place, name])

    def overview(self, window: Window, segment: str, query: str = "") -> str | None:
        key = self._keys.get((window, segment, None))
        return f"{key}?{query}" if key and query else key

    def source(self, window: Window | None, segment: str, name: str) -> str | None:
        return self._keys.get((window, segment, name))


def results_report(results: Iterable[WindowResult], config: Config) -> str:
    """The file for results in memory."""
    with TemporaryDirectory(prefix="sourcesieve-") as folder:
        store = Store.create(folder, config, durable=False)
        window_of = attrgetter("summary.window")
        for _, segments in groupby(sorted(results, key=window_of), window_of):
            store.write_window((r.summary, as_parquet(r.verdicts)) for r in segments)
        return store_report(store)


def store_report(store: Store, windows: Sequence[Window] | None = None) -> str:
    """The file for all of a store's windows, or for some, in under `MAX_BYTES`.

    It opens on the result with the most flags, and says what it leaves out.
    """
    catalog = Catalog(store, read_history(store, only=()), windows)
    summaries = (summary for window in catalog.windows for summary in catalog.summaries(window))
    places = [_Place(s.flagged_sources, s.window, s.records, s.segment) for s in summaries]
    if not places:
        return pages.document(pages.message("No results yet", "No window has been judged."))
    best = _worth_holding(catalog, sorted(places, reverse=True))
    catalog.history = read_history(store, only={summary.segment for summary in best})
    ledger = LedgerTotal(store).read() if windows in (None, store.windows()) else Ledger()
    whole = {"results": len(places), "flags": sum(p.flags for p in places), "ledger": ledger}
    cells = sum(len(profile.cells) for profile in best[0].profiles)
    room = 1.0
    while True:
        kept = best[: max(round(MAX_RESULTS * room**0.5), 1)]
        source_pages = int(min(MAX_SOURCE_PAGES, MAX_SOURCE_CELLS / cells) * room)
        html = _render(catalog, list(_share_out(catalog, kept, source_pages)), whole)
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


def _share_out(catalog: Catalog, kept: Sequence[Summary], source_pages: int) -> Iterator[_Part]:
    """Up to half of the pages go to the later results, by their flags; the rest to the first."""
    claims = [min(summary.flagged_sources + 1, summary.sources) for summary in kept[1:]]
    others = [min(claim, claim * source_pages // (2 * sum(claims))) for claim in claims]
    first = source_pages - sum(others)
    for summary, count in zip(kept, [first, *others], strict=True):
        names = select(catalog.verdicts(summary, LISTED), Query(), count)[0]["source"].to_pylist()
        rows = max(ROWS_PER_PAGE * count, pages.PAGE_ROWS)
        yield _Part(summary, min(rows, summary.sources), names)


def _pages(
    catalog: Catalog, parts: Sequence[_Part], links: _FileLinks
) -> Iterator[tuple[str | None, pages.Page]]:
    for part in parts:
        place = part.summary.window, part.summary.segment
        in_full = part is parts[0] and part.names
        detail = replace(pages.Detail() if in_full else BRIEF, rows=part.rows)
        yield links.overview(*place), pages.overview(catalog, part.summary, links, Query(), detail)
        for evidence in gather(catalog, part.summary, part.names, PAST_WINDOWS):
            page = pages.source(evidence, catalog.config, links)
            yield links.source(*place, evidence.source), page
