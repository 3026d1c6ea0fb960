"""`kentroid fit` from a table to its results."""

import csv
import html
import json
import os
import re
import shlex
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from click.testing import CliRunner
from commands import BODY, LABELS, POINTS, assert_refused, fit, fit_text, output
from customers import customers
from sklearn.metrics import adjusted_rand_score

from kentroid import load
from kentroid.__main__ import command
from kentroid.tables import open_table, write_table


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def workbook_rows(path):
    with open_table(Path(path)) as table:
        return [table.names, *table.cells()]


def test_table_gives_labels_clusters_and_summary():
    summary = json.loads(fit_text("x,y\n" + BODY, "--json", "--scale", "none").stdout)
    assert (summary["k"], summary["rows"], summary["sizes"]) == (2, 5, [3, 2])
    assert summary["sse"] == pytest.approx(4)
    assert summary["columns"] == {"x": "number", "y": "number"}
    assert sorted(os.listdir("out")) == ["clusters.csv", "labels.csv", "model.npz", "report.html"]
    header, *rows = output("labels.csv")
    assert header == ["x", "y", "cluster", "distance", "anomaly_score", "is_anomaly"]
    np.testing.assert_allclose(np.array(rows)[:, :4].astype(float), np.c_[POINTS, LABELS, [1, 1, 0, 1, 1]])
    header, *rows = output("clusters.csv")
    assert header == ["cluster", "size", "x", "y", "share", "anomalies", "name"]
    assert [row[-1] for row in rows] == ["Low x", "High x"]
    np.testing.assert_allclose(np.array(rows)[:, :5].astype(float), [[0, 3, 0, 1, 0.6], [1, 2, 9, 1, 0.4]])


def test_a_messy_table_gives_its_segments_unaided():
    frame, truth = customers(0)
    frame.to_csv("data.csv", index=False)
    result = CliRunner().invoke(command, "fit data.csv --out out --plot map.png")
    assert "3 clear segments" in result.stdout
    assert "Left out  customer_id: An identifier" in result.stdout and "Read -999 as missing" in result.stdout
    labels, typed = (
        pd.read_csv(name, dtype=str, keep_default_na=False) for name in ("out/labels.csv", "data.csv")
    )
    assert labels[typed.columns].equals(typed)
    assert adjusted_rand_score(truth, labels["cluster"]) > 0.97
    groups = frame.replace(-999, np.nan).groupby(labels["cluster"].astype(int))
    clusters = pd.read_csv("out/clusters.csv", keep_default_na=False)
    np.testing.assert_allclose(
        clusters[["age", "spend", "orders"]], groups[["age", "spend", "orders"]].mean()
    )
    assert clusters["region"].tolist() == [group["region"].mode()[0] for _, group in groups]
    assert Path("map.png").read_bytes().startswith(b"\x89PNG")


def test_noise_is_called_one_group():
    np.savetxt(
        "data.csv", np.random.default_rng(0).normal(size=(300, 3)), delimiter=",", header="a,b,c", comments=""
    )
    result = CliRunner().invoke(command, "fit data.csv --out out")
    assert "one group" in result.stdout and "add -k" in result.stdout
    assert json.loads(fit("data.csv", "--json", "--force", k=3).stdout)["structure"] == "weak"


def test_the_reports_command_gives_the_same_results():
    customers(1, 150)[0].rename(columns={"age": "age in years"}).to_csv("my data.csv", index=False, sep="~")
    flags = [
        "--delimiter",
        "~",
        "--ignore",
        "region,joined",
        "--weight",
        "age in years=2",
        "--scale",
        "spend=robust",
    ]
    fit("my data.csv", *flags, "--seed", "3", "--init", "random", "--pca", "2", "--lang", "zh", k=4)
    page, labels = Path("out/report.html").read_text("utf-8"), output("labels.csv")
    assert "已标准化" in page
    words = shlex.split(html.unescape(re.search(r"kentroid (fit [^<]*)", page)[1]))
    assert CliRunner().invoke(command, [*words, "--force"]).exit_code == 0
    assert output("labels.csv") == labels


