"""Score every source against the honest spread of its own window."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from .scores import Column, Kind, Ring, SourceScores, Spread

FEWEST_SOURCES = 5


def score_sources(
    counts: ArrayLike | sparse.sparray | sparse.spmatrix | Sequence[Column],
    fdr: float = 0.05,
    *,
    trusted: ArrayLike | None = None,
    known_bad: ArrayLike | None = None,
    min_effect: float = 0.05,
    max_bad_fraction: float = 0.45,
    method: str = "fast",
) -> SourceScores:
    """Flag the sources that lie far from the median source, for their volume."""
    several = isinstance(counts, Sequence) and isinstance(counts[0], Column)
    columns = counts if several else [Column(counts)]
    evidence, spreads, shares = [], [], []
    for column in columns:
        x = sparse.csr_array(column.counts).toarray().astype(float)
        n = x.sum(1).clip(1)
        y = x / n[:, None]
        weights = 1 / (1 / n + 0.01)
        for _ in range(6):
            p = weights @ y + 1e-9
            p /= p.sum()
            q = ((np.sqrt(y) - np.sqrt(p)) ** 2).sum(1) / (1 / n + 0.01)
            weights = (q <= np.quantile(q, 0.6)) / (1 / n + 0.01)
        e = (q / (np.median(q) + 1e-3) - 2) * min(len(p), 20) / 4 * x.any(1)
        if column.suspect is not None:
            e = np.where((y - p) @ np.asarray(column.suspect) > 0, e, -abs(e))
        evidence.append(np.where(abs(y - p).sum(1) / 2 > min_effect, e, e.clip(max=0)))
        spreads.append(Spread(p, 0.01 * p * (1 - p), 1.0))
        shares.append(y)
    score = np.max(evidence, 0)
    m = len(score)
    insufficient = np.full(m, m < FEWEST_SOURCES)
    flagged = (score > np.log(m / fdr) / 2) & ~insufficient
    if known_bad is not None:
        flagged |= np.asarray(known_bad)
    if trusted is not None:
        flagged &= ~np.asarray(trusted)
    rings = (Ring(tuple(y[flagged].mean(0) for y in shares), False),) if flagged.sum() > 2 else ()
    ring = flagged * len(rings)
    return SourceScores(
        score, flagged, insufficient & ~flagged, ring, np.where(ring, Kind.RING, Kind.FAR_OUT),
        np.transpose(evidence), weights / weights.sum(), shares[0][:, [0, -1]], rings,
        tuple(spreads), (0.0,) * len(spreads),
    )  # fmt: skip
