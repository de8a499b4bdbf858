"""From any statistic to the ways in which it may part bad sources from honest ones."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from ..batches import Floats, Reals
from ..evidence.statistic import Null, Statistic
from .deconvolution import Pools, Split, normalised, shaded
from .modes import NEGLIGIBLE, second_mode
from .sources import FEWEST_SOURCES, Sources
from .tails import beyond_tail

# This many trusted sources in a group make it honest; one could be a mistake in the list.
FEWEST_VOUCHING = 3
# The odds, over all statistics, of a bad source that lies within the honest spread.
HIDDEN = 0.01
SLIGHT = 0.02  # the share of those odds that is left where sources differ too little to matter


@dataclass(frozen=True)
class Test:
    """One way of being bad."""

    statistic: Statistic
    null: Null
    split: Split
    parts: Floats | None = None  # each column's share in the evidence, if several have one


def fit_in_turn(
    statistics: Iterable[Statistic], sample: Sources, weights: Floats
) -> tuple[list[Test], Floats]:
    """The tests of each statistic, and the sample's weights without the groups that they found.

    Each null is measured on the sources that the ones before leave, so no group counts twice.
    """
    tests: list[Test] = []
    for statistic in statistics:
        for test in list(_fit(statistic, sample, weights)):
            tests.append(test)
            if test.null is Null.MODE:
                odds = test.split.odds * test.split.ratio(statistic.likelihood(sample.rows))
                weights = weights * (1 - test.split.certainty * odds / (1 + odds))
    return tests, weights


def _fit(statistic: Statistic, sample: Sources, weights: Floats) -> Iterator[Test]:
    if Null.CHANCE in statistic.nulls:
        yield Test(statistic, Null.CHANCE, Split(1 - statistic.effect, statistic.effect))
        return
    seen = (statistic.precision[sample.rows] > 0) & (weights > 0)
    if seen.sum() < FEWEST_SOURCES or not np.ptp(statistic.grid):
        return
    likelihood = statistic.likelihood(sample.rows[seen])
    pools, trusted = Pools.of(likelihood, weights[seen]), likelihood[:, sample.trusted[seen]]
    density, effect = pools.smooth(), statistic.effect
    if Null.TAIL in statistic.nulls:
        yield Test(statistic, Null.TAIL, _vouched(beyond_tail(pools, density, effect), trusted))
        yield Test(statistic, Null.HIDDEN, _hidden(density, effect))
    group = second_mode(pools, density, statistic) if Null.MODE in statistic.nulls else None
    if group and group.certainty > NEGLIGIBLE:
        yield Test(statistic, Null.MODE, _vouched(group, trusted))
    if Null.LIMIT in statistic.nulls:
        density += 1 / (len(density) * pools.weights.sum())  # one more source, anywhere
        honest, bad = density * (effect < 1), density * (effect >= 1)
        yield Test(statistic, Null.LIMIT, Split.of_group(honest, bad))


def _hidden(density: Floats, effect: Floats) -> Split:
    """Being among the most suspect counts as far as the difference is large enough to matter."""
    bad = shaded(density) * (effect.clip(0, 1) + SLIGHT)
    return Split(normalised(density), normalised(bad), HIDDEN * bad.sum())


def _vouched(split: Split, trusted: Reals) -> Split:
    """Where several trusted sources lie among the accused, what they do is honest."""
    accused = trusted[:, split.ratio(trusted) > 10]
    if accused.shape[1] < FEWEST_VOUCHING:
        return split
    beyond = np.arange(len(split.bad)) > accused.argmax(axis=0).max() + 2
    return replace(split, honest=split.honest + split.bad * ~beyond)