def test_cells_stay_as_typed_but_for_formulas():
    fit_text('id,x,y\n00042,1.50,3\n=1+1,-1e3, 7 \n"a,b",+3,.5\n')
    cells = [row[:3] for row in output("labels.csv")[1:]]
    assert cells == [["00042", "1.50", "3"], ["'=1+1", "-1e3", " 7 "], ["a,b", "+3", ".5"]]


def test_a_row_with_no_usable_value_stays_without_a_cluster():
    summary = json.loads(fit_text("name,x,y\na,0,0\nb,9,0\n\nc,,\nd,0,\ne,9,1\n", "--json").stdout)
    assert (summary["rows"], summary["unusable"], sum(summary["sizes"])) == (5, 1, 4)
    assert output("labels.csv")[3] == ["c", "", "", "-1", "", "", "false"]


def test_a_workbook_gives_a_workbook():
    write_table(Path("data.xlsx"), {"名称": ["=1+1", *"bcde"], "x": [p[0] for p in POINTS]})
    fit("data.xlsx")
    sheet = workbook_rows("out/labels.xlsx")
    assert [row[0] for row in sheet[:2]] == ["名称", "=1+1"]
    assert [int(row[2]) for row in sheet[1:]] == LABELS
    assert Path("out/labels.csv").read_bytes().startswith(b"\xef\xbb\xbf")


def test_stale_results_do_not_outlive_a_forced_run():
    fit_text("x,y\n" + BODY, "--xlsx")
    assert "labels.xlsx" in os.listdir("out")
    fit("data.csv", "--force", k=1)
    sheet = workbook_rows("out/labels.xlsx")
    assert [int(row[2]) for row in sheet[1:]] == [0] * 5


@pytest.mark.parametrize("streamed", [False, True])
def test_a_table_larger_than_its_sample_is_fitted_on_every_row(resize, no_room, trace, streamed):
    resize(table_sample_rows=300, block_rows=1000)
    frame, truth = customers(2, 3000)
    frame.loc[1234, "age"] = 4_500_000
    frame["count"] = 1 + np.arange(3000) % 3
    frame.to_csv("data.csv", index=False)
    fit("data.csv", "--weight", "count", "--memory", no_room if streamed else "1GB", k=3)
    assert bool(trace.passes) == streamed
    labels, model = pd.read_csv("out/labels.csv")["cluster"], load("out/model.npz")
    assert adjusted_rand_score(truth, labels) > 0.97
    features, weights = model.transform(frame), frame["count"].where(frame.index != 1234, 0)
    means = [np.average(features[labels == at], axis=0, weights=weights[labels == at]) for at in range(3)]
    np.testing.assert_allclose(model.kmeans_.cluster_centers_, means, atol=2e-3)
    assert pd.read_csv("out/clusters.csv")["age"].max() < 70


def test_added_columns_give_way_to_the_inputs():
    result = fit_text("Cluster,distance,size,cluster_2\n1,2,3,4\n5,6,7,8\n")
    assert output("labels.csv")[0][:6] == [
        "Cluster",
        "distance",
        "size",
        "cluster_2",
        "cluster_3",
        "distance_2",
    ]
    assert output("clusters.csv")[0][:2] == ["cluster_3", "size_2"]
    assert "'cluster_3'" in result.stderr


def test_names_stay_text():
    names = ["=1+1", "@a", "[/red]", "\x1b[2J", "<script>", "{0}"]
    with open("data.csv", "w", newline="") as file:
        csv.writer(file).writerows([names, *np.random.default_rng(0).random((50, 6))])
    result = CliRunner().invoke(command, "fit data.csv -k 2 --out out", color=True)
    escaped = ["'=1+1", "'@a", *names[2:]]
    assert output("labels.csv")[0][:6] == output("clusters.csv")[0][2:8] == escaped
    assert "[/red]" in result.stdout and "\x1b[2J" not in result.output
    assert "<script>" not in Path("out/report.html").read_text("utf-8")


