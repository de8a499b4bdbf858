"""A piecewise polynomial density, with point masses beside it."""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial import polynomial
from numpy.typing import ArrayLike

from .batches import Floats

# Halvings that bring a quantile's bracket down to the precision of a float.
BISECTIONS = 52


@dataclass(frozen=True)
class Density:
    """Piece i spans breakpoints[i] to breakpoints[i + 1].

    With that span mapped to t in [-1, 1], its mass per unit of t is the polynomial
    coefficients[i], lowest power first. A value that many records share exactly has no density:
    it is listed in `atoms`, and counts in `cdf`, `quantile` and `mean` but not in `pdf`.
    """

    breakpoints: Floats  # [pieces + 1]
    coefficients: Floats  # [pieces, degree + 1]
    atoms: Floats  # increasing
    atom_masses: Floats
    mean: float

    def pdf(self, x: ArrayLike) -> Floats:
        x = np.asarray(x, dtype=float)
        piece, t = self._locate(x)
        height = polynomial.polyval(t, self.coefficients.T[:, piece], tensor=False)
        outside = (x < self.breakpoints[0]) | (x > self.breakpoints[-1])
        return np.maximum(height, 0) * ~outside * 2 / np.diff(self.breakpoints)[piece]

    def cdf(self, x: ArrayLike) -> Floats:
        return self._cdf(np.asarray(x, dtype=float), self._integrals())

    def quantile(self, q: ArrayLike) -> Floats:
        """The least x at which the cdf reaches q."""
        q = np.asarray(q, dtype=float)
        if not ((q >= 0) & (q <= 1)).all():
            raise ValueError("quantiles must lie between 0 and 1")
        integrals = self._integrals()
        has_pieces = self.coefficients.any()
        knots = np.union1d(self.breakpoints, self.atoms) if has_pieces else self.atoms
        reached = self._cdf(knots, integrals)
        above = np.minimum(np.searchsorted(reached, q - 1e-14), len(knots) - 1)
        low, high = knots[np.maximum(above - 1, 0)], knots[above]
        for _ in range(BISECTIONS if has_pieces else 0):
            middle = low + (high - low) / 2
            enough = self._cdf(middle, integrals) >= q
            low, high = np.where(enough, low, middle), np.where(enough, middle, high)
        return high[()]

    def _integrals(self) -> Floats:
        """The pieces' cdf as polynomials in t, one column each."""
        integrals = polynomial.polyint(self.coefficients.T, lbnd=-1).astype(float)
        masses = integrals.sum(axis=0)
        integrals[0] += np.cumsum(masses) - masses
        return integrals

    def _cdf(self, x: Floats, integrals: Floats) -> Floats:
        piece, t = self._locate(x)
        smooth = polynomial.polyval(t, integrals[:, piece], tensor=False)
        steps = np.append(0, np.cumsum(self.atom_masses))
        return np.clip(smooth + steps[np.searchsorted(self.atoms, x, side="right")], 0, 1)

    def _locate(self, x: Floats) -> tuple[np.ndarray, Floats]:
        piece = np.searchsorted(self.breakpoints[1:-1], x, side="right")
        start, end = self.breakpoints[piece], self.breakpoints[piece + 1]
        return piece, (np.clip(x, start, end) - start) / (end - start) * 2 - 1
