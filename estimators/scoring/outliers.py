"""What honest sources of one column look like, and the evidence that a source is an outlier."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from ..batches import Batches, Floats, Indices, Mask, Reals
from .clusters import Clustering, Clusters
from .contrast import WILD
from .distances import smoothed
from .likelihoods import CONCENTRATIONS, Line, dirichlet_likelihood, whole_line
from .null import PLACES_PER_STEP, NullFamily, TwoGroups, places
from .sources import WITNESSES

# Outliers may use any cell, so this much of their centre is spread over all cells evenly.
FOREIGN = 0.05
# However a source lies, it may be an honest one of a kind too rare to have a cluster.
LEAST_ALONG = 0.02
# A cluster's sources vouch for each other if they are a tenth of all, within these bounds.
FEWEST_PEERS = (2.5, 8)
# Sources beyond this many add nothing to a null but time.
NULL_SOURCES = 1000
# Sources are banded by volume, one band for each doubling.
BAND_RECORDS = 2.0 ** np.arange(17)
# Small sources may scatter more than large ones, by scale / records ** power. With power 1,
# records come in clumps of 1 + scale.
CLUMPS = np.array(
    [(0, 1), *((2.0**j, 1) for j in range(-2, 6)), *((2.0**j, 0.5) for j in range(-5, 1))]
)
# From this step of CONCENTRATIONS on, a source sends nearly one value. An honest tail may reach
# that far, but the typical honest source seldom does.
POLARISED = int((CONCENTRATIONS > 1).sum())
_PLACES = places(len(CONCENTRATIONS))


def _scatter_family() -> NullFamily:
    """Nulls for the Dirichlet concentration, with a path for each kind of clump at each place."""
    # Widths are in doublings of the variance. An exponential tail in that is a power law in the
    # shares; a narrow null with such a tail is rare, so only many sources can establish it.
    shapes = [
        *((0.3, knee, prior) for knee, prior in ((0.35, 0.005), (1, 0.05), (3, 3))),
        *((0.5, knee, prior) for knee, prior in ((0.55, 0.005), (1, 0.05), (3, 1))),
        *((0.9, knee, prior) for knee, prior in ((1, 0.03), (1.5, 0.1), (3, 0.5))),
        *((1.4, knee, 0.2) for knee in (1.5, 3)),
        (2.2, 2.5, 0.2),
    ]
    extra = CLUMPS[:, :1] / BAND_RECORDS ** CLUMPS[:, 1:]
    doublings = np.log2(2 ** _PLACES[:, None] + CONCENTRATIONS[0] * extra[:, None])
    paths = np.rint(doublings * PLACES_PER_STEP).clip(max=len(_PLACES) - 1).astype(np.intp)
    clump_prior = np.where(CLUMPS[:, 0] > 0, 1 / len(CLUMPS), 1)
    return NullFamily(
        steps=len(CONCENTRATIONS),
        shapes=np.array(shapes),
        outliers=((1, 8), (2.5, 1.5)),
        paths=paths.reshape(-1, len(BAND_RECORDS)),
        path_prior=np.outer(clump_prior, np.exp(-2 * (_PLACES - POLARISED + 3).clip(0))).ravel(),
    )


def _harm_family(steps: int = 40) -> NullFamily:
    """Nulls for the tilt towards harmful cells, the same at every volume."""
    widths = 0.5, 0.8, 1.2, 1.8, 2.6, 3.7, 5.2, 7.5, 11
    tails = (0.7, 0.005), (1.4, 0.05), (3, 1)
    paths = np.arange(len(places(steps)))[:, None]
    shapes = np.array([(width, knee, prior) for width in widths for knee, prior in tails])
    return NullFamily(steps, shapes, ((1, 30), (2, 4)), paths, np.ones(len(paths)))


SCATTER, HARM = _scatter_family(), _harm_family()


@dataclass(frozen=True)
class Scatter:
    """Honest sources as a Dirichlet-multinomial mixture, each with a concentration of its own."""

    centres: Floats  # [clusters, cells]
    shares: Floats  # [clusters]
    null: TwoGroups

    def evidence(self, batches: Batches) -> Floats:
        """The log likelihood ratio that each source lies further out than honest ones do."""
        likelihoods = _scatter_likelihoods(batches, self.centres, self.shares)
        return self.null.evidence(likelihoods, _bands(batches.sizes))

    @property
    def concentration(self) -> float:
        """Of the typical large source: it tells as much as this many independent records."""
        return CONCENTRATIONS[0] / 2 ** _PLACES[SCATTER.paths[self.null.path, -1]]

    def independent(self, records: Floats) -> Floats:
        """How many independent records these are worth, given how they clump."""
        scale, power = CLUMPS[self.null.path // len(_PLACES)]
        extra = scale / np.maximum(records, 1) ** power
        return records * (1 + extra) / (1 + np.maximum(records, 1) * extra)


@dataclass(frozen=True)
class Continuum:
    """Honest sources in several clusters, with tails that reach beyond the outermost."""

    near: Scatter  # about the nearest cluster
    overall: Scatter  # about a single centre
    dispersion: float

    def evidence(self, batches: Batches) -> Floats:
        """Like a scatter's, but out along the clusters' own directions only `overall` counts."""
        near, overall = self.near.evidence(batches), self.overall.evidence(batches)
        along = LEAST_ALONG + special.expit(self._log_odds_along(batches)) / 2
        return -np.log((1 - along) * np.exp(-near) + along * np.exp(-overall))

    def _log_odds_along(self, batches: Batches) -> Floats:
        """How much likelier each source's bearing is if sources differ as the clusters do.

        Bearings then have an angular Gaussian distribution, and otherwise a uniform one.
        """
        shares, roots = self.near.shares, np.sqrt(self.near.centres)
        offsets = 2 * np.sqrt(shares)[:, None] * (roots - shares @ roots)
        _, lengths, directions = np.linalg.svd(offsets, full_matrices=False)
        residuals = np.sqrt(batches.shares) - shares @ roots
        along = (directions @ residuals.T) ** 2 / np.einsum("ic,ic->i", residuals, residuals)
        stretch = 1 + lengths[:, None] ** 2 / (self.dispersion + batches.noise)
        left = 1 - (along * (1 - 1 / stretch)).sum(axis=0)
        return -((roots.shape[1] - 1) * np.log(left.clip(1e-9)) + np.log(stretch.prod(axis=0))) / 2


@dataclass(frozen=True)
class Harm:
    """How far honest sources lean in a column's suspect direction."""

    line: Line
    null: TwoGroups
    scatter: Scatter  # says how records clump

    def evidence(self, batches: Batches) -> Floats:
        """The log likelihood ratio that each source leans further than honest ones do."""
        likelihoods = _harm_likelihoods(self.line, self.scatter, batches)
        return self.null.evidence(likelihoods, np.zeros(len(batches.sizes), np.intp))


