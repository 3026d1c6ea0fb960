"""The commands on files that pass --memory: killed, short of disk, cut short or wrong deep inside."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from commands import assert_refused, fit
from numpy.testing import assert_array_equal
from reference import blobs

from kentroid.__main__ import command
from kentroid.backends.blocks import streaming
from kentroid.jobs.segments.preparation import learning
from kentroid.storage import npy

X = blobs(20_000, 4, 5, spread=0.3).round(4)
SMALL = "--memory", "600MB"
#: The command, killed without warning once it has recorded two passes.
DOOMED = """
import os, signal
from kentroid.__main__ import main
from kentroid.jobs.segments.preparation import learning
from kentroid.backends.blocks import budget, checkpoint
from kentroid.storage import npy

def write(path, result, write=checkpoint._write):
    if len(os.listdir(path.parent)) == 2:
        os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))
    return write(path, result)

checkpoint._write, learning.SAMPLE_ROWS, npy.MOST_BLOCK_ROWS = write, 2000, 3000
budget.Budget.fits = lambda *_: False
main()
"""


@pytest.fixture(autouse=True)
def small_pieces(tmp_path, monkeypatch, no_room):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(learning, "SAMPLE_ROWS", 2000)
    monkeypatch.setattr(npy, "MOST_BLOCK_ROWS", 3000)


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
def test_streamed_commands_find_the_clusters_and_show_progress(name):
    fitted = fit(save(name), *SMALL, "--verbose", k=5)
    assert fitted.exit_code == 0, fitted.stderr
    assert "SSE" in fitted.stderr
    found = labels(next(Path("out").glob("labels.*")))
    assert pd.crosstab(found, np.arange(len(X)) % 5).max().sum() > 0.95 * len(X)
    CliRunner().invoke(command, ["predict", "out/model.npz", name, "--out", "new.csv", *SMALL])
    assert_array_equal(labels(Path("new.csv")), found)


@pytest.mark.parametrize("name", ["rows.npy", "rows.csv"])
def test_a_killed_fit_resumes_to_the_same_files(name, monkeypatch):
    arguments = "fit", save(name), "-k", "8", "--out", "out", *SMALL
    assert subprocess.run([sys.executable, "-c", DOOMED, *arguments], capture_output=True).returncode
    assert all(each.startswith(".") for each in os.listdir("out"))
    passes, reduce = [], streaming.FileBlocks.reduce
    monkeypatch.setattr(streaming.FileBlocks, "reduce", lambda *given: passes.append(1) or reduce(*given))
    assert fit(name, *SMALL, "--resume", k=8).exit_code == 0
    resumed, rest = results(), len(passes)
    assert fit(name, *SMALL, "--force", k=8).exit_code == 0
    assert resumed == results()
    assert len(passes) - rest == rest + 2


@pytest.mark.parametrize(
    ("name", "most"), [("rows.npy", 30_000), ("rows.csv", 30_000), ("rows.csv", 900_000)]
)
def test_no_room_on_the_disk(name, most):
    resource = pytest.importorskip("resource")
    fit(save(name), *SMALL, k=5)  # compiled kernels are written to the disk too
    earlier, limits = results(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (most, limits[1]))
    try:
        failed = fit(name, *SMALL, "--force", k=6)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert failed.exit_code == 1 and "File too large" in failed.stderr
    assert {path.name: path.read_bytes() for path in Path("out").glob("[!.]*")} == earlier


@pytest.mark.parametrize(("name", "word"), [("rows.npy", "truncated"), ("rows.parquet", "cut short")])
def test_truncated_file(name, word):
    os.truncate(save(name), os.path.getsize(name) * 2 // 3)
    assert_refused(fit(name, *SMALL), name, word)


@pytest.mark.parametrize("k", [5, "auto"])
def test_bad_value_deep_in_an_array(k):
    rows = X.copy()
    rows[15_000:, 2] = np.nan
    refused = fit(save("rows.npy", rows), *SMALL, k=k)
    assert_refused(refused, "rows.npy")
    assert "row 15000, column 2" in refused.stderr or "index [150" in refused.stderr


def test_bad_row_deep_in_a_table():
    lines = Path(save("rows.csv")).read_text().splitlines(keepends=True)
    lines[15_000] = "1,2,3,4,5,6\n"
    Path("rows.csv").write_text("".join(lines))
    assert_refused(fit("rows.csv", *SMALL), "rows.csv", "15001")
