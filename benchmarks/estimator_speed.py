"""The fast path against cvxpy, and growth with sources: python -m benchmarks.estimator_speed"""

import resource
import time
from functools import partial

import numpy as np

from sourcesieve.estimators import estimate_distribution, filter_batches
from sourcesieve.estimators.batches import as_batches
from sourcesieve.estimators.excess import Excess
from sourcesieve.estimators.subsets import fast, semidefinite

BAD_FRACTION = 0.2
REPEATS = 3


def attacked(rng, sources, categories, records, rings):
    """Counts with rings at four standard deviations of one batch, and the truth."""
    p = rng.dirichlet(np.full(categories, 2.0))
    counts = rng.multinomial(records, p, sources)
    for ring in np.array_split(np.arange(int(BAD_FRACTION * sources)), rings):
        forged = p * np.exp(4 / np.sqrt(records) * rng.choice([-1, 1], categories))
        counts[ring] = rng.multinomial(records, forged / forged.sum(), len(ring))
    return counts, p


def timed(function, *arguments, repeats=1):
    """The result, and the least CPU seconds that it took."""
    seconds = []
    for _ in range(repeats):
        start = time.process_time()
        result = function(*arguments)
        seconds.append(time.process_time() - start)
    return result, min(seconds)


def search(counts, method):
    """The excess that one search finds, and its least time, with the matrix already built."""
    batches = as_batches(counts)
    fresh = [Excess(batches, batches.heads, None) for _ in range(REPEATS)]
    matrices = [excess.matrix for excess in fresh]
    runs = [timed(fast if method == "fast" else semidefinite, excess) for excess in fresh]
    subset = runs[0][0]
    return subset @ matrices[0] @ subset, min(seconds for _, seconds in runs)


def compare_methods(rng):
    cases = [attacked(rng, 500, 64, 1000, rings) for rings in (1, 1, 2, 2, 4, 4)]
    print("64 categories, 500 sources     fast      sdp  sdp/fast   fast       sdp")
    runs = [[search(counts, method) for counts, _ in cases] for method in ("fast", "sdp")]
    report("one search", runs, "excess found")
    for function in filter_batches, estimate_distribution:
        runs = []
        for method in "fast", "sdp":
            call = partial(function, max_bad_fraction=BAD_FRACTION, method=method)
            results = [(*timed(call, counts, repeats=REPEATS), p) for counts, p in cases]
            runs.append([(np.abs(e.distribution - p).sum() / 2, s) for e, s, p in results])
        report(function.__name__, runs, "error")


def report(name, runs, quality):
    (fast_quality, fast_seconds), (sdp_quality, sdp_seconds) = np.mean(runs, axis=1)
    print(
        f"{name:26} {fast_seconds * 1e3:5.1f} ms {sdp_seconds * 1e3:5.0f} ms "
        f"{sdp_seconds / fast_seconds:8.0f}   {fast_quality:.6f}  {sdp_quality:.6f}  {quality}"
    )


def scale(rng):
    print("\n50 categories, 100 records each")
    before = None
    for sources in 10_000, 100_000, 1_000_000:
        counts, p = attacked(rng, sources, 50, 100, rings=2)
        estimate, seconds = timed(estimate_distribution, counts, repeats=2)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        growth = f"; {seconds / before:.1f}x the time before" if before else ""
        error = np.abs(estimate.distribution - p).sum() / 2
        print(f"{sources:9,} sources: {seconds:.2f} s, {peak:.2f} GiB, error {error:.5f}{growth}")
        before = seconds


if __name__ == "__main__":
    compare_methods(np.random.default_rng(0))
    scale(np.random.default_rng(0))
