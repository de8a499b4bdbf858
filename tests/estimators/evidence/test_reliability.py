"""Kappa against known truth, and the flags that follow from it."""

import numpy as np
import pytest

from sourcesieve.estimators.evidence.consensus import Answers
from sourcesieve.estimators.evidence.reliability import Skill, measure_skill, uninformative
from sourcesieve.estimators.evidence.weights import find_consensus
from tests.monitors.scenes import flagged, job, judged

JOB = job("category", context="item")


def answers(rng, skills, each=120, items=1_000, shares=(0.5, 0.3, 0.2)):
    """A worker of skill s is right with chance s, and otherwise guesses. Its kappa is then s."""
    source = np.arange(len(skills)).repeat(each)
    item = np.concatenate([np.sort(rng.choice(items, each, replace=False)) for _ in skills])
    truth, guess = (rng.choice(len(shares), size, p=shares) for size in (items, len(source)))
    return source, np.where(rng.random(len(source)) < skills[source], truth[item], guess), item


def caught(*records):
    source, x, item = records
    return flagged(judged(JOB, source, x.astype(str), item))


@pytest.mark.parametrize("shares", [(0.5, 0.3, 0.2), (0.85, 0.15)])
@pytest.mark.parametrize("seed", range(3))
def test_kappa_is_not_lowered_by_doubt_about_the_truth(seed, shares):
    skills = np.tile([0, 0.4, 0.8], 20)
    source, x, item = answers(np.random.default_rng(seed), skills, 300, 3_000, shares)
    item = np.unique(item, return_inverse=True)[1]
    given = Answers(source, item, x, np.ones(len(x), int), np.array(shares))
    kappa = measure_skill(find_consensus(given, *np.zeros((2, 60), bool), False)).kappa
    assert kappa.reshape(20, 3).mean(axis=0) == pytest.approx([0, 0.4, 0.8], abs=0.08)


@pytest.mark.parametrize("seed", range(8))
def test_guessers_are_flagged_even_if_they_are_many_and_leave_no_dip(seed):
    rng = np.random.default_rng(seed)
    skills = np.append(rng.uniform(0, 0.25, 45), rng.uniform(0.25, 0.95, 55))
    found = list(caught(*answers(rng, skills)))
    assert np.isin(np.flatnonzero(skills < 0.15), found).mean() > 0.9
    assert skills[found].max() < 0.45
    assert (skills[found] > 0.3).mean() < 0.1


@pytest.mark.parametrize("seed", range(8))
def test_nobody_is_uninformative_on_a_matter_of_opinion(seed):
    rng = np.random.default_rng(seed)
    assert caught(*answers(rng, rng.uniform(0.05, 0.25, 80), 200, 300)) == set()


@pytest.mark.parametrize("products", [1_000, 3_000])
@pytest.mark.parametrize("seed", range(3))
def test_luck_does_not_pass_for_skill_where_reviewers_and_products_have_few_ratings(seed, products):
    rng = np.random.default_rng(seed)
    source = np.arange(800).repeat(np.ceil(rng.lognormal(2.6, 1.1, 800)).astype(int))
    product = (products * rng.random(len(source)) ** 2).astype(int)
    mood = rng.normal(0, 0.45, 800)[source] + rng.normal(0, 0.2, products)[product]
    stars = np.searchsorted([-2.3, -1.7, -1, 0.1], mood + rng.logistic(size=len(source)))
    assert caught(source, stars, product) == set()


@pytest.mark.parametrize("seed", range(4))
def test_a_busy_guesser_is_caught_among_workers_who_each_answer_little(seed):
    rng = np.random.default_rng(seed)
    source, x, item = answers(rng, np.full(500, 0.8), 5, 500)
    guesses = rng.choice(3, 500, p=[0.5, 0.3, 0.2])
    assert caught([*source, *[999] * 500], np.append(x, guesses), [*item, *range(500)]) == {999}


def test_saying_yes_far_more_often_than_can_be_right_is_evidence_by_itself():
    """The others' answers say next to nothing here, so the regression cannot measure its kappa."""
    regression = {"covariance": 0.5, "leverage": 1, "noise": 4, "attainable": 0.8}
    figures = regression | {"items": 100, "agreed": 30, "by_chance": 30}
    figures |= {"room": 74, "forced_noise": 25}

    def for_bad(forced):
        skill = Skill(
            **{k: np.array([float(v)]) for k, v in (figures | {"forced": forced}).items()}
        )
        found = uninformative(0, skill)
        likelihood = found.likelihood(slice(None))[:, 0]
        return likelihood[found.effect >= 1].mean() / likelihood[found.effect < 1].mean()

    assert for_bad(forced=0) < 1.5
    assert for_bad(forced=70) > 5
