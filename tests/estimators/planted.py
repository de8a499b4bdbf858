"""Batches with a known truth and a planted attack."""

import numpy as np


def distance(p, q):
    return np.abs(p - q).sum() / 2


def pooled(counts):
    return counts.sum(axis=0) / counts.sum()


def truth(rng, categories=20):
    return rng.dirichlet(np.full(categories, 4.0))


def moved(rng, p, amount):
    """p with `amount` of its mass moved from one random half of the categories to the other."""
    gains = rng.permutation(len(p)) % 2 == 0
    gains ^= p[gains].sum() > 0.5
    return p * (1 + amount * np.where(gains, 1 / p[gains].sum(), -1 / p[~gains].sum()))


def with_ring(rng, p, amount, honest=400, bad=100, records=400):
    """Honest rows first. At 400 records, one batch's standard deviation is an amount of 0.025."""
    ring = rng.multinomial(records, moved(rng, p, amount), bad)
    return np.vstack([rng.multinomial(records, p, honest), ring])
