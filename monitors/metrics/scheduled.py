"""Metrics for scheduled scans, which are gone before anything could scrape them."""

import base64
import json
import time
from collections.abc import Callable
from dataclasses import dataclass
from http.client import HTTPException
from urllib.parse import unquote, urlsplit
from urllib.request import Request, urlopen

from prometheus_client import CollectorRegistry, push_to_gateway, write_to_textfile
from prometheus_client.core import Metric
from prometheus_client.registry import Collector

from ..errors import ConfigError, SourcesieveError
from ..history.fold import DECISIVE, History, advance
from ..history.follower import Follower, LedgerTotal
from ..labels import label
from ..store import Store
from .collector import ledger_metrics, result_metrics, single

JOB = "sourcesieve"
_TIMEOUT = 30
_WINDOW_END = "sourcesieve_window_end_timestamp_seconds"


@dataclass(frozen=True, eq=False)
class Snapshot(Collector):
    """The metrics of a store at one moment."""

    metrics: list[Metric]

    def collect(self) -> list[Metric]:
        return self.metrics

    @property
    def registry(self) -> CollectorRegistry:
        registry = CollectorRegistry()
        registry.register(self)
        return registry


def snapshot(store: Store) -> Snapshot:
    """Bring the store's history up to date, and describe it and the newest window."""
    follower = Follower(store)
    follower.catch_up()
    follower.save()
    history = follower.history
    if history.newest and len(history.recent) == 1:
        # A scan that starts afresh each time would otherwise never name a source.
        history = advance(History(), store, history.newest, DECISIVE)
    summaries = follower.newest_summaries()
    records = ledger_metrics(LedgerTotal(store).read())
    ended = single("scan_timestamp_seconds", "When the last scan succeeded.", time.time())
    return Snapshot([*result_metrics(store.config, history, summaries), *records, ended])


def write_metrics(metrics: Snapshot, path: str) -> None:
    """Replace a file atomically, as node_exporter's textfile collector needs."""
    try:
        write_to_textfile(path, metrics.registry)
    except OSError as error:
        raise SourcesieveError(f"cannot write {path}: {error.strerror}") from None


class Pushgateway:
    """One job's group on a Pushgateway. A user and password in the URL are sent, never shown."""

    def __init__(self, url: str, instance: str) -> None:
        try:
            parts = urlsplit(url if "://" in url else f"http://{url}")
            valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            valid = False
        if not valid:
            raise ConfigError("--pushgateway needs a URL such as http://localhost:9091")
        user, _, address = parts.netloc.rpartition("@")
        secret = base64.b64encode(unquote(user).encode()).decode()
        self._headers = {"Authorization": f"Basic {secret}"} if user else {}
        self._url = f"{parts.scheme}://{address}{parts.path.rstrip('/')}"
        self._group = {"instance": label(instance)}

    def push(self, metrics: Snapshot) -> bool:
        """Replace the group, so that cleared sources vanish. False if it holds a newer window."""
        registry = metrics.registry
        end = registry.get_sample_value(_WINDOW_END)
        try:
            if end is not None and any(held > end for held in self._window_ends()):
                return False
            push_to_gateway(self._url, JOB, registry, self._group, handler=self._handler)
        except (OSError, HTTPException) as error:
            cause = getattr(error, "reason", error)
            raise SourcesieveError(f"cannot push metrics to {self._url}: {cause}") from None
        return True

    def _window_ends(self) -> list[float]:
        answer = self._send(f"{self._url}/api/v1/metrics", "GET", {}, None)
        try:
            return [
                float(group[_WINDOW_END]["metrics"][0]["value"])
                for group in json.loads(answer)["data"]
                if group["labels"] == {"job": JOB, **self._group} and _WINDOW_END in group
            ]
        except (ValueError, LookupError, TypeError):
            raise SourcesieveError(f"{self._url} does not answer as a Pushgateway does") from None

    def _handler(
        self, url: str, method: str, timeout: float, headers: list[tuple[str, str]], data: bytes
    ) -> Callable[[], bytes]:
        return lambda: self._send(url, method, dict(headers), data)

    def _send(self, url: str, method: str, headers: dict[str, str], data: bytes | None) -> bytes:
        request = Request(url, data, headers, method=method)
        for name, value in self._headers.items():
            request.add_unredirected_header(name, value)
        with urlopen(request, timeout=_TIMEOUT) as response:
            return response.read()
