"""Workbooks, JSON, Parquet and frames give the table that was meant."""

import datetime
import io
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest

from kentroid.support.errors import InputError
from kentroid.tables import from_frame, open_table


def workbook(sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()


def test_a_workbook(read):
    rows = [[None, f"{i:03d}", 1.234 + i, datetime.date(2024, 2, 1 + i), "1,5", i > 0] for i in range(4)]
    data = [["Customers"], [], [None, "id", "x", "day", "y", "on"], *rows, [None, "Total", 10.9]]
    content = workbook({"About": [["Read this"]], "Data": data, "Other": [["a"], [1]]})
    table = read(content, "t.xlsx")
    assert table.cells([0]) == [["000", "1.234", "2024-02-01", "1,5", "FALSE"]]
    assert [table[name].numbers()[0] for name in "xy"] == [1.234, 1.5]
    assert table.place(3).endswith("t.xlsx, row 7") and table.n_rows == 4
    assert {"sheet", "title", "footer"} <= {fact.key for fact in table.facts}
    assert read(content, sheet="other").names == read(content, sheet="3").names == ["a"]
    with pytest.raises(InputError, match="no sheet 'May'. Its sheets are 'About', 'Data', 'Other'"):
        read(content, sheet="May")


def test_a_number_that_a_workbook_shows_with_leading_zeros_keeps_them(read):
    book = openpyxl.Workbook()
    sheet = book.create_sheet("Data")
    for line, row in enumerate([["id", "x"], [42, 1], [123456, 2], [1.5, 3], [None, 4]], 3):
        sheet.cell(line, 28, row[0]).number_format = "00000"
        sheet.cell(line, 29, row[1]).number_format = "0.00"
    sheet["A1"].number_format = "00000"
    book.save(buffer := io.BytesIO())
    assert read(buffer.getvalue()).cells() == [["00042", "1"], ["123456", "2"], ["1.5", "3"], ["", "4"]]


def test_merged_cells_fill_the_rows_that_they_span(read):
    book = openpyxl.Workbook()
    rows = [
        ["Marks"],
        ["班级", "成绩", None],
        [None, "语文", "数学"],
        ["甲", 80, 5],
        [None, 70, 9],
        ["乙", 6, 1],
        [None, 2, 7],
    ]
    for row in rows:
        book.active.append([None, *row])
    for span in ("B1:D1", "B2:B3", "C2:D2", "B4:B5"):
        book.active.merge_cells(span)
    book.save(buffer := io.BytesIO())
    table = read(buffer.getvalue())
    assert (table.names, table["班级"].cells()) == (["班级", "语文", "数学"], ["甲", "甲", "乙", ""])


def test_a_sheet_with_a_cell_in_its_far_corner_is_refused(read):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = 1
    book.save(buffer := io.BytesIO())
    with pytest.raises(InputError, match="over 100 million cells"):
        read(buffer.getvalue())


def test_an_opendocument_sheet(read):
    def text(value):
        kind = (
            'value-type="string"' if isinstance(value, str) else f'value-type="float" office:value="{value}"'
        )
        return f"<table:table-cell office:{kind}><text:p>{value}</text:p></table:table-cell>"

    rows = "".join(
        f"<table:table-row>{text(a)}{text(b)}</table:table-row>" for a, b in [("id", "x"), ("007", 1.5)]
    )
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", f'<table:table table:name="S">{rows}</table:table>')
    assert read(buffer.getvalue(), "t.ods").cells() == [["007", "1.5"]]


def test_json_lines_keep_numbers_as_typed_and_take_late_keys(read, resize):
    resize(table_grid_cells=4)
    lines = ['{"a": 1.50, "b": {"c": "x"}}', '{"a": null}', '{"d": [1, "é"], "a": 2, "e": true}']
    for content in ("\n".join(lines), f"[{','.join(lines)}]"):
        table = read(content, "t.jsonl")
        assert table.names == ["a", "b.c", "d", "e"]
        assert table.cells() == [["1.50", "x", "", ""], ["", "", "", ""], ["2", "", '[1, "é"]', "true"]]


FRAME = {
    "id": [2**60 + 1, None, 3],
    "x": [1.234, None, -5e-7],
    'say "it"': ['a,"b"\n', None, "NA"],
    "day": [datetime.date(1970, 1, 3), None, datetime.date(1969, 12, 31)],
    "at": [datetime.datetime(1970, 1, 1, 12, tzinfo=datetime.UTC), None, None],
    "price": ["$1,234.50", None, "(3)"],
    "on": [True, None, False],
}


@pytest.mark.parametrize("form", ["polars", "pandas", "arrow types", "parquet"])
def test_typed_columns(tmp_path, form):
    frame = pl.DataFrame(FRAME)
    if form == "parquet":
        frame.write_parquet(tmp_path / "t[1].parquet")
        with open_table(tmp_path / "t[1].parquet") as table:
            pass
    elif form == "pandas":
        table = from_frame(pd.DataFrame(FRAME | {"id": pd.array(FRAME["id"], "Int64")}))
    else:
        table = from_frame(frame if form == "polars" else frame.to_pandas(use_pyarrow_extension_array=True))
    assert [column.kind for column in table.columns] == "number number text date date number text".split()  # noqa: SIM905
    assert table["id"].cells() == [str(2**60 + 1), "", "3"]
    assert table['say "it"'].cells() == ['a,"b"\n', "", "NA"]
    np.testing.assert_array_equal(table["x"].numbers(), [1.234, np.nan, -5e-7])
    np.testing.assert_array_equal(table["price"].numbers(), [1234.5, np.nan, -3])
    np.testing.assert_array_equal(table["day"].dates(), [2, np.nan, -1])
    assert table["at"].dates([0]).tolist() == [0.5]
    assert table["on"].categories()[0].tolist() == [0, -1, 1]


def test_a_folder_of_parquet_files_is_read_in_order(tmp_path):
    (tmp_path / "year=2024").mkdir()
    for part in (10, 2, 1):
        pl.DataFrame({"x": [part]}).write_parquet(tmp_path / "year=2024" / f"part.{part}.parquet")
    (tmp_path / "_SUCCESS").touch()
    with open_table(tmp_path) as table:
        assert table.cells() == [["1", "2024"], ["2", "2024"], ["10", "2024"]]


def test_frames_with_repeated_names_and_plain_arrays():
    assert from_frame(pd.DataFrame([[1, 2, 3]], columns=["a", "a", 5])).names == ["a", "a_2", "5"]
    assert from_frame(np.eye(2))["column_2"].numbers().tolist() == [0, 1]
    with pytest.raises(InputError, match="no rows"):
        from_frame(pd.DataFrame({"a": pd.Series([], dtype=str)}))


def test_a_workbook_duration_may_pass_a_day(read):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in [["n", "took"], *([n, datetime.timedelta(hours=n, seconds=5)] for n in (1, 26, 50))]:
        book.active.append(row)
    book.save(file)
    assert read(file.getvalue())["took"].numbers().tolist() == [3605, 93605, 180005]
