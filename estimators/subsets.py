"""Interchangeable ways to find the set of categories with the most excess variance."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Literal

import numpy as np

from .batches import Floats, Mask
from .excess import Excess
from .intervals import best_union

Method = Literal["fast", "exact", "sdp", "median"]

# The most categories that a method takes: one search then needs a few seconds at worst.
MAX_CATEGORIES: dict[str, int] = {"fast": 10**6, "exact": 24, "sdp": 128, "median": 10**6}
# Random hyperplanes tried when rounding a relaxation to signs.
ROUNDINGS = 32
# cvxpy always installs SCS, but asks it for five digits and allows 100,000 iterations. Rounding
# needs far less, and this many take a few seconds at the most categories.
SCS_OPTIONS = {"eps": 1e-3, "max_iters": 2500}
SCS_INTERRUPTED = -5  # its status after Ctrl-C
# Steps of local ascent; it nearly always stops sooner.
ASCENT_STEPS = 25
# Steps without a new best after which the ascent gives up.
PATIENCE = 2
# Over 2^k subsets, noise peaks as it would over exp(0.58 k) independent ones: the square of
# the Sherrington-Kirkpatrick ground-state energy, 0.763.
LOG_SUBSETS_PER_CATEGORY = 0.58
# The same discount for sets that overlap, on the log of any family's size.
OVERLAP = LOG_SUBSETS_PER_CATEGORY / np.log(2)


@dataclass(frozen=True)
class Search:
    """A family of subsets, and a way to find its worst member."""

    find: Callable[[Excess], Mask]
    log_size: float = np.inf  # log of how many subsets the family holds, if not all of them
    exhaustive: bool = False  # whether `find` tries every one


def choose_search(method: str, categories: int, intervals: int | None = None) -> Search:
    """The search for a method's name. With `intervals`, "fast" keeps to unions of so many."""
    finders = {"fast": fast, "exact": exact, "sdp": semidefinite, "median": single_category}
    if method not in finders:
        raise ValueError(f"there is no method {method!r}; choose from {', '.join(finders)}")
    if categories > MAX_CATEGORIES[method]:
        raise ValueError(
            f"method {method!r} takes at most {MAX_CATEGORIES[method]:,} categories, not "
            f"{categories:,}; merge rare categories" + ' or use "fast"' * (method != "fast")
        )
    if method == "fast" and intervals and 2 * intervals < categories:
        ends = 2 * intervals
        log_size = OVERLAP * ends * (1 + np.log(categories / ends))
        return Search(partial(few_intervals, intervals=intervals), log_size)
    return Search(finders[method], exhaustive=method == "exact" or categories <= 2)


def single_category(excess: Excess) -> Mask:
    """The median rule's subset. With two categories there is no other to consider."""
    return np.arange(len(excess.mean)) == excess.diagonal.argmax()


def exact(excess: Excess) -> Mask:
    """Try every subset, as a table of the first half's subsets against the second half's."""
    # A set and its complement vary alike, so the last category can stay out.
    matrix = excess.matrix[:-1, :-1]
    half = len(matrix) // 2
    first, second = _all_subsets(half), _all_subsets(len(matrix) - half)
    table = 2 * first @ matrix[:half, half:] @ second.T
    table += (first @ matrix[:half, :half] * first).sum(axis=1)[:, None]
    table += (second @ matrix[half:, half:] * second).sum(axis=1)
    row, column = np.unravel_index(table.argmax(), table.shape)
    return np.concatenate([first[row], second[column], [0]]) > 0


def semidefinite(excess: Excess) -> Mask:
    """Alon and Naor's relaxation: unit vectors in place of signs, then random hyperplanes."""
    import cvxpy

    matrix = excess.matrix / max(np.abs(excess.matrix).max(), np.finfo(float).tiny)
    gram = cvxpy.Variable(matrix.shape, PSD=True)
    objective = cvxpy.Maximize(cvxpy.sum(cvxpy.multiply(matrix, gram)))
    problem = cvxpy.Problem(objective, [cvxpy.diag(gram) == 1])
    # In these steps, since `solve` warns of an inexact solution, which is as good for rounding,
    # and reports a Ctrl-C that SCS has caught as a failure.
    data, chain, inverse = problem.get_problem_data(cvxpy.SCS)
    answer = chain.solve_via_data(problem, data, solver_opts=dict(SCS_OPTIONS))
    if answer["info"]["status_val"] == SCS_INTERRUPTED:
        raise KeyboardInterrupt
    solution = chain.invert(answer, inverse)
    if solution.status not in cvxpy.settings.SOLUTION_PRESENT:
        raise ValueError(f'method "sdp" found no solution ({solution.status}); use "fast"')
    problem.unpack(solution)
    values, vectors = np.linalg.eigh(gram.value)
    return _ascend(excess, _round(vectors * np.sqrt(np.maximum(values, 0))))


def fast(excess: Excess) -> Mask:
    """Round the top eigenvectors, alone and mixed, then improve each by local ascent."""
    vectors = excess.spectrum[1]
    return _ascend(excess, np.hstack([vectors > 0, _round(vectors)]))


def few_intervals(excess: Excess, intervals: int) -> Mask:
    """From each top eigenvector, alternate the gradient with its best union of intervals."""
    vectors = excess.spectrum[1] * excess.scale[:, None]
    gains = np.hstack([vectors[:, :2], -vectors[:, :1]])
    found = []
    for _ in range(3):
        found.append(np.column_stack([best_union(gain, intervals) for gain in gains.T]))
        gains = excess.times(found[-1].astype(float))
    return worst_of(excess, np.hstack(found))


def worst_of(excess: Excess, subsets: Mask) -> Mask:
    """The column of subsets[k, j] with the most excess variance."""
    return subsets[:, excess.of(subsets).argmax()]


def _all_subsets(size: int) -> Floats:
    return (np.arange(2**size)[:, None] >> np.arange(size) & 1).astype(float)


def _round(vectors: Floats) -> Mask:
    return vectors @ _hyperplanes(vectors.shape[1]) > 0


@cache
def _hyperplanes(dimensions: int) -> Floats:
    return np.random.default_rng(0).normal(size=(dimensions, ROUNDINGS))


def _ascend(excess: Excess, starts: Mask) -> Mask:
    """Move the most promising categories in or out, for all starts at once; keep the best."""
    subsets, best, record, improved = starts, starts[:, 0], -np.inf, 0
    for step in range(ASCENT_STEPS):
        gradient = excess.times(subsets.astype(float))
        values = (gradient * subsets).sum(axis=0)
        if values.max() > record:
            best, record, improved = subsets[:, values.argmax()], values.max(), step
        elif step - improved >= PATIENCE:
            break
        gains = np.where(subsets, -2, 2) * gradient + excess.diagonal[:, None]
        # Moves made together can undo each other, so ever fewer are made at once.
        moves = (gains > 0) & (gains >= gains.max(axis=0) * min(1, 0.2 + step / 15))
        subsets = subsets ^ moves
    return best
