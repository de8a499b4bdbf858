"""The sources of a window and segment, in order and limited in number."""

import numpy as np
import pyarrow as pa

from ...estimators.batches import sum_by
from ..config import Config
from .coded import codes
from .counts import Counts
from .tally import by_column, ranked

# One worker judges a window and segment. At either limit that takes about 10 GB.
MAX_SOURCES = 20_000_000
MAX_HISTOGRAMS = 50_000_000  # sources x value columns; their cells then fit an Arrow list

FURTHER_SOURCES = " (further sources)"  # no source has this name, since fields are trimmed


def sort_sources(counts: Counts, config: Config) -> Counts:
    """The same counts, with the sources in use as their dictionary, sorted.

    Anyone can make up names, so too many must not stop a live monitor. Past the limit, the sources
    with fewest records become one, `FURTHER_SOURCES`.
    """
    counts = _with_sources(counts, *ranked(counts["source"]))
    names = counts["source"].dictionary
    most = min(MAX_SOURCES, MAX_HISTOGRAMS // len(config.values))
    if len(names) <= most:
        return counts
    first = by_column(counts)[config.values[0].name]
    records = sum_by(codes(first["source"]), first["count"].to_numpy(), len(names))
    kept = np.argsort(-records, kind="stable")[:most]
    place = np.full(len(names), most)
    place[kept] = np.arange(most)
    names = pa.concat_arrays([names.take(kept), pa.array([FURTHER_SOURCES], names.type)])
    pooled = pa.DictionaryArray.from_arrays(place[codes(counts["source"])], names)
    return _with_sources(counts, *ranked(pooled))


def _with_sources(counts: Counts, source: np.ndarray, names: pa.Array) -> Counts:
    column = pa.DictionaryArray.from_arrays(source.astype(np.int32), names, safe=False)
    return counts.set_column(counts.column_names.index("source"), "source", column)
