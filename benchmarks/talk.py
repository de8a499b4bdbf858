"""The talk's experiments, as tables and as plots in docs/img: python -m benchmarks.talk"""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.ticker import FormatStrFormatter, LogLocator, NullLocator
from scipy import stats

from sourcesieve.estimators import (
    estimate_density,
    estimate_distribution,
    filter_batches,
    fit_interval_classifier,
)

IMAGES = Path(__file__).parents[1] / "docs" / "img"
STYLES = {
    "naive": {"color": "#d55e00", "marker": "s"},
    "filter alone": {"color": "#56b4e9", "marker": "^"},
    "sourcesieve": {"color": "#0b4f9c", "marker": "o"},
    "oracle": {"color": "#444444", "linestyle": "--"},
}
REPEATS = 5

BASE = {"categories": 32, "records": 500, "bad fraction": 0.3, "sources": 1000}
SWEEPS = {
    "categories": [2, 8, 32, 128],
    "records": [20, 100, 500, 2500],
    "bad fraction": [0.05, 0.1, 0.2, 0.3, 0.4, 0.49],
    "sources": [100, 300, 1000, 3000, 10_000],
}
SEPARATIONS = [0.5, 1, 1.5, 2, 3, 5]  # of the ring, in standard deviations of one batch
FAR = 0.45  # and one ring at this total-variation distance

GOOD, BAD, RECORDS = 62, 41, 500
MIXTURES = {
    "Gaussian": ([stats.norm(-2), stats.norm(1)], stats.norm(), (-6, 5)),
    "Beta": ([stats.beta(17, 4), stats.beta(3, 10)], stats.beta(2, 2), (0, 1)),
}
MIXING = [0.7, 0.3]
LABEL_NOISE = 0.3


def discrete_errors(rng, categories, records, bad_fraction, sources, distance):
    """Each method's total-variation error under one ring at that distance."""
    p = rng.dirichlet(np.full(categories, 2.0))
    half = rng.permutation(categories) % 2 == 0
    gains = half if p[half].sum() < 0.5 else ~half
    forged = p + min(distance, FAR) * p * np.where(gains, 1 / p[gains].sum(), -1 / p[~gains].sum())
    bad = round(bad_fraction * sources)
    good = rng.multinomial(records, p, sources - bad)
    counts = np.vstack([good, rng.multinomial(records, forged, bad)])
    estimates = [
        counts.mean(axis=0) / records,
        filter_batches(counts, max_bad_fraction=bad_fraction).distribution,
        estimate_distribution(counts, max_bad_fraction=bad_fraction).distribution,
        good.mean(axis=0) / records,
    ]
    return np.abs(np.array(estimates) - p).sum(axis=1) / 2


def worst_errors(rng, setting):
    distances = [*(np.array(SEPARATIONS) / 2 / np.sqrt(setting["records"])), FAR]
    errors = np.array(
        [[discrete_errors(rng, *setting.values(), d) for _ in range(REPEATS)] for d in distances]
    ).mean(axis=1)
    return [*errors[:, :-1].max(axis=0), errors[:, -1].mean()]  # no attack touches the oracle


def discrete(rng):
    figure, axes = plt.subplots(1, 4, figsize=(11, 2.9), sharey=True, layout="constrained")
    for axis, (name, values) in zip(axes, SWEEPS.items(), strict=True):
        errors = np.array([worst_errors(rng, BASE | {name: value}) for value in values])
        axis.set(xscale="linear" if name == "bad fraction" else "log", yscale="log")
        show(axis, name, values, dict(zip(STYLES, errors.T, strict=True)))
    axes[0].set_ylabel("total-variation error")
    axes[0].yaxis.set_major_locator(LogLocator(subs=(1, 3)))
    axes[0].yaxis.set_major_formatter(FormatStrFormatter("%g"))
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=4)
    return figure


