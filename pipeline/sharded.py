"""The stage that compares sources on contexts and ids, without gathering them on one worker."""

import apache_beam as beam

from ..monitors.config import Config
from ..monitors.counts import Counts, total


class CompareSources(beam.PTransform):
    """Turn windowed `(segment, Counts)` into the same without `context`, small for each source."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self._config = config

    def expand(self, partials: beam.PCollection) -> beam.PCollection:
        return partials | "Drop the context" >> beam.MapTuple(_without_context)


def _without_context(segment: str, counts: Counts) -> tuple[str, Counts]:
    return segment, total(counts.select([n for n in counts.column_names if n != "context"]))
