"""Flags on honest and attacked windows, beside peers: python -m benchmarks.detection [WINDOWS]"""

import sys

import numpy as np
from pyod.models.ecod import ECOD
from pyod.models.iforest import IForest
from scipy import stats
from sklearn.metrics import average_precision_score

from benchmarks import populations as made
from sourcesieve.estimators import score_sources

FDR = 0.05
BAD_SHARE = 0.1
LARGE = {"sources": 1500}
SMALL = {"sources": 30, "median": 1000}
# Few honest windows have any flag, so it takes this many times as many to count them.
MORE_LARGE, MORE_SMALL = 4, 20


def sourcesieve(counts):
    scores = score_sources(counts, fdr=FDR)
    return scores.score, scores.flagged


def chi_square(counts):
    """Each source against the pooled distribution, with Benjamini and Hochberg's correction."""
    seen = counts[:, counts.any(axis=0)]
    test = stats.chisquare(seen, stats.contingency.expected_freq(seen), axis=1)
    return test.statistic, stats.false_discovery_control(test.pvalue) <= FDR


def pyod(detector):
    """With its defaults, on each source's shares."""

    def detect(counts):
        fitted = detector.fit(counts / counts.sum(axis=1, keepdims=True).clip(1))
        return fitted.decision_scores_, fitted.labels_ > 0

    return detect


PEERS = {
    "chi-square": chi_square,
    "PyOD IForest": pyod(IForest(random_state=0)),
    "PyOD ECOD": pyod(ECOD()),
}


def windows(count, *arguments, **options):
    return [made.window(np.random.default_rng(s), *arguments, **options) for s in range(count)]


def row(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def honest_table(count):
    """The share of sources flagged, and how many windows have any flag."""
    header = ["Population", "sourcesieve", *PEERS, "Large windows flagged", "Small windows flagged"]
    row(*header)
    row(*["---"] * len(header))
    for population in made.POPULATIONS:
        large = [counts for counts, _ in windows(MORE_LARGE * count, population, **LARGE)]
        small = [counts for counts, _ in windows(MORE_SMALL * count, population, **SMALL)]
        ours = [np.array([sourcesieve(counts)[1] for counts in size]) for size in (large, small)]
        theirs = [
            np.array([peer(counts)[1] for counts in large[:count]]) for peer in PEERS.values()
        ]
        row(
            population.__name__,
            *(f"{flagged.mean():.2%}" for flagged in (ours[0], *theirs)),
            *(f"{flagged.any(axis=1).sum()} of {len(flagged)}" for flagged in ours),
        )


def attacked_table(count, population):
    """Recall, false share of the flags, and average precision."""
    row(f"Attack among {population.__name__}", "sourcesieve", *PEERS)
    row(*["---"] * (2 + len(PEERS)))
    for attack in made.ATTACKS:
        cases = windows(count, population, attack, BAD_SHARE, **LARGE)
        means = [
            np.mean([figures(bad, *detect(counts)) for counts, bad in cases], axis=0)
            for detect in (sourcesieve, *PEERS.values())
        ]
        row(attack.__name__, *(" / ".join(f"{figure:.2f}" for figure in mean) for mean in means))


def figures(bad, score, flagged):
    false_share = (flagged & ~bad).sum() / max(flagged.sum(), 1)
    return flagged[bad].mean(), false_share, average_precision_score(bad, score)


def main(count=5):
    honest_table(count)
    for population in (made.logistic_normal, made.heavy_factor):
        print()
        attacked_table(count, population)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
