"""Stability, the comparison of seedings, and the commands choose-k and compare."""

import json

import numpy as np
import pytest
from click.testing import CliRunner

import kentroid
from kentroid.__main__ import command
from kentroid.jobs.choosing import commands as choose_k
from kentroid.selection.scores import METHODS
from kentroid.selection.stability import best_jaccards


def blobs(centers, size=100):
    labels = np.repeat(np.arange(len(centers)), size)
    return np.asarray(centers)[labels] + np.random.default_rng(0).normal(size=(len(labels), 2)), labels


def test_jaccards_are_those_of_sets():
    labels, others = np.random.default_rng(0).integers(4, size=(2, 60))
    ours, theirs = ([set(np.flatnonzero(each == j)) for j in range(4)] for each in (labels, others))
    expected = [max(len(a & b) / len(a | b) for b in theirs) for a in ours]
    np.testing.assert_allclose(best_jaccards(labels, others, np.ones(60), 4), expected)


def test_real_clusters_are_stable_and_slices_of_a_cloud_are_not():
    X, labels = blobs([[0, 0], [20, 0], [0, 20]], [2000, 60, 60])
    names = np.array(["left", "b", "a"])[labels].astype(object)
    names[(labels == 0) & (X[:, 0] > 0)] = "right"
    result = kentroid.stability(X, names, runs=20, random_state=0)
    assert result.clusters.tolist() == ["a", "b", "left", "right"] and result.jaccards.shape == (20, 4)
    assert (result.by_cluster[:2] == 1).all() and (result.by_cluster[2:] < 0.8).all()


def test_stability_fits_k_and_keeps_a_rare_cluster_in_its_sample():
    X, _ = blobs([[0, 0], [20, 0], [0, 300]], [30_000, 20_000, 15])
    assert kentroid.stability(X, 3, runs=3, random_state=0).overall == 1


def test_rows_of_no_weight_do_not_count_in_stability():
    X, labels = blobs([[0, 0], [20, 0], [900, 900]])
    result = kentroid.stability(X, labels % 2, sample_weight=labels < 2, runs=3, random_state=0)
    assert result.overall == 1
    unweighed = kentroid.stability(X, labels, sample_weight=labels != 1, runs=2, random_state=0)
    assert np.isnan(unweighed.by_cluster).tolist() == [False, True, False] and unweighed.overall > 0


def test_too_many_clusters_are_refused_before_any_fit(trace):
    with pytest.raises(ValueError, match="the limit is 5,000"):
        kentroid.stability(np.arange(6000.0)[:, None], 5001)
    assert not trace.counts["seedings"]


def test_seedings_rank_as_theory_says():
    X, labels = blobs([[12 * (j % 4), 12 * (j // 4)] for j in range(16)], 40)
    comparison = kentroid.compare_inits(X, 16, random_state=0)
    table = {row["init"]: row for row in comparison.table}
    best = sum(np.square(X[labels == j] - X[labels == j].mean(axis=0)).sum() for j in range(16))
    assert len(table) == 6 and all(len(v) == 10 for each in comparison.runs.values() for v in each.values())
    assert table["random"]["sse"] > table["plain k-means++"]["sse"] > table["greedy k-means++"]["sse"]
    assert table["refined (default)"]["sse"] == pytest.approx(best)
    assert table["refined (default)"]["silhouette"] == pytest.approx(kentroid.silhouette_score(X, labels))
    assert table["random"]["sse_std"] == pytest.approx(np.std(comparison.runs["random"]["sse"], ddof=1))
    assert "k-means||" in str(comparison) and "estimated" not in str(comparison)


def run(*arguments):
    return CliRunner().invoke(command, list(map(str, arguments)))


@pytest.fixture
def table(tmp_path):
    """Three segments, in columns of very different scales."""
    X, _ = blobs([[10, 10], [20, 10], [10, 20]], 60)
    lines = [f"C{i:04},{age:.1f},{1000 * income:.0f}" for i, (age, income) in enumerate(X)]
    (tmp_path / "people.csv").write_text("\n".join(["id,age,income", *lines]))
    return tmp_path / "people.csv"


def test_choose_k_prepares_a_table(table):
    text = run("choose-k", table, "--k-max", 6).stdout
    assert "k = 3: " in text and "> 3 " in text and "Runners-up" in text
    assert "每个簇" in run("choose-k", table, "--k-max", 6, "--lang", "zh").stdout
    record = json.loads(run("choose-k", table, "--method", "davies-bouldin", "--k-max", 6, "--json").stdout)
    assert (record["k"], record["method"], record["columns"]["id"]) == (3, "davies_bouldin", "ignored")
    assert record["table"][0]["silhouette"] is None and len(record["table"]) == 6
    assert [name.replace("-", "_") for name in choose_k.METHODS] == ["auto", *METHODS]


def test_the_scores_of_a_table_with_categories_are_those_of_its_fit(table):
    lines = table.read_text().splitlines()
    table.write_text(
        "\n".join([lines[0] + ",shop", *(f"{line},{'abc'[i % 3]}" for i, line in enumerate(lines[1:]))])
    )
    chosen = json.loads(run("choose-k", table, "--json").stdout)
    compared = json.loads(run("compare", table, "-k", 3, "--runs", 2, "--json").stdout)
    assert chosen["k"] == 3 and chosen["table"][2]["sse"] == pytest.approx(
        compared["table"][-1]["sse"], rel=1e-3
    )


def test_compare_takes_an_array(tmp_path):
    X, _ = blobs([[0, 0], [20, 0]])
    np.save(tmp_path / "x.npy", X)
    record = json.loads(run("compare", tmp_path / "x.npy", "-k", 1, "--runs", 1, "--json").stdout)
    assert [row["sse"] for row in record["table"]] == pytest.approx([len(X) * X.var(axis=0).sum()] * 6)
    assert "nan" not in run("compare", tmp_path / "x.npy", "-k", 1, "--runs", 1).stdout


@pytest.mark.parametrize("arguments", [("choose-k", "--k-max", 5), ("compare", "-k", 3, "--runs", 2)])
def test_a_plot_is_written_but_replaces_nothing(table, arguments):
    plot = table.with_name("plot.svg")
    assert run(*arguments, table, "--plot", plot).exit_code == 0 and "silhouette" in plot.read_text("utf-8")
    again = run(*arguments, table, "--plot", plot)
    assert again.exit_code == 1 and "--force" in again.stderr


@pytest.mark.filterwarnings("ignore:Glyph")  # there may be no Chinese font
@pytest.mark.parametrize("arguments", [("choose-k", "--k-max", 5), ("compare", "-k", 3, "--runs", 2)])
def test_the_text_and_the_plot_can_be_chinese(table, arguments):
    plot = table.with_name("plot.svg")
    assert "已写入" in run(*arguments, table, "--plot", plot, "--lang", "zh").stdout
    assert "轮廓系数" in plot.read_text("utf-8")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("choose-k", "--k-min", 5, "--k-max", 3), "--k-max 3 is less than --k-min 5"),
        (("choose-k", "--k-min", 500), "--k-min is 500"),
        (("compare", "-k", 3, "--runs", 10**12), "at most 10,000"),
        (("compare", "-k", 500), "only 180 usable row"),
    ],
)
def test_bad_flags(table, arguments, message):
    result = run(*arguments, table)
    assert result.exit_code == 1 and message in result.stderr
