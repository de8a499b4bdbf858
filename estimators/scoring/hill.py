"""Where honest sources lie along one axis: a single hill, with strays beyond its upper side.

An axis is a grid of true positions. All that is known of a source is its likelihood at each of
them, so a source of three records and a source of a million are treated alike. The hill's place,
width and tail, and the share of strays, are averaged over their posterior: a dozen sources leave
the tail in doubt, and the doubt counts in their favour.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import special

from ..batches import Floats

STRAY_SHARES = (0.001, 0.01, 0.05, 0.2)
# No hill has exactly the shape of a real population, so a large one counts as only this many
# sources. Otherwise a slight misfit would be taken as proof of strays.
MOST_EVIDENCE = 600
# Hills are centred on this many places for each step of the grid.
PLACES_PER_STEP = 2
# Below its centre a hill turns from Gaussian to exponential after this many widths.
LOWER_KNEE = 1.5
# Honest sources anywhere below the hill: they are no evidence, and must not widen it.
SHARE_BELOW = 0.02


@dataclass(frozen=True)
class Shape:
    """A hill that is Gaussian up to `knee` widths above its centre, then exponential."""

    width: float  # in steps of the grid
    knee: float
    prior: float


@dataclass(frozen=True)
class Family:
    """Every hill that an axis of `steps` grid points allows."""

    steps: int
    ceiling: int  # no exponential tail reaches this step
    shapes: tuple[Shape, ...]
    # For each kind of stray, the steps beyond the hill's edge at which they begin, and the
    # steps over which they thin out by a factor of e.
    strays: tuple[tuple[float, float], ...]

    @cached_property
    def places(self) -> Floats:
        return np.arange((self.steps - 1) * PLACES_PER_STEP + 1) / PLACES_PER_STEP

    @cached_property
    def masses(self) -> Floats:
        """[honest and each kind of stray, places, shapes, steps]."""
        width, knee = np.array([(s.width, s.knee) for s in self.shapes]).T[:, :, None]
        offset = np.arange(self.steps) - self.places[:, None, None]
        z = offset / width
        bend = np.clip(z, -LOWER_KNEE, np.where(np.arange(self.steps) < self.ceiling, knee, np.inf))
        honest = _normalised(np.exp(np.maximum(bend**2 / 2 - bend * z, -150)))
        honest += SHARE_BELOW * _normalised((offset <= 0).astype(float))
        strays = [
            special.expit(3 * (offset - 2 * width - start) / np.maximum(width, 1))
            * np.exp(-offset / reach)
            for start, reach in self.strays
        ]
        return _normalised(np.stack([honest, *strays]) + 1e-70)


@dataclass(frozen=True)
class Hill:
    """A fitted hill. Sources fall in bands, and the hill may stand elsewhere in each."""

    masses: Floats  # [honest or stray, bands, steps]
    path: int  # the likeliest of the paths that were offered

    def evidence(self, likelihood: Floats, bands: NDArray[np.intp]) -> Floats:
        """Each source's log likelihood ratio of stray to honest."""
        honest, stray = np.einsum("kig,kig->ki", likelihood, self.masses[:, bands])
        return np.log(stray / honest)


def fit_hill(
    family: Family,
    likelihood: Floats,
    weights: Floats,
    bands: NDArray[np.intp],
    paths: NDArray[np.intp],
    path_prior: Floats,
) -> Hill:
    """Average over all hills, given likelihood[honest or stray, sources, steps].

    Each row of paths[paths, bands] is one way for the hill to move from band to band, as
    indices into `family.places`.
    """
    masses = family.masses
    flat = _single(masses.reshape(len(masses), -1, family.steps).transpose(0, 2, 1))
    honest, strays = _single(likelihood[0]) @ flat[0], _single(likelihood[1]) @ flat[1:]
    used = np.unique(bands)
    in_band = (bands == used[:, None]) * weights * min(1, MOST_EVIDENCE / max(weights.sum(), 1))
    fits = [
        np.float32(in_band) @ np.log((1 - share) * honest + share * strays)
        for share in STRAY_SHARES
    ]
    by_place = np.reshape(fits, (-1, len(used), len(family.places), len(family.shapes)))
    log_posterior = by_place.transpose(1, 2, 3, 0)[np.arange(len(used)), paths[:, used]].sum(axis=1)
    posterior = np.exp(np.maximum(log_posterior - log_posterior.max(), -50))
    posterior = posterior.reshape(len(paths), len(family.shapes), -1, len(strays)).sum(axis=2)
    posterior *= np.outer(path_prior, [shape.prior for shape in family.shapes])[:, :, None]
    posterior /= posterior.sum()

    by_path = posterior.sum(axis=(1, 2))
    likely = np.flatnonzero(by_path > 1e-4 * by_path.max())
    chances, chosen = posterior[likely], masses[:, paths[likely]]
    hill = np.einsum("psk,pbsg->bg", chances, chosen[0])
    # Whatever kind the sample favours, a stray of any kind must stay possible.
    chances = chances + chances.mean(axis=2, keepdims=True) / 4
    stray = np.einsum("psk,kpbsg->bg", chances, chosen[1:])
    return Hill(_normalised(np.stack([hill, stray])), int(by_path.argmax()))


def _single(chances: Floats) -> NDArray[np.float32]:
    """Single precision halves the time of a fit; products of two such numbers cannot underflow."""
    return np.maximum(chances, 1e-16).astype(np.float32)


def _normalised(masses: Floats) -> Floats:
    return masses / masses.sum(axis=-1, keepdims=True)
