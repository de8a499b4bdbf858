"""A column as reported, beside the column as honest sources send it."""

import numpy as np

from ...estimators.batches import Floats
from ...estimators.scoring.scores import Spread
from ..results import Profile
from .amounts import amounts, density_points, without_strays
from .view import View

POOLED_LABELS = 128  # twice an alphabet: a label with a cell in one window is found in the next


def profile(view: View, weights: Floats, spread: Spread | None) -> Profile:
    """`weights` are the sources' shares in the genuine distribution.

    `spread` is None for a view that was not judged.
    """
    tally = view.tally
    naive, genuine = tally.mass(tally.sizes), tally.mass(weights)
    spread = spread or _observed_spread(view, weights, view.pool(genuine))
    naive_amounts = genuine_amounts = None
    density: tuple[tuple[float, float], ...] = ()
    if view.kind == "number":
        numbers = slice(len(tally.low))
        counted = weights * tally.sizes > 0
        mass = without_strays(tally, genuine[numbers], counted)
        naive_amounts, genuine_amounts = amounts(tally, naive[numbers]), amounts(tally, mass)
        if genuine_amounts:
            records = 1 / (weights**2 / np.maximum(tally.sizes, 1)).sum()
            density = density_points(tally, mass, records, genuine_amounts.quantiles)
    return Profile(
        name=view.name,
        kind=view.kind,
        cells=view.cells,
        naive=tuple(view.pool(naive).tolist()),
        genuine=tuple(spread.distribution.tolist()),
        spread=tuple(np.sqrt(spread.variance).tolist()),
        naive_amounts=naive_amounts,
        genuine_amounts=genuine_amounts,
        density=density,
        note=view.note,
        judged=view.judged,
        clump=float(spread.clump),
        ordered=view.ordered,
        pooled=_pooled_labels(view, genuine),
    )


def _observed_spread(view: View, weights: Floats, p: Floats) -> Spread:
    """The variance of the weighted sources' shares, less that of sampling."""
    tally, cells = view.tally, len(view.cells)
    sizes = np.maximum(tally.sizes, 1)
    pairs, pair = np.unique(tally.source * cells + view.cell_of[tally.value], return_inverse=True)
    source, cell = np.divmod(pairs, cells)
    shares = np.bincount(pair, tally.count) / sizes[source]
    variance = np.bincount(cell, weights[source] * shares**2, cells) - p**2
    noise = weights @ (1 / sizes)
    return Spread(p, np.maximum(variance - noise * p * (1 - p), 0) / max(1 - noise, 0.1), 1.0)


def _pooled_labels(view: View, genuine: Floats) -> tuple[tuple[str, float], ...]:
    labels = slice(len(view.tally.low), -1)
    cell = view.cell_of[labels]
    shared = np.flatnonzero((np.bincount(cell)[cell] > 1) & (genuine[labels] > 0))
    top = shared[np.argsort(-genuine[labels][shared], kind="stable")[:POOLED_LABELS]]
    shares = genuine[labels][top] / genuine.sum()
    return tuple(zip(view.tally.labels.take(top).to_pylist(), shares.tolist(), strict=True))