def _fit_scatter(batches: Batches, weights: Floats, centres: Floats, shares: Floats) -> Scatter:
    batches, weights = _first(batches, weights)
    likelihoods = _scatter_likelihoods(batches, centres, shares)
    return Scatter(centres, shares, SCATTER.fit(likelihoods, weights, _bands(batches.sizes)))


def fit_rough(batches: Batches, weights: Floats) -> Scatter:
    """The scatter about one robust centre."""
    pooled = smoothed(batches.votes @ batches.shares)
    single = Clustering(batches, weights, pooled).refit(pooled[None], np.ones(1))
    return _fit_scatter(batches, weights, single.centres, single.shares)


def fit_harm(batches: Batches, weights: Floats, scatter: Scatter, suspect: Floats) -> Harm:
    batches, weights = _first(batches, weights)
    line = whole_line(scatter.shares @ scatter.centres, suspect, HARM.steps)
    likelihoods = _harm_likelihoods(line, scatter, batches)
    return Harm(line, HARM.fit(likelihoods, weights, np.zeros(len(weights), np.intp)), scatter)


def fit_honest(
    batches: Batches, clustering: Clustering, clusters: Clusters, rough: Scatter, trusted: Mask
) -> tuple[Scatter | Continuum, Clusters]:
    """The scatter of the sources that `clustering` weighs, about the clusters that enough share."""
    weights = clustering.weights.astype(float)
    if len(clusters.shares) == 1 and weights[batches.sizes > 0].min() == 1:
        return rough, clusters  # nothing has been learned since
    pooled = smoothed((weights * batches.votes) @ batches.shares)[None]
    if clusters.typical_distance(pooled[0], weights) > WILD:
        return _fit_scatter(batches, weights, pooled, np.ones(1)), clusters
    single = clustering.refit(rough.centres, np.ones(1))
    overall = _fit_scatter(batches, weights, single.centres, single.shares)
    keep = clusters.members @ weights >= np.clip(weights.sum() / 10, *FEWEST_PEERS)
    keep |= clusters.members @ trusted > WITNESSES - 0.5
    if keep.sum() < 2:
        return overall, single
    clusters = clustering.refit(clusters.centres[keep], clusters.shares[keep])
    near = _fit_scatter(batches, weights, clusters.centres, clusters.shares)
    return Continuum(near, overall, clusters.dispersion), clusters


def _harm_likelihoods(line: Line, scatter: Scatter, batches: Batches) -> tuple[Reals, Reals]:
    likelihood = line.likelihood(line.means([batches]), scatter.independent(batches.sizes)[None])
    return likelihood, likelihood


def _scatter_likelihoods(batches: Batches, centres: Floats, shares: Floats) -> tuple[Reals, Reals]:
    """About the honest centres, and about the centre of outliers."""
    outlying = (1 - FOREIGN) * shares @ centres + FOREIGN / centres.shape[1]
    each = dirichlet_likelihood(batches, np.vstack([centres, outlying]))
    return np.einsum("k,kgi->gi", shares.astype(np.float32), each[:-1]), each[-1]


def _first(batches: Batches, weights: Floats) -> tuple[Batches, Floats]:
    """The sample comes in random order, so its first rows are a sample too."""
    rows = np.flatnonzero(batches.sizes)[:NULL_SOURCES]
    return batches.take(rows), weights[rows]


def _bands(records: Floats) -> Indices:
    return np.rint(np.log2(records.clip(1, BAND_RECORDS[-1]))).astype(np.intp)
