"""The size of a difference: how each source's numbers lie about the consensus on their contexts.

A residual is a number less the weighted median of the sources on its context, in standard
deviations of a typical record there. For the bias it is compressed beyond two of them, so that one
wild number is a gross error and no bias.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..batches import Floats, Indices, per, sum_by, weighted_quantile
from .consensus import Answers, Consensus, sum_by_cell
from .direction import graded
from .statistic import SIGNS, Kind, Statistic, limited, measured

EDGES = np.array([-8, -4, -2, -1, 1, 2, 4, 8])  # of the residuals' histogram
_MIDDLES = np.array([12, 5.5, 2.7, 1.4, 0.55, 1.4, 2.7, 5.5, 12])  # typical of each of its cells
GROSS, FURTHEST = 4, 16  # standard deviations: a gross error, and the most that one counts for
FEWEST_SOURCES = 3  # on a context; of two that disagree, nobody can tell which is wrong
FEWEST_TO_SWING = 8  # records of one source on one context, to show how much its numbers vary
MOST_RECORDS = 1000  # of one source on one context, which all share the error of one consensus
PRIOR_SOURCES = 5  # whose typical scatter each context borrows
MOST_PULL = 5  # times the median source's error, for which one counts in its context's scatter
LEAST_SLOPE = 2 / 3  # a source that misses a third of every change no longer measures it
# What matters, for each 1 of `min_effect`. By default: a bias of one standard deviation, 4% more
# gross errors, 1.5 times the usual scatter, and a correlation of 0.9 in place of 0.945.
LEAST = {Kind.BIAS: 20, Kind.GROSS: 4, Kind.SCATTER: 8, Kind.NOT_FOLLOWING: 6}


class Residuals(NamedTuple):
    """Sums for each source, which add up over shards. From `contexts` on, a context counts once."""

    records: Floats
    unit: Floats  # of the standard deviations, which are never under that of all contexts
    width: Floats  # of its contexts' own standard deviations
    first: Floats  # of the compressed residuals
    second: Floats  # of their squares
    squares: Floats  # of the plain residuals, about the source's own level
    freedom: Floats  # the records, less one for that level
    contexts: Floats  # less one
    own: Floats  # of the squares of its numbers, about their mean
    joint: Floats  # of their products with the consensus
    consensus: Floats  # of the squares of that
    noise: Floats  # of the variances that are usual on its contexts
    swing: Floats  # of its spread within a context, less the median source's there
    swings: Floats  # the contexts on which it has enough numbers for that

    @property
    def bias(self) -> Floats:
        return 2 * np.sinh(per(self.first, self.records) / 2)

    @property
    def scatter(self) -> Floats:
        return np.sqrt(self.squares / np.maximum(self.freedom, 1))

    @property
    def slope(self) -> Floats:
        return per(self.joint, self.consensus)

    @property
    def correlations(self) -> Floats:
        """[2, sources]: with the consensus, and what the usual noise would leave of that."""
        seen = per(self.joint, np.sqrt((self.own + self.noise / 100) * self.consensus))
        return np.array([seen, np.sqrt(per(self.consensus, self.consensus + self.noise))])


def measure_residuals(consensus: Consensus, numbers: Floats, least_unit: float) -> Floats:
    """[sources, the fields of `Residuals` and then a histogram], from each row's number or NaN."""
    answers, sources = consensus.answers, len(consensus.weights)
    # A crowd's one-item accounts cannot be judged alone, and would distort what is usual.
    throwaway = (consensus.kept < 0.5) & (np.diff(answers.source_edges) == 1)[answers.batch_source]
    known = np.isfinite(numbers) & ~throwaway[answers.batch]
    holders = sum_by(answers.batch_context, sum_by(answers.batch, known) > 0)
    if not len(rows := np.flatnonzero(known & (holders[answers.context] >= FEWEST_SOURCES))):
        return np.zeros((sources, 1))
    x, source, share = numbers[rows], answers.source[rows], answers.share[rows]
    batches, batch = np.unique(answers.batch[rows], return_inverse=True)
    context = np.unique(answers.batch_context[batches], return_inverse=True)[1]
    capped_sizes = consensus.capped_sizes[batches]
    middles = _medians(batch, x, share)
    centre = _medians(context, middles, capped_sizes)[context][batch]
    overall, widths = _widths(np.abs(x - centre), batch, share, context, capped_sizes)
    width = widths[context][batch]
    unit = width.clip(max(overall, least_unit))
    records = share * np.minimum(answers.sizes[batches], MOST_RECORDS)[batch]

    def totals(weights: Floats, *figures: Floats | float) -> list[Floats]:
        return [sum_by(source, weights * figure, sources) for figure in figures]

    def mean(figure: Floats, weights: Floats = share) -> Floats:
        return per(*totals(weights, figure, 1))[source]

    z = (x - centre) / unit
    compressed = 2 * np.arcsinh(z / 2)
    offsets = (z - 2 * np.sinh(mean(compressed, records) / 2)).clip(-FURTHEST, FURTHEST)
    # A few contexts on which the consensus leaps must not decide whether a source follows it.
    others = centre - mean(centre)
    pull = np.minimum(per(4 * mean(np.abs(others)) + 1e-9, np.abs(others)), 1) ** 2
    own, others = (v * pull - mean(v * pull) for v in (others + unit * offsets, others))
    sums = totals(records, 1, unit, width, compressed, compressed**2, offsets**2)
    sums += [np.maximum(totals(weights, 1)[0] - 1, 0) for weights in (records, share)]
    sums += totals(share, own**2, own * others, others**2, unit**2)
    sums += _swings(np.abs(x - middles[batch]), batch, share, context, answers, batches, sources)
    cells = np.digitize(z, EDGES), answers.count[rows], (sources, len(EDGES) + 1)
    return np.column_stack([*sums, sum_by_cell(source, *cells)])


