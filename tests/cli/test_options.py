"""`kentroid fit` with --init names, --refine, --metric and --trim."""

import json
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from reference import blobs
from scipy.spatial.distance import cdist

from kentroid import KMeans, load
from kentroid.__main__ import command

X = blobs(400, 3, 30, spread=0.3)


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def fit(rows, k, *flags):
    np.savetxt("data.csv", rows, delimiter=",", header="x,y,z", comments="")
    return CliRunner().invoke(
        command, ["fit", "data.csv", "-k", str(k), "--out", "out", "--json", "--scale", "none", *flags]
    )


def written():
    return np.loadtxt("out/labels.csv", delimiter=",", skiprows=1, usecols=range(5))


def centers():
    return load("out/model.npz").kmeans_.cluster_centers_


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        *(
            (["--init", name], {"init": name})
            for name in ("k-means||", "density", "subsample", "hierarchical")
        ),
        ([], {}),
        (["--refine", "off"], {"refine": False}),
        (["--refine", "auto"], {}),
        (["--refine", "0.01"], {"refine": 0.01}),
        (["--refine", "on", "--init", "random"], {"refine": True, "init": "random"}),
    ],
)
def test_flags_give_what_the_estimator_does(flags, options):
    starts = {} if "init" in options else {"n_init": 3}
    result, model = fit(X, 12, *flags), KMeans(12, random_state=0, **starts, **options).fit(X)
    assert json.loads(result.stdout)["sse"] == model.inertia_
    np.testing.assert_array_equal(written()[:, 3], model.labels_)


@pytest.mark.parametrize(
    ("metric", "name", "power"),
    [("euclidean", "euclidean", 2), ("cosine", "cosine", 1), ("manhattan", "cityblock", 1)],
)
def test_labels_distances_and_cost_follow_the_metric(metric, name, power):
    result = fit(X, 5, "--metric", metric)
    distances = cdist(X, centers(), name)
    np.testing.assert_array_equal(written()[:, 3], distances.argmin(axis=1))
    np.testing.assert_allclose(written()[:, 4], distances.min(axis=1), rtol=1e-9, atol=1e-14)
    assert json.loads(result.stdout)["sse"] == pytest.approx((distances.min(axis=1) ** power).sum())


def test_a_trimmed_row_is_written_but_leaves_the_centre_alone():
    fit([[0, 0, 0], [1, 0, 0], [2, 0, 0], [101, 0, 0]], 1, "--trim", "0.25")
    assert centers().tolist() == [[1]]
    assert written()[:, 4].tolist() == [1, 0, 1, 100]


@pytest.mark.parametrize(
    ("flag", "value"),
    [
        ("--init", "dense"),
        ("--refine", "-1"),
        ("--refine", "inf"),
        ("--refine", "yes"),
        ("--metric", "hamming"),
        ("--trim", "1"),
        ("--trim", "nan"),
        ("--trim", "5%"),
    ],
)
def test_bad_values_are_refused_by_flag(flag, value):
    result = fit(X, 2, flag, value)
    assert result.exit_code == 2
    assert flag in result.stderr
    assert not Path("out").exists()


def test_cosine_on_nothing_but_zeros_is_explained():
    np.save("data.npy", np.zeros((3, 3)))
    result = CliRunner().invoke(command, "fit data.npy -k 2 --out out --metric cosine")
    assert result.exit_code == 1
    assert "all zeros" in result.stderr
    assert not Path("out").exists()
