"""Whether --memory holds on awkward files, for docs/large-data.md: python -m benchmarks.memory [CASE ...]"""

import argparse
import os
import re
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.timing import isolated, table

GROUPS = 5


def numbers(rows, columns):
    rng = np.random.default_rng(0)
    values = rng.standard_normal((rows, columns))
    for group in range(GROUPS):
        values[group::GROUPS] += rng.standard_normal(columns)
    return values


def cells(kind, rows, columns):
    """A table's columns, by their names."""
    values = numbers(rows, columns).T
    if kind == "categories":
        values = np.char.add("level ", (values * 3).astype(int).clip(-10, 10).astype(str))
    named = {f"x{at}": each if kind != "rounded" else each.round(3) for at, each in enumerate(values)}
    if kind == "notes":
        named["note"] = [f"note {row} " * 2000 for row in range(rows)]
    return named


def write(path):
    """A file's name says what it holds: kind-rows-columns.format."""
    import pandas as pd
    import pyarrow as pa
    from pyarrow import csv, parquet

    kind, rows, columns = path.stem.split("-")
    shape = int(rows), int(columns)
    if path.suffix in (".npy", ".npz"):
        (np.save if path.suffix == ".npy" else np.savez)(path, numbers(*shape))
    elif path.suffix in (".csv", ".parquet"):
        (csv.write_csv if path.suffix == ".csv" else parquet.write_table)(pa.table(cells(kind, *shape)), path)
    elif path.suffix == ".xlsx":
        pd.DataFrame(cells(kind, *shape)).to_excel(path, index=False)
    else:
        pd.DataFrame(cells(kind, *shape)).to_json(path, orient="records", lines=path.suffix == ".jsonl")


#: The file, the limit, and the flags of its fit.
CASES = {
    "small": ("rounded-1000-5.csv", "200MB", ""),
    "long": ("rounded-2000000-10.csv", "600MB", ""),
    "parquet": ("numbers-1000000-100.parquet", "600MB", ""),
    "widest": ("rounded-200-40000.csv", "600MB", ""),
    "wide": ("rounded-2000-8000.csv", "1GB", ""),
    "categories": ("categories-20000-200.csv", "600MB", ""),
    "notes": ("notes-20000-5.csv", "600MB", ""),
    "parquet-notes": ("notes-20000-5.parquet", "600MB", ""),
    "json-lines": ("rounded-200000-30.jsonl", "600MB", ""),
    "json": ("rounded-200000-30.json", "600MB", ""),
    "workbook": ("rounded-100000-20.xlsx", "600MB", ""),
    "wide-array": ("numbers-3000-20000.npy", "600MB", ""),
    "archive": ("numbers-500000-100.npz", "600MB", ""),
    "many-clusters": ("numbers-200000-100.npy", "600MB", "-k 2000"),
}


def run(arguments, variables):
    """The peak resident size in bytes, and the error if there was one."""
    command, environment = [sys.executable, "-m", "kentroid", *map(str, arguments)], os.environ | variables
    with subprocess.Popen(
        command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    ) as process:
        messages = process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
    return usage.ru_maxrss * 1024, messages if status else ""


def outcome(arguments, limit, variables):
    """A command that is refused is run again with the amount that it names."""
    peak, error = run([*arguments, "--memory", limit], variables)
    if not error:
        return f"{peak / 1e6:,.0f}"
    named = re.search(r"--memory (\d+MB)", error)
    assert named, error
    return f"refused at {peak / 1e6:,.0f}; with {named[1]}: {outcome(arguments, named[1], variables)}"


def measure(name, options, work):
    file, limit, flags = CASES[name]
    if not (path := (options.folder or work) / file).exists():
        isolated(write, path)  # a child's peak starts at its parent's
    variables = {"NUMBA_CACHE_DIR": str(work / name)} if options.cold else {}
    shared = ["--force", "--threads", options.threads] if options.threads else ["--force"]
    commands = (
        ["fit", path, *flags.split(), "--out", work / f"{name}-out"],
        ["predict", work / f"{name}-out/model.npz", path, "--out", work / "labels.csv"],
    )
    return [f"`{file}` {flags}", limit, *(outcome(each + shared, limit, variables) for each in commands)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=CASES, help=", ".join(CASES))
    parser.add_argument("--folder", type=Path, help="where the files are made if missing, and then kept")
    parser.add_argument("--cold", action="store_true", help="compile the kernels afresh for each file")
    parser.add_argument("--threads", type=int)
    options = parser.parse_args()
    with TemporaryDirectory() as work:
        rows = (measure(name, options, Path(work)) for name in options.cases)
        table(["File", "`--memory`", "Peak of `fit`, MB", "Peak of `predict`, MB"], rows)


if __name__ == "__main__":
    main()
