"""What every shard must know about the whole of a window and segment."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from ...estimators.batches import Floats
from ...estimators.comparing.consensus import sums
from ..config import Config, Value
from ..counting.alphabet import Alphabet, choose_alphabet, most_cells
from ..counting.coded import compact, constant
from ..counting.counts import Counts, total
from ..counting.tally import ranked, rows_of, tally
from .comparisons import KEYS

SHARD_RECORDS = 1_000_000  # a shard of this size takes a few seconds and about half a GB
MAX_SHARDS = 256
PRESENT = "(present)"  # stands for every label of an id column
FEW_NUMBERS = 11  # up to a scale of 0 to 10, numbers are answers on which sources can agree


@dataclass(frozen=True)
class Guide:
    """A column over all contexts."""

    value: Value
    alphabet: Alphabet
    pooled: Floats
    """The votes' distribution over the alphabet."""
    points: Floats
    """The column's ordered values, ascending; none if records are compared by agreement."""
    shares: Floats
    """The votes' distribution over the points."""


@dataclass(frozen=True)
class Plan:
    sources: int
    shards: int
    guides: tuple[Guide, ...]
    """For the columns that are compared in context."""


def ids(config: Config) -> list[str]:
    """The names of the id columns."""
    return [value.name for value in config.values if value.kind == "id"]


def overview(counts: Counts, config: Config) -> Counts:
    """The table without its contexts and ids, which is small for each source."""
    counts = counts.select([*KEYS, "count"])
    if ids(config):
        label, picks = counts["label"], np.arange(len(counts))
        for name in ids(config):
            rows = rows_of(counts, name)
            picks[rows[label.is_valid().to_numpy(False)[rows]]] = len(counts)
        label = pa.concat_arrays([label, constant(PRESENT, pa.string(), 1)]).take(picks)
        counts = counts.set_column(KEYS.index("label"), "label", compact(label))
    return total(counts)


def make_plan(whole: Counts, config: Config) -> Plan:
    """`whole` is the merged `overview` of a window and segment."""
    source, names = ranked(whole["source"])
    guides = []
    for value in config.values if config.context else ():
        if value.kind == "id":
            continue
        own = tally(whole, value.name, source, len(names))
        alphabet = choose_alphabet(own, value, most_cells(len(names), config))
        pooled = sums(alphabet.cells_of(own), own.votes, alphabet.size)
        if len(own.low) > (1 if value.suspect else FEW_NUMBERS):
            points, shares = own.low, own.votes[: len(own.low)]
        else:
            points = np.arange(alphabet.ordered if value.suspect else 0, dtype=float)
            shares = pooled[: len(points)]
        if alphabet.size > 1:
            guides.append(
                Guide(value, alphabet, pooled / pooled.sum(), points, shares / shares.sum())
            )
    records = int(whole["count"].to_numpy().sum()) // len(config.values)
    return Plan(len(names), min(-(-records // SHARD_RECORDS), MAX_SHARDS), tuple(guides))