def densities(rng):
    figure, axes = plt.subplots(1, 2, figsize=(9, 2.9), layout="constrained")
    for axis, (name, (parts, adversary, span)) in zip(axes, MIXTURES.items(), strict=True):
        x = np.linspace(*span, 2001)
        truth = np.dot(MIXING, [part.pdf(x) for part in parts])
        errors = []
        for _ in range(REPEATS):
            draws = [part.rvs((GOOD, RECORDS), random_state=rng) for part in parts]
            good = np.where(rng.random((GOOD, RECORDS)) < MIXING[0], *draws)
            batches = np.vstack([good, adversary.rvs((BAD, RECORDS), random_state=rng)])
            fits = {
                "naive": estimate_density(batches, max_bad_fraction=0).pdf(x),
                "sourcesieve": estimate_density(batches, max_bad_fraction=0.4).pdf(x),
                "oracle": estimate_density(good, max_bad_fraction=0).pdf(x),
            }
            errors.append([np.trapezoid(np.abs(pdf - truth), x) for pdf in fits.values()])
        print(f"\n{name} mixture, L1 error")
        axis.fill_between(x, truth, color="#dddddd", label="truth")
        for (method, pdf), error in zip(fits.items(), np.mean(errors, axis=0), strict=True):
            print(f"{method:>14} {error:.4f}")
            axis.plot(x, pdf, label=method, **STYLES[method] | {"marker": None})
        axis.set(xlabel=f"{name} mixture", ylabel="density")
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=4)
    return figure


def rule(x):
    return (np.abs(x - 0.2) < 0.1) | (np.abs(x - 0.7) < 0.15)


def excess_losses(rng, bad_fraction, flipped):
    """Bad sources turn that share of the 0 labels between 0.3 and 0.45 into 1."""
    x = rng.random((GOOD + BAD, RECORDS))
    y = rule(x) ^ (rng.random(x.shape) < LABEL_NOISE)
    bad = int(bad_fraction * len(x))
    y[:bad] |= ((np.abs(x - 0.375) < 0.075) & (rng.random(x.shape) < flipped))[:bad]
    fits = [
        fit_interval_classifier(x[rows], y[rows], intervals=2, max_bad_fraction=allowed)
        for rows, allowed in [(np.s_[:], 0), (np.s_[:], bad_fraction), (np.s_[bad:], 0)]
    ]
    grid = np.linspace(0, 1, 20_001)
    return [(1 - 2 * LABEL_NOISE) * np.mean(fit.predict(grid) != rule(grid)) for fit in fits]


def classifier(rng):
    fractions = SWEEPS["bad fraction"]
    losses = [
        [[excess_losses(rng, fraction, flipped) for _ in range(REPEATS)] for flipped in (0.6, 1)]
        for fraction in fractions
    ]
    worst = np.mean(losses, axis=2).max(axis=1)
    figure, axis = plt.subplots(figsize=(4.5, 2.9), layout="constrained")
    axis.set(yscale="log", ylabel="excess loss")
    lines = dict(zip(["naive", "sourcesieve", "oracle"], worst.T, strict=True))
    show(axis, "label-flipping sources", fractions, lines)
    axis.legend()
    return figure


def show(axis, name, values, lines):
    """Plot the lines, and print them as a table."""
    print(f"\n{name:>22}", *(f"{value:8g}" for value in values))
    for method, errors in lines.items():
        print(f"{method:>22}", *(f"{error:8.4f}" for error in errors))
        axis.plot(values, errors, label=method, markersize=4, **STYLES[method])
    axis.set_xlabel(name)
    axis.set_xticks(values, [f"{value:g}".removeprefix("0") for value in values])
    axis.xaxis.set_minor_locator(NullLocator())


def main():
    plt.rcParams |= {"axes.spines.top": False, "axes.spines.right": False, "legend.frameon": False}
    IMAGES.mkdir(exist_ok=True)
    for experiment in discrete, densities, classifier:
        figure = experiment(np.random.default_rng(0))
        figure.savefig(IMAGES / f"talk-{experiment.__name__}.png", dpi=90)


if __name__ == "__main__":
    main()
