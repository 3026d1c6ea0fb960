"""Plots of the rows themselves: their clusters, and their chances of becoming seeds."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, PowerNorm
from matplotlib.ticker import FuncFormatter

from kentroid.engine.matrix import Matrix
from kentroid.engine.metrics import geometry_of
from kentroid.engine.validation import on_host
from kentroid.kernels.jit.team import Team
from kentroid.plot.canvas import label_axes, prepare_axes, words
from kentroid.plot.colors import INK, PALETTE, color
from kentroid.plot.view import View
from kentroid.support.wording import Wording

#: Clusters that share a colour differ in shape.
MARKERS = "o^sDv"
MOST_NUMBERED = 20
MOST_STEPS, STEPS_ACROSS = 6, 3
PROBABILITY_COLORS = LinearSegmentedColormap.from_list(
    "chances", ["#dfe5ec", "#56b4e9", "#0072b2", "#1b1464"]
)


def clusters(
    X: Any,
    model: Any = None,
    *,
    labels: Any = None,
    centers: Any = None,
    initial_centers: Any = None,
    names: Sequence[str] | None = None,
    lang: str = "en",
    ax: Axes | None = None,
) -> Axes:
    """The rows by cluster, with a line from where each centre started to where it ended.

    Give a fitted `model`, or `labels` and any centres. A negative label is drawn in grey. `names` are those
    of the columns, by default a data frame's own.
    """
    t = words(lang)
    if hasattr(model, "kmeans_"):
        # A Segmenter's centres lie among its prepared features, which a row with no usable value lacks.
        X, names, model = model.transform(X), model.get_feature_names_out(), model.kmeans_
        X = X[~np.isnan(X).any(axis=1)]
    if hasattr(model, "predict"):
        labels = model.predict(X) if labels is None else labels
        centers = model.cluster_centers_ if centers is None else centers
        if initial_centers is None:
            initial_centers = getattr(model, "initial_centers_", None)
    elif labels is None:
        if model is None:
            raise ValueError("Give a fitted model, or the labels of the rows.")
        labels = model
    labels = np.asarray(on_host(labels))
    if labels.dtype.kind not in "iu":
        raise ValueError(f"labels must be whole numbers, not {labels.dtype}.")
    view = View(X, names, labels)
    ends = None if centers is None else view.project(view.checked(centers, "centers"))
    starts = (
        None if initial_centers is None else view.project(view.checked(initial_centers, "initial_centers"))
    )
    if starts is not None and ends is not None and len(starts) != len(ends):
        raise ValueError(f"There are {len(starts)} initial centres, but {len(ends)} final ones.")

    ax, shown = prepare_axes(ax), labels[view.rows]
    draw_members(ax, view, shown)
    if starts is not None:
        size = _center_size(len(starts)) / 4
        _scatter(ax, starts, s=size, c="white", edgecolors=INK, marker="s", zorder=3, label=t("start"))
        if ends is not None:
            gaps = np.full_like(ends, np.nan)
            ax.plot(*np.stack([starts, ends, gaps], axis=1).reshape(-1, 2).T, color=INK, linewidth=0.8)
    if ends is not None:
        draw_centers(ax, ends, range(len(ends)), t("end"))
    if starts is not None and ends is not None:
        ax.legend(loc="best", fontsize="small", markerscale=0.7)
    count = len(ends) if ends is not None else len(np.unique(shown[shown >= 0]))
    return _framed(ax, view, t("clusters", count=count) + _sampling(view, t), t)


def seeding(
    X: Any,
    seeds: Any,
    *,
    step: int | None = None,
    names: Sequence[str] | None = None,
    lang: str = "en",
    ax: Axes | None = None,
) -> Axes:
    """The first six draws of k-means++, with each row shaded by its chance of being drawn.

    `seeds` are the centres in the order drawn, or their row numbers. `step` shows only that draw, counted
    from 1. The chances are those among all rows, also when only a sample is shown.
    """
    t, view = words(lang), View(X, names)
    if np.ndim(seeds) == 1 and np.asarray(seeds).dtype.kind in "iu":
        seeds = view.X[np.asarray(seeds)]
    seeds = view.checked(seeds, "seeds")
    if step is not None:
        if not 1 <= step <= len(seeds):
            raise ValueError(f"step must be from 1 to {len(seeds)}, the number of seeds, not {step}.")
        ax = prepare_axes(ax)
        _draw_step(ax, view, seeds[:step], t)
        return _framed(ax, view, t("draw", step=step) + _sampling(view, t), t)

    steps = min(len(seeds), MOST_STEPS)
    across = 2 if steps == 4 else min(steps, STEPS_ACROSS)
    down = math.ceil(steps / across)
    ax = prepare_axes(ax, (3.9 * across, 3 * down + 0.4))
    for index in range(steps):
        row, column = divmod(index, across)
        panel = ax.inset_axes((column / across, 1 - (row + 0.97) / down, 0.74 / across, 0.83 / down))
        _draw_step(panel, view, seeds[: index + 1], t)
        panel.set(xticks=[], yticks=[])
        label_axes(panel, t("draw", step=index + 1))
    ax.set_axis_off()
    return label_axes(ax, t("seeding") + _sampling(view, t))


def seeding_probabilities(view: View, seeds: np.ndarray) -> np.ndarray:
    """Each shown row's chance of being the next seed."""
    if not len(seeds):
        return np.full(len(view.rows), 1 / view.count)
    with Team(None) as team:
        costs = geometry_of("euclidean").nearest(Matrix(view.X, team), seeds)[1]
    return costs[view.rows] / (costs.sum() or 1)


