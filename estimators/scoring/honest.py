"""The honest sources of one column, and the evidence that a source is not one of them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import special

from ..batches import Batches, Floats
from .axes import CONCENTRATIONS, Line, dispersion_likelihood, whole_line
from .hill import PLACES_PER_STEP, Family, Hill, Shape, fit_hill

# From this step on, sources pile up at the extremes, each sending nearly one value. A whole
# population may be like that, but seldom is, and a tail that led there would be a second hill.
POLARISED = int((CONCENTRATIONS > 1).sum())
# Widths are in doublings of the variance. An exponential tail in that is a power law in the
# shares; a narrow hill with such a tail is rare, so only many sources can establish it.
DISPERSION = Family(
    len(CONCENTRATIONS),
    POLARISED,
    (
        *(Shape(0.3, knee, prior) for knee, prior in ((0.35, 0.005), (1, 0.05), (3, 3))),
        *(Shape(0.5, knee, prior) for knee, prior in ((0.55, 0.005), (1, 0.05), (3, 1))),
        *(Shape(0.9, knee, prior) for knee, prior in ((1, 0.03), (1.5, 0.1), (3, 0.5))),
        *(Shape(1.4, knee, 0.2) for knee in (1.5, 3)),
        Shape(2.2, 2.5, 0.2),
    ),
    strays=((1, 8), (2.5, 1.5)),
)
HARM = Family(
    40,
    40,
    tuple(
        Shape(width, knee, prior)
        for width in (0.5, 0.8, 1.2, 1.8, 2.6, 3.7, 5.2, 7.5, 11)
        for knee, prior in ((0.7, 0.005), (1.4, 0.05), (3, 1))
    ),
    strays=((1, 30), (2, 4)),
)
# Strays may use any cell, so this much of their centre is spread over all cells evenly.
FOREIGN = 0.05
# However a source lies, it may be an honest one of a kind too rare to have a centre.
LEAST_ALONG = 0.02
# Sources beyond this many add nothing to a hill but time.
HILL_SOURCES = 1000
# Sources are banded by volume, one band for each doubling.
BAND_RECORDS = 2.0 ** np.arange(17)
# Small sources may scatter more than large ones, by scale / records ** power. With power 1,
# records come in clumps of 1 + scale.
CLUMPS = np.array(
    [(0, 1), *((2.0**j, 1) for j in range(-2, 6)), *((2.0**j, 0.5) for j in range(-5, 1))]
)


def _paths() -> tuple[NDArray[np.intp], Floats]:
    """The hill's place in each band, for every base dispersion and kind of clump."""
    extra = CLUMPS[:, :1] / BAND_RECORDS ** CLUMPS[:, 1:]
    doublings = np.log2(2 ** DISPERSION.places[:, None] + CONCENTRATIONS[0] * extra[:, None])
    paths = np.rint(doublings * PLACES_PER_STEP).clip(max=len(DISPERSION.places) - 1)
    prior = np.where(CLUMPS[:, 0] > 0, 1 / len(CLUMPS), 1)
    prior = np.outer(prior, np.exp(-2 * (DISPERSION.places - POLARISED + 3).clip(0))).ravel()
    return paths.astype(np.intp).reshape(-1, len(BAND_RECORDS)), prior


_PATHS, _PATH_PRIOR = _paths()


