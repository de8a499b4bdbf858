"""What every shard must know about the whole of a window and segment."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from ...estimators.batches import Floats, sum_by
from ..config import Config, Value
from ..counting.alphabet import Alphabet, choose_alphabet, most_cells
from ..counting.coded import compact, recode
from ..counting.counts import Counts, merge
from ..counting.tally import by_column, limit_sources, tally
from .comparisons import KEYS

SHARD_RECORDS = 1_000_000  # a shard of this size takes a second or two and 300 MB
MAX_SHARDS = 256
PRESENT = "(present)"  # stands for every label of an id column
FEW_NUMBERS = 11  # up to a scale of 0 to 10, numbers are answers on which sources can agree


@dataclass(frozen=True)
class Pooled:
    """A column over all contexts."""

    alphabet: Alphabet
    distribution: Floats
    """Of the votes over the alphabet."""
    points: Floats
    """The column's ordered values, ascending; none if records are compared by agreement."""
    shares: Floats
    """The distribution of the votes over the points."""


@dataclass(frozen=True)
class Survey:
    sources: int
    shards: int
    ids: tuple[str, ...]
    """The columns that are compared by id."""
    pooled: dict[str, Pooled]
    """The columns that are compared by context."""


def id_columns(config: Config) -> tuple[str, ...]:
    return tuple(value.name for value in config.values if value.kind == "id")


def overview(counts: Counts, config: Config) -> Counts:
    """The table without its contexts and ids, which is small for each source."""
    parts = []
    for name, part in by_column(counts.select([*KEYS, "count"])).items():
        if name in id_columns(config):
            label = recode(part["label"], lambda labels: pa.repeat(PRESENT, len(labels)))
        else:
            label = compact(part["label"])
        parts.append(part.set_column(KEYS.index("label"), "label", label))
    return merge(parts)


def take_survey(whole: Counts, config: Config) -> Survey:
    """`whole` is the merged `overview` of a window and segment."""
    whole, ids = limit_sources(whole, config), id_columns(config)
    columns, sources = by_column(whole), len(whole["source"].dictionary)
    pooled = {
        value.name: _pool(columns[value.name], value, config)
        for value in config.values
        if config.context and value.name not in ids
    }
    varied = {name: column for name, column in pooled.items() if column.alphabet.size > 1}
    records = int(whole["count"].to_numpy().sum()) // len(config.values)
    return Survey(sources, min(-(-records // SHARD_RECORDS), MAX_SHARDS), ids, varied)


def _pool(counts: Counts, value: Value, config: Config) -> Pooled:
    own = tally(counts)
    alphabet = choose_alphabet(own, value, most_cells(own.sources, config))
    votes = sum_by(alphabet.cells_of(own.values), own.votes, alphabet.size)
    if own.values.numbers > (1 if value.suspect else FEW_NUMBERS):
        points, shares = own.values.low, own.votes[: own.values.numbers]
    else:
        points = np.arange(alphabet.ordered if value.suspect else 0, dtype=float)
        shares = votes[: len(points)]
    return Pooled(alphabet, votes / votes.sum(), points, shares / shares.sum())
