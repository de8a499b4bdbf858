"""Sources that send the same rare values, such as products or addresses, beyond chance.

A source holds a value if it sent it at least once. Each value names a few of its holders as
witnesses, always those that come first in one fixed order, so members of a ring meet the same
witnesses again and again. Comparing holders with witnesses alone keeps the work linear.
"""

from collections.abc import Callable, Iterable
from itertools import pairwise

import numpy as np
from scipy import sparse, special

from ..batches import Floats, Indices, cap_sizes, largest_of_each, sum_by

WITNESSES = 32  # a ring with a twentieth of a value's holders is among them four times in five
PARTNER_EDGES = (1, 2, 4)  # partners on a value, at which lockstep rises by a cell
CLOSEST = 3  # partners kept for each source; enough to link a ring into one piece
REPEAT_FACTOR = 3  # a value may be sent this often, or this many times as often as by others
REPEAT_CHANCE = 1e-3  # more is excess if chance gives it less often than this
PARTNER = 20  # the likelihood ratio at which one pair, taken alone, is significant at 5%
WIDESPREAD = 0.1  # with this share of sources proven to have partners, sharing is no accident
FLOOD = 10  # unshared values count up to this many times the 99th percentile of sources' sizes
FITTING_ROUNDS = 30  # of matching activity and popularity to the totals
LARGEST_LOG = 500  # sums of ratios stay finite
_BLOCK_PAIRS = 2**18  # of holder and witness at a time, which stay in the processor's cache


def repeats(source: Indices, value: Indices, count: Indices) -> Indices:
    """For each holding, the records that neither retries nor others' use of the value explain."""
    sizes = sum_by(source, count)
    capped_sizes = count * (cap_sizes(sizes) / sizes)[source]
    share = (sum_by(value, count)[value] - count + 1) / (count.sum() - sizes[source] + 1)
    # By that share alone, one loud source would make all others' common values look repeated.
    voted = (sum_by(value, capped_sizes)[value] - capped_sizes) / (
        capped_sizes.sum() - sum_by(source, capped_sizes)[source] + 1
    )
    expected = sizes[source] * np.maximum(share, voted)
    excess = count - np.ceil(REPEAT_FACTOR * np.maximum(expected, 1)).astype(np.int64)
    rows = np.flatnonzero(excess > 0)
    excess[rows] *= special.gammainc(count[rows] - 1, expected[rows]) < REPEAT_CHANCE
    return np.maximum(excess, 0)


def choose_witnesses(
    source: Indices, value: Indices, priority: np.ndarray
) -> tuple[Indices, Floats]:
    """The holdings that are witnesses, sorted by value, and the surprise of each.

    The surprise is -log of the chance that this source is among the other holders of the value.
    """
    sizes, holders = np.bincount(source), np.bincount(value)
    place = np.argsort(np.argsort(priority, kind="stable"))
    rows = np.argsort(value * len(place) + place[source])
    turn = np.arange(len(rows)) - np.repeat(np.cumsum(holders) - holders, holders)
    rows = rows[(turn < WITNESSES) & np.repeat(holders > 1, holders)]
    # A flood of values from one source would make all others seem to choose from that many too.
    alone = np.bincount(source[holders[value] == 1], minlength=len(sizes))
    flood = np.maximum(alone - FLOOD * np.quantile(np.append(sizes, 1), 0.99, method="lower"), 0)
    holders[np.flatnonzero(holders == 1)[: flood.sum()]] = 0
    return rows, -np.log(_chances(sizes - flood, holders, source[rows], value[rows]))


def _chances(sizes: Indices, holders: Indices, source: Indices, value: Indices) -> Floats:
    """The chance that each given source is among the other holders of each given value.

    A source of activity a holds a value of popularity b with chance 1 - exp(-a * b). Both are
    fitted to the observed totals, since large sources hold popular values only once.
    """
    n, n_of, n_often = np.unique(_rounded(sizes), return_inverse=True, return_counts=True)
    d, d_of, d_often = np.unique(_rounded(holders), return_inverse=True, return_counts=True)
    a, b = n / max(sizes.sum(), 1), d
    for _ in range(FITTING_ROUNDS):
        b = b * d / np.maximum(n_often @ -np.expm1(-np.outer(a, b)), 1e-12)
        a = a * n / np.maximum(-np.expm1(-np.outer(a, b)) @ d_often, 1e-12)
    chances = -np.expm1(-np.outer(a, b))
    # The holder under test may be the largest source, which leaves most chance to the rest.
    chances *= (d - 1) / np.maximum(d - chances.max(axis=0, initial=0), 1e-12)
    return chances[n_of[source], d_of[value]]


def _rounded(counts: Indices) -> Floats:
    """To five bits, which leaves few distinct counts."""
    fraction, exponent = np.frexp(counts)
    return np.ldexp(np.rint(fraction * 32), exponent - 5)


