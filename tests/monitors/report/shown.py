"""Stores to show, and ways to read what is shown."""

import base64
import gzip
import html
import json
import re
from dataclasses import dataclass
from urllib.parse import urlencode

import numpy as np

from sourcesieve.monitors.history.follower import read_history
from sourcesieve.monitors.judging.judge import judge
from sourcesieve.monitors.report.app import answer
from tests.monitors.stored import new_store, publish, window_at
from tests.monitors.tables import count_table

HOSTILE = [
    "<script>document.title='run'</script>",
    "\"'><img src=x onerror=\"document.title='run'\">",
    "</title></svg></table></script><!--",
    "javascript:document.title='run'",
    "{{ 7 * 7 }}{% raw %}",
    "../../store.json",
    "a&name=b#c?d %41+",
    "\x1b[2J[bold]\u202egnp\x00\n",
    "=1+1",
    "評価者 \N{GRINNING FACE}",
    "long" * 20_000,
]
HOSTILE_VALUE, HOSTILE_SEGMENT = "<b id=planted>", "<i id=planted>&segment=\"'"
HONEST = [f"honest-{number:02}" for number in range(90)]
RECORDS = 60


def attacked(window, config, segment="", bad=HOSTILE, seed=0):
    """Honest ratings average 3. The bad sources mostly give 5, and send a colour of their own."""
    rng = np.random.default_rng(seed)
    names = np.array([*HONEST, *bad], object).repeat(RECORDS)
    forged = (np.arange(len(names)) >= len(HONEST) * RECORDS) & (rng.random(len(names)) < 0.9)
    rating = np.where(forged, 5, rng.integers(1, 6, len(names)))
    colour = np.where(forged, HOSTILE_VALUE, rng.choice(["red", "green"], len(names)))
    return judge(window, segment, count_table(names, rating=rating, colour=colour), config)


def attacked_store(folder):
    """Four hours in two segments. `HOSTILE_SEGMENT` is attacked in all but the first."""
    values = [{"name": "rating", "kind": "number"}, {"name": "colour", "kind": "category"}]
    store = new_store(folder, values=values, segment="market")
    for hour in range(4):
        window = window_at(store, hour)
        hit = attacked(window, store.config, HOSTILE_SEGMENT, HOSTILE if hour else [], hour)
        publish(store, hit, attacked(window, store.config, "calm", [], hour))
    return store


@dataclass(frozen=True)
class Response:
    status: int
    body: str

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def words(self):
        return words(self.body)


def client(store, history=None):
    """A function that asks the store's pages for a path."""
    history = history or read_history(store)

    def get(address, method="GET", **query):
        path, _, asked = address.partition("?")
        response = answer(store, history, method, f"{path}?{asked or urlencode(query)}")
        return Response(response.status, response.text)

    return get


def words(page):
    """The text of a page, on one line."""
    visible = re.sub(r"<(style|script)\b.*?</\1>", "", page, flags=re.DOTALL)
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", visible)).split())


def packed_pages(report):
    packed = re.search(r'id="packed"[^>]*>([^<]*)', report)[1]
    return json.loads(gzip.decompress(base64.b64decode(packed)))
