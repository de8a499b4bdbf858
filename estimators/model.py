"""The model of one window, fitted to a sample of its sources, and what it says of any source."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .alike import NO_EVIDENCE, Likeness, fit_likeness
from .batches import BLOCK_CELLS, Batches, Floats, Indices, Mask, weighted_median
from .centres import Cover, smoothed
from .filter import run_filter
from .honest import Continuum, Harm, Scatter, fit_harm, fit_scatter
from .oddness import Oddness, fit_oddness
from .population import Population, independent_records, learn_population
from .rings import Group
from .window import MOST_RECORDS, Window

# A sampled source is left out of the fit as a copy once its evidence is this strong.
COPY_EVIDENCE = 3.0
# With the typical honest source at distance d, a group at d * (1 + STANDS_OUT * d) is as likely
# bad as not: the more honest sources differ, the commoner are distinct honest groups.
STANDS_OUT = 1.6
# The first filtering allows this many times the median scatter, as the spread is not yet known.
ROUGH_SLACK = 3
# The weight of a source that is left out; above zero, so that no sum of weights is zero.
LEFT_OUT = 1e-6
# Numbers that scoring holds for each source, besides its counts.
SCRATCH_CELLS = 256


@dataclass(frozen=True)
class Evidence:
    """What the model says of each source."""

    stray: Floats  # [sources, columns] log likelihood ratios
    copy: Floats  # [sources, columns] log likelihood ratios
    oddness: Floats  # [sources, columns]
    original: Indices  # [sources], equal for copies of the same thing
    group_odds: Floats  # [sources, groups], if the group is real


@dataclass(frozen=True)
class Model:
    """Each tuple has an entry for each column."""

    population: Population
    strays: tuple[Scatter | Continuum | Harm, ...]
    likenesses: tuple[Likeness | None, ...]
    oddnesses: tuple[Oddness, ...]
    blame: Floats  # [groups], the chance that each is bad, if it is real
    min_effect: float

    def evidence(self, window: Window) -> Evidence:
        """One pass over all sources, a block at a time."""
        count = len(window.rows) * (window.cells + SCRATCH_CELLS) // BLOCK_CELLS + 1
        blocks = [self._block(window.take(rows)) for rows in np.array_split(window.rows, count)]
        return Evidence(*map(np.concatenate, zip(*blocks, strict=True)))

    def _block(self, block: Window) -> tuple[Floats, Floats, Floats, Indices, Floats]:
        stray, oddness = np.zeros((2, len(block.rows), len(block.columns)))
        for c, batches in enumerate(block.columns):
            found = self.strays[c].evidence(batches) * (batches.sizes > 0)
            matters = _matters(batches, self.population.covers[c].mean, self.min_effect)
            stray[:, c] = np.where(matters, found, found.clip(max=0))
            oddness[:, c] = self.oddnesses[c].of(batches)
        records = independent_records(self.population.rough, block.columns)
        odds = [group.odds(block.columns, records) for group in self.population.groups]
        copy, original = _copies(self.likenesses, block)
        return stray, copy, oddness, original, np.reshape(odds, (-1, len(block.rows))).T


def fit_model(sample: Window, min_effect: float, max_bad_fraction: float) -> Model:
    rough = [_rough_scatter(sample, c, max_bad_fraction) for c in range(len(sample.columns))]
    likenesses = tuple(
        fit_likeness(batches, sample.rows, scatter, max_bad_fraction) if suspect is None else None
        for batches, scatter, suspect in zip(sample.columns, rough, sample.suspects, strict=True)
    )
    copies = _copies(likenesses, sample)[0].max(axis=1) > COPY_EVIDENCE
    weights = np.where(copies & ~sample.trusted, LEFT_OUT, 1)
    population = learn_population(sample, rough, weights, max_bad_fraction)
    strays = tuple(
        honest if suspect is None else fit_harm(batches, population.weights, scatter, suspect)
        for batches, suspect, scatter, honest in zip(
            sample.columns, sample.suspects, rough, population.honest, strict=True
        )
    )
    blame = [_blame(group, sample, population, min_effect) for group in population.groups]
    oddnesses = tuple(map(fit_oddness, sample.columns, sample.suspects))
    return Model(population, strays, likenesses, oddnesses, np.array(blame), min_effect)


def mean_of(batches: Batches, members: Floats | Mask, fallback: Floats) -> Floats:
    """The members' distribution, or `fallback` if they have no records in this column."""
    total = (members * batches.votes) @ batches.shares + 1e-9 * fallback
    return total / total.sum()