def lockstep(
    held: sparse.csr_array,
    surprise: sparse.csr_array,
    itself: Indices,
    sources: int,
    each: Callable[..., Iterable] = map,
) -> tuple[Floats, Floats, Indices]:
    """Find each source's partners.

    Args:
        held: [some sources, values], 1 for each holding.
        surprise: [values, witnesses].
        itself: Each source's number as a witness, or -1.
        sources: How many there are in the window.
        each: Applies a function to blocks of sources as `map` does, perhaps in threads.

    Returns:
        [holdings], how many of the source's partners hold the value too.
        [sources], a likelihood ratio of copying some other source against chance.
        [2, links], a source and a witness that is among its closest partners.
    """
    # One product then gives each pair's shared values (real) and their surprise (imaginary).
    both = surprise * np.complex128(1j)
    both.data += 1
    evidence, shared = np.zeros(len(itself)), np.zeros(held.nnz)

    def fill_in(edges: tuple[int, int]) -> Indices:
        """One block's part of `evidence` and `shared`. It gives the block's links."""
        start, end = edges
        own = held[start:end]
        named = both[own.indices]  # [holdings, witnesses]; gathering first halves the time
        ratios = _pair_evidence(own.indptr, named, itself[start:end])
        evidence[start:end] = ratios.sum(axis=1) / sources
        ratios.data *= ratios.data > PARTNER
        ratios.eliminate_zeros()
        partners = ratios.sorted_indices()
        shared[held.indptr[start] : held.indptr[end]] = _partners_on(own.indptr, named, partners)
        source, witness = partners.nonzero()
        closest = largest_of_each(source, partners.data, CLOSEST)
        return np.stack([start + source[closest], witness[closest]])

    # Each product also takes time for every witness, so blocks grow with their number.
    block = np.cumsum(held @ np.diff(surprise.indptr)) // max(_BLOCK_PAIRS, surprise.shape[1])
    blocks = pairwise([*np.flatnonzero(np.diff(block, prepend=-1)), len(itself)])
    links = np.hstack([np.zeros((2, 0), int), *each(fill_in, blocks)])
    return shared, evidence, links


def _pair_evidence(edges: Indices, named: sparse.csr_array, itself: Indices) -> sparse.csr_array:
    """[sources, witnesses], a likelihood ratio of copying against chance. Its mean is at most 1.

    A copier picks how many of the source's n values to copy, and then which, both uniformly.
    Each source's holdings lie between two `edges`.
    """
    ones, incidence = np.ones(edges[-1]), np.arange(edges[-1], dtype=edges.dtype)
    shared = sparse.csr_array((ones, incidence, edges), (len(itself), edges[-1])) @ named
    several = np.flatnonzero(shared.data.real > 1)
    source = np.searchsorted(shared.indptr, several, side="right") - 1
    witness, found = shared.indices[several], shared.data[several]
    n, k = np.diff(edges)[source], found.real.astype(np.int64)
    log_factorial = special.gammaln(np.arange(n.max(initial=0) + 2) + 1)
    choices = log_factorial[n + 1] - log_factorial[k] - log_factorial[n - k]
    ratio = np.exp(np.minimum(found.imag - choices, LARGEST_LOG)) * (witness != itself[source])
    starts = np.searchsorted(several, shared.indptr)
    return sparse.csr_array((ratio, witness, starts), shared.shape)


def _partners_on(edges: Indices, named: sparse.csr_array, partners: sparse.csr_array) -> Floats:
    """For each holding, how many of its witnesses are the source's partners."""
    source = np.repeat(np.arange(len(edges) - 1), np.diff(edges))
    count, rows = np.zeros(len(source)), np.flatnonzero(np.diff(partners.indptr)[source])
    if len(rows):
        holding, witness = named[rows].nonzero()
        count[rows] = sum_by(holding, partners[source[rows][holding], witness] > 0, len(rows))
    return count


def without_coincidences(cells: Floats, evidence: Floats, fdr: float) -> tuple[Floats, bool]:
    """Clear the partners of sources that may have them by chance.

    One chance partner marks several values at once, which would look damning where hardly anyone
    has a partner. Where most have one, and not by chance, the second result is True.
    """
    # Under independence, hardly any source has evidence above 1. Honest communities give many some,
    # so each source's is discounted by the cube of the upper quartile's, up to the sources' number.
    evidence = evidence / np.clip(np.quantile(evidence, 0.75), 1, len(evidence) ** (1 / 3)) ** 3
    falling = np.sort(evidence)[::-1]
    # The Benjamini-Hochberg rule for likelihood ratios, which holds under any dependence.
    passed = falling[falling * np.arange(1, len(falling) + 1) >= len(falling) / fdr]
    if len(passed) > WIDESPREAD * len(falling) and cells[:, 1:].any(axis=1).mean() > 1 / 2:
        return cells, True
    alone = np.zeros_like(cells)
    alone[:, 0] = cells.sum(axis=1)
    return np.where((evidence >= passed.min(initial=np.inf))[:, None], cells, alone), False
