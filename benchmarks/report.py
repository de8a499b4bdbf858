"""How long the live pages take to load in Chromium, from a small store and from a large one.

Usage: python -m benchmarks.report [WINDOWS [SOURCES]]
"""

import statistics
import sys
import tempfile
import time
from dataclasses import replace

from sourcesieve.monitors.config import Config
from sourcesieve.monitors.metrics.monitor import Monitor
from sourcesieve.monitors.report.file import store_report
from sourcesieve.monitors.server import serving
from sourcesieve.monitors.store import Store
from sourcesieve.monitors.windows import Window
from sourcesieve.pipeline.frames import scan_table
from sourcesieve.pipeline.simulate import Simulation
from tests.integration.browser import chromium

FEW_WINDOWS, LOADS, RECORDS_PER_SOURCE, HOUR = 10, 5, 100, 3_600
TARGET_SECONDS = 1.0


def fill(store, result, windows):
    """Every window gets the same verdicts: judging is not what is timed."""
    for hour in range(len(store.windows()), windows):
        summary = replace(result.summary, window=Window(hour * HOUR, (hour + 1) * HOUR))
        store.complete(summary.window, [store.write_result(replace(result, summary=summary))])


def load_times(store, page, paths):
    monitor = Monitor(store)
    monitor.refresh()
    with serving(monitor, "127.0.0.1:0") as url:
        return [statistics.median(load(page, url + path) for _ in range(LOADS)) for path in paths]


def load(page, url):
    assert page.goto(url).ok, url
    return page.evaluate("performance.getEntriesByType('navigation')[0].loadEventStart") / 1_000


def main(windows=1_000, sources=10_000):
    records = Simulation("clicks", sources).records(RECORDS_PER_SOURCE * sources, 0, HOUR)
    config = Config(source="publisher", values=["country", "device"], time="time", window="1h")
    (result,) = scan_table(records, config).results
    worst = result.verdicts.sort_by("score")["source"][-1]
    paths = [
        "/",
        "/?search=77&sort=records",
        f"/source?name={worst}",
        "/api/sources?status=flagged",
    ]

    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        store, page = Store.create(folder, config, durable=False), browser.new_page()
        times = []
        for count in (FEW_WINDOWS, windows):
            fill(store, result, count)
            times.append(load_times(store, page, paths))
        started = time.process_time()
        size = len(store_report(store).encode())
        writing = time.process_time() - started

    print(f"Seconds to load, median of {LOADS}, with {sources:,} sources in each window")
    print(f"{'windows':32}{FEW_WINDOWS:8,}{windows:8,}{'ratio':>8}")
    for path, few, many in zip(paths, *times, strict=True):
        print(f"{path:32}{few:8.2f}{many:8.2f}{many / few:8.1f}")
    print(f"The report file: {size / 1e6:.2f} MB, written in {writing:.1f} CPU-seconds")
    return max(times[1]) > TARGET_SECONDS


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
