"""The genuine distribution and honest spread of a column, checked by the filter."""

from dataclasses import dataclass

import numpy as np

from ..batches import Batches, Floats
from ..certificate import Certificate
from ..excess import Excess, top_eigenpairs
from ..filter import run_filter
from ..subsets import Search
from .model import ColumnModel
from .scores import Spread
from .sources import Sources


@dataclass(frozen=True)
class Genuine:
    spread: Spread
    certificate: Certificate
    weights: Floats  # [sources], summing to 1 unless the column is empty


def estimate_genuine(
    batches: Batches,
    honest: Floats,
    model: ColumnModel | None,
    search: Search,
    max_bad_fraction: float,
) -> Genuine:
    """Weigh each source by its chance of being `honest`, and let the filter check the result.

    Without a `model`, which too few sources cannot give, sources differ alike in every direction.
    """
    if not batches.sizes.any():
        even = np.full(batches.shares.shape[1], 1 / batches.shares.shape[1])
        return Genuine(Spread(even, 0 * even, 1), Certificate(False, 0, 0, 0, 0, 1), batches.votes)
    batches, honest = (
        batches.discounted(model.clusters.dispersion if model else 0),
        honest.clip(1e-9),
    )
    excess = Excess(batches, honest * batches.votes / (honest @ batches.votes), None)
    covariance = _covariance(excess, len(model.clusters.shares) - 1 if model else 0)
    estimate = run_filter(batches, search, max_bad_fraction, covariance, honest)

    # Part of the measured spread is only the clumping of a typical source's records.
    typical = np.array([max(1 / excess.noise, 2)])
    clump = float(((typical - 1) / (model.rough.independent(typical) - 1))[0]) if model else 1.0
    p, weights = estimate.distribution, estimate.weights * batches.votes
    variance = np.diag(covariance) - (clump - 1) * excess.noise * p * (1 - p)
    spread = Spread(p, variance.clip(0), clump)
    return Genuine(spread, estimate.certificate, weights / weights.sum())


def _covariance(excess: Excess, rank: int) -> Floats:
    """The honest spread: as wide as measured in `rank` directions, and even in all others."""
    p, scale = excess.mean, excess.scale
    whitened = excess.matrix / np.outer(scale, scale)
    values, vectors = np.zeros(0), np.zeros((len(p), 0))
    if rank := min(rank, len(p) - 1):
        values, vectors = (part[..., -rank:] for part in np.linalg.eigh(whitened))
    others = max((p * (1 - p) / scale**2).sum() - rank, 0.5)
    even = max(np.trace(whitened) - values.sum(), 0) / others
    wide = vectors * scale[:, None]
    covariance = even * (np.diag(p) - np.outer(p, p)) + wide * (values - even).clip(0) @ wide.T
    return covariance / max(1 - excess.noise, 0.5)


def map_positions(sources: Sources, sample: Sources) -> Floats:
    """[sources, 2]: coordinates along the two directions in which the sample varies most."""
    position = np.zeros((len(sources.rows), 2))
    if not sample.columns:
        return position
    means = [batches.mean(batches.votes) for batches in sample.columns]
    scales = [np.sqrt(mean + 0.25 / len(mean)) for mean in means]
    whitened = np.hstack([
        (batches.shares - mean) / scale * np.sqrt(batches.votes / batches.votes.sum())[:, None]
        for batches, mean, scale in zip(sample.columns, means, scales, strict=True)
    ])  # fmt: skip
    _, directions = top_eigenpairs(lambda v: whitened.T @ (whitened @ v), whitened.shape[1])
    parts = np.split(directions[:, :2], np.cumsum([len(mean) for mean in means])[:-1])
    for batches, mean, scale, part in zip(sources.columns, means, scales, parts, strict=True):
        axes = part / scale[:, None]
        position += batches.shares @ axes - np.outer(batches.sizes > 0, mean @ axes)
    return position
