"""Saving and loading: the same answers afterwards, old files that open, and bad files that are refused."""

import io
import json
import os
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from customers import customers
from fuzz_models import write_edited
from reference import blobs

from kentroid import KMeans, Metric, MiniBatchKMeans, Segmenter, load
from kentroid.__main__ import command

MODELS = Path(__file__).parents[1] / "models"
X = blobs(200, 3, 4)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.npz"


def rewrite(path, change, source="kmeans-v1.npz", save=np.savez):
    arrays = dict(np.load(MODELS / source))
    header = json.loads(arrays["header"].tobytes())
    change(header, arrays)
    save(path, **arrays | {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)})
    return path


@pytest.mark.parametrize(
    ("options", "rows"),
    [
        ({}, X),
        (
            {"metric": "cosine", "random_state": np.random.default_rng(0), "callback": bool},
            X.astype(np.float32),
        ),
        ({"init": X[:4], "max_iter": np.int64(5)}, pd.DataFrame(X, columns=["a", "年龄", "c"])),
    ],
)
def test_a_loaded_kmeans_gives_the_same_answers(path, options, rows):
    model = KMeans(4, **options).fit(rows)
    model.save(path)
    loaded = load(str(path))
    assert (loaded.inertia_, loaded.metric, loaded.max_iter) == (model.inertia_, model.metric, model.max_iter)
    for method in ("predict", "transform", "anomaly_score"):
        np.testing.assert_array_equal(
            getattr(loaded, method)(rows), getattr(model, method)(rows), strict=True
        )
    assert loaded.fit(rows).cluster_centers_.shape == (4, 3)


@pytest.mark.parametrize(
    "options", [{}, {"pca": 0.9, "metric": "manhattan", "weight": {None: "orders", "age": 2.0}}]
)
def test_a_loaded_segmenter_gives_the_same_answers(path, options):
    model, later = Segmenter(3, **options).fit(customers(0)[0]), customers(1)[0]
    model.save(path)
    loaded = load(path)
    assert loaded.label(later).equals(model.label(later))
    assert (loaded.reasons_, repr(loaded.refit(later))) == (model.reasons_, repr(model))


def test_version_1_files_still_open():
    rows = [[0, 1], [9, 1], [0, 4]]
    kmeans, batches, segmenter = (
        load(MODELS / f"{kind}-v1.npz") for kind in ("kmeans", "minibatch", "segmenter")
    )
    assert kmeans.cluster_centers_.tolist() == [[0, 1], [9, 1]]
    np.testing.assert_allclose(kmeans.anomaly_score(rows), [0, 0, 3.5], atol=0.05)
    assert isinstance(batches, MiniBatchKMeans)
    assert batches.partial_fit([[4, 1]]).cluster_centers_.tolist() == [[1, 1], [9, 1]]
    frame = pd.DataFrame(
        {
            "age": [24, -999, 45, 62],
            "spend": [21.5, 118, None, 1100],
            "orders": [2, 6, 31, 2],
            "region": ["NA", "EU", None, "APAC"],
            "joined": ["2021-01-09", "2022-02-01", "2023-03-15", "2022-02-01"],
        }
    )
    labelled = segmenter.label(frame)
    assert labelled["cluster"].tolist() == [0, 1, 2, 1]
    assert labelled["is_anomaly"].tolist() == [False, False, False, True]
    np.testing.assert_allclose(labelled["distance"], [0.144143, 0.1082275, 0.2696636, 1.554044], rtol=1e-5)
    assert "log scale" in segmenter.reasons_["spend"]


def test_a_file_has_the_name_given_and_the_same_bytes_each_time(tmp_path):
    for name in ("one", "two"):
        KMeans(2, random_state=0).fit(X).save(tmp_path / name)
    assert sorted(os.listdir(tmp_path)) == ["one", "two"]
    assert (tmp_path / "one").read_bytes() == (tmp_path / "two").read_bytes()


def test_a_failed_save_leaves_the_earlier_file(path, monkeypatch):
    def fail(_):
        raise OSError(28, "No space left on device")

    path.write_text("earlier")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(OSError, match="model.npz"):
        KMeans(2).fit(X).save(path)
    assert [each.read_text() for each in path.parent.iterdir()] == ["earlier"]


