"""Results keep every cell as typed, and are safe to open in a spreadsheet."""

import codecs
import csv
import datetime
import random

import numpy as np
import openpyxl
import pandas as pd
import pytest

from kentroid.storage.atomic import staged_file
from kentroid.support.errors import InputError
from kentroid.tables import from_frame, open_table, write_labels, write_table

FORMULAS = [
    "=1+1",
    " =A1",
    "\t=A1",
    "@SUM(A1)",
    "+A1",
    "-A1",
    "-1+1",
    "-E5",
    "＝1",
    '=HYPERLINK("a","b")',
    "-你好",
]
HARMLESS = ["-5", "+5", "-1.5e-7", "-1,5", "-12%", "-$5", "-5 €", "-", "a=b", "00042", "'x", "2024-01-31"]


def rows_of(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def cells_of(path):
    return [list(row) for row in openpyxl.load_workbook(path).active.iter_rows()]


def test_only_formulas_are_escaped_and_not_in_a_workbook(tmp_path):
    cells = [*FORMULAS, *HARMLESS, "<r><t>x</t></r>", "http://example.com"]
    write_table(tmp_path / "t.csv", {"=name": cells})
    escaped = [f"'{cell}" if cell in FORMULAS else cell for cell in cells]
    assert rows_of(tmp_path / "t.csv") == [[cell] for cell in ["'=name", *escaped]]
    write_table(tmp_path / "t.xlsx", {"=name": cells})
    written = [(cell.value, cell.data_type, cell.hyperlink) for (cell,) in cells_of(tmp_path / "t.xlsx")]
    assert written == [(cell, "s", None) for cell in ["=name", *cells]]


@pytest.mark.parametrize("memory", [None, 0])
def test_labels_keep_every_cell(tmp_path, resize, memory):
    resize(table_grid_cells=1)
    rng = random.Random(0)
    parts = ["a", "0", " ", ",", ";", '"', "\n", "\r", "1.5", "x" * 31]
    rows = [[f"{i:05d}", "".join(rng.choices(parts, k=rng.randrange(4))), "1,50"] for i in range(999)]
    rows[-1][1] = "中文"
    with (tmp_path / "t.csv").open("w", encoding="gbk", newline="") as file:
        csv.writer(file, delimiter=";").writerows([["", "Cluster ", "x"], *rows])
    with open_table(tmp_path / "t.csv", memory=memory) as table:
        names = write_labels(tmp_path / "o.csv", table, lambda batch: {"cluster": np.arange(999)[batch] - 1})
    assert names == ["cluster_2"]
    assert (tmp_path / "o.csv").read_bytes().startswith(codecs.BOM_UTF8)
    labelled = [[*row, str(i - 1)] for i, row in enumerate(rows)]
    assert rows_of(tmp_path / "o.csv") == [["", "Cluster ", "x", "cluster_2"], *labelled]


def test_results_of_each_type(tmp_path):
    columns = {
        "int": np.array([0, -120, 2**62]),
        "float": np.array([0.05, np.nan, -100.0]),
        "single": np.float32([0.1, 2, 0]),
        "extreme": np.array([1e-30, np.nan, 1e20]),
        "bool": np.array([True, False, True]),
        "list": [None, 1 / 3, "a"],
    }
    write_table(tmp_path / "t.csv", columns)
    assert (tmp_path / "t.csv").read_bytes().decode("ascii").splitlines()[1:] == [
        "0,0.05,0.1,1e-30,true,",
        "-120,,2,,false,0.333333333333",
        "4611686018427387904,-100,0,1e+20,true,a",
    ]


def test_floats_keep_twelve_digits(tmp_path):
    rng = np.random.default_rng(0)
    values = rng.choice([-1, 1], 5000) * 10 ** rng.uniform(-8, 15, 5000)
    write_table(tmp_path / "t.csv", {"x": values})
    np.testing.assert_allclose(
        [float(cell) for (cell,) in rows_of(tmp_path / "t.csv")[1:]], values, rtol=5.1e-12
    )


def test_a_workbook_keeps_the_type_of_each_cell(tmp_path):
    row = ["00042", "17", 1.5, datetime.datetime(2024, 1, 31, 8), datetime.time(9, 30), True, "-A1"]
    book = openpyxl.Workbook()
    book.active.append(list("abcdefg"))
    book.active.append(row)
    book.save(tmp_path / "t.xlsx")
    with open_table(tmp_path / "t.xlsx") as table:
        write_labels(tmp_path / "o.xlsx", table, {"cluster": np.array([2]), "distance": np.array([np.nan])})
    assert [cell.value for cell in cells_of(tmp_path / "o.xlsx")[1]] == [*row, 2, None]


def test_a_workbook_from_text_has_numbers_where_nothing_is_lost(tmp_path):
    row = {"id": "00042", "card": "1234567890123456789", "x": "1,5", "share": "12%", "n": 3}
    write_labels(tmp_path / "o.xlsx", from_frame(pd.DataFrame([row])), {"odd": np.array([True])})
    assert [cell.value for cell in cells_of(tmp_path / "o.xlsx")[1]] == [*(row | {"x": 1.5}).values(), True]


def test_what_a_sheet_cannot_hold_is_refused(tmp_path):
    with pytest.raises(InputError, match="Row 1 of 'a' has 40,000 characters"):
        write_table(tmp_path / "t.xlsx", {"a": ["x" * 40_000]})
    zeros = np.zeros(1 << 20, int)
    with pytest.raises(InputError, match="holds 1,048,575 rows"):
        write_labels(tmp_path / "t.xlsx", from_frame(zeros[:, None]), {"cluster": zeros})
    assert not list(tmp_path.iterdir())


def test_a_full_disk_is_named_and_leaves_nothing(tmp_path):
    resource = pytest.importorskip("resource")
    source, out = tmp_path / "t.csv", tmp_path / "out.csv"
    write_table(source, {"a": np.arange(50_000), "b": np.arange(50_000)})
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with open_table(source) as table:
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, limits[1]))
        try:
            with (
                pytest.raises(InputError, match="Cannot write out.csv"),
                staged_file(out, [source], False) as draft,
            ):
                write_labels(draft, table, {})
            with (
                pytest.raises(InputError, match="working copy"),
                open_table(source, memory=0, scratch=tmp_path),
            ):
                pass
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert list(tmp_path.iterdir()) == [source]


def test_a_single_file_replaces_nothing_unasked(tmp_path):
    out = tmp_path / "out.csv"
    out.write_text("old")
    for inputs, force, message in ([], False, "already exists"), ([out], True, "is an input"):
        with pytest.raises(InputError, match=message), staged_file(out, inputs, force):
            pass
    with staged_file(out, [], True) as draft:
        draft.write_text("new")
        assert out.read_text() == "old"
    assert out.read_text() == "new"
