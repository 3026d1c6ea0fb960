"""The chart of speed-ups."""

import matplotlib.pyplot as plt
import numpy as np

TITLES = {"lloyd": "20 Lloyd steps", "seed": "k-means++ seeding", "fit": "Default fit", "predict": "predict"}


def draw(speed_ups, path):
    """`speed_ups` maps each task to each workload's ratio against the fastest peer."""
    tasks = [task for task in TITLES if speed_ups.get(task)]
    figure, axes = plt.subplots(
        1, len(tasks), figsize=(2.6 * len(tasks) + 1, 3.4), sharey=True, squeeze=False, layout="constrained"
    )
    highest = max(max(speed_ups[task].values()) for task in tasks)
    for ax, task in zip(axes[0], tasks, strict=True):
        ratios = np.array(list(speed_ups[task].values()))
        bars = ax.barh(list(speed_ups[task]), ratios - 1, left=1, color="#0072B2")
        ax.bar_label(bars, [f"{ratio:.1f}x" for ratio in ratios], padding=3, fontsize=9)
        ax.axvline(1, color="black", linewidth=0.8)
        ax.set(xscale="log", xlim=(min(0.9, ratios.min() / 2.5), 3 * highest), title=TITLES[task])
        ax.set_xticks([1, 2, 5, 10, 30], ["1", "2", "5", "10", "30"])
        ax.tick_params(axis="x", which="minor", length=0)
        ax.spines[["top", "right"]].set_visible(False)
    axes[0, 0].invert_yaxis()
    figure.supxlabel("kentroid's speed, as a multiple of the fastest peer's", fontsize=10)
    figure.savefig(path, dpi=110)
