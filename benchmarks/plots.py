"""Time the plots at a million rows, from the call to the PNG file: `python -m benchmarks.plots`."""

import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from matplotlib.figure import Figure

from kentroid import KMeans, plot

ROWS, COLUMNS, K = 1_000_000, 16, 20


def main() -> None:
    rng = np.random.default_rng(0)
    X = 2 * rng.normal(size=(K, COLUMNS))[rng.integers(K, size=ROWS)] + rng.normal(size=(ROWS, COLUMNS))
    model = KMeans(K, random_state=0).fit(X)
    calls = [
        (plot.clusters, X, model),
        (plot.seeding, X, model.initial_centers_),
        (plot.silhouettes, rng.uniform(-0.2, 0.9, ROWS), model.labels_),
    ]
    with TemporaryDirectory() as folder:
        for draw, *arguments in calls:
            seconds = []
            for _ in range(3):
                began = time.perf_counter()
                plot.save(draw(*arguments, ax=Figure().subplots()), Path(folder, "plot.png"))
                seconds.append(time.perf_counter() - began)
            print(f"{draw.__name__:12} {np.median(seconds):5.2f} s")


if __name__ == "__main__":
    main()
