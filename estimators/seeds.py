"""Signs that the honest part of a mixture still hides a ring, and where to look for it."""

from collections.abc import Iterator

import numpy as np

from .batches import Floats, Mask, weighted_quantile
from .excess import Excess
from .mixture import Model

# A new ring starts as this share of the honest part.
SEED_SHARE = 0.15
# Standard errors by which batches must be too alike before a tight ring is tried.
UNDERDISPERSION = 3.0
# Evidence is in Tracy-Widom units above the edge of the noise. Belief in a ring rises from 0 to
# 1 between these, which chance passes about once in 5 and once in 100 times.
DOUBT, BELIEF = -0.3, 2.0
# Units that one nat is worth, from the slope of the Tracy-Widom tail.
UNITS_PER_NAT = 0.6
# Beyond this many sources for each parameter, a false ring costs more than sampling error does.
PLENTY = 10


def ring_seeds(model: Model, honest: Floats) -> Iterator[tuple[Mask, float]]:
    """Batches from which a further ring might grow, with the belief that there is one."""
    batches = model.batches
    weights = honest * batches.votes / (honest @ batches.votes)
    excess = Excess(batches, weights, None)
    sources = excess.noise**2 / ((weights * batches.noise) ** 2).sum()

    distances, freedom = model.distances(excess.mean[None])[0], model.freedom(excess.mean)
    dispersion = weights @ (distances * batches.noise) / excess.noise / freedom
    if dispersion < 1 - 1 / sources - UNDERDISPERSION * np.sqrt(2 / freedom / sources):
        yield distances <= weighted_quantile(distances, weights, SEED_SHARE), 1.0

    along, skew = _top_direction(excess)
    cost = max(np.log(sources / model.parameters / PLENTY), 0)
    evidence = _height(excess, model.parameters, sources)
    evidence += UNITS_PER_NAT * (skew**2 - 1 - cost) / 2
    if evidence > DOUBT:
        along *= np.copysign(1, skew)  # a minority shows as the longer tail
        belief = min((evidence - DOUBT) / (BELIEF - DOUBT), 1)
        yield along >= weighted_quantile(along, weights, 1 - SEED_SHARE), belief


def _height(excess: Excess, parameters: float, sources: float) -> float:
    """The top eigenvalue, centred and scaled as Johnstone's law for pure noise has it."""
    root = 1 + np.sqrt(parameters / sources)
    unit = root * (parameters**-0.5 + sources**-0.5) ** (1 / 3) / np.sqrt(sources)
    return float((excess.spectrum[0][0] / excess.noise + 1 - root**2) / unit)


def _top_direction(excess: Excess) -> tuple[Floats, float]:
    """Each batch's z-score along the top eigenvector, and the z-score of their surplus skew."""
    batches, weights, p = excess.batches, excess.weights, excess.mean
    direction = excess.spectrum[1][:, 0] / excess.scale
    direction -= p @ direction
    direction /= max(float(np.sqrt(p @ direction**2)), 1e-12)
    along = batches.shares @ direction * np.sqrt(batches.sizes)
    multinomial = p @ direction**3 * np.sqrt(batches.noise)
    cubes = weights * (along**3 - 3 * along * (weights @ along**2) - multinomial)
    return along, float(cubes.sum() / max(float(np.linalg.norm(cubes)), 1e-12))
