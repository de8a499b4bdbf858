"""Honest populations from families other than the model's, and attacks by people who know it.

A population maps (generator, centre, records of each source) to counts. An attack maps the same,
and the honest counts it may imitate, to the bad sources' counts.
"""

import numpy as np
from scipy import special


def volumes(rng, sources, median=80):
    return np.ceil(rng.lognormal(np.log(median), 1.1, sources)).astype(int)


def window(rng, population, attack=None, bad_share=0.0, sources=1500, cells=16, median=80):
    """Counts, and which rows are bad."""
    centre = rng.dirichlet(np.full(cells, 3.0))
    records = volumes(rng, sources, median)
    counts = population(rng, centre, records)
    bad = rng.permutation(sources) < round(bad_share * sources)
    if attack:
        counts[bad] = attack(rng, centre, records[bad], counts[~bad])
    return counts, bad


def _tilted(rng, centre, records, factors, noise=0.12):
    """Logistic-normal sources, moved by factors[sources, rank] along random directions."""
    logs = np.log(centre) + factors @ rng.normal(size=(factors.shape[1], len(centre)))
    logs += noise * rng.normal(size=logs.shape)
    return rng.multinomial(records, special.softmax(logs, axis=1))


def logistic_normal(rng, centre, records):
    factors = rng.normal(size=(len(records), 8)) * 0.25 / np.arange(1, 9)
    return _tilted(rng, centre, records, factors)


def skewed(rng, centre, records):
    return _tilted(rng, centre, records, 0.3 * rng.exponential(size=(len(records), 1)))


def heavy_factor(rng, centre, records):
    return _tilted(rng, centre, records, 0.15 * rng.standard_t(3, (len(records), 2)))


def heavy_everywhere(rng, centre, records):
    noise = 0.15 / np.sqrt(rng.chisquare(4, (len(records), 1)) / 4)
    return _tilted(rng, centre, records, np.zeros((len(records), 1)), noise)


def flat(rng, centre, records):
    return _tilted(rng, centre, records, rng.uniform(-0.8, 0.8, (len(records), 1)))


def curved(rng, centre, records):
    angle = rng.uniform(0, 1.5 * np.pi, len(records))
    return _tilted(rng, centre, records, 0.4 * np.column_stack([np.cos(angle), np.sin(angle)]))


def volume_linked(rng, centre, records):
    """Large sources have another audience than small ones, and vary less."""
    size = np.log(records / np.median(records))[:, None]
    return _tilted(rng, centre, records, 0.2 * size, 0.2 * np.exp(-size / 4))


def bursty(rng, centre, records):
    """Each event is recorded a geometric number of times, four on average."""
    events = _tilted(rng, centre, records // 4 + 1, np.zeros((len(records), 1)))
    return events + rng.negative_binomial(events.clip(1), 0.25) * (events > 0)


def specialists(rng, centre, records):
    """Every source sends most of its records to a favourite cell."""
    favourites = np.eye(len(centre))[rng.choice(len(centre), len(records), p=centre)]
    loyalty = rng.beta(8, 3, (len(records), 1))
    return rng.multinomial(records, loyalty * favourites + (1 - loyalty) * centre)


def mild(rng, centre, records):
    return _tilted(rng, centre, records, np.zeros((len(records), 1)), 0.2)


POPULATIONS = (
    mild, logistic_normal, skewed, heavy_factor, heavy_everywhere, flat, curved, volume_linked,
    bursty, specialists,
)  # fmt: skip


def pushed(rng, centre, amount):
    """The centre, with a share `amount` of its records moved into a quarter of the cells."""
    favoured = rng.permutation(len(centre)) < max(len(centre) // 4, 1)
    return (1 - amount) * centre + amount * favoured / favoured.sum()


def ring(rng, centre, records, honest):
    return rng.multinomial(records, pushed(rng, centre, 0.35))


def many_rings(rng, centre, records, honest):
    """Split up, so that each ring is small."""
    targets = np.array([pushed(rng, centre, 0.4) for _ in range(6)])
    return rng.multinomial(records, targets[np.arange(len(records)) % len(targets)])


def opposed_rings(rng, centre, records, honest):
    """Two rings that cancel, so that the mean gives nothing away."""
    step = 0.8 * centre * rng.choice([-1, 1], len(centre))
    targets = centre + np.outer(rng.choice([-1, 1], len(records)), step)
    return rng.multinomial(records, targets / targets.sum(axis=1, keepdims=True))


def camouflaged(rng, centre, records, honest):
    """Each member starts from an honest source's habits, and adds the payload."""
    habits = honest[np.argsort(-honest.sum(axis=1))[: len(records)]]
    shares = habits / habits.sum(axis=1, keepdims=True)
    return rng.multinomial(records, 0.65 * shares + 0.35 * pushed(rng, centre, 1))


def loners(rng, centre, records, honest):
    return rng.multinomial(records, rng.dirichlet(5 * centre, len(records)))


def quota(rng, centre, records, honest):
    """Send exactly the genuine distribution."""
    return np.rint(np.outer(records.clip(len(centre)), centre)).astype(int)


def replay(rng, centre, records, honest):
    """Replay one honest source's records, with one more at random."""
    original = honest[np.argsort(honest.sum(axis=1))[3 * len(honest) // 4]]
    return original + rng.multinomial(1, centre, len(records))


def ramp(rng, centre, records, honest):
    """Members push by every amount from nothing up, so that they leave no valley."""
    amount = rng.uniform(0, 0.5, (len(records), 1))
    return rng.multinomial(records, (1 - amount) * centre + amount * pushed(rng, centre, 1))


ATTACKS = (ring, many_rings, opposed_rings, camouflaged, loners, quota, replay, ramp)
