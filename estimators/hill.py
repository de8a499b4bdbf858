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

from .batches import Floats

STRAY_SHARES = np.array([0.001, 0.01, 0.04, 0.12, 0.3])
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
    shapes: tuple[Shape, ...]
    clearance: float  # steps above the centre before which nothing is a stray
    reach: float  # steps over which strays thin out by a factor of e

    @cached_property
    def places(self) -> Floats:
        return np.arange((self.steps - 1) * PLACES_PER_STEP + 1) / PLACES_PER_STEP

    @cached_property
    def masses(self) -> Floats:
        """[honest or stray, places, shapes, steps]."""
        width, knee = np.array([(s.width, s.knee) for s in self.shapes]).T[:, :, None]
        offset = np.arange(self.steps) - self.places[:, None, None]
        z = offset / width
        bend = np.clip(z, -LOWER_KNEE, knee)
        honest = _normalised(np.exp(np.maximum(bend**2 / 2 - bend * z, -150)))
        honest += SHARE_BELOW * _normalised((offset <= 0).astype(float))
        onset = special.expit(3 * (offset - self.clearance - 2 * width) / np.maximum(width, 1))
        stray = onset * np.exp(-offset / self.reach) + 1e-60
        return _normalised(np.stack([honest, stray]))


@dataclass(frozen=True)
class Hill:
    """A fitted hill. Sources fall in bands, and the hill may stand elsewhere in each."""

    honest: Floats  # [bands, steps]
    stray: Floats  # [bands, steps]
    stray_share: float
    path: int  # the likeliest of the paths that were offered

    def evidence(self, likelihood: Floats, bands: NDArray[np.intp]) -> Floats:
        """Each source's log likelihood ratio of stray to honest."""
        stray, honest = (
            np.einsum("ig,ig->i", likelihood, masses[bands]) for masses in (self.stray, self.honest)
        )
        return np.log(stray / honest)


def fit_hill(
    family: Family,
    likelihood: Floats,
    weights: Floats,
    bands: NDArray[np.intp],
    paths: NDArray[np.intp],
    path_prior: Floats,
) -> Hill:
    """Average over all hills, given likelihood[sources, steps].

    Each row of paths[paths, bands] is one way for the hill to move from band to band, as
    indices into `family.places`.
    """
    masses = family.masses
    honest, stray = likelihood @ masses.reshape(2, -1, family.steps).transpose(0, 2, 1)
    used = np.unique(bands)
    in_band = (bands == used[:, None]) * weights * min(1, MOST_EVIDENCE / max(weights.sum(), 1))
    stray -= honest
    fits = np.stack([in_band @ np.log(honest + share * stray) for share in STRAY_SHARES], axis=-1)
    fits = fits.reshape(len(used), len(family.places), len(family.shapes), -1)
    log_posterior = fits[np.arange(len(used)), paths[:, used]].sum(axis=1)
    posterior = np.exp(np.maximum(log_posterior - log_posterior.max(), -100))
    posterior *= np.outer(path_prior, [shape.prior for shape in family.shapes])[:, :, None]
    posterior /= posterior.sum()

    by_path = posterior.sum(axis=2)
    likely = np.flatnonzero(by_path.max(axis=1) > 1e-4 * by_path.max())
    mean = np.einsum("ps,kpbsg->kbg", by_path[likely], masses[:, paths[likely]], optimize=False)
    share = float(posterior.sum(axis=(0, 1)) @ STRAY_SHARES)
    return Hill(mean[0], mean[1], share, int(by_path.sum(axis=1).argmax()))


def _normalised(masses: Floats) -> Floats:
    return masses / masses.sum(axis=-1, keepdims=True)
