"""Fit a piecewise polynomial to masses in cells, choosing breakpoints by dynamic programming."""

import numpy as np
from numpy.polynomial import polynomial
from numpy.typing import ArrayLike

from .batches import Floats, Indices, check_whole, sum_by
from .piecewise import Density

# Had the least L1 error over smooth, peaked and heavy-tailed densities; lower needs more pieces.
DEGREE = 5
MAX_DEGREE = 8  # beyond this, powers of t are too alike for a stable fit
MAX_PIECES = 64
# Equal-mass places where a piece may end. The work grows with the cube of this.
BREAKPOINTS = 32
# Cells between two such places, from which a piece's shape is read.
CELLS_PER_BREAKPOINT = 4
# The widest cells are gaps or far outliers, so a piece may also end on either side of them.
WIDE_CELLS = 4
# A single value with this share of the mass is kept as a point mass.
ATOM_MASS = 0.01
# Log-likelihood that each parameter must earn: twice Akaike's, as breakpoints are searched for.
PENALTY = 2.0
# A value this many times larger than the outer 0.1% quantiles is a code or an error, not a tail.
WILD = 1000


def fit_density(
    edges: ArrayLike,
    mass: ArrayLike,
    records: float,
    *,
    pieces: int | None = None,
    degree: int = DEGREE,
) -> Density:
    """Fit at most `pieces` polynomials to mass[i] lying between edges[i] and edges[i + 1].

    Cells may be empty, and a cell of no width is a single value. `mass` may have any scale.
    `records` is the effective sample size, from which the number of pieces is chosen when it is
    not given. The density is never negative and, with its atoms, has mass 1.

    >>> density = fit_density([0, 1, 2, 2], [1, 1, 2], records=1000)
    >>> density.pdf([0.5]).round(3).tolist(), density.quantile(0.75).item(), density.mean
    ([0.25], 2.0, 1.5)
    """
    edges, mass = _checked_cells(edges, mass)
    check_shape(pieces, degree)
    if not 0 < records < np.inf:
        raise ValueError(f"records is {records}, but must be a positive number")
    middles = edges[:-1] + np.diff(edges) / 2
    mean = _mean(middles, mass, records)

    is_point = (np.diff(edges) == 0) & (mass > 0)
    is_atom = is_point & (mass >= ATOM_MASS)
    rest = np.flatnonzero(mass * ~is_atom)
    if not len(rest) or edges[rest[0]] == edges[rest[-1] + 1]:
        span = edges[0] + np.array([0, max(1, abs(edges[0]))])
        return Density(span, np.zeros((1, degree + 1)), middles[is_point], mass[is_point], mean)

    used = slice(rest[0], rest[-1] + 1)
    cells, masses, stops = _coarsen(
        edges[used.start : used.stop + 1], (mass * ~is_atom)[used], records, pieces
    )
    first, last = np.triu_indices(len(stops), 1)
    price = 0 if pieces else PENALTY / records
    shapes, scores = _fit_spans(cells, masses, stops[first], stops[last], degree, price)
    gains = np.full((len(stops), len(stops)), -np.inf)
    gains[first, last] = scores
    path = _best_path(gains, pieces or MAX_PIECES)

    spans = np.zeros(gains.shape, dtype=int)
    spans[first, last] = np.arange(len(first))
    chosen = shapes[spans[path[:-1], path[1:]]]
    chosen = _lift(chosen, np.array([_minimum(shape) for shape in chosen]))
    piece_masses = np.add.reduceat(masses, stops[path[:-1]])
    return Density(
        cells[stops[path]], chosen * piece_masses[:, None], middles[is_atom], mass[is_atom], mean
    )


def check_shape(pieces: int | None, degree: int) -> None:
    check_whole("degree", degree, 0, MAX_DEGREE)
    if pieces is not None:
        check_whole("pieces", pieces, 1, MAX_PIECES)


def _checked_cells(edges: ArrayLike, mass: ArrayLike) -> tuple[Floats, Floats]:
    edges, mass = np.asarray(edges, dtype=float), np.asarray(mass, dtype=float)
    if mass.ndim != 1 or edges.shape != (len(mass) + 1,):
        raise ValueError(f"give one more edge than masses, not {edges.shape} and {mass.shape}")
    if not (np.abs(edges) < np.finfo(float).max / 4).all() or (np.diff(edges) < 0).any():
        raise ValueError("edges must never decrease, and must lie between -4e307 and 4e307")
    if not (np.isfinite(mass).all() and (mass >= 0).all() and mass.any()):
        raise ValueError("masses must be finite, not negative, and not all zero")
    mass = mass / mass.max()  # or the sum could overflow
    return edges, mass / mass.sum()


def _mean(middles: Floats, mass: Floats, records: float) -> float:
    """The mean without wild values, one of which would set it, and which no filter can see."""
    tail = np.clip(3 / records, 0.001, 0.25)
    low, high = middles[np.searchsorted(np.cumsum(mass), [tail, 1 - tail])]
    size = max(abs(low), abs(high))
    tame = mass * (np.abs(middles) / WILD <= size) if size else mass
    return float(tame @ middles / tame.sum())


