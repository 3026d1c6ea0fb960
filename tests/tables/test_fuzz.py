"""Random cells, tables and damage: the reader gives the right table or an InputError, and nothing else."""

import csv
import io
import math
import random
import warnings

import openpyxl
import polars as pl
import pytest

from kentroid.jobs.segments.preparation.learning import learn_recipe, sample_rows
from kentroid.jobs.segments.preparation.options import PrepareOptions
from kentroid.support.errors import InputError
from kentroid.tables import from_frame, open_table, write_labels

SEEDS = range(3)
PIECES = [
    *"0123456789", *"0119", *".,.,-+/: %$€()eE'\"", "000", "2024", "12", "9" * 17, "e308", "e-999",
    "万", "年", "月", "日",
    "T", "Z", "pm", "Jan", "kg", "１", "．", "−", "٣", "²", "\0", "\xa0", "NA", "=", "Total",
]  # fmt: skip
MAKERS = [
    lambda rng: str(rng.randrange(2000)),
    lambda rng: f"{rng.gauss(0, 90):.2f}",
    lambda rng: f"${rng.lognormvariate(6, 2):,.2f}",
    lambda rng: f"20{rng.randrange(10, 25)}-{rng.randrange(1, 13):02d}-{rng.randrange(1, 29):02d}",
    lambda rng: rng.choice(["North East", "NA", "Average", "Good", "华东"]),
    lambda rng: f"{rng.choice(['Ann', 'Bob', 'Zoë'])} {rng.randrange(999)}x",
    lambda rng: rng.choice(["ok", 'said "no"', "late; twice, even", "two\nlines"]),
]


def random_cell(rng):
    return "".join(rng.choices(PIECES, k=rng.choice([1, 2, 3, 5, 9, 30])))


def random_table(rng):
    """Its first column is always filled, so that no row is empty."""
    makers, blank = [rng.choice(MAKERS[:2]), *rng.choices(MAKERS, k=rng.randrange(1, 7))], rng.random() * 0.6
    rng.shuffle(makers)
    rows = [
        ["" if at and rng.random() < blank else make(rng) for at, make in enumerate(makers)]
        for _ in range(rng.choice([8, 30, 150]))
    ]
    return [f"field {letter}" for letter in "abcdefg"[: len(makers)]], rows


def as_csv(rows, delimiter=","):
    csv.writer(buffer := io.StringIO(), delimiter=delimiter).writerows(rows)
    return buffer.getvalue().encode()


def use(table, folder):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        write_labels(folder / "labels.csv", table, {})
        rows = sample_rows(table)
        features = learn_recipe(table, rows, PrepareOptions()).apply(table, rows).features
    assert all(map(math.isfinite, features.ravel()))


@pytest.mark.parametrize("seed", SEEDS)
def test_a_cell_that_python_reads_as_a_number_has_that_value(seed):
    rng = random.Random(seed)
    cells = [random_cell(rng) for _ in range(400)]
    table = from_frame(pl.DataFrame({str(at): [cell] for at, cell in enumerate(cells)}))
    for cell, column in zip(cells, table.columns, strict=True):
        try:
            (number,), _ = column.numbers(), column.dates()
            expected = float(cell)
        except (InputError, ValueError):
            continue
        assert math.isnan(number) or number == pytest.approx(expected, rel=1e-15), cell


@pytest.mark.parametrize("seed", SEEDS)
def test_columns_of_odd_cells_give_finite_features(tmp_path, seed):
    rng = random.Random(seed)
    for _ in range(10):
        pools = [[make(rng) for _ in range(rng.choice([1, 3, 40]))] for make in rng.choices(MAKERS, k=3)]
        pools = [pool * 5 + [random_cell(rng) for _ in range(5)] for pool in pools]
        size = rng.choice([2, 20, 120])
        try:
            use(
                from_frame(pl.DataFrame({str(at): rng.choices(p, k=size) for at, p in enumerate(pools)})),
                tmp_path,
            )
        except InputError as error:
            assert "no column to cluster by" in str(error) or "Convert the column" in str(error)


@pytest.mark.parametrize("seed", SEEDS)
def test_no_row_of_a_clean_table_is_lost(tmp_path, seed):
    rng = random.Random(seed)
    for _ in range(40):
        names, rows = random_table(rng)
        (tmp_path / "t.csv").write_bytes(as_csv([names, *rows], rng.choice(",;\t|")))
        with open_table(tmp_path / "t.csv") as table:
            assert (table.names, table.cells()) == (names, rows)


def saved_as(format, names, rows):
    buffer, frame = io.BytesIO(), pl.DataFrame(rows, names, orient="row")
    if format == "xlsx":
        book = openpyxl.Workbook()
        for row in [names, *rows]:
            book.active.append(row)
        book.active["A2"].number_format = "000"
        book.save(buffer)
    else:
        getattr(frame, f"write_{format}")(buffer)
    return buffer.getvalue()


@pytest.mark.parametrize("format", ["csv", "ndjson", "parquet", "xlsx"])
@pytest.mark.parametrize("seed", SEEDS)
def test_a_damaged_file_is_read_or_refused_by_name(tmp_path, seed, format):
    rng = random.Random(seed)
    whole, path = saved_as(format, *random_table(rng)), tmp_path / f"damaged.{format}"
    for _ in range(12):
        content = bytearray(whole)
        for _ in range(rng.choice([1, 1, 5])):
            at, noise = (
                rng.randrange(len(content)),
                rng.choice([rng.randbytes(1), random_cell(rng).encode(), b"\n"]),
            )
            content[at : at + rng.choice([0, len(noise), len(noise), 99])] = noise
        path.write_bytes(content)
        try:
            with open_table(path) as table:
                use(table, tmp_path)
        except InputError as error:
            assert path.name in str(error)
