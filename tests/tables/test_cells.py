"""Each spelling of a number, a date or a blank gives the value that was meant."""

import csv
import datetime
import random

import numpy as np
import pytest

from kentroid.support.errors import InputError
from kentroid.tables import ReadOptions, open_table

EPOCH = datetime.datetime(1970, 1, 1)


@pytest.fixture
def read(tmp_path):
    def read(cells, delimiter=",", beside=None, hints=None, **options):
        with (tmp_path / "t.csv").open("w", newline="", encoding="utf-8") as file:
            rows = zip(cells, beside or range(len(cells)), strict=True)
            csv.writer(file, delimiter=delimiter).writerows([["x", "y"], *rows])
        given = ReadOptions(delimiter=delimiter, header=True, skip_rows=0, skip_footer=0, **options)
        with open_table(tmp_path / "t.csv", given, hints=hints) as table:
            return table

    return read


NUMBERS = {
    "1,234.50": 1234.5, "1.234,5": 1234.5, "1 234,5": 1234.5, "1\u202f234\xa0567": 1234567, "1'234.5": 1234.5,
    "1,234,567": 1234567, "1.234.567": 1234567, "12,34,567.5": 1234567.5, "0,125": 0.125,
    "1234,567": 1234.567,
    "12%": 0.12, "12,5 %": 0.125, "$5": 5, "-$5": -5, "$-5": -5, "($1,200.50)": -1200.5, "$ (5)": -5,
    "5,20 €": 5.2, "USD 7": 7, "¥30": 30, "30元": 30, "1.5万": 15000, "$1.2M": 1200000, "(3)": -3, "3-": -3,
    "−3": -3, "+3": 3, " 3 ": 3, ".5": 0.5, "5.": 5, "1e3": 1000, "1.5E-03": 0.0015, "1,5e3": 1500,
    "72.5 kg": 72.5, "180cm": 180, "36 Months": 36, "-3℃": -3, "25岁": 25, "1.5万次": 15000, "5 g": 5,
    "１２．５": 12.5, "00042": 42, '="007"': 7, "1.000000000000000000e+00": 1, "0." + "0" * 24 + "5": 5e-25,
}  # fmt: skip


@pytest.mark.parametrize("cell", NUMBERS)
def test_spellings_of_numbers(read, cell):
    column = read([cell], ";")["x"]
    assert (column.kind, column.numbers().tolist()) == ("number", [NUMBERS[cell]])


@pytest.mark.parametrize(
    "cell", ["1.2.3", "4-4-2", "12,34,5", "5M", "5g", "$5 kg", "(3", "--3", "3 4", "A12", "18.00.00", "1:2"]
)
def test_what_only_looks_like_a_number_or_date_is_text(read, cell):
    column = read([cell])["x"]
    assert column.kind == "text" and np.isnan(column.numbers()).all()


@pytest.mark.parametrize("form", ["{!r}", "{:.18e}", "{:.6f}", "{:.15g}"])
def test_numbers_agree_with_python(read, form):
    rng = random.Random(0)
    cells = [form.format(rng.gauss(0, 1) * 10 ** rng.randint(-20, 12)) for _ in range(3000)]
    np.testing.assert_array_max_ulp(read(cells)["x"].numbers(), np.array([float(cell) for cell in cells]), 1)


def test_numbers_of_up_to_fifteen_digits_are_exact(read):
    rng = random.Random(0)
    cells = [f"{rng.uniform(-1e6, 1e6):.{rng.randrange(9)}f}" for _ in range(3000)]
    assert read(cells)["x"].numbers().tolist() == [float(cell) for cell in cells]


@pytest.mark.parametrize(
    ("cells", "context", "first"),
    [
        (["1.234"], {}, 1.234),
        (["1,234"], {}, 1234),
        (["1.234"], {"delimiter": "\t"}, 1.234),
        (["1.234", "2,5"], {}, 1234),
        (["1,234", "0,500"], {}, 1.234),
        (["1.234"], {"delimiter": ";", "beside": ["2,5"]}, 1234),
        (["1.234"], {"delimiter": ";", "beside": ["2.5"]}, 1.234),
        (["1.234"], {"delimiter": ";", "decimal": ","}, 1234),
        (["1.234"], {"delimiter": ";", "hints": {"X": {"decimal": ","}}}, 1234),
        (["1.234", "2.5"], {"delimiter": ";", "hints": {"x": {"decimal": ","}}}, 1.234),
        (["1.234", "950"] * 30, {"delimiter": ";"}, 1234),
        (["1.333", "100"] * 30, {}, 1.333),
        (["1.234"], {"delimiter": ";"}, None),
        (["1,234"], {"delimiter": "\t"}, None),
        (["1.234", "950"], {"delimiter": "\t"}, None),
        (["1.234", "2.5", "2,5"], {}, None),
        (["1.234"], {"hints": {"x": {"decimal": ","}}}, None),
    ],
)
def test_a_mark_before_three_digits_is_settled_by_evidence_or_refused(read, cells, context, first):
    column = read(cells, **context)["x"]
    if first is None:
        with pytest.raises(InputError, match="line 2, column 'x'.*--decimal"):
            column.numbers()
    else:
        assert column.numbers()[0] == first


FORMS = [
    "%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%y", "%m/%d/%y", "%Y%m%d",
    "%d %b %Y", "%d-%b-%y", "%B %d, %Y", "%a, %d %b %Y %H:%M:%S GMT", "%Y-%m-%dT%H:%M:%S.%fZ",
    "%m/%d/%Y %I:%M %p", "%Y-%m-%d %H:%M:%S.%f+05:30", "%d/%m/%Y %H.%M.%S",
    "%Y年%m月%d日", "%Y-%m", "%b %Y",
]  # fmt: skip


