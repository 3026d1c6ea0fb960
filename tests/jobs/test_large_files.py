"""The commands on files that pass --memory: killed, short of disk, cut short or wrong deep inside."""

import os
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from commands import assert_refused, fit
from numpy.testing import assert_array_equal
from reference import blobs

from kentroid.__main__ import command
from kentroid.support.sizes import SIZES

X = blobs(20_000, 4, 5, spread=0.3).round(4)
#: The command, killed without warning once it has recorded two passes.
DOOMED = """
import glob, os, signal
from kentroid.__main__ import main
from kentroid.engine.trace import tracing
from kentroid.support.sizes import resized

def kill():
    if len(glob.glob("out/.kentroid-resume/checkpoint/*")) == 2:
        os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))

with resized(**{sizes}), tracing() as trace:
    trace.after_pass = kill
    main()
"""


@pytest.fixture
def small(tmp_path, monkeypatch, resize, no_room):
    """The flags under which these files are large."""
    monkeypatch.chdir(tmp_path)
    resize(block_rows=3000)
    return "--memory", no_room


def save(name, rows=X):
    frame = pd.DataFrame(rows, columns=list("abcd"))
    if name.endswith(".npy"):
        np.save(name, rows)
    elif name == "folder":
        os.mkdir(name)
        frame[:7000].to_parquet("folder/0.parquet", index=False)
        frame[7000:].to_parquet("folder/1.parquet", index=False)
    else:
        (frame.to_csv if name.endswith(".csv") else frame.to_parquet)(name, index=False)
    return name


def labels(path):
    return np.load(path) if path.suffix == ".npy" else pd.read_csv(path).cluster


def results():
    return {path.name: path.read_bytes() for path in Path("out").iterdir()}


@pytest.mark.parametrize("name", ["rows.npy", "rows.csv", "rows.parquet", "folder"])
def test_streamed_commands_find_the_clusters_and_show_progress(name, trace, small):
    fitted = fit(save(name), *small, "--verbose", k=5)
    assert fitted.exit_code == 0, fitted.stderr
    assert "SSE" in fitted.stderr and "assigning" in trace.passes
    found = labels(next(Path("out").glob("labels.*")))
    assert pd.crosstab(found, np.arange(len(X)) % 5).max().sum() > 0.95 * len(X)
    CliRunner().invoke(command, ["predict", "out/model.npz", name, "--out", "new.csv", *small])
    assert_array_equal(labels(Path("new.csv")), found)


@pytest.mark.parametrize("name", ["rows.npy", "rows.csv"])
def test_a_killed_fit_resumes_to_the_same_files(name, trace, small):
    arguments = "fit", save(name), "-k", "8", "--out", "out", *small
    script = DOOMED.format(sizes=asdict(SIZES))
    assert subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True).returncode
    assert all(each.startswith(".") for each in os.listdir("out"))
    assert fit(name, *small, "--resume", k=8).exit_code == 0
    resumed, rest = results(), len(trace.passes)
    assert fit(name, *small, "--force", k=8).exit_code == 0
    assert resumed == results()
    assert len(trace.passes) - rest == rest + 2


@pytest.mark.parametrize(
    ("name", "most"), [("rows.npy", 30_000), ("rows.csv", 30_000), ("rows.csv", 900_000)]
)
def test_no_room_on_the_disk(name, most, small):
    resource = pytest.importorskip("resource")
    fit(save(name), *small, k=5)  # compiled kernels are written to the disk too
    earlier, limits = results(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (most, limits[1]))
    try:
        failed = fit(name, *small, "--force", k=6)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert failed.exit_code == 1 and "File too large" in failed.stderr
    assert {path.name: path.read_bytes() for path in Path("out").glob("[!.]*")} == earlier


@pytest.mark.parametrize(("name", "word"), [("rows.npy", "truncated"), ("rows.parquet", "cut short")])
def test_truncated_file(name, word, small):
    os.truncate(save(name), os.path.getsize(name) * 2 // 3)
    assert_refused(fit(name, *small), name, word)


@pytest.mark.parametrize("k", [5, "auto"])
def test_bad_value_deep_in_an_array(k, small):
    rows = X.copy()
    rows[15_000:, 2] = np.nan
    refused = fit(save("rows.npy", rows), *small, k=k)
    assert_refused(refused, "rows.npy")
    assert "row 15000, column 2" in refused.stderr or "index [150" in refused.stderr


def test_bad_row_deep_in_a_table(small):
    lines = Path(save("rows.csv")).read_text().splitlines(keepends=True)
    lines[15_000] = "1,2,3,4,5,6\n"
    Path("rows.csv").write_text("".join(lines))
    assert_refused(fit("rows.csv", *small), "rows.csv", "15001")
