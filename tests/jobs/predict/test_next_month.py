"""`kentroid predict`, `kentroid anomalies` and `kentroid fit --from`."""

import json
import os
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from commands import LABELS, POINTS
from customers import customers

from kentroid import KMeans, Segmenter
from kentroid.__main__ import command

MODELS = Path(__file__).parents[2] / "models"
FRAME, TRUTH = customers(1, shares=(0.2, 0.3, 0.5))
FRAME.loc[7, ["age", "spend", "orders", "joined"]] = [62, 9000, 6, pd.Timestamp("2022-02-01")]
TRUTH[7] = 1


@pytest.fixture(autouse=True)
def in_folder_with_models(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(MODELS / "segmenter-v1.npz", "model.npz")
    shutil.copy(MODELS / "kmeans-v1.npz", "plain.npz")
    FRAME.iloc[:, ::-1].to_csv("next.csv", index=False, sep=";", decimal=",")
    np.save("points.npy", POINTS)


def run(arguments):
    return CliRunner().invoke(command, arguments)


def test_predict_labels_a_table_however_it_is_spelled():
    result = run("predict model.npz next.csv --out labels.csv --json")
    labels, summary = pd.read_csv("labels.csv", dtype={"customer_id": str}), json.loads(result.stdout)
    assert np.mean(labels["cluster"] == TRUTH) > 0.99
    assert labels["customer_id"].tolist() == FRAME["customer_id"].tolist()
    assert labels["anomaly_score"].idxmax() == 7
    assert summary["sizes"] == np.bincount(labels["cluster"]).tolist()
    assert summary["anomalies"] == labels["is_anomaly"].sum()
    assert "--force" in run("predict model.npz next.csv --out labels.csv").stderr


def test_predict_repeats_the_labels_of_the_fit():
    run("fit next.csv -k 3 --out out")
    run("predict out/model.npz next.csv --out again.csv")
    assert Path("again.csv").read_bytes() == Path("out/labels.csv").read_bytes()


def test_predict_warns_of_changed_units():
    FRAME.assign(spend=FRAME["spend"] * 1000).to_csv("next.csv", index=False)
    result = run("predict model.npz next.csv --out labels.xlsx")
    assert result.exit_code == 0 and "Warning: 'spend' is about" in result.stderr


@pytest.mark.parametrize("in_batches", [False, True])
def test_predict_labels_an_array(no_room, in_batches):
    memory = no_room if in_batches else "1GB"
    np.save("points.npy", np.tile(POINTS, (1000, 1)))
    run(f"predict plain.npz points.npy --out labels.npy --memory {memory}")
    run(f"predict plain.npz points.npy --out labels.csv --memory {memory}")
    assert np.load("labels.npy").tolist() == pd.read_csv("labels.csv")["cluster"].tolist() == LABELS * 1000


def test_a_kmeans_from_a_frame_matches_columns_by_name():
    frame = pd.DataFrame(POINTS, columns=["x", "y"])
    KMeans(2, random_state=0).fit(frame).save("named.npz")
    frame.assign(note="a").iloc[:, ::-1].to_csv("points.csv", index=False)
    run("predict named.npz points.csv --out labels.csv")
    assert pd.read_csv("labels.csv")["cluster"].tolist() == LABELS


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("predict model.npz short.csv --out new.csv", "lacks the columns 'spend', 'orders'"),
        ("predict plain.npz short.csv --out new.csv", "line 3: 'y' is ''"),
        ("predict plain.npz next.csv --out new.csv", "7 column(s)"),
        ("predict model.npz points.npy --out new.npy", "by their names"),
        ("predict next.csv model.npz --out new.csv", "next.csv is damaged or is not a kentroid model"),
        ("predict model.npz next.csv --out next.csv --force", "is an input"),
        ("predict model.npz next.csv --out new", ".csv or .xlsx"),
        ("anomalies model.npz next.csv -k 3", "cannot go with a model"),
        ("fit next.csv --from model.npz -k 4 --out new", "keeps the 3"),
        ("fit next.csv --from model.npz --ignore age --out new", "--ignore cannot go with --from"),
        ("fit next.csv --from plain.npz --out new", "fitted on a table"),
    ],
)
def test_what_cannot_be_done_is_refused_and_writes_nothing(arguments, words):
    Path("short.csv").write_text("age,y\n1,2\n3,\n")
    before = sorted(os.listdir())
    result = run(arguments)
    assert result.exit_code == 1 and words in result.stderr, result.stderr
    assert sorted(os.listdir()) == before


