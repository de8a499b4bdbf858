"""Checked counts, and the say that each source gets."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

# The talk's guarantee holds up to here; at one half, nobody can tell which side is genuine.
MAX_BAD_FRACTION = 0.49
# A batch this large pins any share to within 0.05, so more records earn no larger ballot.
FULL_BALLOT = 100
# Cells handled at a time: 8 MB, which stays in cache and bounds temporary arrays.
BLOCK_CELLS = 2**20


@dataclass(frozen=True)
class Batches:
    """One row for each source. An empty batch has zero shares, size and vote."""

    shares: Any  # [m, k], dense or CSR: each batch's own distribution
    sizes: Floats  # [m] records
    votes: Floats  # [m] records that count towards the estimate

    def mean(self, weights: Floats) -> Floats:
        """The weighted mean of the batches' distributions."""
        total = weights @ self.shares
        return total / total.sum()

    def noise(self) -> Floats:
        """Each batch's sampling variance, as a multiple of one record's."""
        return 1 / np.maximum(self.sizes, 1)

    def take(self, rows: NDArray[Any]) -> "Batches":
        return Batches(self.shares[rows], self.sizes[rows], self.votes[rows])

    def second_moment(self, weights: Floats) -> Floats:
        """The sum of weight * outer(shares, shares), reading only rows that have weight."""
        k = self.shares.shape[1]
        total = np.zeros((k, k))
        for rows in self.blocks(np.flatnonzero(weights)):
            scaled = self.shares[rows] * np.sqrt(weights[rows, None])
            product = scaled.T @ scaled
            total += product if isinstance(product, np.ndarray) else product.toarray()
        return total

    def blocks(self, rows: NDArray[np.intp]) -> Iterator[NDArray[np.intp]]:
        step = max(1, BLOCK_CELLS * len(self.sizes) // max(self.shares.size, 1))
        return (rows[start : start + step] for start in range(0, len(rows), step))


def as_batches(counts: Any) -> Batches:
    """Check a [sources, categories] array or SciPy sparse matrix of counts."""
    shares = _as_floats(counts)
    if shares.ndim != 2 or 0 in shares.shape:
        raise ValueError(
            f"counts has shape {shares.shape}; give a row for each source and a column for each "
            "category"
        )
    values = shares if isinstance(shares, np.ndarray) else shares.data
    sizes = shares @ np.ones(shares.shape[1])
    if not np.isfinite(sizes).all():
        row = np.isfinite(sizes).argmin()
        raise ValueError(f"row {row} of counts is not finite; use 0 where there are no records")
    if values.min(initial=0) < 0:
        row = (shares < 0).sum(axis=1).argmax()
        raise ValueError(f"row {row} of counts has a negative count; counts start at 0")
    if not sizes.any():
        raise ValueError("every batch is empty; at least one source needs a record")
    divisors = np.where(sizes > 0, sizes, 1)
    if isinstance(shares, np.ndarray):
        shares /= divisors[:, None]
    else:
        shares.data /= np.repeat(divisors, np.diff(shares.indptr))
    return Batches(shares, sizes, capped_votes(sizes))


def capped_votes(sizes: Floats) -> Floats:
    """Each source's records, capped at the size of the typical batch.

    The typical size is a median in which a source has one ballot per record, up to
    FULL_BALLOT. So giants cannot raise the cap, and one-record accounts need a hundred to one
    to lower it.
    """
    return np.minimum(sizes, weighted_median(sizes, np.minimum(sizes, FULL_BALLOT)))


def weighted_median(values: Floats, weights: Floats) -> float:
    order = np.argsort(values)
    below = np.cumsum(weights[order])
    return float(values[order[np.searchsorted(below, below[-1] / 2)]])


def check_bad_fraction(max_bad_fraction: float) -> None:
    if not 0 <= max_bad_fraction < 0.5:
        raise ValueError(
            f"max_bad_fraction is {max_bad_fraction}, but must be at least 0 and below 0.5: "
            "without an honest majority nobody can tell which side is genuine"
        )


def check_whole(name: str, value: int, least: int, most: int) -> None:
    if not (isinstance(value, int | np.integer) and least <= value <= most):
        raise ValueError(f"{name} is {value!r}, but must be a whole number, {least} to {most}")


def _as_floats(counts: Any) -> Any:
    if hasattr(counts, "tocsr"):
        from scipy.sparse import csr_array

        return csr_array(counts, dtype=float, copy=True)
    try:
        return np.array(counts, dtype=float, order="C")
    except (TypeError, ValueError) as error:
        raise ValueError(f"counts must be a rectangular table of numbers: {error}") from None
