"""From evidence of several kinds to one chance that a source is bad, and so to flags and rings."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from ..batches import Floats, Indices, Mask
from .model import Model
from .oddness import as_evidence
from .scores import Kind
from .window import Window

# Strays and copies that a window is expected to hold before it has shown any. With one in all,
# Markov's inequality would bound the share of honest windows with a flag by `fdr`; that bound is
# about ten times too cautious for likelihood ratios spread as widely as these.
EXPECTED = np.array([2.5, 0.5])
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
    evidence: Floats
    honest: Floats  # the chance of belonging with the genuine sources
    too_alike: Mask  # [rings]


def no_verdicts(window: Window) -> Verdicts:
    """For a window with nothing to compare its sources by."""
    bad, zeros = window.known_bad, np.zeros(len(window.rows))
    kind = np.where(bad, Kind.KNOWN_BAD, Kind.FAR_OUT)
    nothing = np.zeros((len(bad), 0))
    return Verdicts(zeros, bad, ~bad, zeros.astype(np.intp), kind, nothing, zeros + ~bad, bad[:0])


def verdicts(model: Model, window: Window, fdr: float) -> Verdicts:
    found, groups = model.evidence(window), model.groups
    real = np.array([group.certainty for group in groups])
    ring_odds = _doubted(found.group_odds, real)
    ring_priors = real * [group.bump.prior_odds for group in groups]
    in_ring = ring_odds.sum(axis=1)

    # Evidence against the median source can only be a misfit, so it is taken off everyone's.
    strayed = joint_evidence(found.stray - np.median(found.stray, axis=0).clip(0))
    copied = special.logsumexp(found.copy, axis=1) - np.log(len(window.columns))
    ratios = np.exp(np.column_stack([strayed, copied]).clip(*EVIDENCE_RANGE))
    priors = _priors(ratios, in_ring)
    stray, copy = (ratios * priors).T
    odds = stray + copy + in_ring
    few = window.has_few_records
    flagged = flags(odds, ~(few | window.trusted | window.known_bad), fdr)
    # A model that accuses the majority has failed to describe the window, so it accuses nobody.
    flagged = flagged & (window.heads @ flagged <= 0.5) | window.known_bad

    is_copy = copy > np.maximum(stray, in_ring)
    label = np.column_stack([np.full(len(odds), 0.5), ring_odds]).argmax(axis=1)
    ring, labels = _numbered(np.where(is_copy, len(groups) + 1 + found.original, label) * flagged)

    parts = np.reshape([group.parts for group in groups], (-1, len(window.columns)))
    shared = (np.log1p(ring_odds / (ring_priors + 1e-12)) * (ring_odds > 0.1)) @ parts
    evidence = np.max([found.stray, found.copy, np.where(shared > 0, shared, -np.inf)], axis=0)
    leans = np.array([harm is not None for harm in window.suspects])[evidence.argmax(axis=1)]
    kind = np.select(
        [window.known_bad, is_copy, ring > 0, leans],
        [Kind.KNOWN_BAD, Kind.TOO_REGULAR, Kind.RING, Kind.SUSPECT_DIRECTION],
        Kind.FAR_OUT,
    )
    honest = ~window.known_bad / (1 + odds)
    log_ratio = np.log(odds / (priors.sum() + ring_priors.sum()))
    return Verdicts(
        score=np.logaddexp(log_ratio, as_evidence(found.oddness @ column_votes(found.oddness))),
        flagged=flagged,
        insufficient=few & ~flagged,
        ring=ring,
        kind=kind,
        evidence=evidence,
        honest=np.where(window.trusted, 1, honest),
        too_alike=labels > len(groups),
    )


def joint_evidence(evidence: Floats) -> Floats:
    """One log likelihood ratio from evidence[sources, columns].

    A bad source is as likely to be off in just one column as in each with even odds. In the
    second case evidence adds up, and columns that rank sources alike share one vote.
    """
    columns = evidence.shape[1]
    if columns == 1:
        return evidence[:, 0]
    one = special.logsumexp(evidence, axis=1) - np.log(columns)
    several = (np.logaddexp(evidence, 0) - np.log(2)) @ column_votes(evidence)
    return np.logaddexp(one, several) - np.log(2)


def column_votes(values: Floats) -> Floats:
    """For each column of values[sources, columns], 1 if it is like no other, and else less."""
    some = values[:: len(values) // CORRELATION_SOURCES + 1]
    pairs = zip(np.sort(some, axis=0).T, some.T, strict=True)
    ranks = np.array([np.searchsorted(ordered, column) for ordered, column in pairs], float)
    ranks -= ranks.mean(axis=1, keepdims=True)
    ranks /= np.linalg.norm(ranks, axis=1, keepdims=True) + 1e-12
    return 1 / (ranks @ ranks.T).clip(0).sum(axis=1).clip(1)


def flags(odds: Floats, eligible: Mask, fdr: float) -> Mask:
    """The most sources whose mean chance of being honest is within `fdr`."""
    honest = 1 / (1 + odds)
    chances = np.sort(honest[eligible & (honest < MOST_DOUBT)])
    within = np.cumsum(chances) <= fdr * np.arange(1, len(chances) + 1)
    # Sources with equal evidence get the same verdict, so a tie at the limit stays out.
    return eligible & (honest < chances[~within].min(initial=MOST_DOUBT))


def _doubted(odds: Floats, chance: Floats) -> Floats:
    """Odds that hold only with this chance."""
    return chance * odds / (1 + (1 - chance) * odds)


def _priors(ratios: Floats, in_ring: Floats) -> Floats:
    """How common each kind of ratios[sources, kinds] is, by the sources that it likely explains.

    Only likely cases count, lest a slight misfit in many sources add up to a population.
    """
    telling = (ratios > 1).any(axis=1)
    theirs, otherwise = ratios[telling], 1 + in_ring[telling, None]
    priors = np.full(len(EXPECTED), 0.1)
    for _ in range(20):
        odds = theirs * priors
        chances = odds / (otherwise + odds.sum(axis=1, keepdims=True))
        priors = (EXPECTED + (chances * (chances > 0.5)).sum(axis=0)) / (
            len(ratios) + PRIOR_SOURCES
        )
    return priors


def _numbered(labels: Indices) -> tuple[Indices, Indices]:
    """Number the nonzero labels that two sources or more share, commonest first; and list them."""
    sizes = np.bincount(labels)
    sizes[0] = 0
    kept = np.argsort(-sizes, kind="stable")[: (sizes > 1).sum()]
    numbers = np.zeros(len(sizes), np.intp)
    numbers[kept] = np.arange(1, len(kept) + 1)
    return numbers[labels], kept
