"""Compare the ways to seed, on the user's own rows."""

import time
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from rich.cells import cell_len

from kentroid.backends.inputs import as_matrix
from kentroid.engine import validation
from kentroid.engine.fit import fit
from kentroid.engine.options import KMeansOptions
from kentroid.engine.validation import Seed, require_count
from kentroid.kernels.arrays import Array
from kentroid.selection.inputs import require_runs
from kentroid.selection.silhouette import silhouette_score
from kentroid.support.padding import flush_right
from kentroid.support.wording import Wording

#: For each name: `KMeans`'s init, n_local_trials and refine.
INITS = {
    "random": ("random", None, False),
    "plain k-means++": ("k-means++", 1, False),
    "greedy k-means++": ("k-means++", None, False),
    "k-means||": ("k-means||", None, False),
    "density": ("density", None, False),
    "refined (default)": ("k-means++", None, True),
}
MEASURES = ("sse", "iterations", "silhouette", "seconds")
#: Silhouettes are taken within this many rows, the same for every run.
SILHOUETTE_ROWS = 4000


def _spelled(mean: float, spread: float, measure: str) -> str:
    digits = {"iterations": 1, "silhouette": 3, "seconds": 4}.get(measure)
    forms = (f".{digits}f",) * 2 if digits else (".5g", ".2g" if spread < 100 or mean >= 1e5 else ".0f")
    if np.isnan(mean):
        return "-"
    # Equal sums that were added in different orders have no spread.
    return f"{mean:{forms[0]}}" + (
        "" if np.isnan(spread) else f" ± {spread * (spread > 1e-12 * mean):{forms[1]}}"
    )


@dataclass(frozen=True, eq=False)
class InitComparison:
    """What `compare_inits` returns."""

    k: int
    #: For each seeding and each of "sse", "iterations", "silhouette" and "seconds", a value for each run.
    runs: dict[str, dict[str, Array]] = field(repr=False)
    #: Fewer than `rows` if the silhouettes are estimates.
    silhouette_rows: int
    rows: int

    @property
    def table(self) -> list[dict[str, Any]]:
        """A record for each seeding, with each measure's mean and standard deviation over the runs."""
        records: list[dict[str, Any]] = [{"init": name} for name in self.runs]
        for record, measures in zip(records, self.runs.values(), strict=True):
            for measure, values in measures.items():
                spread = values.std(ddof=1) if len(values) > 1 else np.nan
                record |= {measure: float(values.mean()), f"{measure}_std": float(spread)}
        return records

    def describe(self, lang: str = "en") -> str:
        """The table as text, in "en" or "zh"."""
        say = Wording(lang, Path(__file__).with_suffix(".toml"))
        cells = [["", *map(say, MEASURES)]]
        for record in self.table:
            cells.append(
                [record["init"], *(_spelled(record[name], record[f"{name}_std"], name) for name in MEASURES)]
            )
        first, *widths = (max(map(cell_len, column)) for column in zip(*cells, strict=True))
        lines = ["  ".join([name.ljust(first), *map(flush_right, line, widths)]) for name, *line in cells]
        lines.append(say("means", k=self.k))
        if self.silhouette_rows < self.rows:
            lines.append(say("estimated", used=self.silhouette_rows, rows=self.rows))
        return "\n".join(lines)

    def __str__(self) -> str:
        return self.describe()

    def plot(self, ax: Any = None, lang: str = "en") -> Any:
        """Draw every run's measures, and return the matplotlib axes."""
        from kentroid import plot

        return plot.comparison(self, lang=lang, ax=ax)


def compare_inits(
    X: Any,
    k: int,
    runs: int = 10,
    *,
    sample_weight: Any = None,
    metric: Any = "euclidean",
    trim: float = 0,
    max_iter: int = 300,
    tol: float = 1e-4,
    random_state: Seed = None,
    n_threads: int | None = None,
) -> InitComparison:
    """Fit k clusters `runs` times from each kind of start, without restarts, and measure each fit.

    Iterations are Lloyd's steps before any refinement; the time is the whole fit's. The silhouette ignores
    weights. The other parameters are those of `KMeans`.
    """
    require_count("k", k)
    require_runs(runs)
    X, rng = as_matrix(X), validation.as_generator(random_state)
    validation.require_enough_rows(X.shape[0], k)
    weights = validation.as_weights(sample_weight, X.shape[0])
    rows = np.sort(rng.choice(X.shape[0], min(X.shape[0], max(SILHOUETTE_ROWS, 10 * k)), replace=False))
    shared = KMeansOptions(
        n_init=1, max_iter=max_iter, tol=tol, metric=metric, trim=trim, random_state=rng, n_threads=n_threads
    )
    variants = {
        name: replace(shared, init=init, n_local_trials=trials, refine=effort)
        for name, (init, trials, effort) in INITS.items()
        if isinstance(metric, str) or not effort  # a custom metric is never refined
    }
    sample, results = X[rows], {name: np.empty((len(MEASURES), runs)) for name in variants}
    # The seedings take turns, so that a busy moment slows them alike. Run 0 is done twice: first to compile.
    for run in (0, *range(runs)):
        for name, options in variants.items():
            began = time.perf_counter()
            result = fit(X, int(k), weights, options)
            seconds, labels, silhouette = time.perf_counter() - began, result.labels[rows], np.nan
            if 1 < len(np.unique(labels)) < len(rows):
                silhouette = silhouette_score(sample, labels, metric=metric, n_threads=n_threads)
            results[name][:, run] = result.sse, result.lloyd_steps, silhouette, seconds
    measured = {name: dict(zip(MEASURES, values, strict=True)) for name, values in results.items()}
    return InitComparison(int(k), measured, len(rows), X.shape[0])
