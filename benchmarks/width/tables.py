"""Reading each format, writing labels, and preparing columns."""

from functools import partial

import numpy as np
import pandas as pd
import polars as pl
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, PowerTransformer

from benchmarks.width.case import Case
from kentroid.jobs.segments.preparation.learning import learn_recipe, sample_rows
from kentroid.jobs.segments.preparation.options import PrepareOptions
from kentroid.tables import from_frame, open_table, write_labels

SIZES, SLOW_SIZES = (300, 20_000, 200_000), (100, 1000, 10_000)


def customers(rows, _folder=None, numbers=12, towns=9):
    rng = np.random.default_rng(7)
    X = rng.uniform(0, 5, (5, numbers))[rng.integers(5, size=rows)] + rng.normal(size=(rows, numbers))
    X[:, ::3] = np.exp(X[:, ::3])
    X[rng.random(X.shape) < 0.02] = np.nan
    words = {
        "id": np.char.add("C", rng.permutation(rows).astype(str)),
        "town": np.char.add("城市", (towns ** rng.random(rows)).astype(int).astype(str)),
        "plan": rng.choice(["基本", "family plus", "商务"], rows),
    }
    return pd.DataFrame(X.round(2)).add_prefix("x").assign(**words)


def saved(suffix, rows, folder, encoding="utf-8", **shape):
    frame, path = pl.from_pandas(customers(rows, **shape)), folder / f"table.{suffix}"
    if suffix == "csv":
        path.write_text(frame.write_csv(), encoding)
    else:
        {"parquet": frame.write_parquet, "jsonl": frame.write_ndjson, "xlsx": frame.write_excel}[suffix](path)
    return path


def values_of(table):
    return [column.numbers() for column in table.columns if column.kind == "number"]


def read(path):
    with open_table(path) as table:
        values_of(table)


def label(path, suffix="csv"):
    with open_table(path) as table:
        values_of(table)
        write_labels(path.with_name(f"labels.{suffix}"), table, {"cluster": np.arange(len(table)) % 7})


def pandas_read(path, **options):
    readers = {
        ".csv": pd.read_csv,
        ".parquet": pd.read_parquet,
        ".jsonl": partial(pd.read_json, lines=True),
        ".xlsx": partial(pd.read_excel, engine="calamine"),
    }
    return readers[path.suffix](path, **options)


def pandas_label(path, suffix="csv", **options):
    frame = pandas_read(path, **options)
    frame["cluster"] = np.arange(len(frame)) % 7
    (frame.to_csv if suffix == "csv" else frame.to_excel)(path.with_name(f"labels.{suffix}"), index=False)


def prepare(frame):
    table = from_frame(frame)
    recipe = learn_recipe(table, sample_rows(table), PrepareOptions())
    for rows in recipe.batches(table):
        recipe.apply(table, rows)


def sklearn_prepare(frame):
    """Yeo-Johnson is scikit-learn's way to choose each column's scale."""
    make_column_transformer(
        (make_pipeline(SimpleImputer(), PowerTransformer()), make_column_selector(dtype_include="number")),
        (OneHotEncoder(max_categories=25, sparse_output=False), ["town", "plan"]),
    ).fit_transform(frame)


def labelling(name, suffix, sizes=SIZES, out="csv", **options):
    make, peer = partial(saved, suffix, **options), partial(pandas_label, suffix=out, **options)
    return Case(f"Read {name}, write labels.{out}", sizes, make, partial(label, suffix=out), peer, "pandas")


CASES = [
    Case("Read CSV", SIZES, partial(saved, "csv"), read, pandas_read, "pandas"),
    Case("Read Parquet", SIZES, partial(saved, "parquet"), read, pandas_read, "pandas"),
    labelling("CSV", "csv"),
    labelling("CSV in GBK", "csv", encoding="gbk"),
    labelling("Parquet", "parquet"),
    labelling("JSON Lines", "jsonl", (300, 5000, 50_000)),
    labelling("Excel", "xlsx", SLOW_SIZES, "xlsx"),
    Case(
        "Read CSV of 500 rows, write labels.csv",
        (50, 500, 5000),
        lambda columns, folder: saved("csv", 500, folder, numbers=columns),
        label,
        pandas_label,
        "pandas",
        "columns",
    ),
    Case("Prepare a frame", SIZES, customers, prepare, sklearn_prepare),
    Case("Prepare a frame with 5,000 towns", SIZES, partial(customers, towns=5000), prepare, sklearn_prepare),
    Case(
        "Prepare a frame of 500 rows",
        (15, 150, 1500),
        lambda columns, _: customers(500, numbers=columns),
        prepare,
        sklearn_prepare,
        unit="columns",
    ),
]
