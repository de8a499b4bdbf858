"""Score every source against the honest spread of its own window. docs/method.md is the guide."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..batches import MAX_BAD_FRACTION, check_bad_fraction
from ..subsets import Method
from .genuine import estimate_genuine, map_positions
from .model import fit_model
from .scores import Kind, Ring, SourceScores, Spread
from .sources import Sources, as_sources
from .verdicts import Verdicts, no_verdicts, verdicts


def score_sources(
    counts: Any,
    fdr: float = 0.05,
    *,
    trusted: ArrayLike | None = None,
    known_bad: ArrayLike | None = None,
    min_effect: float = 0.05,
    max_bad_fraction: float = MAX_BAD_FRACTION,
    method: Method = "fast",
) -> SourceScores:
    """Learn how honest sources differ, then score and flag those that it does not explain.

    A distinct honest group looks like a ring, and a ring that shades smoothly into the honest
    sources looks honest: one window's counts cannot tell them apart.

    Args:
        counts: A [sources, categories] matrix, dense or sparse, or a list of `Column`s over the
            same sources.
        fdr: The expected share of honest sources among the flagged.
        trusted: [sources] mask. These are scored but never flagged, and three of them in a group
            show that it is no ring.
        known_bad: [sources] mask. These are flagged, left out of the genuine distribution, and
            lead to the rings that they belong to.
        min_effect: A total-variation distance too small to matter, however large the volume.
        max_bad_fraction: The largest share of the sources that may be bad.
        method: How the filter searches for the categories with most excess variance.

    >>> rng = np.random.default_rng(0)
    >>> counts = rng.multinomial(400, rng.dirichlet([120, 60, 20], 200))
    >>> counts[7] = [40, 40, 320]
    >>> np.flatnonzero(score_sources(counts).flagged).tolist()
    [7]
    """
    if not 0 < fdr < 1:
        raise ValueError(f"fdr is {fdr}, but must lie between 0 and 1")
    if not 0 <= min_effect <= 1:
        raise ValueError(f"min_effect is {min_effect}, but must lie from 0 to 1")
    check_bad_fraction(max_bad_fraction)
    sources = as_sources(counts, trusted, known_bad, method)

    # Fit a model to a sample, in the columns that tell anything, and judge every source by it.
    sample = sources.sample()
    telling = sources.telling_columns(sample)
    judged, sample = sources.select(telling), sample.select(telling)
    if telling:
        model = fit_model(sample, min_effect, max_bad_fraction)
        found, models = verdicts(model, judged, fdr), dict(zip(telling, model.columns, strict=True))
    else:
        found, models = no_verdicts(sources), {}

    # Estimate each column's genuine distribution from those found honest, checked by the filter.
    genuine = [
        estimate_genuine(batches, found.honest, models.get(c), search, max_bad_fraction)
        for c, (batches, search) in enumerate(zip(sources.columns, sources.searches, strict=True))
    ]
    evidence = np.zeros((len(sources.rows), len(sources.columns)))
    evidence[:, telling] = found.evidence.T
    weights = np.sum([column.weights for column in genuine], axis=0)
    return SourceScores(
        score=found.score,
        flagged=found.flagged,
        insufficient=found.insufficient,
        ring=found.ring,
        kind=found.kind,
        evidence=evidence,
        weights=weights / (weights.sum() or 1),
        position=map_positions(judged, sample),
        rings=_rings(found, sources, [column.spread for column in genuine]),
        spreads=tuple(column.spread for column in genuine),
        certificates=tuple(column.certificate for column in genuine),
    )


def _rings(found: Verdicts, sources: Sources, spreads: list[Spread]) -> tuple[Ring, ...]:
    """In a column where a ring has no records, it gets the genuine distribution."""
    rings, flagged = [], np.flatnonzero(found.ring)
    for number in range(1, found.ring.max(initial=0) + 1):
        members = flagged[found.ring[flagged] == number]
        totals = [
            batches.votes[members] @ batches.shares[members] + 1e-9 * spread.distribution
            for batches, spread in zip(sources.columns, spreads, strict=True)
        ]
        too_alike = bool((found.kind[members] == Kind.TOO_REGULAR).all())
        rings.append(Ring(tuple(total / total.sum() for total in totals), too_alike))
    return tuple(rings)