def _coarsen(
    edges: Floats, mass: Floats, records: float, pieces: int | None
) -> tuple[Floats, Floats, Indices]:
    """Merge cells down to a few hundred: their edges, masses, and where a piece may end."""
    below = np.append(0, np.cumsum(mass)) / mass.sum()
    places = max(int(min(BREAKPOINTS, max(records / 8, 1))), 2 * (pieces or 0))
    # Equal masses leave the tails in one long cell each, so those are halved again and again.
    tail = 0.5 ** np.arange(1, np.clip(np.log2(records / places / 4), 0, 7)) / places
    levels = np.sort(np.concatenate([np.linspace(0, 1, places + 1), tail, 1 - tail]))
    steps = np.arange((len(levels) - 1) * CELLS_PER_BREAKPOINT) / CELLS_PER_BREAKPOINT
    fine_levels = np.interp(steps, np.arange(len(levels)), levels)

    def at(levels: Floats) -> Floats:
        return edges[np.minimum(np.searchsorted(below, levels), len(mass))]

    occupied = np.flatnonzero(mass)
    outline = np.union1d(edges[occupied], edges[occupied + 1])
    widths = np.diff(outline)
    wide = np.flatnonzero(widths >= np.sort(widths)[-WIDE_CELLS:][0])
    wide = wide[np.argsort(widths[wide], kind="stable")[-WIDE_CELLS:]]
    heavy = np.flatnonzero(mass >= mass.sum() / places)
    ends = [edges[[0, -1]], outline[wide], outline[wide + 1], edges[heavy], edges[heavy + 1]]
    stops = np.unique(np.concatenate([at(levels), *ends]))
    cells = np.union1d(stops, at(fine_levels))
    cell = np.searchsorted(cells[1:-1], edges[1:], side="left")
    return cells, sum_by(cell, mass, len(cells) - 1), np.searchsorted(cells, stops)


def _fit_spans(
    edges: Floats, mass: Floats, first: Indices, last: Indices, degree: int, price: float
) -> tuple[Floats, Floats]:
    """For each span of cells, the polynomial with its moments, and its penalised log-likelihood.

    Each parameter costs `price`, and a span whose polynomial does not earn that stays flat.
    """
    lengths = last - first
    starts = np.cumsum(lengths) - lengths
    cell = np.arange(lengths.sum()) + np.repeat(first - starts, lengths)
    widths = edges[last] - edges[first]
    origin, scale = np.repeat(edges[first], lengths), np.repeat(widths, lengths)
    low, high = ((ends.take(cell) - origin) / scale * 2 - 1 for ends in (edges, edges[1:]))

    # The mean of t^j over a cell, by a recurrence that is stable however narrow the cell.
    powers, total, top = [np.ones(len(cell))], np.ones(len(cell)), np.ones(len(cell))
    for j in range(1, degree + 1):
        top *= high
        total *= low
        total += top
        powers.append(total * (1 / (j + 1)))

    cell_mass = mass.take(cell)
    moments = np.array([np.add.reduceat(power * cell_mass, starts) for power in powers])
    masses = np.maximum(moments[0], np.finfo(float).tiny)
    exponents = np.add.outer(np.arange(degree + 1), np.arange(degree + 1))
    gram = (exponents % 2 == 0) * 2 / (exponents + 1)
    shapes = np.linalg.solve(gram, moments / masses).T
    grid = polynomial.polyvander(np.cos(np.linspace(0, np.pi, 4 * degree + 1)), degree)
    shapes = _lift(shapes, (shapes @ grid.T).min(axis=1))

    heights = sum(c.repeat(lengths) * power for c, power in zip(shapes.T, powers, strict=True))
    fit = np.add.reduceat(cell_mass * np.log(np.maximum(heights, 1e-9)), starts)
    curvature = fit + moments[0] * np.log(2) - degree * price
    shapes[curvature <= 0] = np.eye(degree + 1)[0] / 2
    flat = moments[0] * (np.log(masses) - np.log(widths)) - 2 * price  # a mass and a breakpoint
    return shapes, flat + np.maximum(curvature, 0)


def _lift(shapes: Floats, minima: Floats) -> Floats:
    """Mix each shape with the flat one, just enough that it is nowhere negative."""
    share = 0.5 / (0.5 - np.minimum(minima, 0))
    lifted = shapes * share[:, None]
    lifted[:, 0] += (1 - share) / 2
    return lifted


def _minimum(shape: Floats) -> float:
    turns = polynomial.polyroots(polynomial.polytrim(polynomial.polyder(shape), 1e-12)).real
    return float(polynomial.polyval(np.append(np.clip(turns, -1, 1), [-1, 1]), shape).min())


def _best_path(gains: Floats, most: int) -> Indices:
    """The stops from first to last, in at most `most` steps, with the largest total gain."""
    totals, origins = [gains[0]], []
    for _ in range(min(most, len(gains) - 1) - 1):
        options = totals[-1][:, None] + gains
        origins.append(options.argmax(axis=0))
        totals.append(options.max(axis=0))
    scores = np.array(totals)[:, -1] - 1e-12 * np.arange(len(totals))  # ties go to fewer
    path = [len(gains) - 1]
    for origin in reversed(origins[: scores.argmax()]):
        path.append(origin[path[-1]])
    return np.array([0, *reversed(path)])