def _rough_scatter(sample: Window, column: int, max_bad_fraction: float) -> Scatter:
    """About the filter's estimate, which allows for the scatter that the median source shows."""
    batches, usable = sample.columns[column], np.where(sample.known_bad, LEFT_OUT, 1)
    p = smoothed(batches.votes @ batches.shares)
    dispersion = Cover(batches, usable, p).refit(p[None], np.ones(1)).dispersion
    spread = ROUGH_SLACK * dispersion * (np.diag(p) - np.outer(p, p))
    estimate = run_filter(batches, sample.searches[column], max_bad_fraction, spread, usable)
    centre = smoothed((estimate.weights * batches.votes) @ batches.shares)
    return fit_scatter(batches, usable, centre[None], np.ones(1))


def _copies(likenesses: Sequence[Likeness | None], window: Window) -> tuple[Floats, Indices]:
    evidence = np.full((len(window.rows), len(likenesses)), NO_EVIDENCE)
    originals = np.zeros(evidence.shape, np.intp)
    for c, likeness in enumerate(likenesses):
        if likeness:
            evidence[:, c], originals[:, c] = likeness.evidence(window.columns[c], window.rows)
    best = evidence.argmax(axis=1)
    return evidence, originals[np.arange(len(best)), best] * len(likenesses) + best


def _blame(group: Group, sample: Window, population: Population, min_effect: float) -> float:
    """A group is bad if, in some column, it differs enough and not in the harmless direction.

    Where honest sources differ in set ways, it must also lie further out than they typically do,
    or it is just one more of those ways.
    """
    odds = group.odds(sample.columns, independent_records(population.rough, sample.columns))
    blame = 0.0
    for c, (batches, cover) in enumerate(zip(sample.columns, population.covers, strict=True)):
        shift = mean_of(batches, odds / (1 + odds), cover.mean) - cover.mean
        effect, harm = np.abs(shift).sum() / 2, sample.suspects[c]
        if effect < min_effect or (harm is not None and shift @ harm <= 0):
            continue
        if group.clear > 0.5 and len(cover.shares) == 1:
            return 1.0
        seen, sampling = _distances(batches, cover.mean)
        typical = weighted_median(seen**2 - sampling**2, population.weights * batches.votes)
        typical = np.sqrt(max(typical, 0))
        blame = max(blame, 1 / (1 + (typical * (1 + STANDS_OUT * typical) / (effect + 1e-9)) ** 12))
    return blame


def _matters(batches: Batches, centre: Floats, min_effect: float) -> Mask:
    """Whether each source is `min_effect` away, allowing for the distance that sampling adds."""
    seen, sampling = _distances(batches, centre)
    return seen >= np.hypot(min_effect, sampling.clip(max=min_effect))


def _distances(batches: Batches, centre: Floats) -> tuple[Floats, Floats]:
    """Each source's total-variation distance from the centre, and what sampling alone gives."""
    records = np.geomspace(1, MOST_RECORDS, 17)
    # A cell adds half its mean deviation, which for a rare one is just its share.
    each = np.minimum(centre, np.sqrt(np.outer(1 / records, centre * (1 - centre)) / (2 * np.pi)))
    sampling = np.interp(batches.noise, 1 / records[::-1], each.sum(axis=1)[::-1])
    return np.abs(batches.shares - centre).sum(axis=1) / 2, sampling