def test_code_is_neither_saved_nor_run(path):
    class LeavesATrace:
        def __reduce__(self):
            return open, (str(path.with_name("trace")), "w")

    metric = Metric(lambda rows, centers: np.abs(rows[:, :1] - centers[:, 0]), lambda rows, _: rows[0])
    with pytest.raises(ValueError, match="custom metric"):
        KMeans(2, metric=metric).fit(X).save(path)
    with pytest.raises(ValueError, match="damaged"):
        load(rewrite(path, lambda _, arrays: arrays.update(centers=np.array([LeavesATrace()]))))
    assert not path.with_name("trace").exists()


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda header, _: header.update(version=2), "newer kentroid"),
        (lambda header, _: header.update(kind="os.system"), "does not know"),
        (lambda header, _: header.update(format="other"), "not a kentroid model"),
        (lambda header, _: header["fields"]["parameters"].update(metric=7), "damaged.*metric"),
        (lambda _, arrays: arrays.pop("centers"), "lacks 'centers'"),
        (lambda _, arrays: arrays.update(centers=np.ones(3)), "shape"),
        (lambda _, arrays: arrays.update(centers=np.full((2, 2), np.nan)), "NaN"),
    ],
)
def test_a_wrong_file_is_refused(path, change, words):
    with pytest.raises(ValueError, match=f"model.npz .*{words}"):
        load(rewrite(path, change))


@pytest.mark.parametrize("spread", [0, "wide", None])
def test_an_edited_scale_is_refused(path, spread):
    def change(header, _):
        header["parts"]["recipe"]["fields"]["used"][0]["spread"] = spread

    with pytest.raises(ValueError, match="damaged"):
        load(rewrite(path, change, "segmenter-v1.npz"))


def test_damage_anywhere_is_refused_or_harmless(path):
    whole, rng, refused = (MODELS / "kmeans-v1.npz").read_bytes(), np.random.default_rng(0), 0
    for at in rng.choice(len(whole), 100, replace=False):
        for damaged in (whole[:at], whole[:at] + bytes([whole[at] ^ 0x55]) + whole[at + 1 :]):
            path.write_bytes(damaged)
            try:
                assert load(path).cluster_centers_.tolist() == [[0, 1], [9, 1]]
            except ValueError as error:
                refused += "model.npz" in str(error) or -1000
    assert refused > 150


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("source", sorted(MODELS.glob("*-v1.npz")), ids=lambda path: path.stem)
def test_any_edit_is_refused_on_loading_or_leaves_a_working_model(path, source):
    rng, refused, frame = np.random.default_rng(0), 0, customers(0, 20)[0]
    for _ in range(150):
        edit = write_edited(source, path, rng)
        try:
            model = load(path)
        except ValueError as error:
            refused += 1
            assert "model.npz" in str(error), edit
            continue
        model.save(path)
        if isinstance(model, KMeans | MiniBatchKMeans):
            assert np.isfinite(model.transform(X[:, :2])).all() and model.predict(X[:, :2]).min() >= 0, edit
        elif isinstance(model, Segmenter) and "name" not in edit:
            assert np.isfinite(model.anomaly_score(frame)).all() and model.reasons_ is not None, edit
    assert 50 < refused < 150


@pytest.mark.parametrize("estimator", [KMeans, MiniBatchKMeans])
@pytest.mark.parametrize("rows", [X[:4].repeat(2000, axis=0), X * 1e200, X + 1e9, X[:4], X[:, :1]])
def test_awkward_models_pass_the_checks(path, estimator, rows):
    model = estimator(4, random_state=0).fit(rows)
    model.save(path)
    np.testing.assert_array_equal(load(path).predict(rows), model.predict(rows))


def test_sizes_are_checked_before_anything_is_unpacked(path):
    claim = io.BytesIO()
    np.lib.format.write_array_header_1_0(claim, {"descr": "<f8", "fortran_order": False, "shape": (10**12,)})
    with zipfile.ZipFile(rewrite(path, lambda _, arrays: arrays.pop("sizes")), "a") as archive:
        archive.writestr("sizes.npy", claim.getvalue())
    with pytest.raises(ValueError, match="damaged"):
        load(path)
    rewrite(path, lambda _, arrays: arrays.update(centers=np.zeros((2, 4_500_000))), save=np.savez_compressed)
    with pytest.raises(ValueError, match="would unpack to"):
        load(path)


