"""The bounded job: files in, stored results out."""

import pickle
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions

from ..monitors.config import Config
from ..monitors.errors import ConfigError
from ..monitors.ledger import Ledger, add_ledgers, check_ledger
from ..monitors.store import Store
from ..monitors.store.decision_log import deciding
from ..monitors.windows import Window
from .cluster.launch import check_launch, run_job, sees_local_files
from .filing.outcome import Outcome, flagged_in
from .head_start import count_pieces
from .io.files import WHOLE, Piece, plan
from .io.inputs import InputFile
from .options import is_local
from .records.count import Counted
from .transforms.count import with_progress
from .transforms.graph import judge_counted
from .transforms.job import Job, has_many_workers

_TASK_BYTES = 64 << 20  # on a cluster; one machine reads everything as one task, with threads


@dataclass(frozen=True)
class Scan(Outcome):
    """What one run read and stored."""

    files: Sequence[InputFile] = ()

    def found_flags(self, store: Store) -> bool:
        """Whether it added flags to any window, or the newest of its windows has some."""
        before = self.flagged_before | {window.name: 0 for window in self.windows[-1:]}
        return any(flagged_in(w, store) > before.get(w.name, 0) for w in self.windows)


def scan(
    files: Sequence[InputFile], store: Store, options: PipelineOptions, adding: bool = False
) -> Scan:
    """Judge the files by the store's config, whose schema must be inferred already.

    A store that is kept needs `adding`, and its `sole_writer`. Without it no counts are stored.
    """
    build = _build_adding if adding else _build_afresh
    with deciding(store) if adding else nullcontext(store) as decided:
        if is_local(options):
            pipeline = beam.Pipeline(options=options)
            build(pipeline, files, decided)
            pipeline.run().wait_until_finish()
        else:
            _check_reach(files, store.folder.location, options)
            run_job(lambda pipeline: build(pipeline, files, decided), options)
    return Scan(**vars(Outcome.load(store)), files=files)


def _build_afresh(pipeline: beam.Pipeline, files: Sequence[InputFile], store: Store) -> None:
    config = store.config
    tasks = _tasks(pipeline, files, config)
    job = Job(config, store, kept=False, sharded=has_many_workers(pipeline))
    judged = judge_counted(tasks | "Read" >> beam.FlatMap(_read, config), job)
    # A side input or a global combine would add a tenth to the time of a small scan. The empty
    # ledger lets an input without records reach the last step.
    nothing = pipeline | beam.Impulse() | "EmptyLedger" >> beam.Map(lambda _: Ledger())
    _ = (
        (nothing, judged.counted.ledgers, judged.stored)
        | "Join" >> beam.Flatten()
        | "Key" >> beam.Map(lambda part: (0, part)).with_output_types(tuple[int, Any])
        | "Collect" >> beam.GroupByKey()
        | "Finish" >> beam.Map(_finish, store)
    )


def _build_adding(pipeline: beam.Pipeline, files: Sequence[InputFile], store: Store) -> None:
    from .filing import index as indexes  # a scan without a store need not load these
    from .filing.update import sort_out
    from .transforms.add import AddToStore

    index = indexes.load(store)
    unread, unchanged = sort_out(files, index, store)
    _ = _tasks(pipeline, unread, store.config) | AddToStore(unchanged, index.key, store)


def _tasks(pipeline: beam.Pipeline, files: Sequence[InputFile], config: Config) -> beam.PCollection:
    tasks = plan(files, config, WHOLE.stop if is_local(pipeline.options) else _TASK_BYTES)
    # Beam would compress a long list of files several times over, and slowly.
    packed = [zlib.compress(pickle.dumps(task)) for task in tasks]
    return (
        pipeline
        | "Plan" >> beam.Create(packed).with_output_types(bytes)
        | "Unpack" >> beam.Map(lambda task: pickle.loads(zlib.decompress(task)))
    )


def _check_reach(files: Sequence[InputFile], out: str, options: PipelineOptions) -> None:
    check_launch(options, out)
    local = next((file for file in files if file.files.type_name == "local"), None)
    if local and not sees_local_files(options, out):
        raise ConfigError(f"the workers cannot read {local.name}; copy it to gs:// or s3:// first")


def _read(task: list[Piece], config: Config) -> Iterator[Counted]:
    return with_progress(count_pieces(task, config))


def _finish(collected: tuple[int, Iterable[object]], store: Store) -> None:
    parts = list(collected[1])
    ledger = add_ledgers(part for part in parts if isinstance(part, Ledger))
    check_ledger(ledger)
    store.write_ledger("scan", ledger)
    Outcome(ledger, sorted({part for part in parts if isinstance(part, Window)})).save(store)
