"""Read a table into numbers and write it back with labels, beside pandas.

python -m benchmarks.tables [ROWS]
"""

import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import polars as pl

from kentroid.tables import open_table, write_labels

COLUMNS = 20


def with_kentroid(path: Path, out: Path, labels: np.ndarray) -> tuple[float, float]:
    began = time.perf_counter()
    with open_table(path) as table:
        for column in table.columns:
            column.numbers()
        read = time.perf_counter()
        write_labels(out, table, {"cluster": labels})
    return read - began, time.perf_counter() - read


def with_pandas(path: Path, out: Path, labels: np.ndarray) -> tuple[float, float]:
    began = time.perf_counter()
    frame = pd.read_csv(path) if path.suffix == ".csv" else pd.read_parquet(path)
    read = time.perf_counter()
    frame.assign(cluster=labels).to_csv(out, index=False)
    return read - began, time.perf_counter() - read


def main(rows: int) -> None:
    rng = np.random.default_rng(0)
    frame, labels = pl.DataFrame(rng.normal(0, 30, (rows, COLUMNS)).round(3)), rng.integers(8, size=rows)
    print("| Input | Tool | Read, s | Write CSV, s |\n| --- | --- | --- | --- |")
    with TemporaryDirectory() as name:
        for suffix in ("csv", "parquet"):
            path, out = Path(name, f"table.{suffix}"), Path(name, "labels.csv")
            for tool, run in {"kentroid": with_kentroid, "pandas": with_pandas}.items():
                for size in (100, rows):  # The first run loads the code.
                    getattr(frame[:size], f"write_{suffix}")(path)
                    read, written = run(path, out, labels[:size])
                print(f"| {suffix} | {tool} | {read:.2f} | {written:.2f} |", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000)
