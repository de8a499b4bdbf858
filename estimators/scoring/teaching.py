"""The last stage of the scorer: what people decided about some sources, applied to all."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from ..batches import Floats, Indices, Mask
from .correction import MISTAKES, compressed, corrected
from .features import Features
from .scores import Taught, Verdicts
from .verdicts import MOST_DOUBT, number_rings

MOST_EXAMPLES = 300  # of each kind; more are thinned, and stand for the rest
ENOUGH = 2.5  # examples of the scarcer kind, from which the correction counts for 63%
ONE_SIDED = 30  # bad examples that halve what each honest one shows of a fair choice of sources
RING_EXAMPLES = 15  # the most of those for which one ring counts
# Of the sources that looked honest, the share that must still do so for a correction to count in
# full: where traits surely tell the examples apart, and where none does. Half of it is too few.
LEFT_HONEST = 0.07, 0.5
RANK_STEPS = 6  # an example speaks for the sources within about one such part of the ranking
USUAL_FDR = 0.05  # at which a source is flagged from about even odds; a stricter one asks for more
CERTAIN = 30.0  # the log odds of a decided source


@dataclass(frozen=True)
class Decided:
    """Sources on which a person has decided."""

    rows: Indices
    bad: Mask
    binding: Mask  # False for an honest source whose present records nobody has seen


@dataclass(frozen=True)
class Lesson:
    """Every source after the decisions."""

    log_odds: Floats
    flagged: Mask
    support: Floats  # from 0 to 1: how far its log odds rest on decisions


def learn(features: Features, decided: Decided, fdr: float) -> Lesson:
    """Correct the scorer where the decisions can show that it errs, and leave it alone elsewhere.

    It is misled by a long list that leaves out most of the cases in which the scorer was right.
    """
    odds, flagged = features.log_odds.copy(), features.flagged.copy()
    # An honest source that is flagged on unseen records may have turned, and vouches for nobody.
    usable = decided.binding | ~flagged[decided.rows]
    rows, bad = decided.rows[usable], decided.bad[usable]
    support = np.zeros(len(odds))
    if trust := _trust(bad, flagged[rows], features.groups[rows, 0]):
        taught, doubt = corrected(features, *_thinned(rows, bad))
        # Odds may hardly differ down the whole ranking, so examples must be near in rank too.
        rank = np.searchsorted(np.sort(odds), odds) * RANK_STEPS / len(odds)
        coverage = np.minimum(_coverage(compressed(odds), rows), _coverage(rank, rows))
        support = trust * _plausibility(odds, taught, doubt) * coverage
        odds += support * (taught - odds)
        # In doubt a verdict stays as it was, so that chance in a few examples moves none.
        needed = (1 - support) / (support + 1e-9) + doubt + max(np.log(USUAL_FDR / fdr), 0)
        flagged = odds > np.where(flagged, special.logit(MOST_DOUBT), needed)
    rows, bad = decided.rows[decided.binding], decided.bad[decided.binding]
    odds[rows], flagged[rows], support[rows] = np.where(bad, CERTAIN, -CERTAIN), bad, 1
    return Lesson(odds, flagged, support)


def teach(
    found: Verdicts, honest: Floats, features: Features, decided: Decided, listed: Mask, fdr: float
) -> tuple[Verdicts, Floats]:
    """The verdicts, and the weights in the genuine distribution, after the decisions.

    What is `listed` as trusted or as known bad yields only to a decision on that very source.
    """
    lesson, rows = learn(features, decided, fdr), decided.rows[decided.binding]
    free = ~listed
    free[rows] = True
    support, flagged = lesson.support * free, np.where(free, lesson.flagged, found.flagged)
    # Examples cannot show a verdict to be surer than the people who gave them are.
    moved, chance = support > 0, special.expit(lesson.log_odds) * (1 - MISTAKES * support)
    chance[rows] = lesson.flagged[rows]

    taught = np.select(
        [flagged > found.flagged, flagged < found.flagged], [Taught.ALIKE, Taught.UNLIKE]
    )
    taught[rows] = np.where(flagged[rows], Taught.BAD, Taught.HONEST)
    score = np.where(moved, lesson.log_odds + np.median(found.score - found.log_odds), found.score)
    score += flagged * max(
        score[~flagged].max(initial=0) + 0.01 - score[flagged].min(initial=np.inf), 0
    )
    revised = replace(
        found,
        score=score,
        probability=np.where(moved, chance, found.probability),
        flagged=flagged,
        insufficient=found.insufficient & (taught == Taught.NOTHING),
        ring=number_rings(found.ring * flagged),
        taught=taught,
    )
    return revised, (honest + support * (1 - chance - honest)).clip(1e-9)


def _trust(bad: Mask, flagged: Mask, ring: Indices) -> float:
    """From 0 to 1. Decisions of one kind, or corrections alone, are no sample of the sources."""
    # A ring is decided at once, so its size says nothing of how the examples were chosen.
    chosen = (bad & (ring == 0)).sum() + np.bincount(ring[bad])[1:].clip(max=RING_EXAMPLES).sum()
    scarcest = min(bad.sum(), (~bad).sum() / (1 + chosen / ONE_SIDED), (bad == flagged).sum())
    return float(1 - np.exp(-((scarcest / ENOUGH) ** 2)))


def _plausibility(odds: Floats, taught: Floats, doubt: float) -> float:
    """From 0 to 1. Examples that leave hardly anyone honest were chosen for being bad."""
    before, after = ((x < special.logit(MOST_DOUBT)).sum() + 1 for x in (odds, taught))
    return float(np.clip(2 * after / before / np.interp(doubt, [0, 1], LEFT_HONEST) - 1, 0, 1))


def _coverage(place: Floats, rows: Indices) -> Floats:
    """From 0 to 1: whether examples lie within 1 of a place. The top says nothing of the rest."""
    grid = np.linspace(place.min(), place.max(), 200)
    near = np.exp(-((grid[:, None] - place[rows[:: len(rows) // 10_000 + 1]]) ** 2) / 2).sum(axis=1)
    return 1 - np.exp(-2 * np.interp(place, grid, near))


def _thinned(rows: Indices, bad: Mask) -> tuple[Indices, Mask, Floats]:
    """The examples that are fitted, and how many each stands for."""
    steps = np.bincount(bad) // MOST_EXAMPLES + 1
    kept = np.r_[np.flatnonzero(~bad)[:: steps[0]], np.flatnonzero(bad)[:: steps[1]]]
    return rows[kept], bad[kept], steps[1 * bad[kept]].astype(float)
