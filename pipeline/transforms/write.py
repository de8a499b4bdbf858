"""From window results to the store."""

from collections.abc import Iterable

import apache_beam as beam

from ...monitors.results import Summary, WindowResult
from ...monitors.store import Store
from ...monitors.windows import Window


class WriteResults(beam.PTransform):
    """Store window results, and give each window once all of its segments are stored."""

    def __init__(self, store: Store) -> None:
        super().__init__()
        self.store = store

    def expand(self, results: beam.PCollection) -> beam.PCollection:
        return (
            results
            | "Write" >> beam.Map(_write, self.store)
            | "CollectSegments" >> beam.GroupByKey()
            | "Complete" >> beam.Map(_complete, self.store)
        )


def _write(result: WindowResult, store: Store) -> tuple[str, Summary]:
    return result.summary.window.name, store.write_result(result)


def _complete(segments: tuple[str, Iterable[Summary]], store: Store) -> Window:
    window = Window.named(segments[0])
    store.complete(window, segments[1])
    return window
