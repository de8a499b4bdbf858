"""The histograms that compare sources, as further columns of a count table.

In that form the histograms of all shards add up like any other counts.
"""

from collections.abc import Mapping
from enum import StrEnum

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike
from scipy import sparse

from ...estimators.batches import Floats
from ...estimators.comparing.consensus import sum_by_cell
from ..counting.coded import codes, compact, constant
from ..counting.counts import Counts

KEYS = ["column", "source", "label", "number", "dropped"]  # of every table for the judge
UNITS = 16  # expected counts and logarithms are fractions, so they are counted in sixteenths


class Comparison(StrEnum):
    """Each is given with its cells."""

    ADJUSTED = "adjusted"  # the column's own
    AGREEMENT = "agreement"  # the grades, then their expected counts in UNITS
    HABIT = "habit"  # the same
    RANK = "rank"  # between RANK_EDGES
    REPEATS = "repeats"  # ordinary and repeated
    POPULAR = "popular"  # labels
    LOCKSTEP = "lockstep"  # between PARTNER_EDGES, then the log of the evidence in UNITS
    PARTNERS = "partners"  # `partner_numbers`

    def column(self, name: str) -> str:
        """The column that holds this comparison of a value column. No header can be named so."""
        return f"\0{self}\0{name}"

    def table(
        self, name: str, sources: pa.Array, histograms: ArrayLike, cells: pa.Array | None = None
    ) -> Counts:
        """[sources, cells] counts as a count table. Cells are numbered unless they are given."""
        matrix = sparse.coo_array(histograms)
        cells = pa.array(np.arange(matrix.shape[1], dtype=float)) if cells is None else cells
        cell = compact(pa.DictionaryArray.from_arrays(matrix.col.astype(np.int32), cells))
        is_label = pa.types.is_string(cells.type)
        columns = {
            "column": constant(self.column(name), pa.string(), len(cell)),
            "source": pa.DictionaryArray.from_arrays(matrix.row.astype(np.int32), sources),
            "label": cell if is_label else constant(None, pa.string(), len(cell)),
            "number": constant(None, pa.float64(), len(cell)) if is_label else cell,
            "dropped": constant(None, pa.int8(), len(cell)),
            "count": matrix.data.astype(np.int64),
        }
        return pa.record_batch(columns)

    def histograms(self, name: str, columns: Mapping[str, Counts], cells: int) -> Floats | None:
        """What `table` was given, summed over the shards; None if nothing was counted."""
        if (counts := columns.get(self.column(name))) is None:
            return None
        source, number = counts["source"], counts["number"]
        cell = number.dictionary.to_numpy()[codes(number)].astype(np.int64)
        shape = (len(source.dictionary), cells)
        return sum_by_cell(codes(source).astype(np.int64), cell, counts["count"].to_numpy(), shape)


def partner_numbers(hashes: ArrayLike) -> pa.Array:
    """The part of the hash of each source's name that a count table's `number` holds exactly."""
    return pa.array((np.asarray(hashes) >> np.uint64(11)).astype(float))
