"""From evidence of several kinds to one chance that a source is bad, and so to flags and rings."""

from dataclasses import dataclass

import numpy as np

from ..batches import Floats, Indices, Mask
from .model import WindowModel
from .ranking import as_score
from .scores import Kind
from .sources import FEWEST_RECORDS, Sources

# Outliers and copies that a window is expected to hold before it has shown any. With about one,
# Markov's inequality bounds the share of honest windows that get such a flag by about `fdr`.
EXPECTED = np.array([[1], [0.5]])
# Added to the number of sources, so that a small window expects no large share to be bad.
PRIOR_SOURCES = 20
# However many sure flags make room for it, no source is flagged with more chance of being honest.
MOST_DOUBT = 0.25
# Log likelihood ratios are kept within this range, to stay finite.
EVIDENCE_RANGE = -60.0, 600.0
# The sources, at most, from which the correlation of two columns is taken.
CORRELATION_SOURCES = 2000


@dataclass(frozen=True)
class Verdicts:
    """The fields of `SourceScores` that have a row for each source, and what its others need."""

    score: Floats
    flagged: Mask
    insufficient: Mask
    ring: Indices
    kind: Indices
    evidence: Floats  # [columns, sources]
    honest: Floats  # the chance of belonging with the genuine sources


def no_verdicts(sources: Sources) -> Verdicts:
    """For a window with nothing to compare its sources by."""
    bad, zeros = sources.known_bad, np.zeros(len(sources.rows))
    kind = np.where(bad, Kind.KNOWN_BAD, Kind.FAR_OUT)
    nothing = np.zeros((0, len(bad)))
    return Verdicts(zeros, bad, ~bad, zeros.astype(np.intp), kind, nothing, zeros + ~bad)


def verdicts(model: WindowModel, sources: Sources, fdr: float) -> Verdicts:
    found, rings = model.evidence(sources), model.rings

    # Each source's odds of being in a ring, an outlier or a copy, against being honest.
    real = np.array([ring.certainty for ring in rings])[:, None]
    ring_odds = real * found.ring_odds / (1 + (1 - real) * found.ring_odds)
    ring_priors = real * np.array([ring.modes.prior_odds for ring in rings])[:, None]
    in_ring = ring_odds.sum(axis=0)
    logs = [joint_evidence(found.outlier), _in_any_column(found.copy)]
    ratios = np.exp(np.clip(logs, *EVIDENCE_RANGE))
    cases = _likely_cases(ratios, in_ring)
    priors = _priors(cases)
    # No source's own case makes its kind more likely, or it would be a witness against itself.
    outlier, copy = ratios * (priors - cases / (len(in_ring) + PRIOR_SOURCES))
    odds = outlier + copy + in_ring

    few = sources.records < FEWEST_RECORDS
    flagged = flags(odds, ~(few | sources.trusted | sources.known_bad), fdr)
    # A model that accuses the majority has failed to describe the window, so it accuses nobody.
    flagged = flagged & (sources.heads @ flagged <= 0.5) | sources.known_bad

    # What each is accused of, and in which column. Copies of one thing are a ring too.
    is_copy = copy > np.maximum(outlier, in_ring)
    label = np.vstack([np.full(len(odds), 0.5), ring_odds]).argmax(axis=0)
    ring = _numbered(np.where(is_copy, len(rings) + 1 + found.original, label) * flagged)
    parts = np.reshape([ring.parts for ring in rings], (-1, len(sources.columns)))
    shared = parts.T @ (np.log1p(ring_odds / (ring_priors + 1e-12)) * (ring_odds > 0.1))
    evidence = np.max([found.outlier, found.copy, np.where(shared > 0, shared, -np.inf)], axis=0)
    leans = np.array([harm is not None for harm in sources.suspects])[evidence.argmax(axis=0)]
    kind = np.where(leans, Kind.SUSPECT_DIRECTION, Kind.FAR_OUT)
    kind[ring > 0] = Kind.RING
    kind[is_copy] = Kind.TOO_REGULAR
    kind[sources.known_bad] = Kind.KNOWN_BAD

    log_ratio = np.log(odds / (priors.sum() + ring_priors.sum()))
    return Verdicts(
        score=np.logaddexp(log_ratio, as_score(column_votes(found.distance) @ found.distance)),
        flagged=flagged,
        insufficient=few & ~flagged,
        ring=ring,
        kind=kind,
        evidence=evidence,
        honest=np.where(sources.trusted, 1, ~sources.known_bad / (1 + odds)),
    )


def joint_evidence(evidence: Floats) -> Floats:
    """One log likelihood ratio from evidence[columns, sources].

    A bad source is as likely to be off in just one column as in each with even odds. In the
    second case evidence adds up, and columns that rank sources alike share one vote.
    """
    if len(evidence) == 1:
        return evidence[0]
    several = column_votes(evidence) @ np.log((1 + np.exp(evidence)) / 2)
    return np.logaddexp(_in_any_column(evidence), several) - np.log(2)


def column_votes(values: Floats) -> Floats:
    """For each column of values[columns, sources], 1 if it is like no other, and else less."""
    some = values[:, :: values.shape[1] // CORRELATION_SOURCES + 1]
    ranks = np.array([np.searchsorted(np.sort(column), column) for column in some], float)
    ranks -= ranks.mean(axis=1, keepdims=True)
    ranks /= np.linalg.norm(ranks, axis=1, keepdims=True) + 1e-12
    return 1 / np.maximum(np.maximum(ranks @ ranks.T, 0).sum(axis=1), 1)


def flags(odds: Floats, eligible: Mask, fdr: float) -> Mask:
    """The most sources whose mean chance of being honest is within `fdr`."""
    honest = 1 / (1 + odds)
    chances = np.sort(honest[eligible & (honest < MOST_DOUBT)])
    within = np.cumsum(chances) <= fdr * np.arange(1, len(chances) + 1)
    # Sources with equal evidence get the same verdict, so a tie at the limit stays out.
    return eligible & (honest < chances[~within].min(initial=MOST_DOUBT))


def _in_any_column(evidence: Floats) -> Floats:
    """The log of the mean likelihood ratio over evidence[columns, sources]."""
    top = evidence.max(axis=0)
    return top + np.log(np.exp(evidence - top).mean(axis=0))


def _likely_cases(ratios: Floats, in_ring: Floats) -> Floats:
    """Each source's chance of being of each kind, by EM on ratios[kinds, sources].

    Chances under a half count as 0, lest a slight misfit in many sources add up to a population.
    """
    priors = np.full(EXPECTED.shape, 0.1)
    for _ in range(20):
        odds = ratios * priors
        chances = odds / (1 + in_ring + odds.sum(axis=0))
        chances *= chances > 0.5
        before, priors = priors, _priors(chances)
        if np.abs(priors / before - 1).max() < 1e-3:
            break
    return chances


def _priors(cases: Floats) -> Floats:
    """[kinds, 1]: how common each kind is."""
    return (EXPECTED + cases.sum(axis=1, keepdims=True)) / (cases.shape[1] + PRIOR_SOURCES)


def _numbered(labels: Indices) -> Indices:
    """Number the nonzero labels that two sources or more share, commonest first."""
    sizes = np.bincount(labels)
    sizes[0] = 0
    kept = np.argsort(-sizes, kind="stable")[: (sizes > 1).sum()]
    numbers = np.zeros(len(sizes), np.intp)
    numbers[kept] = np.arange(1, len(kept) + 1)
    return numbers[labels]
