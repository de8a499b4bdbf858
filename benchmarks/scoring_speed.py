"""`score_sources` beside an isolation forest: python -m benchmarks.scoring_speed"""

import numpy as np
from sklearn.ensemble import IsolationForest

from benchmarks import populations as made
from benchmarks.estimator_speed import timed
from sourcesieve.estimators import score_sources

SHAPES = [(100, 20), (10_000, 20), (100_000, 50), (1_000_000, 20)]


def isolation_forest(counts):
    shares = counts / counts.sum(axis=1, keepdims=True)
    return IsolationForest(random_state=0).fit(shares).score_samples(shares)


def main():
    print("| Sources | Cells | Honest sources | CPU seconds | Over the forest's | Recall |")
    print("|---|---|---|---|---|---|")
    for sources, cells in SHAPES:
        for population in (made.mild, made.logistic_normal):
            rng = np.random.default_rng(0)
            counts, bad = made.window(rng, population, made.ring, 0.1, sources, cells)
            repeats = 3 if sources < 10**6 else 1
            scores, ours = timed(score_sources, counts, repeats=repeats)
            _, forest = timed(isolation_forest, counts, repeats=repeats)
            print(
                f"| {sources:,} | {cells} | {population.__name__} | {ours:.2f} "
                f"| {ours / forest:.1f} | {scores.flagged[bad].mean():.2f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
