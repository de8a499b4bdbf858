"""Each item's most probable label, by Dawid and Skene's model with a hierarchical prior.

An item has a true label, and a source has a confusion matrix. Before its own answers are seen, that
is the population's matrix with the errors scaled to the source's error rate. That rate in turn
starts from the one of all accounts of its size, so a crowd of small accounts is judged as one.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from .batches import Floats, Indices, Mask, Reals, per, sum_by
from .crowds import SMALL
from .evidence.reliability import softmax
from .opinions import Opinions

# Rounds of EM. Rare labels need about this many; later ones fit the errors that sources share on
# hard items, which the model does not know.
ROUNDS = 16
PRIOR_ANSWERS = 2  # for each cell of a confusion matrix, at a label of average frequency
PRIOR_RATE = 8  # answers behind the error rate that a source, or a size of account, starts from
WORST = 0.9  # of the error rate of guessing: nobody is expected to be reliably wrong
DECISIVE = 2  # EM starts from shares of votes, sharpened by one power for so many of them
OVERRULE = 0.6  # the chance from which a label that nobody gave beats a lone answer
SHARED_ERRORS = 0.1  # the correlation of answers on an item, given its label; it lowers confidence
TIPPING_ODDS = 4  # the most by which all flagged sources on an item change the odds of its labels
MOST_LABELS, MOST_CELLS = 32, 2**25  # past either, a source has an error rate and no matrix


@dataclass(frozen=True)
class _Voters:
    """For each row of some opinions, but for `band`."""

    capped_sizes: Floats  # none for flagged sources
    doubted: Floats  # theirs
    first: Floats  # before anything is learned, which favour large accounts
    checked: Floats  # what it teaches of its source: nothing, unless another was heard too
    model: Indices  # its source's, which the smallest accounts share
    band: Indices  # [models], the size of account


def plurality(opinions: Opinions, capped_sizes: Floats) -> Indices:
    """Each item's value with most votes."""
    return _leaders(opinions, sum_by(opinions.pairs[2], capped_sizes), capped_sizes)


def infer_labels(
    opinions: Opinions,
    capped_sizes: Floats,
    elsewhere: Indices,
    flagged: Mask,
    overrule: bool = True,
) -> tuple[Indices, Floats]:
    """Each item's label, and the chance that this is right.

    Each row has its `capped_sizes`, and the records of its source on other items. Flagged sources
    are measured against the labels that the others imply, and can then only tip a close call.
    An item gets one of its answers, except that a common label may `overrule` a lone, weak one.
    """
    size, bands = np.searchsorted(SMALL, elsewhere), len(SMALL) + 1
    band = size + bands * flagged
    model = np.where(size < 2, band, 2 * bands + opinions.source)
    model = (np.cumsum(np.bincount(model) > 0) - 1)[model]
    band_of = np.zeros(model.max() + 1, int)
    np.maximum.at(band_of, model, band)

    capped_sizes, doubted = capped_sizes * ~flagged, opinions.share * flagged
    heard = opinions.by_item(capped_sizes)
    checked = (
        capped_sizes * (heard > 1 + 1e-9)[opinions.item] + doubted * (heard > 0)[opinions.item]
    )
    voters = _Voters(capped_sizes, doubted, capped_sizes * (size + 1) ** 2, checked, model, band_of)
    independent = 1 / (1 + SHARED_ERRORS * np.maximum(heard - 1, 0))

    item, value, _ = opinions.pairs
    labels = max(int(value.max()) + 1, 2)
    cells = labels * (labels * len(band_of) + opinions.items)
    if labels > MOST_LABELS or cells > MOST_CELLS:
        return _best_answers(opinions, voters, _by_rates(opinions, voters, labels, independent))
    chances = _by_matrices(opinions, voters, labels, independent)
    label, _ = _best_answers(opinions, voters, chances[item, value])
    lone = np.flatnonzero((heard < 1 + 1e-9) & overrule)
    overruled = lone[chances[lone].max(axis=1) > OVERRULE]
    label[overruled] = chances[overruled].argmax(axis=1)
    return label, chances[np.arange(len(label)), label]


def _best_answers(opinions: Opinions, voters: _Voters, chances: Floats) -> tuple[Indices, Floats]:
    """Each item's likeliest answer and its chance, from that of each pair of item and value."""
    item, value, pair = opinions.pairs
    given = sum_by(pair, voters.capped_sizes + voters.doubted) > 0
    label = _leaders(opinions, np.where(given, chances, -1), voters.capped_sizes)
    return label, sum_by(item, chances * (value == label[item]), opinions.items)


