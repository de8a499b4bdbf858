"""Each context's figures with and without the flagged sources: which products were boosted."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..estimators.batches import Floats, sum_by
from .config import Config
from .counting.alphabet import MISSING
from .counting.counts import Counts
from .counting.tally import Tally, by_column, is_in, ranked, tally, with_sources

FIGURES = pa.schema(
    {
        "context": pa.string(),
        "column": pa.string(),
        "records": pa.int64(),
        "flagged_records": pa.int64(),
        "measure": pa.string(),  # "mean", or the share of the value that was inflated most
        "reported": pa.float64(),
        "genuine": pa.float64(),  # null where only flagged sources sent anything
    }
)


def context_figures(counts: Counts, flagged: Sequence[str], config: Config) -> pa.Table:
    """A table of `FIGURES` for each value column in turn, with the most moved context first.

    `counts` has a `context` key. Ids, and records without a context, are left out.
    """
    columns = by_column(counts.filter(counts["context"].is_valid()))
    tables = [FIGURES.empty_table()]
    for value in config.values:
        if value.kind == "id" or value.name not in columns:
            continue
        context, contexts = ranked(columns[value.name]["context"])
        source, names = ranked(columns[value.name]["source"])
        # Each context has two halves: the records of other sources, and those of flagged ones.
        half = 2 * context + is_in(names, flagged)[source]
        own = tally(with_sources(columns[value.name], half, pa.nulls(2 * len(contexts))))
        records = own.sizes.reshape(-1, 2).astype(np.int64)
        has_means = value.kind != "category" and own.values.numbers
        measure, parts, sizes = _means(own) if has_means else _inflated_shares(own)
        with np.errstate(invalid="ignore"):
            reported, genuine = parts.sum(axis=1) / sizes.sum(axis=1), parts[:, 0] / sizes[:, 0]
        figures = [pa.array(figure, from_pandas=True) for figure in (reported, genuine)]
        column = pa.repeat(value.name, len(contexts))
        cells = [contexts, column, records.sum(axis=1), records[:, 1], measure, *figures]
        moved = np.nan_to_num(np.abs(reported - genuine))
        tables.append(pa.table(cells, schema=FIGURES).take(np.lexsort((-records[:, 1], -moved))))
    return pa.concat_tables(tables)


def _means(own: Tally) -> tuple[pa.Array, Floats, Floats]:
    """The measure's name, and [contexts, halves] of its numerator and denominator."""
    rows = own.value < own.values.numbers
    half, count = own.source[rows], own.count[rows]
    middles = (own.values.low + own.values.high) / 2
    parts = sum_by(half, count * middles[own.value[rows]], own.sources)
    sizes = sum_by(half, count, own.sources)
    return pa.repeat("mean", own.sources // 2), parts.reshape(-1, 2), sizes.reshape(-1, 2)


def _inflated_shares(own: Tally) -> tuple[pa.Array, Floats, Floats]:
    """As `_means`, for the value whose share rose most; on a tie, for the commonest."""
    sizes = own.sizes.reshape(-1, 2)
    pairs, pair = np.unique(own.source // 2 * len(own.values) + own.value, return_inverse=True)
    context, value = np.divmod(pairs, len(own.values))
    parts = sum_by(2 * pair + own.source % 2, own.count, 2 * len(pairs)).reshape(-1, 2)
    shares = parts / np.maximum(sizes[context], 1)
    rise = (shares[:, 1] - shares[:, 0]) * (sizes[context, 1] > 0)
    best = np.lexsort((-parts.sum(axis=1), -rise, context))
    best = best[np.flatnonzero(np.diff(context, prepend=-1))]
    numbers = pa.array(own.values.low).cast(pa.string())
    names = pa.concat_arrays([numbers, own.values.labels, pa.array([MISSING])]).take(value[best])
    return pc.binary_join_element_wise("share of", names, " "), parts[best], sizes