def bias_statistics(
    column: int, sums: Residuals, counts: Floats, suspect: str | None, min_effect: float
) -> Iterator[Statistic]:
    """Bias and gross errors, in the `suspect` direction or else in both, and then also scatter."""
    least = {kind: factor * min_effect for kind, factor in LEAST.items()}
    bias = per(sums.first, sums.records)
    variance = np.maximum((sums.second - sums.first * bias) / np.maximum(sums.freedom, 1), 1)
    precision = sums.records**2 / (sums.records + 3) / variance  # a few records may all be wild
    for sign in SIGNS[suspect]:
        yield measured(Kind.BIAS, column, sign * bias, precision, least[Kind.BIAS])
    if (gross := counts @ is_gross(suspect)).any():
        sides = np.column_stack([counts.sum(axis=1) - gross, gross])
        yield graded(Kind.GROSS, column, sides, least[Kind.GROSS])
    if not suspect:
        scatter = np.log(np.hypot(sums.scatter, 0.5))  # less than the unit is all alike
        # The logarithm of a standard deviation has a variance of (kurtosis - 1) / 4n.
        second, fourth = (counts.sum(axis=0) @ _MIDDLES**power / counts.sum() for power in (2, 4))
        precision = 4 * sums.freedom / max(fourth / second**2 - 1, 2)
        found = measured(Kind.SCATTER, column, scatter, precision, least[Kind.SCATTER])
        # Where most contexts are calm, the usual scatter of a lively one would stand out.
        yield replace(found, matters=sums.scatter > np.exp(least[Kind.SCATTER]))


