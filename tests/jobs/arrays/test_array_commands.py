"""`kentroid fit` from an array to its results."""

import json
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from commands import LABELS, POINTS, assert_refused, fit
from reference import blobs

from kentroid import KMeans
from kentroid.__main__ import command


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("given, kept", [("f4", "f4"), (">f4", "f4"), ("f8", "f8"), ("u1", "f8")])
def test_array_gives_labels_and_centers(given, kept):
    np.save("data.npy", np.array(POINTS, given))
    fit("data.npy")
    assert np.load("out/labels.npy").tolist() == LABELS
    assert np.load("out/centers.npy").dtype == kept
    np.testing.assert_allclose(np.load("out/centers.npy"), [[0, 1], [9, 1]], atol=1e-6)


@pytest.mark.parametrize(
    "arrays, flags",
    [
        ({"centers": np.eye(2), "X": POINTS}, []),
        ({"y": LABELS, "notes": np.array([{}]), "points": POINTS}, []),
        ({"X": np.eye(2), "points": POINTS}, ["--array", "points"]),
    ],
)
def test_the_right_array_of_an_archive_is_used(arrays, flags):
    np.savez("data.npz", **arrays)
    fit("data.npz", *flags)
    assert np.load("out/labels.npy").tolist() == LABELS


def test_an_unclear_archive_lists_its_arrays():
    np.savez("data.npz", train=POINTS, test=np.eye(2))
    assert_refused(fit("data.npz"), "'train' (5, 2)", "'test' (2, 2)", "--array")
    assert_refused(fit("data.npz", "--array", "other"), "'other'", "'train'")


@pytest.mark.parametrize(
    "array, word",
    [
        (np.arange(5), "(5,)"),
        (np.empty((0, 2)), "(0, 2)"),
        (np.eye(2) * 1j, "complex"),
        ([["1"], ["2"]], "real numbers"),
        ([[1, 2], [np.nan, 4]], "[1, 0]"),
    ],
)
def test_a_bad_array_is_refused(array, word):
    np.save("data.npy", array)
    assert_refused(fit("data.npy"), "data.npy", word)


@pytest.mark.parametrize("name, save", [("data.npy", np.save), ("data.npz", np.savez_compressed)])
@pytest.mark.parametrize("kept", [0, 20, -10])
def test_a_cut_array_file_is_refused(name, save, kept):
    save(name, POINTS)
    Path(name).write_bytes(Path(name).read_bytes()[:kept])
    result = fit(name)
    assert_refused(result, name)
    assert "damaged" in result.stderr or "truncated" in result.stderr


def test_nothing_is_unpickled():
    class LeavesATrace:
        def __reduce__(self):
            return open, ("trace", "w")

    np.save("data.npy", np.array([[LeavesATrace()]]))
    np.savez("data.npz", X=np.array([[LeavesATrace()]]))
    assert_refused(fit("data.npy"), "not hold rows of numbers")
    assert_refused(fit("data.npz"), "Python objects")
    assert not Path("trace").exists()


@pytest.mark.parametrize(
    "flags, parameters",
    [
        ("", {}),
        ("--seed 5", {"random_state": 5}),
        ("--init random --n-init 4", {"init": "random", "n_init": 4}),
        ("--init hierarchical --n-init auto", {"init": "hierarchical"}),
        ("--max-iter 1", {"max_iter": 1}),
        ("--tol 0.5", {"tol": 0.5}),
        ("--local-trials 1 --threads 1 --verbose", {"n_local_trials": 1}),
    ],
)
def test_flags_match_the_library(flags, parameters):
    X = np.random.default_rng(0).random((300, 3))
    np.save("data.npy", X)
    summary = json.loads(fit("data.npy", "--json", *flags.split(), k=7).stdout)
    model = KMeans(7, **{"random_state": 0, **parameters}).fit(X)
    np.testing.assert_array_equal(np.load("out/centers.npy"), model.cluster_centers_)
    assert (summary["sse"], summary["iterations"]) == (model.inertia_, model.n_iter_)


def test_an_archive_of_centres_sets_the_start():
    np.savez("data.npz", X=POINTS, centers=[[9, 0], [0, 0]])
    assert json.loads(fit("data.npz", "--init", "data.npz", "--json").stdout)["sizes"] == [2, 3]


def test_k_is_chosen_and_a_wide_array_gets_a_short_report():
    np.save("data.npy", blobs(300, 40, 3, spread=0.05))
    assert json.loads(CliRunner().invoke(command, "fit data.npy --out out --json").stdout)["k"] == 3
    assert "All 40 columns were used" in Path("out/report.html").read_text("utf-8")


def test_a_refit_keeps_the_numbers():
    np.save("data.npy", POINTS)
    fit("data.npy")
    Path("out").rename("before")
    np.save("data.npy", [[9, 1], [8, 1], [9, 3], [1, 1]])
    CliRunner().invoke(command, "fit data.npy --from before/model.npz --out out")
    assert np.load("out/labels.npy").tolist() == [1, 1, 1, 0]


def test_flags_for_tables_are_refused():
    np.save("data.npy", POINTS)
    assert_refused(fit("data.npy", "--ignore", "x"), "--ignore", "array")
    assert_refused(fit("data.npy", "--no-header"), "--no-header", "array")


def test_a_tables_results_are_not_left_beside_an_arrays():
    np.save("rows.npy", np.arange(40.0).reshape(20, 2) ** 2)
    np.savetxt("rows.csv", np.load("rows.npy"), delimiter=",", header="a,b", comments="")
    assert fit("rows.csv").exit_code == 0
    assert "stale" in fit("rows.npy", "--force").stderr
