"""Whether a source's answers say anything about the item.

Dawid and Skene's model gives each item a true class and each source a confusion matrix. A source's
skill is Cohen's kappa against the truth. It is estimated by regressing the source's answers on the
class probabilities that the *other* sources give, so that doubt about the truth does not lower it.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..batches import Floats, Indices, Reals, per, sum_by
from .consensus import Consensus, sum_by_cell
from .statistic import Kind, Statistic, limited

CLASSES = 12  # rarer answers count as one, which keeps the work linear
# EM ends when a round moves the mean item's probabilities by less than this. With few answers to an
# item that takes dozens of rounds, and before it the careless still lend each other skill.
SETTLED = 0.002
# It never settles on pure noise, so its rounds are limited too: to this many rows, within a range.
MOST_WORK, MOST_ROUNDS = 5_000_000, (8, 40)
PRIOR_ANSWERS = 3  # of the population's, in each row of a source's confusion matrix
USUAL_ANSWERS = 20  # from which a source counts no more in the usual kappa
# A source is uninformative if its kappa is under the first, which Landis and Koch call only "fair",
# and by the second under that of the sources who decide its items. On a matter of opinion, where
# nobody has much, that leaves little room for anybody to be accused.
LEAST_SKILL, BEHIND = 0.3, 0.2
CEILING_ERROR = 0.15  # of the most kappa that margins allow, since the true margin is inferred too
_ROWS_IN_CACHE = 4_096


class Skill(NamedTuple):
    """Sums for each source, which add up over shards."""

    covariance: Floats  # of its answers and the class probabilities
    leverage: Floats  # what that would be at a kappa of 1
    noise: Floats  # the variance of `covariance`
    attainable: Floats  # the kappa of the others on its items, times `leverage`
    items: Floats
    agreed: Floats  # items on which it gave the likeliest class
    by_chance: Floats  # the same, if its answers were shuffled
    forced: Floats  # disagreements, since it gives some answers more often than they can be right
    forced_noise: Floats  # the variance of `forced`
    room: Floats  # its disagreements with the truth, if its answers were shuffled

    @property
    def kappa(self) -> Floats:
        return per(self.covariance, self.leverage)


@dataclass(frozen=True, kw_only=True)
class _Bounded(Statistic):
    """A shortfall in kappa, of which a part is certain whatever the others answered.

    A source that says yes to 80% of items, of which 10% deserve it, cannot have much of a kappa.
    That is Cohen's maximum for given margins, and it tells most where the regression tells least.
    """

    bound: Floats  # [2, sources]: the least shortfall that the margins allow, and its precision

    def log_likelihood(self, rows: Indices | slice) -> Reals:
        least, precision = self.bound[:, rows]
        below = np.maximum(least - self.grid[:, None], 0)
        return super().log_likelihood(rows) - (below**2 * precision / 2).astype(np.float32)


def measure_skill(consensus: Consensus) -> Skill:
    """Each source's records on an item count as one answer."""
    answers, sources = consensus.answers, len(consensus.weights)
    rows = np.flatnonzero(consensus.others[answers.batch] > 1e-9)
    source, item, share = answers.source[rows], answers.context[rows], answers.share[rows]
    answer, truth = _classes_by_others(consensus, rows)
    total = sparse.csr_array((share, (source, np.arange(len(rows)))), (sources, len(rows))).dot
    items, classes = total(np.ones(len(rows))), truth.shape[1]
    given = sum_by_cell(source, answer, share, (sources, classes))
    habits, prevalence = per(given, items[:, None]), per(total(truth), items[:, None])
    offsets = truth - prevalence.astype(np.float32).take(source, axis=0)
    products, squares = (
        offsets[np.arange(len(rows)), answer],
        np.einsum("ic,ic->i", offsets, offsets),
    )
    covariance, variance = total(products), total(squares)
    # Kappa is the slope, times a perfect source's disagreement by chance over this one's.
    chance = [np.maximum(1 - (prevalence * own).sum(axis=1), 0.01) for own in (habits, prevalence)]
    scale = chance[0] / chance[1]

    # The variance if its answers were shuffled, or else the one that its own residuals show.
    variety = 1 - (((given + PRIOR_ANSWERS / classes).T / (items + PRIOR_ANSWERS)) ** 2).sum(axis=0)
    shuffled = variance * variety / max(1 / (answers.pooled @ answers.pooled) - 1, 1)
    fitted = np.einsum("ic,ic->i", offsets, habits.astype(np.float32).take(source, axis=0))
    fitted += squares * per(covariance, variance)[source]
    noise = np.maximum(shuffled, total((products - fitted) ** 2))

    # The kappa of the others on each item, of whom the skilled count most.
    skill = _shrunk(covariance, variance * scale, noise, items).clip(0, 1)[source]
    cubed, say = (sum_by(item, share * s)[item] - share * s for s in (skill**3, skill**2))
    attainable, leading = total(squares * cubed / (say + 0.01)), truth.argmax(axis=1)
    agreement = items, total(leading == answer), total(habits[source, leading])
    forced = items * np.abs(habits - prevalence).sum(axis=1) / 2
    margins = forced, items * (variety + chance[1]) / 2, items * chance[0]
    return Skill(covariance, variance * scale, noise, attainable * scale, *agreement, *margins)


