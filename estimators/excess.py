"""The talk's statistical measure: how far the batches vary beyond what honest ones would."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .batches import BLOCK_CELLS, Batches, Floats, Mask

# Above this many categories, multiplying through the batches beats forming the matrix.
DENSE_CATEGORIES = 400
# Directions kept for the searches to start from.
DIRECTIONS = 4
# Blocks in the Krylov space; enough to separate a ring from the edge of the noise.
KRYLOV_STEPS = 12


@dataclass(frozen=True)
class Excess:
    """D, the covariance of the weighted batches less the covariance expected of honest ones.

    For the indicator s of a set of categories, s'Ds is that set's excess variance.
    """

    batches: Batches
    weights: Floats  # [m], summing to 1
    spread: Floats | None  # [k, k] covariance of honest sources' own distributions

    @cached_property
    def mean(self) -> Floats:
        return self.batches.mean(self.weights)

    @cached_property
    def noise(self) -> float:
        """The mean of 1 / records."""
        return float(self.weights @ self.batches.noise)

    @cached_property
    def matrix(self) -> Floats:
        p = self.mean
        matrix = self.batches.second_moment(self.weights) - (1 - self.noise) * np.outer(p, p)
        matrix -= np.diag(self.noise * p)
        return matrix if self.spread is None else matrix - (1 - self.noise) * self.spread

    @cached_property
    def diagonal(self) -> Floats:
        if self._is_small:
            return np.diag(self.matrix)
        p = self.mean
        honest = p**2 if self.spread is None else p**2 + np.diag(self.spread)
        return self.weights @ self.batches.shares**2 - (1 - self.noise) * honest - self.noise * p

    def times(self, vectors: Floats) -> Floats:
        """D @ vectors, for vectors of shape [k, j]."""
        if self._is_small:
            return self.matrix @ vectors
        shares, p = self.batches.shares, self.mean[:, None]
        moment = shares.T @ (self.weights[:, None] * (shares @ vectors))
        honest = p * (p.T @ vectors) + (0 if self.spread is None else self.spread @ vectors)
        return moment - (1 - self.noise) * honest - self.noise * p * vectors

    def of(self, subsets: Mask) -> Floats:
        """The excess variance of each column of subsets[k, j]."""
        step = max(1, BLOCK_CELLS // max(self.batches.shares.shape))
        blocks = (subsets[:, j : j + step].astype(float) for j in range(0, subsets.shape[1], step))
        return np.concatenate([(block * self.times(block)).sum(axis=0) for block in blocks])

    @cached_property
    def scale(self) -> Floats:
        """Each category's standard deviation, floored so that stray records cannot dominate."""
        p = self.mean
        # Twice the root of the number of sources, in records, and at most a quarter in all.
        floor = min(2 * self.noise * np.linalg.norm(self.weights), 0.25 / np.count_nonzero(p))
        return np.sqrt(np.where(p > 0, p + floor, 1e-12 / len(p)))

    @cached_property
    def spectrum(self) -> tuple[Floats, Floats]:
        """The top eigenvalues of D / outer(scale, scale), largest first, and their vectors."""
        scale = self.scale[:, None]
        return top_eigenpairs(lambda vectors: self.times(vectors / scale) / scale, len(scale))

    def ceiling(self) -> float:
        """No subset's excess is larger: D <= Diag(l) implies s'Ds <= sum(l) / 4."""
        return max(float(self.spectrum[0][0]), 0) * float(self.scale @ self.scale) / 4

    @property
    def _is_small(self) -> bool:
        return len(self.mean) <= DENSE_CATEGORIES


def top_eigenpairs(times: Callable[[Floats], Floats], size: int) -> tuple[Floats, Floats]:
    """Of a symmetric matrix given by its product with vectors[size, j]; the largest come first."""
    if size <= DENSE_CATEGORIES:
        basis = np.eye(size)
    else:
        blocks = [np.random.default_rng(0).normal(size=(size, DIRECTIONS))]
        for _ in range(KRYLOV_STEPS):
            blocks.append(np.linalg.qr(times(blocks[-1]))[0])
        basis = np.linalg.qr(np.hstack(blocks))[0]
    values, vectors = np.linalg.eigh(basis.T @ times(basis))
    return values[::-1][:DIRECTIONS], basis @ vectors[:, ::-1][:, :DIRECTIONS]
