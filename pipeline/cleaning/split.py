"""The Beam transform behind clean data."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import apache_beam as beam
import pyarrow as pa
from apache_beam.pvalue import TaggedOutput

from ...monitors.config import Config
from ...monitors.errors import ConfigError
from ..counting.kinds import with_kinds
from ..counting.records import account, interpret
from ..readers.batch import Batch, Rows
from ..transforms.count import CountRecords
from ..transforms.gather import GatherRecords
from ..transforms.judge import JudgeCounts
from .quarantine import REASON_COLUMN, Quarantine, flags_of


class Parts(NamedTuple):
    kept: beam.PCollection
    quarantined: beam.PCollection
    """Each record has the further field `quarantine_reason`."""
    rejected: beam.PCollection
    """Dicts with `place`, `reason` and `record`."""


class SplitRecords(beam.PTransform):
    """Judge a bounded collection of records, and put each in exactly one of three `Parts`.

    It takes what `MonitorSources` takes. Arrow tables come out as tables, and all else as dicts.
    """

    def __init__(self, config: Config | dict[str, Any]) -> None:
        super().__init__()
        self.config = with_kinds(Config.model_validate(config), lambda _: None)

    def expand(self, records: beam.PCollection) -> Any:  # Beam warns about any other annotation
        if not records.is_bounded:
            raise ConfigError("SplitRecords needs a bounded input, since it reads it twice")
        batches = records | GatherRecords(self.config)
        quarantine = (
            (batches | CountRecords(self.config)).counts
            | JudgeCounts(self.config)
            | "Flags" >> beam.Map(lambda result: flags_of(result.summary, result.verdicts))
            | "UnwindowFlags" >> beam.WindowInto(beam.window.GlobalWindows())
            | "ListFlags" >> beam.combiners.ToList()
            | "Index" >> beam.Map(Quarantine, self.config)
        )
        parts = batches | "Split" >> beam.FlatMap(
            _split, self.config, beam.pvalue.AsSingleton(quarantine)
        ).with_outputs("quarantined", "rejected", main="kept")
        return Parts(parts.kept, parts.quarantined, parts.rejected)


def _split(batch: Batch, config: Config, quarantine: Quarantine) -> Iterator[Any]:
    assert isinstance(batch.origin, Rows)
    records = interpret(batch, config)
    split, rows = quarantine.split(records), batch.origin.rows
    kept, held = batch.positions[split.kept], batch.positions[split.quarantined]
    if isinstance(rows, pa.Table):
        yield rows.take(kept)
        yield TaggedOutput(
            "quarantined", rows.take(held).append_column(REASON_COLUMN, split.reasons)
        )
    else:
        yield from (rows[at] for at in kept)
        for at, reason in zip(held, split.reasons.to_pylist(), strict=True):
            yield TaggedOutput("quarantined", rows[at] | {REASON_COLUMN: reason})
    for letter in account(records)[1].to_pylist():
        yield TaggedOutput("rejected", letter)
