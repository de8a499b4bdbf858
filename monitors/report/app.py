"""The live pages and the JSON API, from a request to its response."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from http import HTTPStatus
from urllib.parse import parse_qsl

from pydantic import ValidationError

from ..errors import ConfigError, SourcesieveError, suggest
from ..history.fold import History
from ..labels import label
from ..store import Store
from ..text import printable
from ..windows import Window
from . import api, pages
from .catalog import NEARBY_VERDICTS, Catalog, NotFoundError
from .evidence import Evidence, find, gather
from .query import Query

_WAITING_REFRESH = 5  # seconds
HEADERS = {
    "Content-Security-Policy": f"{pages.security_policy()}; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
    "Allow": "GET, HEAD",
}
_JSON, _HTML = "application/json", "text/html; charset=utf-8"
_STATUSES = {ConfigError: HTTPStatus.BAD_REQUEST, NotFoundError: HTTPStatus.NOT_FOUND}

_Route = Callable[[Catalog, Query], str | api.Json]


@dataclass(frozen=True)
class Response:
    status: HTTPStatus
    content_type: str
    text: str


class _LiveLinks:
    """Relative, so that they hold behind a proxy's prefix. Users' text is never in a path."""

    live = True

    def overview(self, window: Window, segment: str, query: str = "") -> str:
        place = Query(window=window.name, segment=label(segment) or None).encoded()
        return f"./?{place}&{query}#sources" if query else f"./?{place}"

    def source(self, window: Window | None, segment: str, name: str) -> str:
        place = Query(window=window.name if window else None, segment=label(segment) or None)
        return f"source?{place.encoded(name=label(name))}"


def answer(store: Store, history: History, method: str, target: str) -> Response:
    """`target` is a path and a query. It only ever chooses among the names that the store lists."""
    path, _, asked = target.partition("?")
    if method not in ("GET", "HEAD"):
        return _refusal(path, HTTPStatus.METHOD_NOT_ALLOWED, "results can only be read")
    try:
        route, query = _understand(path, asked)
        found = route(Catalog(store, history), query)
    except SourcesieveError as error:
        status = _STATUSES.get(type(error), HTTPStatus.INTERNAL_SERVER_ERROR)
        return _refusal(path, status, str(error))
    if isinstance(found, str):
        return Response(HTTPStatus.OK, _HTML, found)
    return Response(HTTPStatus.OK, _JSON, json.dumps(found))


def _understand(path: str, asked: str) -> tuple[_Route, Query]:
    if path not in _ROUTES:
        raise NotFoundError(f"there is no such path; {suggest(path, _ROUTES)}")
    route, accepted = _ROUTES[path]
    # A request comes decoded as Latin-1. A form sends its empty fields; a program should not.
    given = dict(parse_qsl(asked.encode("latin-1").decode(errors="replace"), _is_api(path)))
    # A filter that is mistyped, and so ignored, would put every source on a blocklist.
    if unknown := [key for key in given if key not in accepted.split()]:
        hint = suggest(unknown[0], accepted.split())
        raise ConfigError(f'{path} takes no parameter "{unknown[0]}"; {hint}')
    try:
        return route, Query.model_validate(given)
    except ValidationError as error:
        first = error.errors()[0]
        raise ConfigError(f"{first['loc'][0]}: {first['msg']}") from None


def _is_api(path: str) -> bool:
    return path.startswith("/api/")


def _refusal(path: str, status: HTTPStatus, cause: str) -> Response:
    cause = printable(cause, 1_000)
    if _is_api(path):
        return Response(status, _JSON, json.dumps({"error": cause}))
    home = "../" * (path.count("/") - 1) or "./"
    return Response(status, _HTML, pages.document(pages.message(status.phrase, cause, home)))


def _overview(catalog: Catalog, query: Query) -> str:
    summaries = catalog.windows and catalog.chosen(_window_of(catalog, query), query.segment)
    if not summaries:
        text = "Results appear here when a window with records closes. This page reloads itself."
        return pages.document(pages.message("No results yet", text), refresh=_WAITING_REFRESH)
    return pages.document(
        pages.overview(catalog, summaries[0], _LiveLinks(), query, pages.Detail())
    )


def _window_of(catalog: Catalog, query: Query) -> Window:
    """An alert names a segment but no window, and may outlast the segment's last records."""
    window = catalog.window(query.window)
    recent = [window] if query.window else [w for w in catalog.around(window) if w <= window]
    return next((w for w in reversed(recent) if catalog.summaries(w, query.segment)), window)


def _source(catalog: Catalog, query: Query) -> str:
    return pages.document(pages.source(_evidence(catalog, query), catalog.config, _LiveLinks()))


def _evidence(catalog: Catalog, query: Query) -> Evidence:
    searched = [window := catalog.window(query.window)]
    if not query.window:
        sources = sum(summary.sources for summary in catalog.summaries(window, query.segment))
        # However long ago a standing was raised, the window that raised it holds the source.
        held = catalog.history.standing(*catalog.history.resolve(query.segment or "", query.name))
        raised = [w for w in catalog.windows if held and w.end == held.since]
        searched = sorted({*raised, *catalog.around(window, NEARBY_VERDICTS // (sources or 1))})
    summary, name = find(catalog, query.name, searched, query.segment)
    return gather(catalog, summary, [name])[0]


_ROUTES: dict[str, tuple[_Route, str]] = {
    "/": (_overview, "window segment search status ring sort offset"),
    "/source": (_source, "name window segment"),
    "/api/windows": (api.windows, "window segment limit"),
    "/api/sources": (api.sources, "window segment search status ring sort offset limit"),
    "/api/rings": (api.rings, "window segment offset limit"),
    "/api/standings": (api.standings, "window segment offset limit"),
    "/api/source": (lambda *asked: api.source(_evidence(*asked)), "name window segment"),
}
