"""The report as one file: its first page as HTML, and all pages compressed behind it."""

import base64
import gzip
import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from ..config import Config
from ..follower import LedgerTotal, read_history
from ..history import History
from ..ledger import Ledger
from ..results import Summary, WindowResult
from ..store import Store
from ..windows import Window
from . import pages
from .evidence import gather
from .query import LISTED, Query, select
from .reading import InMemory, Reader

MAX_BYTES = 1_000_000
MAX_RESULTS = 48  # windows x segments: two days by the hour
MAX_SOURCE_PAGES = 1_000
ROWS_PER_PAGE = 10  # a row of the table costs far less than a page, so more sources get one


@dataclass(frozen=True)
class _Part:
    """What the file holds of one window and segment."""

    summary: Summary
    rows: int
    names: list[str]
    """The sources that have a page."""


class _Links:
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


def store_report(store: Store, windows: Sequence[Window] | None = None) -> str:
    """The file for all of a store's windows, or for some."""
    ledger = LedgerTotal(store).read() if windows in (None, store.windows()) else Ledger()
    return _report(Reader(store, read_history(store), windows), ledger)


def results_report(results: Iterable[WindowResult], config: Config) -> str:
    """The file for results in memory."""
    return _report(Reader(InMemory(results, config), History()), Ledger())


def _report(reader: Reader, ledger: Ledger) -> str:
    """Under `MAX_BYTES`. It opens on the result with the most flags, and says what is left out."""
    places = [
        (summary.flagged_sources, window, summary.records, summary.segment)
        for window in reader.windows
        for summary in reader.summaries(window)
    ]
    if not places:
        return pages.document(pages.message("No results yet", "No window has been judged."))
    places.sort(reverse=True)
    newest = next((place for place in places if place[1] == reader.window(None)), places[0])
    best = [
        next(summary for summary in reader.summaries(window) if summary.segment == segment)
        for _, window, _, segment in list(dict.fromkeys([places[0], newest, *places]))[:MAX_RESULTS]
    ]
    whole = {"results": len(places), "flags": sum(place[0] for place in places), "ledger": ledger}
    room = 1.0
    while True:
        kept = best[: max(round(MAX_RESULTS * room), 1)]
        html = _render(reader, list(_share_out(reader, kept, int(MAX_SOURCE_PAGES * room))), whole)
        if (size := len(html.encode())) < MAX_BYTES or room * MAX_SOURCE_PAGES < 1:
            return html
        room *= 0.85 * MAX_BYTES / size


def _render(reader: Reader, parts: Sequence[_Part], whole: dict[str, Any]) -> str:
    links = _Links(parts)
    packed = json.dumps({key: asdict(page) for key, page in _pages(reader, parts, links)})
    return pages.document(
        pages.overview(reader, parts[0].summary, links, Query()),
        script=pages.asset("file.js"),
        packed=base64.b64encode(gzip.compress(packed.encode(), mtime=0)).decode(),
        parts=parts,
        **whole,
    )


def _share_out(reader: Reader, kept: Sequence[Summary], source_pages: int) -> Iterator[_Part]:
    """Each result gets a few pages, and of the rest a part that grows with its flags."""
    claims = [1 + summary.flagged_sources for summary in kept]
    each = source_pages // (2 * len(kept))
    for summary, claim in zip(kept, claims, strict=True):
        count = each + (source_pages - each * len(kept)) * claim // sum(claims)
        verdicts = reader.verdicts(summary, LISTED)
        names = select(verdicts, Query(), count)[0]["source"].to_pylist()
        rows = max(ROWS_PER_PAGE * count, pages.PAGE_ROWS)
        yield _Part(summary, min(rows, summary.sources), names)


def _pages(
    reader: Reader, parts: Sequence[_Part], links: _Links
) -> Iterator[tuple[str | None, pages.Page]]:
    for part in parts:
        place = part.summary.window, part.summary.segment
        overview = pages.overview(reader, part.summary, links, Query(), part.rows)
        yield links.overview(*place), overview
        for evidence in gather(reader, part.summary, part.names):
            page = pages.source(evidence, reader.config, links)
            yield links.source(*place, evidence.source), page
