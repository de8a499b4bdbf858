"""The Beam graph that every job shares, from counted record batches to stored results."""

from typing import Any, NamedTuple

import apache_beam as beam
from apache_beam.transforms.window import GlobalWindows

from .count import AddUpCounts, CountOutputs
from .job import Job
from .judge import JudgeCounts
from .recount import Recount
from .remember import Remember
from .windowing import into_windows, only_in
from .write import WriteResults


class Judged(NamedTuple):
    results: beam.PCollection
    written: beam.PCollection | None
    """The one window of a job without windows, if it has a store."""
    counted: CountOutputs

    @property
    def stored(self) -> beam.PCollection:
        """Each window once it is stored, perhaps several times, in the global window.

        Reading this adds steps to the pipeline, so read it once.
        """
        if self.written is not None:
            return self.written
        windows = self.results | "Name" >> beam.Map(lambda result: result.summary.window)
        return windows | "Unwindow" >> beam.WindowInto(GlobalWindows())


def judge_counted(counted: beam.PCollection, job: Job, only: Any = None) -> Judged:
    """`only` is a side input that holds the set of windows to judge, if not all."""
    config, store = job.config, job.store
    added = counted | AddUpCounts(config, job.streaming)
    if not config.window:
        results = added.counts | JudgeCounts(job)
        return Judged(results, results | WriteResults(store) if store else None, added)
    counts = added.counts | "Window" >> into_windows(config, job.delay)
    if only is not None and config.time_slice < config.window:
        counts |= "Choose" >> beam.FlatMap(only_in, only)
    results = counts | JudgeCounts(job)
    if job.streaming:
        ledgers = added.ledgers, (counted, results) | Recount(job)
        added = added._replace(ledgers=ledgers | "JoinLedgers" >> beam.Flatten())
    return Judged(results | Remember(job), None, added)
