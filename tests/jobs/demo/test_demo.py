"""The demo, and the page that explains it."""

import inspect
import re
from pathlib import Path

import numpy as np
import pandas as pd
import reference
from click.testing import CliRunner
from PIL import Image
from sklearn.metrics import adjusted_rand_score

from kentroid import KMeans
from kentroid.__main__ import command
from kentroid.jobs.demo.customers import write_customers

DOCS = Path(__file__).parents[3] / "docs"


def test_the_demo_shows_what_it_claims_and_replaces_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("kentroid-demo").mkdir()
    result, folder = CliRunner().invoke(command, ["demo", "--lang", "zh"]), Path("kentroid-demo-2")
    assert result.exit_code == 0, result.output

    counts = re.findall(r"^  [位正两].*? +(\d+) +(\d+) +(\d+)$", result.output, re.MULTILINE)
    assert len(counts) == 3 and all(int(random) < int(plus) <= int(best) for random, plus, best in counts)
    assert int(re.search(r"178 款酒中，有 (\d+) 款", result.output)[1]) >= 170
    with Image.open(folder / "animation.gif") as animation:
        assert animation.n_frames > 6

    truth = write_customers(tmp_path / "again.csv")
    labels = pd.read_csv(folder / "segments" / "labels.csv")
    assert adjusted_rand_score(truth, labels["cluster"]) > 0.9
    assert set(np.flatnonzero(truth < 0)) <= set(labels["anomaly_score"].nlargest(20).index)
    assert "4 个群体" in (folder / "segments" / "report.html").read_text("utf-8")

    again = CliRunner().invoke(command, ["demo", "--out", str(folder)])
    assert again.exit_code == 1 and "already exists" in again.output


def test_the_manual_prints_the_reference_which_the_engine_agrees_with():
    page = (DOCS / "how-it-works.md").read_text("utf-8")
    assert inspect.getsource(reference.plusplus) in page and inspect.getsource(reference.lloyd) in page
    X = reference.blobs(500, 3, 6, spread=0.6)
    start = X[reference.plusplus(X, 6, np.random.default_rng(0))]
    centers, labels = reference.lloyd(X, start)
    model = KMeans(6, init=start, tol=0).fit(X)
    np.testing.assert_array_equal(model.labels_, labels)
    np.testing.assert_allclose(model.cluster_centers_, centers)