@pytest.mark.parametrize("form", FORMS)
def test_dates_agree_with_strptime(read, form):
    rng = random.Random(0)
    cells = [(EPOCH + datetime.timedelta(rng.uniform(0, 20_000))).strftime(form) for _ in range(200)]
    days = [(datetime.datetime.strptime(cell, form) - EPOCH) / datetime.timedelta(1) for cell in cells]
    column = read(cells)["x"]
    assert column.kind == "date"
    np.testing.assert_allclose(column.dates(), np.array(days) - 5.5 / 24 * ("+" in form), rtol=0, atol=1e-9)


@pytest.mark.parametrize(
    ("cells", "context", "first"),
    [
        (["1/2/2024", "13/2/2024"], {}, "2024-02-01"),
        (["1/2/2024", "2/13/2024"], {}, "2024-01-02"),
        (["1/2/2024"], {"beside": ["2/13/2024"]}, "2024-01-02"),
        (["1/2/2024"], {"date_order": "dmy"}, "2024-02-01"),
        (["1/2/2024"], {"hints": {"x": {"date_order": "mdy"}}}, "2024-01-02"),
        (["01.02.2024"], {}, "2024-02-01"),
        (["2/2/2024"], {}, "2024-02-02"),
        (["24/01/31", "24/02/03"], {"date_order": "ymd"}, "2024-01-31"),
        (["45322"], {}, "2024-01-31"),
        (["1/2/2024", "3/4/2024"], {}, None),
        (["1/2/2024", "13/2/2024", "2/13/2024"] * 2 + ["1/2/2024"] * 9, {}, None),
        (["24/01/31", "24/02/03"], {}, None),
    ],
)
def test_the_order_of_day_and_month_is_settled_by_evidence_or_refused(read, cells, context, first):
    column = read(cells, **context)["x"]
    if first is None:
        with pytest.raises(InputError, match="line 2, column 'x'.*--date-order"):
            column.dates()
    else:
        assert column.dates()[0] == np.datetime64(first).astype(int)


def test_hints_record_how_a_file_is_spelled(read):
    table = read(["1,5"], ";", beside=["31/01/2024"])
    assert table.hints == {"x": {"decimal": ","}, "y": {"date_order": "dmy"}}
    assert [fact.say() for fact in table.facts] == [
        "In 'x', '1,5' is read as 1.5.",
        "Dates in 'y' are day/month/year.",
    ]


def test_blanks_and_strays_among_numbers(read):
    column = read(["", "NA", "n/a", "#DIV/0!", "-", "inf", "about 5", "2024-01-31", *["50000"] * 8])["x"]
    assert (column.kind, column.n_missing, column.n_stray) == ("number", 6, 2)
    assert column.strays() == [(6, "about 5"), (7, "2024-01-31")]
    assert np.isnan(column.numbers()).sum() == 8


def test_days_that_do_not_exist_are_strays(read):
    column = read(["2023-02-29", "9999-12-31", *["2024-02-29"] * 8])["x"]
    assert (column.kind, column.strays()) == ("date", [(0, "2023-02-29"), (1, "9999-12-31")])


def test_na_is_a_region(read):
    column = read(["NA", " EU ", "EU", "None", "N/A", "", "e\u0301", "é"])["x"]
    codes, labels = column.categories()
    assert (codes.tolist(), labels) == ([0, 1, 1, 2, -1, -1, 3, 3], ["NA", "EU", "None", "é"])
    assert column.n_missing == 2


def test_cells_stay_distinct_past_the_limit_of_shapes(read):
    rng = random.Random(0)
    words = ["".join(rng.choices("abcdefgh12", k=rng.choice([6, 90]))) for _ in range(3000)]
    cells = [*words, *words, "-12.5"]
    column = read(cells)["x"]
    assert column.distinct() == len(set(cells))
    assert column.categories()[1] == list(dict.fromkeys(cells))


def test_a_limit_among_numbers_is_read_as_that_limit(read):
    assert read(["<1000", "1500", ">= $9,000.50"])["x"].numbers().tolist() == [1000, 1500, 9000.5]
    assert read(["<50", ">=50"])["x"].kind == "text"


def test_measures_are_never_mixed(read):
    column = read(["1 day", *["3 days", "5"] * 4, "2 weeks"])["x"]
    assert (column.numbers()[:3].tolist(), column.strays()) == ([1, 3, 5], [(9, "2 weeks")])
    assert read(["3 kg", "300 g"])["x"].kind == "text"


@pytest.mark.parametrize("bare", [["15", "0.5", "7"], ["0.15", "0.005", "0.07"]])
def test_bare_numbers_among_percentages(read, bare):
    assert read(["12%", "0", *bare])["x"].numbers().tolist() == [0.12, 0, 0.15, 0.005, 0.07]


def test_units_and_codes_are_reported(read):
    assert read(["12%", "5%"])["x"].unit == "%"
    assert read(["007", "120"])["x"].zero_padded and not read(["0", "0.5"])["x"].zero_padded
    assert [fact.key for fact in read(["$5", "USD 5"], beside=["12%", "12"]).facts] == [
        "mixed_units",
        "mixed_percent",
    ]


def test_durations_are_numbers_in_the_unit_of_their_last_part(read):
    table = read(["0:50:00", "01:02:03.5", "126:00:01", "-0:00:09", "12:30", ""])
    np.testing.assert_array_equal(table["x"].numbers(), [3000, 3723.5, 453601, -9, 750, np.nan])
    assert [fact.key for fact in table.facts if fact.warning] == ["mixed_clocks"]
    assert read(["12:30", "09:05"])["x"].numbers().tolist() == [750, 545]
    assert read(["50:50", "30:70", "60:40", "80:20"])["x"].kind == "text"
