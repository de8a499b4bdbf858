"""The bounded job: files in, stored results out."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions

from ..monitors.config import Config
from ..monitors.errors import ConfigError
from ..monitors.ledger import Ledger, check_ledger
from ..monitors.results import WindowResult
from ..monitors.store import Store, digest, load_json, save_json
from ..monitors.windows import Window
from .cluster.launch import check_launch, run_job, sees_local_files
from .options import is_local
from .readers.batch import Batch
from .readers.files import WHOLE, Piece, plan, read_pieces
from .readers.inputs import InputFile
from .stages import AddLedgers
from .transforms import CountRecords, JudgeCounts, WriteResults

progress = logging.getLogger("sourcesieve.progress")

_TASK_BYTES = 64 << 20  # on a cluster; one machine reads everything as one task, with threads


@dataclass(frozen=True)
class Scan:
    """What one run read, and the windows that it stored."""

    files: Sequence[InputFile]
    ledger: Ledger
    windows: list[Window]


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
    windows = load_json(store.folder, f"scans/{name}.json", list[Window])
    return Scan(files, store.ledger(name), windows)


def build_scan(
    pipeline: beam.Pipeline, files: Sequence[InputFile], store: Store, name: str
) -> None:
    config = store.config
    tasks = plan(files, config, WHOLE.stop if is_local(pipeline.options) else _TASK_BYTES)
    counted = (
        pipeline
        | "Plan" >> beam.Create(tasks).with_output_types(list)
        | "Read" >> beam.FlatMap(_read, config)
        | CountRecords(config)
    )
    _ = counted.dead_letters | "KeepUnused" >> beam.Map(store.write_dead_letters)
    checked = (
        counted.ledgers
        | "AddLedgers" >> beam.CombineGlobally(AddLedgers())
        | "CheckLedger" >> beam.Map(_check, store, name)
    )
    _ = (
        counted.counts
        | JudgeCounts(config)
        # Waiting for the ledger keeps a failed run from storing results.
        | "AwaitCheck" >> beam.Map(_announce, beam.pvalue.AsSingleton(checked))
        | WriteResults(store)
        | "Unwindow" >> beam.WindowInto(beam.window.GlobalWindows())
        | "ListWindows" >> beam.combiners.ToList()
        | "Finish" >> beam.Map(_finish, store, name)
    )


def _check_reach(files: Sequence[InputFile], out: str, options: PipelineOptions) -> None:
    check_launch(options, out)
    local = next((file for file in files if file.files.type_name == "local"), None)
    if local and not sees_local_files(options, out):
        raise ConfigError(f"the workers cannot read {local.name}; copy it to gs:// or s3:// first")


def _read(task: list[Piece], config: Config) -> Iterator[Batch]:
    records = 0
    for batch in read_pieces(task, config):
        records += batch.read
        progress.info(f"Read {records:,} records")
        yield batch


def _check(ledger: Ledger, store: Store, name: str) -> bool:
    store.write_ledger(name, ledger)
    check_ledger(ledger)
    progress.info(f"Judging {ledger.used:,} records")
    return True


def _announce(result: WindowResult, _checked: bool) -> WindowResult:
    progress.info(f"Judged {result.summary.window}")
    return result


def _finish(windows: list[Window], store: Store, name: str) -> None:
    save_json(store.folder, f"scans/{name}.json", sorted(windows), list[Window])


def _run_name(files: Sequence[InputFile]) -> str:
    """The same for the same input, so that scanning it again does not count its records twice."""
    return digest(repr(sorted((file.name, file.size, file.modified) for file in files)).encode())
