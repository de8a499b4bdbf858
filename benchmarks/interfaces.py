"""Each way to call sourcesieve, at three sizes: python -m benchmarks.interfaces [NAME...]

The job is one window of simulated clicks, with two value columns and 1,000 records a source.
"""

import sys
import tempfile
import time
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import apache_beam as beam
import polars as pl
import pyarrow as pa

from sourcesieve.pipeline import MonitorSources, SplitRecords, scan_table
from sourcesieve.pipeline.simulate import Simulation

from .processes import SOURCESIEVE, cost

SIZES = (1_000, 500_000, 5_000_000)
JOB = {"source": "publisher", "values": ["country", "device"]}
FLAGS = "--source publisher --value country --value device"

# In order, since later ones read what earlier ones wrote.
COMMANDS = {
    "simulate": "simulate clicks --records {records} --sources {sources} --out {at}/clicks.csv",
    "check": f"check {{at}}/clicks.csv {FLAGS}",
    "scan": f"scan {{at}}/clicks.csv {FLAGS} --out {{at}}/results",
    "clean": f"clean {{at}}/clicks.csv {FLAGS} --out {{at}}/cleaned",
    "report": "report {at}/results --out {at}/report.html",
    "explain": "explain {at}/results {name}",
}


def sources(records: int) -> int:
    return max(30, records // 1_000)


@cache
def clicks(records: int) -> pa.Table:
    table = Simulation("clicks", sources=sources(records)).records(records, 0, 3_600)
    return table.cast(pa.schema(map(_plain, table.schema)))


def _plain(field: pa.Field) -> pa.Field:
    """Users' text is seldom dictionary-encoded already."""
    return field.with_type(pa.string()) if pa.types.is_dictionary(field.type) else field


def on_frame(convert: Callable, records: int) -> float:
    return seconds(partial(scan_table, convert(clicks(records)), **JOB))


def in_beam(transform: Callable, shape: str, records: int) -> float:
    """The elements exist beforehand, and reach the transform without being encoded."""
    table = clicks(records)
    _ELEMENTS[:] = [table] if shape == "arrow" else table.to_pylist()
    pipeline = beam.Pipeline("FnApiRunner")
    _ = pipeline | beam.Impulse() | beam.FlatMap(_elements) | transform(JOB)
    return seconds(lambda: pipeline.run().wait_until_finish())


_ELEMENTS: list = []


def _elements(_impulse: bytes) -> list:
    return sys.modules[__name__]._ELEMENTS  # Beam would pickle a global that is named directly


def seconds(work: Callable) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


CALLS = {
    "scan_table, Arrow": partial(on_frame, pa.table),
    "scan_table, pandas": partial(on_frame, pa.Table.to_pandas),
    "scan_table, Polars": partial(on_frame, pl.from_arrow),
    "MonitorSources, Arrow": partial(in_beam, MonitorSources, "arrow"),
    "MonitorSources, dicts": partial(in_beam, MonitorSources, "dicts"),
    "SplitRecords, Arrow": partial(in_beam, SplitRecords, "arrow"),
    "SplitRecords, dicts": partial(in_beam, SplitRecords, "dicts"),
    "A bare beam.Map, dicts": partial(in_beam, lambda _: beam.Map(len), "dicts"),
}


def main(wanted: list[str]) -> None:
    def show(name: str, time_of: Callable[[int], float]) -> None:
        if not wanted or any(word in name for word in wanted):
            print(f"| {name} |", *(f"{time_of(size):.2f} |" for size in SIZES), flush=True)

    def command(line: str, records: int) -> float:
        (folder := Path(scratch, str(records))).mkdir(exist_ok=True)
        name = Simulation("clicks", sources(records)).names[0].as_py()
        filled = line.format(records=records, sources=sources(records), at=folder, name=name)
        return cost(SOURCESIEVE, *filled.split()).seconds

    print("| Seconds, by records |", *(f"{size:,} |" for size in SIZES))
    print("|---|" + "--:|" * len(SIZES))
    with tempfile.TemporaryDirectory() as scratch:
        for name, line in COMMANDS.items():
            show(f"`{name}`", partial(command, line))
    for name, call in CALLS.items():
        show(name, call)


if __name__ == "__main__":
    main(sys.argv[1:])