COLUMN = ("parts", "recipe", "fields", "used")


@pytest.mark.parametrize(
    ("kind", "place", "value"),
    [
        ("kmeans", "mean_costs", np.inf),
        ("kmeans", ("fields", "inertia"), -1.0),
        ("kmeans", ("fields", "n_iter"), -1),
        ("minibatch", "counts", -1),
        ("minibatch", "counts", np.nan),
        ("minibatch", ("fields", "n_steps"), -1),
        ("segmenter", "kmeans/centers", 1e300),
        ("segmenter", "kmeans/mean_costs", np.inf),
        ("segmenter", "recipe/prototypes", -1e300),
        ("segmenter", "recipe/handicaps", -1),
        ("segmenter", "norms", -1),
        ("segmenter", "norms", 1e300),
        ("segmenter", ("fields", "threshold"), -1.0),
        ("segmenter", ("fields", "anomaly_share"), 1e300),
        ("segmenter", (*COLUMN, 0, "spread"), -1.0),
        ("segmenter", (*COLUMN, 0, "weight"), 0.0),
        ("segmenter", (*COLUMN, 0, "missing"), 2.0),
        ("segmenter", (*COLUMN, 0, "marks", 0), 1e300),
        ("segmenter", (*COLUMN, 1, "log_offset"), -1e300),
        ("segmenter", (*COLUMN, 3, "weight"), -1.0),
        ("text", "encoder/vectors", 1e300),
        ("text", "kmeans/centers", 1e300),
    ],
)
def test_a_number_that_no_fit_writes_is_refused(path, kind, place, value):
    def change(header, arrays):
        if isinstance(place, str):
            arrays[place] = arrays[place].astype(float)
            arrays[place].flat[-1] = value
        else:
            for key in place[:-1]:
                header = header[key]
            header[place[-1]] = value

    with pytest.raises(ValueError, match="model.npz is damaged"):
        load(rewrite(path, change, f"{kind}-v1.npz"))
    result = CliRunner().invoke(
        command, ["predict", str(path), __file__, "--out", str(path.with_name("o.csv"))]
    )
    assert result.exit_code == 1 and "model.npz is damaged" in result.stderr


@pytest.mark.parametrize("line", ["predict --out o.csv", "anomalies", "similar --row 1"])
def test_no_command_gives_an_infinite_distance(path, monkeypatch, line):
    monkeypatch.chdir(path.parent)
    rewrite(path, lambda _, arrays: arrays.update(centers=np.full((2, 2), 1.7e308)))
    np.save("x.npy", [[-1.7e308, 0], [1.7e308, 1]])
    result = CliRunner().invoke(command, [*line.split(), "model.npz", "x.npy"])
    assert result.exit_code == 1 and "distances overflow" in result.stderr and not Path("o.csv").exists()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("weight", [1e-300, 1, 1e307])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("estimator", [KMeans, MiniBatchKMeans])
def test_a_fit_on_huge_or_tiny_values_loads_whole(path, estimator, metric, weight):
    for rows in (X * 1e-310, X * 1e160, X * 1e305, (X * 1e30).astype(np.float32), X[:4].repeat(50, axis=0)):
        model = estimator(4, metric=metric, random_state=0).fit(rows, sample_weight=np.full(200, weight))
        model.save(path)
        for name in ("cluster_centers_", "cluster_sizes_", "cluster_costs_"):
            np.testing.assert_array_equal(getattr(load(path), name), getattr(model, name), strict=True)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("scale", ["auto", "none", "robust", "log", "minmax"])
def test_segments_of_huge_or_tiny_values_load_and_score_as_at_any_size(path, scale):
    frame = pd.DataFrame(X, columns=["a", "b", "c"])
    expected = Segmenter(4, scale=scale).fit(frame).anomaly_score(frame)
    for size in (2.0**-700, 2.0**700):
        Segmenter(4, scale=scale).fit(frame * size).save(path)
        np.testing.assert_allclose(load(path).anomaly_score(frame * size), expected, rtol=1e-6)
