"""Records with known times, and ways to run `watch` on them inside the test's process."""

import dataclasses
import json
import time
from pathlib import Path

from sourcesieve.monitors.config import Config
from sourcesieve.monitors.store import Store
from sourcesieve.pipeline.live.watch import open_watch
from sourcesieve.pipeline.options import pipeline_options
from sourcesieve.pipeline.simulate import Simulation

START, HOUR = 1_700_006_400, 3_600  # a midnight


def job(live=None, **settings):
    fixed = {"source": "publisher", "values": ["country"], "time": "time", "window": "1h"}
    return Config.model_validate({**fixed, **settings, "live": live or {}})


def clicks(count, hours, start=START, sources=40, scenario="clicks"):
    """Simulated records in order, with times in whole seconds."""
    table = Simulation(scenario, sources).records(count, start, hours * HOUR)
    seconds = table["time"].cast("int64").to_numpy() // 1_000
    return table.set_column(0, "time", [seconds]).to_pylist()


def click(publisher, seconds, **more):
    return {"time": seconds, "publisher": publisher, "country": "US", **more}


def as_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records).encode()


def watch(location, config, out, until):
    """Run until `until(watch)`, stop cleanly, and give the ledger."""
    deadline = time.monotonic() + 120
    with open_watch(str(location), config, str(out)) as running:

        def stop():
            assert time.monotonic() < deadline, running.ledger
            return until(running)

        for _ in running.run(pipeline_options(), stop):
            pass
        return running.ledger


def has_read(count):
    return lambda running: running.ledger.read >= count


def has_windows(count):
    return lambda running: len(running.store.windows()) >= count


def results(out):
    """Every window's summaries and verdicts, without the time that judging took."""
    store = Store.open(out)
    return {
        (window, summary.segment): (
            dataclasses.replace(summary, seconds_to_judge=0),
            store.verdicts(window, summary.segment),
        )
        for window in store.windows()
        for summary in store.summaries(window)
    }


def records_by_hour(out):
    return {(w.start - START) // HOUR: s.records for (w, _), (s, _) in results(out).items()}


def dead_letters(out):
    files = Path(out).glob("dead-letters/*.jsonl")
    letters = [json.loads(line) for file in files for line in file.read_text().splitlines()]
    return sorted((letter["reason"], letter["place"], letter["record"]) for letter in letters)


def outcome(out):
    """All that must be the same after a crash."""
    ledger = dataclasses.replace(Store.open(out).ledger("watch"), examples={})
    return results(out), ledger, dead_letters(out)