def draw_probabilities(ax: Axes, view: View, probabilities: np.ndarray) -> Any:
    # The likeliest rows go on top. Equal chances get a middling shade.
    order, top = np.argsort(probabilities), max(probabilities.max(), 4 / view.count)
    shading = {"cmap": PROBABILITY_COLORS, "norm": PowerNorm(0.7, 0, top)}
    return _scatter(
        ax, view.points[order], s=view.dot_size, c=probabilities[order], **shading, lw=0, rasterized=True
    )


def draw_members(ax: Axes, view: View, labels: np.ndarray) -> None:
    shapes = labels.clip(0) // len(PALETTE) % len(MARKERS)
    for shape in np.unique(shapes):
        own = shapes == shape
        colors = [color(label) for label in labels[own].tolist()]
        style = {"marker": MARKERS[shape], "alpha": 0.7, "linewidths": 0, "rasterized": True}
        _scatter(ax, view.points[own], s=view.dot_size, c=colors, **style)


def draw_centers(
    ax: Axes, places: np.ndarray, numbers: Sequence[int], label: str = "", fill: str = INK
) -> None:
    _scatter(ax, places, s=_center_size(len(places)), c=fill, edgecolors="white", zorder=4, label=label)
    if len(places) <= MOST_NUMBERED:
        font: dict[str, Any] = {"c": "white", "size": 8, "weight": "bold", "va": "center_baseline"}
        # Each number hides any that lies under it.
        backing = {"boxstyle": "circle,pad=0.1", "facecolor": fill, "linewidth": 0}
        for number, point in zip(numbers, places, strict=True):
            ax.annotate(str(number), point, ha="center", bbox=backing, zorder=5, **font)


def draw_seeds(ax: Axes, view: View, seeds: np.ndarray) -> None:
    """Numbered in the order drawn, with the newest in colour."""
    places = view.project(seeds)
    draw_centers(ax, places[:-1], range(1, len(seeds)))
    draw_centers(ax, places[-1:], [len(seeds)], fill="#d55e00")


def _scatter(ax: Axes, points: np.ndarray, **style: Any) -> Any:
    return ax.scatter(points[:, 0], points[:, 1], **style)


def _center_size(count: int) -> float:
    return 190 if count <= MOST_NUMBERED else 24


def _draw_step(ax: Axes, view: View, seeds: np.ndarray, t: Wording) -> None:
    dots = draw_probabilities(ax, view, seeding_probabilities(view, seeds[:-1]))
    draw_seeds(ax, view, seeds)
    percent = FuncFormatter(lambda chance, _: f"{100 * chance:.2g}%")
    bar = ax.figure.colorbar(dots, ax.inset_axes((1.02, 0, 0.035, 1)), format=percent)
    bar.ax.tick_params(labelsize="x-small")
    bar.ax.locator_params(nbins=4)
    bar.ax.set_title(t("chance"), loc="left", fontsize="x-small")


def _sampling(view: View, t: Wording) -> str:
    return t("sample", shown=len(view.rows), rows=view.count) if len(view.rows) < view.count else ""


def _framed(ax: Axes, view: View, title: str, t: Wording) -> Axes:
    if view.width == 1:
        ax.set_yticks([])
    return label_axes(ax, title, *view.axis_names(t))
