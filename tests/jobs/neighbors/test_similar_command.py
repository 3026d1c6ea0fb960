"""`kentroid similar`, against brute force on the library's features."""

import json
import shlex
from contextlib import chdir

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy.spatial.distance import cdist

import kentroid
from kentroid.__main__ import command

ROWS = 2500
TOPICS = ["rain wind storm cloud snow forecast", "goal match team coach league player"]


def run(line, code=0):
    result = CliRunner().invoke(command, shlex.split(line), env={"COLUMNS": "100"})
    assert result.exit_code == code and "TRACEBACK" not in result.output, result.output
    return result


def similar(arguments):
    return json.loads(run(f"similar {arguments} --json").stdout)


def assert_nearest(found, distances, query):
    best = [row for row in np.argsort(distances, kind="stable") if row != query][: len(found["similar"])]
    assert found["query"]["row"] == query + 1
    assert [each["row"] - 1 for each in found["similar"]] == best
    assert [each["distance"] for each in found["similar"]] == pytest.approx(distances[best])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("similar"), np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "customer_id": [f"{number:06}" for number in 5000 + rng.permutation(ROWS)],
            "age": rng.normal(40, 9, ROWS).round(1),
            "spend": rng.normal(5000, 900, ROWS).round(2),
        }
    )
    table.loc[2400, ["age", "spend"]] = table.loc[7, ["age", "spend"]]
    table.loc[3, ["age", "spend"]] = np.nan
    table.to_csv(folder / "customers.csv", index=False)
    with chdir(folder):
        run("fit customers.csv -k 3 --out fit")
    return folder


@pytest.fixture
def table(folder, monkeypatch):
    monkeypatch.chdir(folder)
    return pd.read_csv("customers.csv", dtype={"customer_id": str})


def test_customers_are_compared_by_the_models_features(table, no_room):
    labels, name = pd.read_csv("fit/labels.csv"), table.customer_id[2400]
    found = similar(f"fit/model.npz customers.csv --row {name} --top 8 --out near.csv --memory {no_room}")
    features = np.asarray(kentroid.load("fit/model.npz").transform(table))
    assert_nearest(found, cdist(features, features[[2400]])[:, 0], 2400)
    rows = [each["row"] - 1 for each in found["similar"]]
    assert rows[0] == 7 and len(rows) == 8
    written = pd.read_csv("near.csv", dtype={"customer_id": str})
    pd.testing.assert_frame_equal(written[table.columns], table.loc[rows].reset_index(drop=True))
    assert written.cluster.tolist() == labels.cluster[rows].tolist()
    lines = run(f"similar fit/model.npz customers.csv --row {name}").stdout.splitlines()
    assert len(lines) == 12 and name in lines[1] and table.customer_id[7] in lines[2]
    everyone = similar(f"fit/model.npz customers.csv --row {name} --top 9999 --memory {no_room}")
    assert len(everyone["similar"]) == ROWS - 2


def test_ways_to_name_a_row(table):
    table.assign(customer_id=[f"C{row}" for row in range(ROWS)]).to_csv("lettered.csv", index=False)
    table.drop(columns="customer_id").to_csv("bare.csv", index=False)
    for arguments in [
        f"customers.csv --row {int(table.customer_id[1])}",
        "customers.csv --row 2 --by-number",
        f"customers.csv --row {table.spend[1]} --id spend",
        "lettered.csv --row ' c1'",
        "lettered.csv --row 2",
        "bare.csv --row 2",
    ]:
        assert similar(f"fit/model.npz {arguments}")["query"]["row"] == 2


@pytest.mark.parametrize(
    ("wanted", "row"), [("Zo\u00eb", 2), ("Rene\u0301", 3), ("7.0", 4), ("007", 5), ("1.1", 7), ("-3", 8)]
)
def test_an_id_is_found_in_another_spelling(table, wanted, row):
    ids = ["Ann", "Zoe\u0308", "Ren\u00e9", "7", "007", "1.10", "1.1", "-3.0"]
    table[10:18].assign(customer_id=ids).to_csv("spelled.csv", index=False)
    assert similar(f"fit/model.npz spelled.csv --id customer_id --row={wanted}")["query"]["row"] == row


def test_refusals_name_their_cause(table):
    pd.concat([table, table[:1]]).to_csv("twice.csv", index=False)
    table.drop(columns="age").to_csv("ageless.csv", index=False)
    for arguments, message in [
        ("customers.csv --row 17", "has no '17' in 'customer_id'"),
        ("customers.csv --row 0 --by-number", "from 1 to 2,500"),
        ("customers.csv --row 4 --by-number", "Row 4 of customers.csv has nothing"),
        ("customers.csv --row 1 --id custmer_id", "Did you mean 'customer_id'"),
        ("customers.csv --row 1 --by-number --out customers.csv --force", "is an input"),
        ("customers.csv --row 1 --out list.txt", ".csv or .xlsx"),
        (f"twice.csv --row {table.customer_id[0]}", "rows 1 and 2501"),
        ("ageless.csv --row 1 --by-number", "lacks the column 'age'"),
    ]:
        assert message in run(f"similar fit/model.npz {arguments}", 1).stderr


@pytest.mark.parametrize(("metric", "name"), [("cosine", "cosine"), ("manhattan", "cityblock")])
def test_an_array_under_the_models_metric(metric, name, tmp_path):
    np.save(tmp_path / "X.npy", X := np.random.default_rng(0).normal(size=(200, 5)))
    kentroid.KMeans.from_centers(X[:3], metric=metric).save(tmp_path / "model.npz")
    with chdir(tmp_path):
        assert_nearest(similar("model.npz X.npy --row 200"), cdist(X, X[-1:], name)[:, 0], 199)


def test_texts_in_lines_or_in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    texts = [" ".join(rng.choice(TOPICS[at % 2].split(), 30)) for at in range(40)]
    texts[0] = "\x1b[31m 天气 " + texts[0]
    kentroid.cluster_texts(texts, 2).model.save("model.npz")
    (tmp_path / "lines.txt").write_text("\n".join(texts), "utf-8")
    (tmp_path / "notes").mkdir()
    for at, text in enumerate(texts):
        (tmp_path / "notes" / f"{at:02}.txt").write_text(text, "utf-8")
    features = kentroid.load("model.npz").features(texts)[0]
    for arguments in ("lines.txt --row 1", "notes --row 00.txt"):
        found = similar(f"model.npz {arguments}")
        assert_nearest(found, cdist(features, features[:1])[:, 0], 0)
        assert all(each["row"] % 2 for each in found["similar"])
    shown = run("similar model.npz notes --row 00.txt").stdout
    assert r"\x1b[31m 天气" in shown and "…" in shown and max(map(len, shown.splitlines())) == 100