def _by_matrices(opinions: Opinions, voters: _Voters, labels: int, independent: Floats) -> Floats:
    """[items, labels] of chances, if that share of each item's evidence is independent."""
    answer, models = voters.model * labels + opinions.value, len(voters.band)
    edges = np.searchsorted(opinions.item, np.arange(opinions.items + 1))

    def matrix(weights: Floats, columns: Indices, width: int) -> sparse.csr_array:
        entries = weights.astype(np.float32), columns.astype(np.int32), edges.astype(np.int32)
        return sparse.csr_array(entries, (opinions.items, width))

    shared = opinions.by_item(voters.checked) > 0
    capped_sizes, doubted, checked = (
        matrix(weights, answer, models * labels)
        for weights in (voters.capped_sizes, voters.doubted, voters.checked)
    )
    fitted, checked = capped_sizes[shared], checked[shared].T
    truth = matrix(voters.first, opinions.value, labels)[shared].toarray()
    # From a vague start, EM would split items that are all alike into classes by their noise.
    sharpness = (fitted.sum(axis=1) / DECISIVE).clip(1)
    truth = softmax(np.log(truth + 1e-9) * sharpness[:, None])
    for _ in range(ROUNDS):
        prevalence = (np.einsum("ic->c", truth) + 1) / (len(truth) + labels)
        counts = (checked @ truth).reshape(models, labels, labels)  # [models, answer, truth]
        strength = PRIOR_ANSWERS * labels * np.sqrt(labels * prevalence)
        counts += _prior(counts, voters.band) * strength
        logs = np.log(counts / np.einsum("mat->mt", counts)[:, None]).reshape(-1, labels)
        truth = softmax(fitted @ logs, np.log(prevalence))
    hints = doubted @ logs
    hints -= hints.max(axis=1, keepdims=True)
    evidence = capped_sizes @ logs + np.log(prevalence) + hints.clip(-np.log(TIPPING_ODDS))
    return softmax(evidence * independent[:, None]).astype(float)


def _prior(counts: Reals, band: Indices) -> Reals:
    """Each model's confusion matrix, as far as its error rate and the population's matrix say."""
    labels = counts.shape[1]
    same = np.eye(labels, dtype=np.float32)
    errors = counts.sum(axis=0) * (1 - same) + (1 - same) / (labels - 1)
    usual = errors.sum(axis=0) / (counts.sum(axis=(0, 1)) + PRIOR_ANSWERS)  # for each true label
    seen = np.einsum("mat->mt", counts)
    wrong = seen.sum(axis=1) - np.einsum("mtt->m", counts)
    rates = np.outer(_error_ratios(wrong, seen @ usual, band, usual.mean()), usual)
    rates = rates.clip(1e-3, np.maximum(usual, WORST * (1 - 1 / labels))).astype(np.float32)
    return (errors / errors.sum(axis=0) - same) * rates[:, None] + same


def _error_ratios(wrong: Reals, expected: Reals, band: Indices, usual: float) -> Floats:
    """Each model's errors as a multiple of those that the population would have made."""
    prior = PRIOR_RATE * usual
    of_band = (sum_by(band, wrong) + prior) / (sum_by(band, expected) + prior)
    return (wrong + prior * of_band[band]) / (expected + prior)


def _by_rates(opinions: Opinions, voters: _Voters, labels: int, independent: Floats) -> Floats:
    """The chance of each pair of item and value, if every wrong label is as likely as another."""
    item, _, pair = opinions.pairs
    unnamed = labels - np.bincount(item, minlength=opinions.items)

    def posterior(evidence: Floats) -> Floats:
        top = np.zeros(opinions.items)
        np.maximum.at(top, item, evidence)
        odds = np.exp(evidence - top[item])
        return odds / (sum_by(item, odds, len(top)) + unnamed * np.exp(-top))[item]

    chances = per(sum_by(pair, voters.first), opinions.by_item(voters.first)[item])
    answers = sum_by(voters.model, voters.checked)
    for _ in range(ROUNDS):
        wrong = sum_by(voters.model, voters.checked * (1 - chances[pair]))
        usual = (wrong.sum() + 1) / (answers.sum() + PRIOR_ANSWERS)
        rates = usual * _error_ratios(wrong, usual * answers, voters.band, usual)
        rates = rates.clip(1e-3, WORST * (1 - 1 / labels))
        weights = np.log((labels - 1) * (1 / rates - 1))[voters.model]
        evidence = sum_by(pair, voters.capped_sizes * weights)
        chances = posterior(evidence)
    hints = sum_by(pair, voters.doubted * weights).clip(max=np.log(TIPPING_ODDS))
    return posterior((evidence + hints) * independent[item])


def _leaders(opinions: Opinions, support: Floats, capped_sizes: Floats) -> Indices:
    """Each item's value with most support, from that of each pair. On a tie, the commonest."""
    item, value, _ = opinions.pairs
    order = np.argsort(-sum_by(opinions.value, capped_sizes), kind="stable")
    most, best = np.full(opinions.items, -np.inf), np.full(opinions.items, len(order) - 1)
    np.maximum.at(most, item, support)
    leads = support >= most[item]
    np.minimum.at(best, item[leads], np.argsort(order)[value[leads]])
    return order[best]
