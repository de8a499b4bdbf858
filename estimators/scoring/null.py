"""An empirical null on a grid: honest sources form one mode, and outliers lie above it.

This is a two-groups model for a parameter that each source shows only through its likelihood, so
a source of three records and a source of a million are treated alike. The null's place, width and
tail, and the share of outliers, are averaged over their posterior: a dozen sources leave the tail
in doubt, and the doubt counts in their favour.
"""

from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np
from scipy import sparse, special

from ..batches import Floats, Indices, Reals

OUTLIER_SHARES = np.array([0.001, 0.01, 0.05, 0.2], np.float32)
# No null has exactly the shape of a real population, so a large one counts as only this many
# sources. Otherwise a slight misfit would be taken as proof of outliers.
MOST_EVIDENCE = 600
# The null's mode may stand at this many places for each step of the grid.
PLACES_PER_STEP = 2
# Below its mode a null turns from Gaussian to exponential after this many widths.
LOWER_KNEE = 1.5
# Honest sources anywhere below the mode: they are no evidence, and must not widen the null.
SHARE_BELOW = 0.02


def places(steps: int) -> Floats:
    """Where on a grid of `steps` points the null's mode may stand."""
    return np.arange((steps - 1) * PLACES_PER_STEP + 1) / PLACES_PER_STEP


@dataclass(frozen=True)
class TwoGroups:
    """A fitted null, and the outliers' distribution beside it."""

    masses: Floats  # [honest or outlier, bands, steps]
    path: int  # the likeliest of the family's paths

    def evidence(self, likelihoods: tuple[Reals, Reals], bands: Indices) -> Floats:
        """Each source's log likelihood ratio of outlier to honest."""
        own = bands, np.arange(len(bands))
        honest, outlier = ((m @ lik)[own] for m, lik in zip(self.masses, likelihoods, strict=True))
        return np.log(outlier / honest)


@dataclass(frozen=True)
class NullFamily:
    """Every null that is allowed on a grid of `steps` points, with its prior.

    Sources fall in bands, such as of volume, and the null may stand elsewhere in each.
    """

    steps: int
    # A null is Gaussian, with a width in steps, up to `knee` widths above its mode, and then
    # exponential.
    shapes: Floats  # [shapes, (width, knee, prior)]
    # Outliers begin `start` steps beyond the null's edge, and thin out by e every `reach` steps.
    outliers: tuple[tuple[float, float], ...]  # (start, reach) of each kind
    paths: Indices  # [paths, bands]: each is one way to place the mode in all bands
    path_prior: Floats

    def fit(self, likelihoods: tuple[Reals, Reals], weights: Floats, bands: Indices) -> TwoGroups:
        """Average over the family, given likelihoods[steps, sources] if honest and if outlying."""
        used = np.flatnonzero(np.bincount(bands))
        in_band = (bands == used[:, None]) * weights * min(1, MOST_EVIDENCE / max(weights.sum(), 1))
        by_band = zip(used, self._log_likelihoods(likelihoods, in_band), strict=True)
        logs = reduce(np.add, (table.take(self.paths[:, band], 0) for band, table in by_band))
        # [paths, kinds of outlier, shapes]
        posterior = np.einsum("pokh->pkh", np.exp(np.maximum(logs - logs.max(), -50)))
        posterior = posterior * (self.path_prior[:, None, None] * self.shapes[:, 2])
        posterior = posterior.reshape(len(self.paths), -1)

        # [kinds of outlier, bands, places * shapes]
        chances = np.stack(np.hsplit(self._visits @ posterior, len(self.outliers)))
        chances = chances.reshape(len(self.outliers), self.paths.shape[1], -1)
        masses = self._masses.reshape(len(self._masses), -1, self.steps)
        honest = chances.sum(axis=0) @ masses[0]
        # Whatever kind the sample favours, an outlier of any kind must stay possible.
        outlier = ((chances + chances.mean(axis=0) / 4) @ masses[1:]).sum(axis=0)
        return TwoGroups(
            _normalised(np.stack([honest, outlier])), int(posterior.sum(axis=1).argmax())
        )

    def _log_likelihoods(self, likelihoods: tuple[Reals, Reals], in_band: Floats) -> Reals:
        """[bands, places, outlier shares, kinds, shapes], of the weighted sources of each band."""
        honest = _single(likelihoods[0]).T @ self._single_masses[0]
        outliers = _single(likelihoods[1]).T @ self._single_masses[1:]
        weights, mixed, logs = in_band.astype(np.float32), np.empty_like(honest), []
        for share in OUTLIER_SHARES:
            # Written to take one pass besides the logarithm: this is most of a fit's time.
            constant = np.log(share) * weights.sum(axis=1, keepdims=True)
            scaled = (1 / share - 1) * honest
            for outlier in outliers:
                np.add(scaled, outlier, out=mixed)
                logs.append(weights @ np.log(mixed, out=mixed) + constant)
        shape = len(OUTLIER_SHARES), len(outliers), len(in_band), -1, len(self.shapes)
        return np.ascontiguousarray(np.reshape(logs, shape).transpose(2, 3, 0, 1, 4))

    @cached_property
    def _visits(self) -> sparse.csr_array:
        """[bands * places, paths]: 1 where the path puts that band's mode at that place."""
        is_at = self.paths.T[:, None] == np.arange(len(places(self.steps)))[:, None]
        return sparse.csr_array(np.vstack(is_at), dtype=float)

    @cached_property
    def _masses(self) -> Floats:
        """[honest and each kind of outlier, places, shapes, steps]."""
        width, knee, _ = self.shapes.T[:, :, None]
        offset = np.arange(self.steps) - places(self.steps)[:, None, None]
        z = offset / width
        bend = np.clip(z, -LOWER_KNEE, knee)
        honest = _normalised(np.exp(np.maximum(bend**2 / 2 - bend * z, -150)))
        honest += SHARE_BELOW * _normalised((offset <= 0).astype(float))
        outliers = [
            special.expit(3 * (offset - 2 * width - start) / np.maximum(width, 1))
            * np.exp(-offset / reach)
            for start, reach in self.outliers
        ]
        return _normalised(np.stack([honest, *outliers]) + 1e-70)

    @cached_property
    def _single_masses(self) -> Reals:
        """[honest and each kind of outlier, steps, places * shapes]."""
        return _single(self._masses.reshape(len(self._masses), -1, self.steps).swapaxes(1, 2))


def _single(chances: Reals) -> Reals:
    """In single precision, and so large that the product of two cannot underflow."""
    return np.maximum(chances, 1e-16, dtype=np.float32, order="C")


def _normalised(masses: Floats) -> Floats:
    return masses / masses.sum(axis=-1, keepdims=True)
