"""Whatever goes wrong, the command loses nothing and shows no traceback."""

import errno
import os
from pathlib import Path

import pytest
from click.testing import CliRunner

from kentroid.__main__ import command

TABLE = "x,y\n0,0\n9,0\n0,1\n"


@pytest.fixture(autouse=True)
def in_folder_with_a_table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("data.csv").write_text(TABLE)


def run(arguments):
    return CliRunner().invoke(command, arguments, catch_exceptions=False)


def snapshot():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def test_results_are_replaced_only_with_force():
    run("fit data.csv -k 1 --out out")
    Path("out/notes.txt").write_text("mine")
    before = snapshot()
    assert "--force" in run("fit data.csv -k 2 --out out").stderr
    assert snapshot() == before
    run("fit data.csv -k 2 --out out --force")
    assert len(Path("out/clusters.csv").read_text().splitlines()) == 3
    assert snapshot().keys() == before.keys()


def test_results_may_sit_beside_the_input():
    run("fit data.csv -k 2 --out .")
    assert sorted(os.listdir()) == ["clusters.csv", "data.csv", "labels.csv", "model.npz", "report.html"]
    assert Path("data.csv").read_text() == TABLE


@pytest.mark.parametrize("inputs", ["labels.csv", "link.csv", "data.csv --init labels.csv"])
def test_an_input_is_never_replaced(inputs):
    Path("labels.csv").write_text(TABLE)
    Path("link.csv").symlink_to("labels.csv")
    before = snapshot()
    assert "is an input" in run(f"fit {inputs} -k 3 --out . --force").stderr
    assert snapshot() == before


def test_a_folder_is_never_replaced():
    Path("out/labels.csv/keep").mkdir(parents=True)
    before = snapshot()
    assert "is a folder" in run("fit data.csv -k 2 --out out --force").stderr
    assert snapshot() == before


def test_a_folder_that_cannot_be_made_is_named():
    result = run("fit data.csv -k 2 --out data.csv/out")
    assert result.exit_code == 1
    assert "Cannot write to the folder data.csv/out" in result.stderr


@pytest.mark.parametrize("out", ["out", "new/nested"])
@pytest.mark.parametrize(
    "error, status, message",
    [
        (KeyboardInterrupt(), 130, "Interrupted."),
        (OSError(errno.ENOSPC, "No space left on device"), 1, "No space left on device."),
        (MemoryError(), 1, "Error: Out of memory."),
    ],
)
def test_a_failure_while_writing_changes_nothing(monkeypatch, out, error, status, message):
    def open_or_fail(path, mode="r", *arguments, **options):
        if "report.html" in str(path) and "w" in mode:  # the other files are written by then
            raise error
        return real_open(path, mode, *arguments, **options)

    real_open = open
    run("fit data.csv -k 1 --out out")
    before = snapshot()
    for name in "builtins.open", "io.open":
        monkeypatch.setattr(name, open_or_fail)
    result = run(f"fit data.csv -k 2 --out {out} --force")
    assert result.exit_code == status
    assert message in result.stderr and len(result.stderr.splitlines()) == 1
    assert snapshot() == before


@pytest.mark.parametrize("step", [0, 3, 4, 7])
def test_ctrl_c_while_files_move_in_restores_the_earlier_results(monkeypatch, step):
    run("fit data.csv -k 1 --out out")
    before = snapshot()
    replace, moves = os.replace, []

    def replace_then_interrupt(source, target):
        replace(source, target)
        moves.append(target)
        if len(moves) == step + 1:
            raise KeyboardInterrupt

    monkeypatch.setattr(os, "replace", replace_then_interrupt)
    assert run("fit data.csv -k 2 --out out --force").exit_code == 130
    assert snapshot() == before
