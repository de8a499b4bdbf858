"""The bounded job: files in, stored results out."""

import logging
import pickle
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions

from ..monitors.config import Config
from ..monitors.errors import ConfigError, SourcesieveError
from ..monitors.ledger import Ledger, add_ledgers, check_ledger
from ..monitors.results import WindowResult
from ..monitors.store import Store, digest, load_json, save_json
from ..monitors.windows import ALL_TIME, Window
from .cluster.launch import check_launch, run_job, sees_local_files
from .counting.count import Counted, count_records
from .counting.records import interpret
from .options import is_local
from .readers.files import WHOLE, Piece, map_batches, plan
from .readers.inputs import InputFile
from .transforms.count import CountRecords
from .transforms.judge import JudgeCounts
from .transforms.write import WriteResults

progress = logging.getLogger("sourcesieve.progress")

_TASK_BYTES = 64 << 20  # on a cluster; one machine reads everything as one task, with threads


@dataclass(frozen=True)
class Outcome:
    stored: list[Window]
    spared: frozenset[Window]
    """Left as an earlier scan stored them, since that one had over twice the records.

    Otherwise a few backdated records in today's file would wipe out yesterday's results.
    """


@dataclass(frozen=True)
class Scan:
    """What one run read, and the windows that it stored or spared."""

    files: Sequence[InputFile]
    ledger: Ledger
    windows: list[Window]
    spared: list[Window]


def scan(files: Sequence[InputFile], store: Store, options: PipelineOptions) -> Scan:
    """Judge the files by the store's config, which must be settled."""
    name = _run_name(files)
    if is_local(options):
        pipeline = beam.Pipeline(options=options)
        build_scan(pipeline, files, store, name)
        pipeline.run().wait_until_finish()
    else:
        _check_reach(files, store.folder.location, options)
        run_job(lambda pipeline: build_scan(pipeline, files, store, name), options)
    outcome = load_json(store.folder, f"scans/{name}.json", Outcome)
    return Scan(files, store.ledger(name), outcome.stored, sorted(outcome.spared))


def build_scan(
    pipeline: beam.Pipeline, files: Sequence[InputFile], store: Store, name: str
) -> None:
    config = store.config
    tasks = plan(files, config, WHOLE.stop if is_local(pipeline.options) else _TASK_BYTES)
    # Beam would compress a long list of files several times over, and slowly.
    packed = [zlib.compress(pickle.dumps(task)) for task in tasks]
    counted = (
        pipeline
        | "Plan" >> beam.Create(packed).with_output_types(bytes)
        | "Read" >> beam.FlatMap(_read, config)
        | CountRecords(config)
    )
    _ = counted.dead_letters | "KeepUnused" >> beam.Map(store.write_dead_letters)
    results = counted.counts | JudgeCounts(config)
    sizes = (
        results
        | "Size" >> beam.Map(_size)
        | "Unwindow" >> beam.WindowInto(beam.window.GlobalWindows())
    )
    # Nothing is stored until the ledger is checked and every window is judged.
    spared = (
        counted.ledgers
        | "AddLedgers" >> beam.CombineGlobally(add_ledgers)
        | "Decide" >> beam.Map(_decide, beam.pvalue.AsList(sizes), store, name)
    )
    _ = results | WriteResults(store, beam.pvalue.AsSingleton(spared))


def _check_reach(files: Sequence[InputFile], out: str, options: PipelineOptions) -> None:
    check_launch(options, out)
    local = next((file for file in files if file.files.type_name == "local"), None)
    if local and not sees_local_files(options, out):
        raise ConfigError(f"the workers cannot read {local.name}; copy it to gs:// or s3:// first")


def _read(packed: bytes, config: Config) -> Iterator[Counted]:
    """Count in the reader's threads, since the local runner has only one of its own."""
    task: list[Piece] = pickle.loads(zlib.decompress(packed))
    records = 0
    for counted in map_batches(lambda b: count_records(interpret(b, config), config), task, config):
        records += counted.ledger.read
        progress.info(f"Read {records:,} records")
        yield counted
    progress.info(f"Judging {records:,} records")


def _size(result: WindowResult) -> tuple[str, int]:
    progress.info(f"Judged {result.summary.window}")
    return result.summary.window.name, result.summary.records


def _decide(ledger: Ledger, sizes: Iterable[tuple[str, int]], store: Store, name: str) -> Any:
    """Check the ledger, record the scan's `Outcome`, and give the windows to spare."""
    store.write_ledger(name, ledger)
    check_ledger(ledger)
    records: Counter[Window] = Counter()
    for window, size in sizes:
        records[Window.named(window)] += size
    spared = {
        window
        for window in records.keys() & set(store.windows()) - {ALL_TIME}
        if _stored_records(store, window) > 2 * records[window]
    }
    outcome = Outcome(sorted(records.keys() - spared), frozenset(spared))
    save_json(store.folder, f"scans/{name}.json", outcome, Outcome)
    return outcome.spared


def _stored_records(store: Store, window: Window) -> int:
    try:
        return sum(summary.records for summary in store.summaries(window))
    except SourcesieveError:  # a damaged window is mended by scanning again
        return 0


def _run_name(files: Sequence[InputFile]) -> str:
    """The same for the same input, so that scanning it again does not count its records twice."""
    return digest(repr(sorted((file.name, file.size, file.modified) for file in files)).encode())
