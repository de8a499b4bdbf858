"""`score_sources` beside an isolation forest: python -m benchmarks.scoring_speed"""

import numpy as np
from sklearn.ensemble import IsolationForest

from benchmarks import populations as made
from benchmarks.estimator_speed import timed
from sourcesieve.estimators import Column, score_sources

# Sources, their median records, columns, and the cells of each.
SHAPES = [
    (50, 3, 1, 12),
    (100, 80, 1, 20),
    (10_000, 80, 1, 20),
    (10_000, 80, 2, 20),
    (10_000, 80, 20, 20),
    (100_000, 80, 1, 50),
    (1_000_000, 1, 1, 12),
    (1_000_000, 80, 1, 20),
]


def isolation_forest(columns):
    shares = np.hstack([counts / counts.sum(axis=1, keepdims=True) for counts in columns])
    return IsolationForest(random_state=0).fit(shares).score_samples(shares)


def main():
    print(
        "| Sources | Median records | Columns | Cells | CPU seconds | Over the forest's | Recall |"
    )
    print("|--:|--:|--:|--:|--:|--:|--:|")
    for sources, median, columns, cells in SHAPES:
        rng, size = np.random.default_rng(0), (sources, cells, median)
        counts, bad = made.window(rng, made.logistic_normal, made.ring, 0.1, *size)
        others = [made.window(rng, made.mild, None, 0, *size)[0] for _ in range(columns - 1)]
        tables, repeats = [counts, *others], 3 if sources < 10**5 else 1
        scores, ours = timed(score_sources, list(map(Column, tables)), repeats=repeats)
        _, forest = timed(isolation_forest, tables, repeats=repeats)
        print(
            f"| {sources:,} | {median} | {columns} | {cells} | {ours:.3f} "
            f"| {ours / forest:.2f} | {scores.flagged[bad].mean():.2f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