def uninformative(column: int, skill: Skill) -> Statistic:
    """How far each source's kappa lies under the least that its items call for."""
    least = np.minimum(per(skill.attainable, skill.leverage) - BEHIND, LEAST_SKILL)
    precision = skill.leverage**2 / np.maximum(skill.noise, 1e-3)
    # Those who cannot be accused stay in the fit, or the few who can would be their own null.
    found = limited(Kind.UNINFORMATIVE, column, least - skill.kappa, precision)
    ceiling = 1 - per(skill.forced, skill.room)
    bound = least - ceiling, 1 / (per(skill.forced_noise, skill.room**2) + CEILING_ERROR**2)
    return _Bounded(**vars(replace(found, matters=least > 0)), bound=np.array(bound))


def _shrunk(covariance: Floats, leverage: Floats, noise: Floats, items: Floats) -> Floats:
    """Each kappa, drawn to the usual one by as much as its difference from that is noise.

    Otherwise the luckiest sources would seem skilled, and set the standard for the rest.
    """
    capped = np.minimum(per(USUAL_ANSWERS, items), 1)
    usual = per(capped @ covariance, capped @ leverage)
    off = covariance - usual * leverage
    spread = per(capped**2 @ (off**2 - noise), capped**2 @ leverage**2).clip(0)  # of true kappas
    return usual + per(spread * leverage * off, spread * leverage**2 + noise)


def _classes_by_others(consensus: Consensus, rows: Indices) -> tuple[Indices, Reals]:
    """For these rows: the class that each gives, and [rows, classes] of chances without its source.

    EM starts from the weighted consensus, in which careless and constant answers have little say.
    """
    answers = consensus.answers
    class_of = np.minimum(np.argsort(np.argsort(-answers.pooled, kind="stable")), CLASSES - 1)
    classes, answer = class_of.max() + 1, class_of[answers.cell[rows]]
    kind, share = answers.source[rows] * classes + answer, answers.share[rows].astype(np.float32)
    item, shape = answers.context[rows], (len(consensus.weights) * classes, len(consensus.totals))
    given = sparse.csc_array((share, (kind, item)), shape)
    capped_sizes = (consensus.totals + consensus.borrowed * answers.pooled) @ np.eye(classes)[
        class_of
    ]
    truth = (capped_sizes / capped_sizes.sum(axis=1, keepdims=True)).astype(np.float32)
    moved, step = 1.0, len(truth) // _ROWS_IN_CACHE + 1
    rounds = np.clip(MOST_WORK // max(len(rows), 1), *MOST_ROUNDS)
    for done in range(1, rounds + 1):
        counts = (given @ truth).reshape(-1, classes, classes)  # [sources, answers, classes]
        population = counts.sum(axis=0) + 1 / classes
        counts += PRIOR_ANSWERS * population / population.sum(axis=0)
        prior = np.log(np.einsum("ic->c", truth) / len(truth) + 1e-12)
        if done == rounds or moved < SETTLED:
            break
        confusion = np.log(counts / np.einsum("sac->sc", counts)[:, None]).reshape(-1, classes)
        before, truth = truth[::step], softmax(given.T @ confusion, prior)
        moved = np.abs(truth[::step] - before).sum() / len(before)

    # In the last round, each row's matrix is without its own item. One that was fitted to the item
    # echoes the other answers on it, and then even random answers seem to agree.
    fitted = truth.take(item, axis=0)
    cell = counts.reshape(-1, classes).take(kind, axis=0) - share[:, None] * fitted
    column = counts.sum(axis=1).take(answers.source[rows], axis=0) - fitted
    said = np.log(cell.clip(1e-6) / column)

    def total(group: Indices) -> Reals:
        size = group.max(initial=0) + 1, len(rows)
        sums = sparse.csc_array((share, group, np.arange(len(rows) + 1)), size) @ said
        return sums.take(group, axis=0)

    return answer, softmax(total(item) - total(answers.batch[rows]), prior)


def softmax(logs: Reals, prior: Reals | float = 0) -> Reals:
    """Of each row plus `prior`, in place. On short rows it is several times as fast as SciPy's."""
    for start in range(0, len(logs), _ROWS_IN_CACHE):
        columns = logs[start : start + _ROWS_IN_CACHE].T
        odds = np.add(columns, np.reshape(prior, (-1, 1)), dtype=logs.dtype, order="C")
        odds -= odds.max(axis=0)
        np.exp(odds.clip(-60, 0, out=odds), out=odds)
        np.divide(odds, odds.sum(axis=0), out=columns)
    return logs
