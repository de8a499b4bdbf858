"""A column as reported, beside the column as honest sources send it."""

from dataclasses import replace

import numpy as np

from ...estimators.batches import Floats, Indices
from ...estimators.scoring.scores import Spread
from ..counting.tally import Tally
from ..results import Profile
from .amounts import amounts, density_points, without_strays
from .view import View

POOLED_LABELS = 128  # twice an alphabet: a label with a cell in one window is found in the next


def profile(view: View, weights: Floats, spread: Spread | None) -> Profile:
    """`weights` are the sources' shares in the genuine distribution.

    `spread` is None for a view that was not judged.
    """
    spread, totals = spread or _observed_spread(view.counts, weights), view.counts.sum(axis=0)
    found = Profile(
        name=view.name,
        kind=view.kind,
        cells=view.cells,
        naive=tuple((totals / totals.sum()).tolist()),
        genuine=tuple(spread.distribution.tolist()),
        spread=tuple(np.sqrt(spread.variance).tolist()),
        note=view.note,
        judged=view.judged,
        clump=float(spread.clump),
        ordered=view.ordered,
    )
    if not view.detail:
        return found
    tally, cell_of = view.detail
    genuine = tally.mass(weights)
    found = replace(found, pooled=_pooled_labels(tally, cell_of, genuine))
    if view.kind != "number":
        return found
    values, numbers = tally.values, slice(tally.values.numbers)
    mass = without_strays(tally, genuine[numbers], weights > 0)
    naive, fitted = amounts(values, tally.mass(tally.sizes)[numbers]), amounts(values, mass)
    variance = (weights**2 / np.maximum(tally.sizes, 1)).sum()  # 1 / the effective records
    density = density_points(values, mass, 1 / variance, fitted.quantiles) if fitted else ()
    return replace(found, naive_amounts=naive, genuine_amounts=fitted, density=density)


def _observed_spread(counts: Floats, weights: Floats) -> Spread:
    """The variance of the weighted sources' shares, less that of sampling."""
    sizes = np.maximum(counts.sum(axis=1), 1)
    p = np.einsum("i,ij->j", weights / sizes, counts)
    p /= p.sum() or 1
    variance = np.einsum("i,ij,ij->j", weights / sizes**2, counts, counts) - p**2
    noise = (weights / sizes).sum()
    return Spread(p, np.maximum(variance - noise * p * (1 - p), 0) / max(1 - noise, 0.1), 1.0)


def _pooled_labels(
    tally: Tally, cell_of: Indices, genuine: Floats
) -> tuple[tuple[str, float], ...]:
    labels = slice(tally.values.numbers, -1)
    cell, mass = cell_of[labels], genuine[labels]
    shared = np.flatnonzero((np.bincount(cell)[cell] > 1) & (mass > 0))
    top = shared[np.argsort(-mass[shared], kind="stable")[:POOLED_LABELS]]
    names = tally.values.labels.take(top).to_pylist()
    return tuple(zip(names, (mass[top] / genuine.sum()).tolist(), strict=True))
