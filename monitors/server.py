"""The HTTP server of `watch` and `serve`: metrics, health, and the report's pages."""

import ipaddress
import socket
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from http import HTTPStatus
from socketserver import ThreadingMixIn
from urllib.parse import urlsplit
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from prometheus_client import CollectorRegistry, ProcessCollector, make_wsgi_app

from .errors import ConfigError, SourcesieveError
from .metrics.monitor import Monitor
from .report.app import application


@contextmanager
def serving(monitor: Monitor, listen: str) -> Iterator[str]:
    """Serve on `HOST:PORT` from other threads, and give the URL."""
    with _bind(listen) as server:
        host, port = server.socket.getsockname()[:2]
        server.set_app(_routes(monitor, local_only=ipaddress.ip_address(host).is_loopback))
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
        finally:
            server.shutdown()


def _routes(monitor: Monitor, local_only: bool) -> WSGIApplication:
    registry = CollectorRegistry()
    registry.register(monitor)
    ProcessCollector(registry=registry)
    metrics, pages = make_wsgi_app(registry), application(monitor.store, lambda: monitor.history)

    def route(environ: WSGIEnvironment, respond: StartResponse) -> Iterable[bytes]:
        if local_only and not _is_local_name(environ.get("HTTP_HOST", "localhost")):
            text = "use localhost or an IP address; a proxy must send one as the Host header"
            return _plain(respond, HTTPStatus.MISDIRECTED_REQUEST, text)
        match environ["PATH_INFO"]:
            case "/healthz":
                return _probe(respond, monitor.is_alive, "the main loop is stuck")
            case "/readyz":
                return _probe(respond, monitor.is_current, "the store has not been read")
            case "/metrics" if not monitor.is_loaded:
                return _probe(respond, False, "the store has not been read")
            case "/metrics":
                return metrics(environ, respond)
        return pages(environ, respond)

    return route


def _is_local_name(host: str) -> bool:
    """A web page can point its own domain at loopback, but then the Host header is that domain."""
    try:
        name = urlsplit(f"//{host}").hostname or ""
        return name == "localhost" or bool(ipaddress.ip_address(name))
    except ValueError:
        return False


def _probe(respond: StartResponse, passed: bool, problem: str) -> list[bytes]:
    if passed:
        return _plain(respond, HTTPStatus.OK, "ok")
    return _plain(respond, HTTPStatus.SERVICE_UNAVAILABLE, problem)


def _plain(respond: StartResponse, status: HTTPStatus, text: str) -> list[bytes]:
    respond(f"{status.value} {status.phrase}", [("Content-Type", "text/plain; charset=utf-8")])
    return [f"{text}\n".encode()]


class _Handler(WSGIRequestHandler):
    timeout = 30  # a silent client gives its thread back

    def handle(self) -> None:
        try:
            super().handle()
        except (TimeoutError, ConnectionError):
            self.close_connection = True

    def log_message(self, format: str, *args: object) -> None:
        """A line for each scrape would bury the log."""


class _Server(ThreadingMixIn, WSGIServer):
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, host: str, port: int) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        super().__init__((host, port), _Handler)


def _bind(listen: str) -> _Server:
    host, _, port = listen.rpartition(":")
    if not port.isdecimal() or int(port) > 65_535:
        raise ConfigError(f'--listen "{listen}" is not HOST:PORT, such as 127.0.0.1:9750')
    try:
        return _Server(host.strip("[]") or "127.0.0.1", int(port))
    except OSError as error:
        raise SourcesieveError(
            f"cannot listen on {listen}: {error.strerror}; choose another --listen"
        ) from None