def following_statistics(column: int, sums: Residuals, min_effect: float) -> Iterator[Statistic]:
    """Correlation and slope, where most sources' contexts differ by more than their noise."""
    contexts, telling = np.maximum(sums.contexts - 2, 0), sums.consensus > 2 * sums.noise
    if contexts @ telling > contexts.sum() / 2:
        contexts, least = contexts * telling, LEAST[Kind.NOT_FOLLOWING] * min_effect
        seen, expected = np.arctanh(sums.correlations.clip(-0.999, 0.999))
        yield measured(Kind.NOT_FOLLOWING, column, expected - seen, contexts, least)
        unexplained = np.maximum(sums.own - sums.slope * sums.joint, sums.noise)
        precision = per(contexts * sums.consensus, unexplained)
        yield limited(Kind.STUCK, column, LEAST_SLOPE - sums.slope, precision)


def is_gross(suspect: str | None) -> Floats:
    """[cells] of the histogram."""
    low, high = np.append(EDGES, np.inf) <= -GROSS, np.append(-np.inf, EDGES) >= GROSS
    return np.where({"high": high, "low": low, None: low | high}[suspect], 1.0, 0.0)


def _widths(
    far: Floats, batch: Indices, share: Floats, context: Indices, capped_sizes: Floats
) -> tuple[float, Floats]:
    """The standard deviation over all contexts, and that of each one."""
    weights, holders = share * capped_sizes[batch], np.bincount(context)
    top = weighted_quantile(far, weights, 0.9) or far.max()
    overall = 1.3 * np.minimum(far, top) @ weights / weights.sum() or 1.0  # exact if Gaussian
    z = np.minimum(far / overall, 100)
    first, fourth = (sum_by(batch, share * z**power) / sum_by(batch, share) for power in (1, 4))
    # A median of ten is often half of the truth, and ordinary records would then be gross errors.
    first = np.minimum(first, MOST_PULL * _medians(context, first, capped_sizes)[context])
    spreads = sum_by(context, capped_sizes * first) / sum_by(context, capped_sizes)
    usual = weighted_quantile(spreads[context], capped_sizes, 0.5)
    wider = spreads / usual if usual else 1
    # Where most sources have spikes, spikes are usual. A Gaussian's fourth moment is 3.
    spiky = (_medians(context, fourth, capped_sizes) / 3) ** 0.25
    # Among a few sources a little more scatter may be chance or their errors, and is no excuse.
    trust = holders**2 / (holders**2 + PRIOR_SOURCES**2)
    ratio = np.maximum(wider, spiky)
    return overall, overall * (ratio - (1 - trust) * (ratio - 1).clip(max=1))


def _swings(
    far: Floats,
    batch: Indices,
    share: Floats,
    context: Indices,
    answers: Answers,
    batches: Indices,
    sources: int,
) -> list[Floats]:
    """`far` is each number's distance from the median of its own source and context."""
    if not (enough := answers.sizes[batches] >= FEWEST_TO_SWING).any():
        return [np.zeros(sources)] * 2
    weights, total = enough.astype(float) + 1e-9, sum_by(batch, share)
    most = 4 * _medians(context, sum_by(batch, share * far) / total, weights)[context] + 1e-30
    # Added noise shows in the tails before it does in the middle.
    spread = most * (sum_by(batch, share * np.minimum(far / most[batch], 1) ** 4) / total) ** 0.25
    usual = _medians(context, spread, weights)[context]
    return [
        sum_by(answers.batch_source[batches], enough * x, sources) for x in (spread - usual, 1.0)
    ]


def _medians(group: Indices, values: Floats, weights: Floats) -> Floats:
    """Each group's weighted median, or the middle of its two. Groups are numbered without gaps."""
    if (np.diff(group) < 0).any() or (np.diff(values)[np.diff(group) == 0] < 0).any():
        order = np.argsort(values)
        order = order[np.argsort(group[order], kind="stable")]
        group, values, weights = group[order], values[order], weights[order]
    below = np.cumsum(weights / sum_by(group, weights)[group])
    halves = np.arange(group[-1] + 1) + 0.5
    return np.mean([values[np.searchsorted(below, halves + nudge)] for nudge in (-1e-6, 1e-6)], 0)