def test_a_refit_keeps_each_segments_number():
    summary = json.loads(run("fit next.csv --from model.npz --out out --json").stdout)
    assert summary["sizes"] == sorted(summary["sizes"])
    assert np.mean(pd.read_csv("out/labels.csv")["cluster"] == TRUTH) > 0.99


@pytest.mark.parametrize("model", ["model.npz", ""])
def test_anomalies_are_listed_with_their_reasons(model):
    result = run(f"anomalies {model} next.csv --out odd.csv")
    odd = pd.read_csv("odd.csv", dtype={"customer_id": str})
    assert odd.loc[0, ["row", "customer_id"]].tolist() == [8, FRAME["customer_id"][7]]
    assert odd["anomaly_score"].is_monotonic_decreasing and odd["is_anomaly"].all() and len(odd) < 5
    assert odd["reason"][0].startswith("spend 9,000 (usually 1") and "spend 9,000" in result.stdout


def test_top_and_threshold_set_the_length_of_the_list():
    listed = json.loads(run("anomalies model.npz next.csv --top 30 --json").stdout)["listed"]
    cut = (listed[9]["anomaly_score"] + listed[10]["anomaly_score"]) / 2
    above = json.loads(run(f"anomalies model.npz next.csv --threshold {cut} --json").stdout)["listed"]
    assert len(listed) == 30 and [row["row"] for row in above] == [row["row"] for row in listed[:10]]
    assert run("anomalies model.npz next.csv --threshold 1000 --out none.csv").stdout.startswith("0 of 400")
    assert len(Path("none.csv").read_text().splitlines()) <= 1


def test_anomalies_of_an_array():
    np.save("points.npy", np.r_[np.random.default_rng(0).normal(size=(200, 5)), np.full((1, 5), 40)])
    assert [row["row"] for row in json.loads(run("anomalies points.npy -k 2 --json").stdout)["listed"]] == [
        201
    ]


@pytest.mark.parametrize(
    ("lang", "cause"), [("en", "cause is the column 'age'"), ("zh", "原因很可能在列 'age'")]
)
def test_changed_units_give_a_short_list_and_a_cause(lang, cause):
    FRAME.assign(age=FRAME["age"].abs() * 12).to_csv("next.csv", index=False)
    printed = run(f"anomalies model.npz next.csv --lang {lang}").stdout
    assert cause in printed and "380" in printed and "--out" in printed and len(printed.splitlines()) < 50
    run(f"anomalies model.npz next.csv --out all.csv --lang {lang}")
    record, rows = (
        json.loads(run("anomalies model.npz next.csv --json").stdout),
        pd.read_csv("all.csv")["row"],
    )
    assert record["cause"] == "age" and [each["row"] for each in record["listed"]] == rows.tolist()
    assert [int(row) for row in re.findall(r"^ *(\d+) +\d +[\d.]+ ", printed, re.M)] == rows[:20].tolist()
    assert len(rows) == 400 and len(run("anomalies model.npz next.csv --top 90").stdout.splitlines()) > 90


def test_a_plain_model_names_a_cause_only_where_there_is_one():
    rows = np.random.default_rng(0).normal(size=(400, 5))
    KMeans(2, random_state=0).fit(rows).save("plain.npz")
    for factors, cause in [(1, None), (100, None), ([1, 1, 100, 1, 1], 3)]:
        np.save("points.npy", rows * factors)
        pd.DataFrame(rows * factors, columns=list("abcde")).to_csv("points.csv", index=False)
        assert json.loads(run("anomalies plain.npz points.npy --json").stdout)["cause"] == cause
        assert json.loads(run("anomalies plain.npz points.csv --json").stdout)["cause"] == (cause and "c")


def test_warnings_of_drift_do_not_grow_with_the_columns():
    wide = pd.DataFrame(np.random.default_rng(0).normal(9, 1, (200, 50))).add_prefix("x")
    Segmenter(2).fit(wide).save("wide.npz")
    (wide * 100).to_csv("wide.csv", index=False)
    warned = run("predict wide.npz wide.csv --out labels.csv").stderr
    assert warned.count("units changed") == 20 and "30 more such changes" in warned


def test_next_months_results_can_be_in_chinese():
    assert "通常为" in run("anomalies model.npz next.csv --lang zh").stdout
    result = run("predict model.npz next.csv --out next-zh.csv --lang zh")
    assert "已写入" in result.stdout and "分隔" in result.stderr
