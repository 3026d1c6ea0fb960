"""Seeding and Lloyd's steps as a GIF."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from kentroid.engine.matrix import Matrix
from kentroid.engine.metrics import geometry_of
from kentroid.kernels.jit.team import Team
from kentroid.plot.canvas import label_axes, words
from kentroid.plot.colors import INK
from kentroid.plot.rows import (
    draw_centers,
    draw_members,
    draw_probabilities,
    draw_seeds,
    seeding_probabilities,
)
from kentroid.plot.view import View
from kentroid.storage.atomic import replacing

#: The most frames of seeding, and of Lloyd.
MOST_FRAMES = 20
SEED_MS, STEP_MS, END_MS = 1100, 700, 2500


def animate(X: Any, steps: Sequence[Any], path: str | Path, *, lang: str = "en") -> None:
    """Write a GIF of a fit. `steps` holds the seeds in the order drawn, then the centres after each step."""
    t, view, path = words(lang), View(X, None), Path(path)
    if path.suffix.lower() != ".gif":
        raise ValueError(f"The name of the animation {path} must end in .gif.")
    centers = np.stack([view.checked(step, "steps") for step in steps])
    trails = np.stack([view.project(step) for step in centers])
    canvas = FigureCanvasAgg(Figure((5.6, 4.2), dpi=100))
    ax = canvas.figure.add_axes((0.02, 0.02, 0.96, 0.89))
    everything = np.vstack([view.points, *trails])
    frames = []

    def add_frame(title: str) -> None:
        # The same limits in every frame.
        ax.update_datalim(everything)
        label_axes(ax, title).set(xticks=[], yticks=[])
        canvas.draw()
        frames.append(Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB"))
        ax.clear()

    for drawn in _evenly_spaced(len(centers[0])):
        draw_probabilities(ax, view, seeding_probabilities(view, centers[0, :drawn]))
        draw_seeds(ax, view, centers[0, : drawn + 1])
        add_frame(t("draw", step=drawn + 1))
    durations = [SEED_MS] * len(frames)
    for step in _evenly_spaced(len(centers)):
        with Team(None) as team:
            labels, costs = geometry_of("euclidean").nearest(Matrix(view.X, team), centers[step])
        draw_members(ax, view, labels[view.rows])
        ax.plot(trails[: step + 1, :, 0], trails[: step + 1, :, 1], color=INK, linewidth=1)
        draw_centers(ax, trails[step], range(1, len(centers[0]) + 1))
        add_frame(t("lloyd_step", step=step, sse=costs.sum()))
        durations.append(END_MS if step == len(centers) - 1 else STEP_MS)
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as draft:
        frames[0].save(draft, save_all=True, append_images=frames[1:], duration=durations, loop=0)


def _evenly_spaced(count: int) -> list[int]:
    return np.linspace(0, count - 1, min(count, MOST_FRAMES)).round().astype(int).tolist()
