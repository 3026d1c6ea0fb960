"""How good and how fast `kentroid fit` is on tables, beside pandas + StandardScaler + scikit-learn.

python -m benchmarks.segments quality [FAMILY ...]
python -m benchmarks.segments speed [ROWS ...]
"""

import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks.messy_tables import FAMILIES

SIZES, SEEDS = (300, 3000), range(4)
USUAL_SCRIPT = """
import sys, pandas as pd
from sklearn.cluster import KMeans
from sklearn.preprocessing import StandardScaler
table = pd.read_csv(sys.argv[1])
numbers = table.drop(columns="id").select_dtypes("number")
table["cluster"] = KMeans(6, random_state=0).fit_predict(StandardScaler().fit_transform(numbers.fillna(0)))
(table if sys.argv[3] == "rows" else table["cluster"]).to_csv(sys.argv[2], index=False)
"""


def usual_labels(frame: pd.DataFrame, k: int) -> np.ndarray:
    """One-hot categories, gaps filled with the mean, and every column standardised."""
    from sklearn.cluster import KMeans

    few = [
        name for name in frame.select_dtypes(exclude=["number", "datetime"]) if frame[name].nunique() <= 20
    ]
    numbers = pd.get_dummies(frame[[*frame.select_dtypes("number"), *few]], dtype=float)
    return KMeans(k, n_init=10, random_state=0).fit_predict(
        ((numbers - numbers.mean()) / numbers.std()).fillna(0)
    )


def quality(names: list[str]) -> None:
    from sklearn.metrics import adjusted_rand_score

    from kentroid import Segmenter

    print(
        "| Family | Right k | ARI, k chosen | ARI, told k | The usual recipe, told k |\n" + "| --- " * 5 + "|"
    )
    for family in (family for family in FAMILIES if not names or family.__name__ in names):
        results = []
        for rows, seed in ((rows, seed) for rows in SIZES for seed in SEEDS):
            frame, truth = family(np.random.default_rng([seed, rows]), rows)
            k, chosen, real = truth.max() + 1, Segmenter().fit(frame), truth >= 0
            found = chosen.labels_, Segmenter(k).fit(frame).labels_, usual_labels(frame, k)
            results.append(
                [chosen.n_clusters_ == k, *(adjusted_rand_score(truth[real], f[real]) for f in found)]
            )
        right, *scores = np.mean(results, axis=0)
        cells = [f"{right * len(results):.0f} of {len(results)}", *(f"{score:.2f}" for score in scores)]
        print(f"| {family.__name__.replace('_', ' ')} | {' | '.join(cells)} |", flush=True)


def customer_frame(rows: int) -> pd.DataFrame:
    """20 columns: an id, 17 numbers of which 6 are skewed and 2 have blanks, and 2 categories."""
    rng = np.random.default_rng(0)
    X = rng.uniform(0, 6, (6, 17))[rng.integers(6, size=rows)] + rng.normal(size=(rows, 17))
    X[:, :6] = np.exp(3 + X[:, :6] / 2)
    X[:, 6:8][rng.random((rows, 2)) < 0.02] = np.nan
    frame = pd.DataFrame(X.round(2)).add_prefix("x")
    frame.insert(0, "id", np.arange(rows))
    extras = {
        "region": rng.choice(["north", "south", "east", "west"], rows),
        "plan": rng.choice(["a", "b"], rows),
    }
    return frame.assign(**extras)


def measure(*arguments: object) -> tuple[float, float]:
    """A fresh Python's wall time in seconds, and its peak resident size in GB."""
    began = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{arguments} failed.")
    return time.perf_counter() - began, usage.ru_maxrss / 2**20


def speed(sizes: list[str]) -> None:
    """The best of three runs, taken in turns. What takes over 8 s is run once."""
    with TemporaryDirectory() as name:
        data, out = Path(name, "data.csv"), Path(name, "out")
        predict = "predict", out / "model.npz", data, "--out", out / "next.csv", "--force"
        jobs = {
            "kentroid fit": ("-m", "kentroid", "fit", data, "--out", out, "--force"),
            "kentroid predict": ("-m", "kentroid", *predict),
            "usual script, rows and labels": ("-c", USUAL_SCRIPT, data, out / "rows.csv", "rows"),
            "usual script, labels only": ("-c", USUAL_SCRIPT, data, out / "usual.csv", "labels"),
        }
        for rows in map(int, sizes or ["200", "1000000"]):
            # In a process of its own, because a child's peak size starts from its parent's.
            make = f"customer_frame({rows}).to_csv({str(data)!r}, index=False)"
            measure("-c", f"from benchmarks.segments import customer_frame; {make}")
            best = {what: measure(*arguments) for what, arguments in jobs.items()}
            for what in 2 * [what for what in jobs if best[what][0] < 8 or "kentroid" in what]:
                best[what] = min(best[what], measure(*jobs[what]))
            for what, (seconds, peak) in best.items():
                print(f"{rows:>9,} rows  {what:30} {seconds:.1f} s, {peak:.2f} GB", flush=True)


if __name__ == "__main__":
    parts = {"quality": quality, "speed": speed}
    if len(sys.argv) < 2 or sys.argv[1] not in parts:
        sys.exit(__doc__)
    parts[sys.argv[1]](sys.argv[2:])
