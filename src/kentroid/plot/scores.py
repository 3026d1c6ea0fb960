"""Plots of what was measured: convergence, silhouettes, the scores of each k, and seedings compared."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from kentroid.engine.validation import on_host
from kentroid.plot.canvas import FAINT, label_axes, prepare_axes, words
from kentroid.plot.colors import INK, color

CHOSEN = "#d55e00"
#: Each score of `choose_k` that has a curve, and its label's key.
CURVES = {
    "sse": "sse",
    "elbow": "elbow",
    "seeding": "seeding_rate",
    "silhouette": "silhouette",
    "calinski_harabasz": "calinski_harabasz",
    "davies_bouldin": "davies_bouldin",
    "bic": "bic",
    "gap": "gap",
}
MEASURES = ("sse", "iterations", "silhouette", "seconds")
#: A cluster's sorted silhouettes are drawn from this many quantiles.
OUTLINE_POINTS = 200
MOST_TICKS = 30


def convergence(model: Any, *, label: str | None = None, lang: str = "en", ax: Axes | None = None) -> Axes:
    """The cost after each step of a fitted model or its `history_`. To compare fits, give each a `label`."""
    t, history = words(lang), getattr(model, "history_", model)
    if not isinstance(history, list | tuple) or not history:
        raise ValueError("Give a fitted model or its history_.")
    ax = prepare_axes(ax, (6.4, 4))
    steps, costs = np.arange(1, len(history) + 1), np.array([step.sse for step in history])
    refined = np.array([step.phase != history[0].phase for step in history])
    own = color(len(ax.lines))
    ax.plot(steps, costs, color=own, marker="o", markersize=4, markevery=~refined, label=label)
    if refined.any():
        # One entry in the legend serves all fits.
        name = "" if ax.collections else t("refinement")
        ax.scatter(
            steps[refined], costs[refined], 22, "white", marker="D", edgecolors=own, zorder=3, label=name
        )
    if label is not None or refined.any():
        for text in ax.legend(frameon=False).get_texts():
            text.set_parse_math(False)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.grid(axis="y", color=FAINT)
    return label_axes(ax, t("convergence"), t("step"), t("cost"))


def silhouettes(values: Any, labels: Any = None, *, lang: str = "en", ax: Axes | None = None) -> Axes:
    """Each cluster's silhouettes, sorted, with their overall mean dashed.

    Give the result of `silhouette_samples` and the labels, or just that of `silhouette_estimate`.
    """
    t, mean = words(lang), getattr(values, "value", None)
    if mean is not None:
        values, labels = values.samples, values.labels
    values, labels = np.asarray(values, float), np.asarray(on_host(labels))
    if values.ndim != 1 or values.shape != labels.shape or not len(values):
        raise ValueError(
            "Give one silhouette and one label for each row, as from silhouette_samples(X, labels)."
        )
    ax, order = prepare_axes(ax), np.argsort(labels, kind="stable")
    names, firsts = np.unique(labels[order], return_index=True)
    gap, middles = 0.15 * len(values) / len(names), []
    for place, (name, own) in enumerate(zip(names, np.split(values[order], firsts[1:]), strict=True)):
        shares = np.linspace(0, 1, min(len(own) + 1, OUTLINE_POINTS))
        top = firsts[place] + place * gap
        outline = np.sort(own)[::-1][np.minimum(shares * len(own), len(own) - 1).astype(int)]
        fill = color(name if labels.dtype.kind in "iu" else place)
        ax.fill_betweenx(top + shares * len(own), outline, step="post", color=fill, linewidth=0)
        middles.append(top + len(own) / 2)
    mean = values.mean() if mean is None else mean
    ax.axvline(mean, color=INK, linestyle="--", linewidth=1)
    every = math.ceil(len(names) / MOST_TICKS)
    ax.set_yticks(middles[::every], map(str, names[::every]), parse_math=False)
    ax.set(xlim=(min(values.min(), 0) - 0.02, 1), ylim=(len(values) + len(names) * gap, -gap))
    return label_axes(ax, t("silhouettes", mean=mean), t("silhouette"), t("cluster"))


def k_curves(choice: Any, *, score: str | None = None, lang: str = "en", ax: Axes | None = None) -> Axes:
    """Every score of a `choose_k` result against k, each in its own lane; or one `score` with its scale."""
    t, ks = words(lang), np.asarray(choice.ks)
    known = [name for name in CURVES if name in choice.scores and np.isfinite(choice.scores[name]).any()]
    if score is not None and score not in known:
        raise ValueError(f"score must be one of {', '.join(known)}, not {score!r}.")
    ax = prepare_axes(ax, (7.2, 4.8 if score else 1.2 + 0.65 * len(known)))
    for lane, name in enumerate([score] if score else known):
        values = np.where(np.isfinite(choice.scores[name]), choice.scores[name], np.nan)
        if not score:
            low, high = np.nanmin(values), np.nanmax(values)
            values = 0.76 * (values - (low + high) / 2) / (high - low or 1) - lane
            ax.axhline(-lane - 0.5, color=FAINT, linewidth=0.8)
        ax.plot(ks, values, color=color(0), marker=".", markersize=4, label=name)
        picked = ks == choice.picks.get(name)
        ax.scatter(ks[picked], values[picked], 42, INK, zorder=3)
    if not score:
        ax.set_yticks(-np.arange(len(known)), [t(CURVES[name]) for name in known])
        ax.set_ylim(0.5 - len(known), 0.5)
        ax.tick_params(axis="y", length=0)
    ax.axvline(choice.k, color=CHOSEN, linewidth=7, alpha=0.3, zorder=0)
    ax.xaxis.set_major_locator(MaxNLocator(20, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
    title = t("k_title", k=choice.k) + t(f"evidence_{choice.evidence}")
    return label_axes(ax, title, t("k_axis"), t(CURVES[score]) if score else "")


def comparison(result: Any, *, lang: str = "en", ax: Axes | None = None) -> Axes:
    """The SSE, iterations, silhouette and time of every run in a `compare_inits` result."""
    t, count = words(lang), len(result.runs)
    ax = prepare_axes(ax, (11, 1.3 + 0.5 * count))
    width = 1 / len(MEASURES)
    for place, measure in enumerate(MEASURES):
        values = np.array([runs[measure] for runs in result.runs.values()])
        if measure == "seconds":
            values = values * 1000  # milliseconds
        panel = prepare_axes(ax.inset_axes(((place + 0.06) * width, 0, 0.88 * width, 1)))
        # Equal runs would hide each other on one line.
        spread = np.linspace(-0.22, 0.22, values.shape[1] + 2)[1:-1]
        for lane, runs in enumerate(values):
            panel.axhline(lane, color=FAINT, linewidth=0.8, zorder=0)
            panel.scatter(runs, lane + spread, 20, color(lane), alpha=0.75, linewidths=0)
        panel.scatter(values.mean(axis=1), range(count), 260, INK, marker="|")
        panel.set(yticks=[], ylim=(count - 0.5, -0.5))
        panel.spines["left"].set_visible(False)
        panel.xaxis.set_major_locator(MaxNLocator(3, integer=measure == "iterations"))
        panel.ticklabel_format(axis="x", useOffset=False)
        panel.set_xlabel(t(measure))
    ax.set_yticks(range(count), list(result.runs))
    ax.set(xticks=[], ylim=(count - 0.5, -0.5), frame_on=False)
    ax.tick_params(length=0)
    return label_axes(ax, t("comparison", k=result.k, count=values.shape[1]))
