"""The live pages and the JSON API, as one WSGI application."""

import json
from collections.abc import Callable
from http import HTTPStatus
from urllib.parse import parse_qsl
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from pydantic import ValidationError

from ..errors import ConfigError, SourcesieveError, suggest
from ..history.fold import History
from ..labels import label
from ..store import Store
from ..windows import Window
from . import api, pages
from .evidence import Evidence, find
from .query import Query
from .reading import NEARBY_VERDICTS, NotFoundError, Reader

_WAITING_REFRESH = 5  # seconds
_HEADERS = [
    ("Content-Security-Policy", f"{pages.security_policy()}; frame-ancestors 'none'"),
    ("X-Content-Type-Options", "nosniff"),
    ("Referrer-Policy", "no-referrer"),
    ("Cache-Control", "no-store"),
    ("Allow", "GET, HEAD"),
]


_Route = Callable[[Reader, Query], str]


class _ReadOnlyError(SourcesieveError):
    pass


_STATUSES = {
    ConfigError: HTTPStatus.BAD_REQUEST,
    NotFoundError: HTTPStatus.NOT_FOUND,
    _ReadOnlyError: HTTPStatus.METHOD_NOT_ALLOWED,
}


class _Links:
    """Relative, so that they hold behind a proxy's prefix. Users' text is never in a path."""

    live = True

    def overview(self, window: Window, segment: str, query: str = "") -> str:
        place = Query(window=window.name, segment=label(segment) or None).encoded()
        return f"./?{place}&{query}#sources" if query else f"./?{place}"

    def source(self, window: Window | None, segment: str, name: str) -> str:
        place = Query(window=window.name if window else None, segment=label(segment) or None)
        return f"source?{place.encoded(name=label(name))}"


def application(store: Store, history: Callable[[], History] = History) -> WSGIApplication:
    """Serve a store. A request only ever chooses among the names that the store lists."""

    def respond(environ: WSGIEnvironment, start_response: StartResponse) -> list[bytes]:
        method, path = environ["REQUEST_METHOD"], environ.get("PATH_INFO") or "/"
        try:
            route, query = _understand(method, path, environ.get("QUERY_STRING", ""))
            status, text = HTTPStatus.OK, route(Reader(store, history()), query)
        except SourcesieveError as error:
            status = _STATUSES.get(type(error), HTTPStatus.INTERNAL_SERVER_ERROR)
            text = _refusal(path, status, str(error))
        body = text.encode()
        kind = "application/json" if _is_api(path) else "text/html; charset=utf-8"
        headers = [("Content-Type", kind), ("Content-Length", str(len(body))), *_HEADERS]
        start_response(f"{status.value} {status.phrase}", headers)
        return [] if method == "HEAD" else [body]

    return respond


def _understand(method: str, path: str, asked: str) -> tuple[_Route, Query]:
    if method not in ("GET", "HEAD"):
        raise _ReadOnlyError("results can only be read")
    if path not in _ROUTES:
        raise NotFoundError(f"there is no such path; {suggest(path, _ROUTES)}")
    route, accepted = _ROUTES[path]
    # WSGI hands over bytes as Latin-1. A form sends its empty fields; a program should not.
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


def _refusal(path: str, status: HTTPStatus, cause: str) -> str:
    if _is_api(path):
        return json.dumps({"error": cause})
    home = "../" * (path.count("/") - 1) or "./"
    return pages.document(pages.message(status.phrase, cause, home))


def _overview(reader: Reader, query: Query) -> str:
    summaries = reader.windows and reader.chosen(_window_of(reader, query), query.segment)
    if not summaries:
        text = "Results appear here when a window with records closes. This page reloads itself."
        return pages.document(pages.message("No results yet", text), refresh=_WAITING_REFRESH)
    return pages.document(pages.overview(reader, summaries[0], _Links(), query, pages.Detail()))


def _window_of(reader: Reader, query: Query) -> Window:
    """An alert names a segment but no window, and may outlast the segment's last records."""
    window = reader.window(query.window)
    recent = [window] if query.window else [w for w in reader.around(window) if w <= window]
    return next((w for w in reversed(recent) if reader.summaries(w, query.segment)), window)


def _source(reader: Reader, query: Query) -> str:
    return pages.document(pages.source(_evidence(reader, query), reader.config, _Links()))


def _evidence(reader: Reader, query: Query) -> Evidence:
    window = reader.window(query.window)
    if query.window:
        return find(reader, query.name, [window], query.segment)
    sources = sum(summary.sources for summary in reader.summaries(window, query.segment))
    # However long ago a standing was raised, the window that raised it holds the source.
    held = reader.history.standing(*reader.history.resolve(query.segment or "", query.name))
    raised = [w for w in reader.windows if held and w.end == held.since]
    searched = sorted({*raised, *reader.around(window, NEARBY_VERDICTS // (sources or 1))})
    return find(reader, query.name, searched, query.segment)


def _as_json(answer: Callable[[Reader, Query], api.Json]) -> _Route:
    return lambda reader, query: json.dumps(answer(reader, query))


_ROUTES: dict[str, tuple[_Route, str]] = {
    "/": (_overview, "window segment search status ring sort offset"),
    "/source": (_source, "name window segment"),
    "/api/windows": (_as_json(api.windows), "window segment limit"),
    "/api/sources": (_as_json(api.sources), "window segment search status ring sort offset limit"),
    "/api/rings": (_as_json(api.rings), "window segment offset limit"),
    "/api/standings": (_as_json(api.standings), "window segment offset limit"),
    "/api/source": (_as_json(lambda *asked: api.source(_evidence(*asked))), "name window segment"),
}
