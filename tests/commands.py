"""Run `kentroid fit` in the current folder, and read what it wrote."""

import csv
from pathlib import Path

from click.testing import CliRunner

from kentroid.__main__ import command

# Two groups, with centres (0, 1) and (9, 1) and an SSE of 4.
POINTS = [[0, 0], [9, 0], [0, 1], [9, 2], [0, 2]]
LABELS = [0, 1, 0, 1, 0]
BODY = "".join(f"{x},{y}\n" for x, y in POINTS)


def fit(data, *flags, k=2):
    return CliRunner().invoke(command, ["fit", data, "-k", str(k), "--out", "out", *flags])


def fit_text(text, *flags, name="data.csv", encoding="utf-8", k=2):
    Path(name).write_bytes(text.encode(encoding))
    return fit(name, *flags, k=k)


def output(name):
    with open(f"out/{name}", encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def assert_refused(result, *words):
    assert result.exit_code in (1, 2)
    assert [word for word in words if word not in result.stderr] == [], result.stderr
    assert not Path("out").exists()
