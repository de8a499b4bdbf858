"""Checked counts, and the say that each source gets."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Floats = NDArray[np.float64]
Reals = NDArray[np.floating[Any]]  # where single precision will do
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]

# The talk's guarantee holds up to here; at one half, nobody can tell which side is genuine.
MAX_BAD_FRACTION = 0.49
# Records from which a batch counts as one whole source. Lower, and a swarm of tiny accounts
# is a majority sooner (now at 225 to 1); higher, and giants are, among small honest batches.
WHOLE_SOURCE = 15
# Above any real count, and exact as a float.
MAX_COUNT = 10**15
# Cells handled at a time: 8 MB, which stays in cache and bounds temporary arrays.
BLOCK_CELLS = 2**20
# Sparse arithmetic pays only when it skips all but one cell in this many.
SPARSE_SAVING = 8


@dataclass(frozen=True)
class Batches:
    """One row for each source. An empty batch has zero shares, size and vote."""

    shares: Any  # [m, k], dense or CSR: each batch's own distribution
    sizes: Floats  # [m] records
    capped_sizes: Floats  # [m] records that count towards the estimate

    def mean(self, weights: Floats) -> Floats:
        """The weighted mean of the batches' distributions."""
        total = weights @ self.shares
        return total / total.sum()

    @cached_property
    def source_weight(self) -> Floats:
        """Each source's share of the head count."""
        source_weight = source_weights(self.sizes)
        return source_weight / source_weight.sum()

    @cached_property
    def noise(self) -> Floats:
        """Each batch's sampling variance, as a multiple of one record's."""
        return 1 / np.maximum(self.sizes, 1)

    @cached_property
    def entropy(self) -> Floats:
        """Of each batch's own distribution."""
        if isinstance(self.shares, np.ndarray):
            return -np.einsum("ic,ic->i", self.shares, np.log(self.shares + 1e-30))
        terms = self.shares.copy()
        terms.data *= np.log(terms.data + 1e-30)
        return -terms.sum(axis=1)

    def take(self, rows: NDArray[Any]) -> "Batches":
        return Batches(self.shares[rows], self.sizes[rows], self.capped_sizes[rows])

    def merged(self, groups: Indices) -> "Batches":
        """The same batches with category c counted under groups[c]."""
        return Batches(
            self.shares @ np.eye(groups.max() + 1)[groups], self.sizes, self.capped_sizes
        )

    def discounted(self, correlation: float) -> "Batches":
        """With votes by precision: where a source's records are correlated, more tell ever less."""
        capped_sizes = self.capped_sizes / (1 + correlation * np.maximum(self.capped_sizes - 1, 0))
        return Batches(self.shares, self.sizes, capped_sizes)

    def second_moment(self, weights: Floats) -> Floats:
        """The sum of weight * outer(shares, shares), reading only rows that have weight."""
        k = self.shares.shape[1]
        total = np.zeros((k, k))
        for rows in self._blocks(np.flatnonzero(weights)):
            scaled = self.shares[rows] * np.sqrt(weights[rows, None])
            product = scaled.T @ scaled
            total += product if isinstance(product, np.ndarray) else product.toarray()
        return total

    def squared_norms(self, metric: Floats) -> Floats:
        """Each batch's sum of metric * shares^2."""
        blocks = self._blocks(np.arange(len(self.sizes)))
        return np.concatenate([self.shares[rows] ** 2 @ metric for rows in blocks])

    def _blocks(self, rows: Indices) -> Iterator[Indices]:
        step = max(1, BLOCK_CELLS * len(self.sizes) // max(self.shares.size, 1))
        return (rows[start : start + step] for start in range(0, len(rows), step))


def as_batches(counts: Any, may_be_empty: bool = False) -> Batches:
    """Check a [sources, categories] array or SciPy sparse matrix of counts."""
    shares = _as_floats(counts)
    if shares.ndim != 2 or not shares.shape[1]:
        raise ValueError(
            f"counts has shape {shares.shape}; give a row for each source and a column for each "
            "category"
        )
    values = shares if isinstance(shares, np.ndarray) else shares.data
    with np.errstate(all="ignore"):
        sizes = shares @ np.ones(shares.shape[1])
    if not (np.abs(sizes) <= MAX_COUNT).all():
        row = (np.abs(sizes) <= MAX_COUNT).argmin()
        raise ValueError(
            f"row {row} of counts adds up to {sizes[row]:g}; counts must be finite and at most "
            f"{MAX_COUNT:.0e} in a row, with 0 where there are no records"
        )
    if values.min(initial=0) < 0:
        row = (shares < 0).sum(axis=1).argmax()
        raise ValueError(f"row {row} of counts has a negative count; counts start at 0")
    if sizes.max(initial=0) < 1e-9:  # fractions of a record are allowed, but not so small
        if may_be_empty:
            return Batches(sparse.csr_array(shares.shape), 0 * sizes, 0 * sizes)
        raise ValueError("every batch is empty; at least one source needs a record")
    divisors = np.where(sizes > 0, sizes, 1)
    if isinstance(shares, np.ndarray):
        shares /= divisors[:, None]
    else:
        shares.data /= np.repeat(divisors, np.diff(shares.indptr))
    return Batches(shares, sizes, cap_sizes(sizes))


def dense(batches: Batches) -> Batches:
    shares = batches.shares.toarray() if sparse.issparse(batches.shares) else batches.shares
    return Batches(shares, batches.sizes, batches.capped_sizes)


def fingerprints(batches: Batches) -> Floats:
    """A number for each batch that depends on its counts alone, and differs where they do."""
    projection = _projection(batches.shares.shape[1])
    return np.round(batches.shares @ projection + np.log1p(batches.sizes), 12)


def source_weights(sizes: Floats) -> Floats:
    """How much of a whole source each batch is, when it comes to who holds the majority.

    A batch shows what its source is like through its pairs of records, hence the square.
    """
    return np.minimum(sizes / WHOLE_SOURCE, 1) ** 2


def cap_sizes(sizes: Floats) -> Floats:
    """The records that each source counts for in a mean.

    They are capped at the median size by head count, so that giants gain nothing, and tapered
    below a whole source, so that neither does a swarm of tiny batches.
    """
    cap = weighted_median(sizes, source_weights(sizes))
    return np.minimum(sizes, cap) * np.minimum(sizes / min(cap, WHOLE_SOURCE), 1)


def median(values: Reals) -> Any:
    """Along the first axis, of values without NaN. On short arrays NumPy's is far slower."""
    ordered = np.sort(values, axis=0)
    return (ordered[(len(values) - 1) // 2] + ordered[len(values) // 2]) / 2


def quantile(values: Floats, level: float) -> float:
    """Likewise. It interpolates between neighbours, as NumPy's does."""
    return float(np.interp(level * (len(values) - 1), np.arange(len(values)), np.sort(values)))


def weighted_median(values: Floats, weights: Floats) -> float:
    return weighted_quantile(values, weights, 0.5)


def weighted_quantile(values: Floats, weights: Floats, level: float) -> float:
    """The least value with `level` of the weight at or below it."""
    return float(weighted_quantiles(values, weights, [level])[0])


def weighted_quantiles(values: Floats, weights: Floats, levels: Sequence[float]) -> Floats:
    order = values.argsort()
    below = weights[order].cumsum()
    return values[order[below.searchsorted(np.multiply(levels, below[-1]))]]


def row_sums(cells: Reals) -> Reals:
    """Rows are short, so this is several times as fast as `sum`."""
    return np.einsum("ic->i", cells)


def per(total: Reals | float, count: Reals | float) -> Floats:
    """A ratio that stays finite where the count is 0."""
    return np.divide(total, np.maximum(count, 1e-12))


def sum_by(groups: Indices, weights: np.ndarray, at_least: int = 0) -> Floats:
    """The total weight in each group."""
    return np.asarray(np.bincount(groups, weights, at_least), dtype=float)


def largest_of_each(groups: Indices, values: np.ndarray, most: int) -> Indices:
    """Where each group's `most` largest values are, by group and then falling.

    >>> largest_of_each(np.array([1, 0, 0, 0]), np.array([1, 5, 7, 6]), 2)
    array([2, 3, 0])
    """
    order = np.lexsort((-values, groups))
    place = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
    return order[place < most]


def check_bad_fraction(max_bad_fraction: float) -> None:
    if not 0 <= max_bad_fraction < 0.5:
        raise ValueError(
            f"max_bad_fraction is {max_bad_fraction}, but must be at least 0 and below 0.5: "
            "without an honest majority nobody can tell which side is genuine"
        )


def check_whole(name: str, value: int, least: int, most: int) -> None:
    if not (isinstance(value, int | np.integer) and least <= value <= most):
        raise ValueError(f"{name} is {value!r}, but must be a whole number, {least} to {most}")


@lru_cache(64)
def _projection(cells: int) -> Floats:
    return np.random.default_rng(0).random(cells)


def _as_floats(counts: Any) -> Any:
    """A copy as floats, dense or sparse, whichever is faster."""
    if sparse.issparse(counts):
        matrix = sparse.csr_array(counts, dtype=float, copy=True)
        matrix.sum_duplicates()
        is_full = np.prod(matrix.shape, dtype=float) <= SPARSE_SAVING * matrix.nnz
        return matrix.toarray() if is_full else matrix
    try:
        table = np.array(counts, dtype=float, order="C")
    except (TypeError, ValueError) as error:
        raise ValueError(f"counts must be a rectangular table of numbers: {error}") from None
    is_full = table.ndim != 2 or table.size <= SPARSE_SAVING * np.count_nonzero(table)
    return table if is_full else sparse.csr_array(table)