@pytest.mark.parametrize(
    "text, flags, words",
    [
        ("x,y\n1,2\n1,2\n3,4\n", "-k 3", ["data.csv", "2 different row"]),
        ("id,kind\na,x\nb,x\nc,x\n", "", ["no column to cluster by", "'id'", "'kind'"]),
        ("age,y\n" + BODY, "--ignore agee", ["'agee'", "Did you mean 'age'"]),
        ("x,y\n" + BODY, "--columns x --ignore x", ["'x'", "both"]),
        ("x,y\n" + BODY, "--scale cubic", ["'cubic'", "robust"]),
        ("x,y\n" + BODY, "--weight x=much", ["'x'", "'much'"]),
        ("x,y\n" + BODY, "--pca 3", ["3 principal", "2 feature"]),
        ("x,w\n1,1\n2,-3\n5,1\n", "--weight w", ["line 3", "'-3'"]),
    ],
)
def test_what_cannot_be_done_is_refused_with_its_cause(text, flags, words):
    assert_refused(fit_text(text, *flags.split()), *words)


@pytest.mark.parametrize(
    "flag, value", [("--init", "best"), ("--n-init", "0"), ("--tol", "nan"), ("--array", "X")]
)
def test_a_bad_flag_is_named(flag, value):
    assert_refused(fit_text("x,y\n" + BODY, flag, value), flag)


@pytest.mark.parametrize("centers", ["9,0\n0,0\n", "y,x\n0,9\n0,0\n", "cluster,size,x,y\n0,7,9,0\n1,7,0,0\n"])
def test_a_table_of_centres_sets_the_start_and_the_numbering(centers):
    Path("start.csv").write_text(centers)
    assert json.loads(fit_text("x,y\n" + BODY, "--init", "start.csv", "--json").stdout)["sizes"] == [2, 3]


def test_an_earlier_clusters_file_is_a_start():
    fit_text("x,y\n" + BODY)
    rows = output("clusters.csv")
    Path("start.csv").write_text("\n".join(map(",".join, [rows[0], rows[2], rows[1]])))
    assert json.loads(fit("data.csv", "--init", "start.csv", "--json", "--force").stdout)["sizes"] == [2, 3]


@pytest.mark.parametrize("centers, word", [("1,2\n3,4\n5,6\n", "3 centre"), ("x,z\n1,2\n3,4\n", "'y'")])
def test_centres_that_do_not_fit_the_data_are_refused(centers, word):
    Path("start.csv").write_text(centers)
    assert_refused(fit_text("x,y\n" + BODY, "--init", "start.csv"), "start.csv", word)


@pytest.mark.parametrize("label", ["小计", "Subtotal", "East Total"])
def test_subtotals_stay_in_the_labels_but_shape_no_segment(label):
    frame = customers(0, 120)[0][["region", "spend", "orders"]]
    parts = [frame[start : start + 10] for start in range(0, 120, 10)]
    sums = [part.sum(numeric_only=True).to_frame().T.assign(region=label) for part in parts]
    summed = pd.concat([each for pair in zip(parts, sums, strict=True) for each in pair])
    fit_text(frame.to_csv(index=False), k=3)
    clean, clusters = [row[3] for row in output("labels.csv")[1:]], output("clusters.csv")
    assert "subtotals" in fit_text(summed.to_csv(index=False), "--force", k=3).stderr
    rows = output("labels.csv")[1:]
    assert [row[3] for row in rows if row[0] == label] == ["-1"] * 12
    assert [row[3] for row in rows if row[0] != label] == clean
    assert output("clusters.csv") == clusters


def test_a_company_called_total_is_no_subtotal():
    frame = customers(0, 120)[0][["region", "spend", "orders"]].replace("EU", "Total")
    fit_text(frame.to_csv(index=False), k=3)
    assert {row[3] for row in output("labels.csv")[1:]} == {"0", "1", "2"}


def test_formulas_with_no_saved_result_are_named():
    book = openpyxl.Workbook()
    for row in [["x", "y", "product", "blank"], *([x, y, "=B2*C2"] for x, y in POINTS)]:
        book.active.append([None, *row])
    book.save("data.xlsx")
    assert fit("data.xlsx").exit_code == 0
    reasons = load("out/model.npz").reasons_
    assert "no saved result" in reasons["product"] and reasons["blank"] == "No values."


def test_a_warning_in_chinese_begins_in_chinese():
    said = fit_text(BODY, "--lang", "zh").stderr
    assert "警告：第一行按数据读取" in said and "Warning" not in said