@dataclass(frozen=True)
class Scatter:
    """How far honest sources lie from the nearest of their centres."""

    centres: Floats  # [centres, cells]
    shares: Floats  # [centres]
    hill: Hill

    def evidence(self, batches: Batches) -> Floats:
        """The log likelihood ratio that each source lies further out than honest ones do."""
        likelihood = _scatter_likelihood(batches, self.centres, self.shares)
        return self.hill.evidence(likelihood, _bands(batches.sizes))

    @property
    def concentration(self) -> float:
        """Of the typical large source: it tells as much as this many independent records."""
        return CONCENTRATIONS[0] / 2 ** DISPERSION.places[_PATHS[self.hill.path, -1]]

    def independent(self, records: Floats) -> Floats:
        """How many independent records these are worth, given how they clump."""
        scale, power = CLUMPS[self.hill.path // len(DISPERSION.places)]
        extra = scale / np.maximum(records, 1) ** power
        return records * (1 + extra) / (1 + np.maximum(records, 1) * extra)


@dataclass(frozen=True)
class Continuum:
    """Honest sources about several centres, with tails that reach beyond the outermost."""

    near: Scatter  # about the nearest centre
    overall: Scatter  # about a single one
    dispersion: float

    def evidence(self, batches: Batches) -> Floats:
        """Like a scatter's, but out along the centres' own directions only `overall` counts."""
        near, overall = self.near.evidence(batches), self.overall.evidence(batches)
        along = LEAST_ALONG + special.expit(self._log_odds_along(batches)) / 2
        return -np.logaddexp(np.log1p(-along) - near, np.log(along) - overall)

    def _log_odds_along(self, batches: Batches) -> Floats:
        """How much likelier each source's bearing is if sources differ as the centres do."""
        shares, roots = self.near.shares, np.sqrt(self.near.centres)
        offsets = 2 * np.sqrt(shares)[:, None] * (roots - shares @ roots)
        _, lengths, directions = np.linalg.svd(offsets, full_matrices=False)
        residuals = np.sqrt(batches.shares) - shares @ roots
        along = (residuals @ directions.T) ** 2 / (residuals**2).sum(axis=1, keepdims=True)
        stretch = 1 + lengths**2 / (self.dispersion + batches.noise[:, None])
        left = 1 - (along * (1 - 1 / stretch)).sum(axis=1)
        return -((roots.shape[1] - 1) * np.log(left.clip(1e-9)) + np.log(stretch).sum(axis=1)) / 2


@dataclass(frozen=True)
class Harm:
    """How far honest sources lean in a column's suspect direction."""

    line: Line
    hill: Hill
    scatter: Scatter

    def evidence(self, batches: Batches) -> Floats:
        """The log likelihood ratio that each source leans further than honest ones do."""
        likelihood = _harm_likelihood(self.line, self.scatter, batches)
        return self.hill.evidence(likelihood, np.zeros(len(batches.sizes), np.intp))


def fit_scatter(batches: Batches, weights: Floats, centres: Floats, shares: Floats) -> Scatter:
    batches, weights = _first(batches, weights)
    likelihood = _scatter_likelihood(batches, centres, shares)
    hill = fit_hill(DISPERSION, likelihood, weights, _bands(batches.sizes), _PATHS, _PATH_PRIOR)
    return Scatter(centres, shares, hill)


def fit_harm(batches: Batches, weights: Floats, scatter: Scatter, suspect: Floats) -> Harm:
    batches, weights = _first(batches, weights)
    line = whole_line(scatter.shares @ scatter.centres, suspect, HARM.steps)
    likelihood = _harm_likelihood(line, scatter, batches)
    places = np.arange(len(HARM.places))
    bands = np.zeros(len(weights), np.intp)
    hill = fit_hill(HARM, likelihood, weights, bands, places[:, None], np.ones(len(places)))
    return Harm(line, hill, scatter)


def _harm_likelihood(line: Line, scatter: Scatter, batches: Batches) -> Floats:
    records = scatter.independent(batches.sizes)[:, None]
    return np.stack([line.likelihood(line.means([batches]), records)] * 2)


def _scatter_likelihood(batches: Batches, centres: Floats, shares: Floats) -> Floats:
    """About the honest centres, and about the centre of strays."""
    stray = (1 - FOREIGN) * shares @ centres + FOREIGN / centres.shape[1]
    mixtures = np.array([[*shares, 0], [*0 * shares, 1]])
    return dispersion_likelihood(batches, np.vstack([centres, stray]), mixtures)


def _first(batches: Batches, weights: Floats) -> tuple[Batches, Floats]:
    """The sample comes in random order, so its first rows are a sample too."""
    rows = np.flatnonzero(batches.sizes)[:HILL_SOURCES]
    return batches.take(rows), weights[rows]


def _bands(records: Floats) -> NDArray[np.intp]:
    return np.rint(np.log2(records.clip(1, BAND_RECORDS[-1]))).astype(np.intp)
