"""Random starts against k-means++, on small sets whose right answer is plain to see."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from kentroid import plot
from kentroid.estimators.kmeans import KMeans
from kentroid.estimators.seeding import kmeans_plusplus

RUNS, ROWS_PER_GROUP = 100, 100
#: A run has found the groups if its SSE is within this factor of Lloyd's from their true means.
CLOSE_ENOUGH = 1.01
#: The means and standard deviations of the Gaussians in each set.
SETS = {
    "Three at 5, 15 and 25": ([(5, 5), (15, 15), (25, 25)], [1.5] * 3),
    "Corners of a square": ([(0, 0), (0, 10), (10, 0), (10, 10)], [0.8] * 4),
    "Two tight, two loose": ([(0, 0), (5, 1), (4, 15), (17, 8)], [0.4, 0.4, 1.6, 1.6]),
}
#: One start each. The first two are not refined, so that only the seeding differs.
STARTS: dict[str, dict] = {
    "random": {"init": "random", "n_init": 1},
    "k-means++": {"refine": False},
    "default": {},
}


@dataclass(frozen=True)
class StartComparison:
    name: str
    X: np.ndarray
    #: For each way to start, how many runs found the groups, and the run at the 90th percentile of SSE.
    found: dict[str, int]
    unlucky: dict[str, KMeans]


def gaussians(name: str) -> np.ndarray:
    means, deviations = (np.repeat(values, ROWS_PER_GROUP, axis=0) for values in SETS[name])
    return means + deviations[:, None] * np.random.default_rng(0).normal(size=means.shape)


def compare_starts(name: str) -> StartComparison:
    X, means = gaussians(name), np.array(SETS[name][0], float)
    best = KMeans(len(means), init=means).fit(X).inertia_
    found, unlucky = {}, {}
    for start, options in STARTS.items():
        fits = [KMeans(len(means), random_state=seed, **options).fit(X) for seed in range(RUNS)]
        found[start] = sum(fit.inertia_ <= CLOSE_ENOUGH * best for fit in fits)
        unlucky[start] = sorted(fits, key=lambda fit: fit.inertia_)[-1 - RUNS // 10]
    return StartComparison(name, X, found, unlucky)


def draw_comparisons(comparisons: Sequence[StartComparison]) -> Figure:
    figure = Figure((10, 6.6), layout="constrained")
    for comparison, column in zip(comparisons, figure.subplots(2, len(comparisons)).T, strict=True):
        for start, ax in zip(("random", "k-means++"), column, strict=True):
            plot.clusters(comparison.X, comparison.unlucky[start], ax=ax).set(xlabel="", ylabel="")
            title = f"{comparison.name}\n{start}: {comparison.found[start]} of {RUNS} runs right"
            ax.set_title(title, loc="left", fontsize="medium")
            if ax is not figure.axes[0]:
                ax.get_legend().remove()
    figure.supxlabel("Each panel shows an unlucky run: only one in ten ends worse.", fontsize="medium")
    return figure


def write_animation(path: Path) -> None:
    """Plain k-means++ and Lloyd, on groups that touch so that the centres have some way to go."""
    rng = np.random.default_rng(0)
    means = np.array([(0, 0), (5, 4), (1, 8), (11, 1), (11, 8)])
    X = np.repeat(means, ROWS_PER_GROUP, axis=0) + rng.normal(0, 1.2, (len(means) * ROWS_PER_GROUP, 2))
    steps = [kmeans_plusplus(X, len(means), n_local_trials=1, random_state=0)[0]]
    KMeans(len(means), init=steps[0], callback=lambda progress: steps.append(progress.centers)).fit(X)
    plot.animate(X, steps, path)
