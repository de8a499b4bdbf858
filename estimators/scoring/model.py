"""The model of one window, fitted to a sample of its sources, and what it says of any source."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..batches import BLOCK_CELLS, Batches, Floats, Indices, Mask
from ..filter import run_filter
from .alike import NO_EVIDENCE, Likeness, fit_likeness
from .centres import Cover, smoothed
from .deviance import distances
from .honest import Continuum, Harm, Scatter, fit_harm, fit_scatter
from .oddness import Oddness, fit_oddness
from .population import Population, independent_records, learn_population
from .rings import Group, leading_columns
from .window import Window

# A sampled source is left out of the fit as a copy once its evidence is this strong.
COPY_EVIDENCE = 3.0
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
    groups: tuple[Group, ...]  # those of the population that are accused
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
        odds = [group.odds(block.columns, records) for group in self.groups]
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
    population = learn_population(sample, rough, weights)
    strays = tuple(
        honest if suspect is None else fit_harm(batches, population.weights, scatter, suspect)
        for batches, suspect, scatter, honest in zip(
            sample.columns, sample.suspects, rough, population.honest, strict=True
        )
    )
    groups = [g for g in population.groups if _is_accused(g, sample, population, min_effect)]
    oddnesses = tuple(map(fit_oddness, sample.columns, sample.suspects))
    return Model(population, strays, likenesses, oddnesses, tuple(groups), min_effect)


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
    start = smoothed((estimate.weights * batches.votes) @ batches.shares)[None]
    # The filter also trims honest tails, and may empty their cells; this takes them back.
    centre = Cover(batches, usable, start[0]).refit(start, np.ones(1))
    return fit_scatter(batches, usable, centre.distributions, centre.shares)


def _copies(likenesses: Sequence[Likeness | None], window: Window) -> tuple[Floats, Indices]:
    evidence = np.full((len(window.rows), len(likenesses)), NO_EVIDENCE)
    originals = np.zeros(evidence.shape, np.intp)
    for c, likeness in enumerate(likenesses):
        if likeness:
            evidence[:, c], originals[:, c] = likeness.evidence(window.columns[c], window.rows)
    best = evidence.argmax(axis=1)
    return evidence, originals[np.arange(len(best)), best] * len(likenesses) + best


def _is_accused(group: Group, sample: Window, population: Population, min_effect: float) -> bool:
    """Whether a column that sets the group apart shows a shift that matters and may do harm."""
    members = group.members(sample.columns, independent_records(population.rough, sample.columns))
    for c in leading_columns(group.parts):
        centre, harm = population.covers[c].mean, sample.suspects[c]
        shift = mean_of(sample.columns[c], members, centre) - centre
        if np.abs(shift).sum() / 2 >= min_effect and (harm is None or shift @ harm > 0):
            return True
    return False


def _matters(batches: Batches, centre: Floats, min_effect: float) -> Mask:
    """Whether each source is `min_effect` away, allowing for the distance that sampling adds."""
    seen, sampling = distances(batches, centre)
    return seen >= np.hypot(min_effect, sampling.clip(max=3 * min_effect))
