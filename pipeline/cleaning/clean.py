"""Writing the input again as kept and quarantined records, each as it was."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from ...monitors.config import Config
from ...monitors.context_figures import context_figures
from ...monitors.counting.counts import RunningTotal
from ...monitors.export import write_sheet
from ...monitors.store import Store
from ...monitors.windows import Window
from ..counting.count import count_records
from ..counting.records import Records, interpret
from ..readers.files import Piece, read_pieces
from ..readers.inputs import InputFile
from .files import CONTEXTS, CleanFiles
from .quarantine import Quarantine, Split, flags_of

_SENDERS = pa.array(["kept", "quarantined"])


@dataclass(frozen=True)
class Cleaned:
    kept: int
    quarantined: int
    files: list[Path]


def clean(
    files: Sequence[InputFile], store: Store, windows: Sequence[Window], folder: Path
) -> Cleaned:
    """Split the files by the verdicts in the store. Each layout of input gets a pair of files."""
    config = store.config
    flags = [
        flags_of(summary, store.verdicts(window, summary.segment, ["source", "status", "reason"]))
        for window in windows
        for summary in store.summaries(window)
        if summary.flagged_sources
    ]
    quarantine, tally, kept, held = Quarantine(flags, config), RunningTotal(), 0, 0
    with CleanFiles(folder) as outputs:
        for batch in read_pieces(map(Piece, files), config, all_columns=True):
            records = interpret(batch, config)
            split = quarantine.split(records)
            kept, held = kept + len(split.kept), held + len(split.quarantined)
            outputs.write(batch, split)
            if config.context:
                _count_contexts(records, split, config, tally)
        if tally.rows:
            figures = context_figures(tally.total(), ["quarantined"], config)
            write_sheet(outputs.open(CONTEXTS), figures)
    return Cleaned(kept, held, list(outputs.drafts))


def _count_contexts(records: Records, split: Split, config: Config, tally: RunningTotal) -> None:
    """Count as if there were two sources, since a flag holds for one window only."""
    sender = np.zeros(len(records.times), np.int32)
    sender[split.quarantined] = 1
    records = replace(records, source=pa.DictionaryArray.from_arrays(sender, _SENDERS))
    for counts in count_records(records, config).counts:
        tally.add(counts.drop_columns(["pane", "segment"]))
