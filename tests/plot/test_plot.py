"""What the plots draw, read back from their axes."""

import numpy as np
import pandas as pd
import pytest
import reference
from matplotlib import pyplot, rcParams
from matplotlib.figure import Figure
from scipy import sparse
from sklearn.decomposition import PCA
from sklearn.metrics import silhouette_samples

import kentroid
from kentroid import KMeans, plot
from kentroid.plot import canvas
from kentroid.plot.projection import principal_plane

X = reference.blobs(300, 2, 3)


@pytest.fixture
def ax():
    return Figure().subplots()


@pytest.fixture(scope="module")
def model():
    return KMeans(3, random_state=0).fit(X)


@pytest.fixture(scope="module")
def choice():
    return kentroid.choose_k(X, k_max=6, random_state=0)


def dots(ax, label):
    return next(own.get_offsets() for own in ax.collections if own.get_label() == label)


@pytest.mark.parametrize("width", [3, 60])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_the_plane_is_that_of_pca(width, form):
    rows = reference.blobs(200, width, 5, spread=0.3) + 100
    plane, peer = principal_plane(form(rows)), PCA(2, svd_solver="full").fit(rows)
    np.testing.assert_allclose(abs(plane.project(form(rows))), abs(peer.transform(rows)), atol=1e-6)
    np.testing.assert_allclose(plane.shares, peer.explained_variance_ratio_, rtol=1e-6)


def test_each_plot_draws_on_the_axes_given_or_on_new_ones(model, choice):
    settings = dict(rcParams.copy())
    calls = [
        (plot.clusters, X, model),
        (plot.seeding, X, [0, 1, 2]),
        (plot.convergence, model),
        (plot.silhouettes, np.full(300, 0.5), model.labels_),
        (plot.k_curves, choice),
        (plot.comparison, kentroid.compare_inits(X, 3, runs=2)),
    ]
    pyplot.close("all")
    for draw, *arguments in calls:
        given = Figure().subplots()
        assert draw(*arguments, ax=given, lang="zh") is given and given.get_title("left")
    assert not pyplot.get_fignums()
    assert plot.clusters(X, model.labels_).figure is pyplot.gcf()
    pyplot.close()
    assert {key for key, value in rcParams.copy().items() if value != settings[key]} <= {"backend"}


def test_clusters_show_rows_by_label_with_both_kinds_of_centre(ax, model):
    plot.clusters(X, model, ax=ax)
    np.testing.assert_array_equal(dots(ax, "final centre"), model.cluster_centers_)
    np.testing.assert_array_equal(dots(ax, "initial centre"), model.initial_centers_)
    points, colors = ax.collections[0].get_offsets(), ax.collections[0].get_facecolors()
    pairs = set(zip(reference.nearest(points, model.cluster_centers_), map(tuple, colors), strict=True))
    assert len(points) == 300 and len(pairs) == len({color for _, color in pairs}) == 3


@pytest.mark.parametrize("rows", [X[:, :1], np.ones((300, 4)), sparse.csr_array(np.tile(X, 9)), X.tolist()])
def test_any_rows_can_be_drawn(ax, rows):
    points = plot.clusters(rows, np.arange(300) % 4 - 1, ax=ax).collections[0].get_offsets()
    assert np.isfinite(points).all() and len(points) == 300


def test_a_segmenter_is_drawn_on_its_prepared_features(ax):
    frame = pd.DataFrame({"id": [f"c{i}" for i in range(300)], "a": X[:, 0], "b": 1000 * X[:, 1]})
    frame.loc[0, ["a", "b"]] = np.nan
    segmenter = kentroid.Segmenter(3).fit(frame)
    points = plot.clusters(frame, segmenter, ax=ax).collections[0].get_offsets()
    assert sorted(points.tolist()) == sorted(segmenter.transform(frame)[1:].tolist())
    assert ax.get_xlabel() == "a"


def test_many_rows_are_sampled_and_no_cluster_is_lost(ax):
    rows, labels = np.random.default_rng(0).random((300_000, 2)), np.zeros(300_000, int)
    rows[77], labels[77] = 50, 1
    points = plot.clusters(rows, labels, ax=ax).collections[0].get_offsets()
    assert len(points) <= 10_001 and [50, 50] in points.tolist()
    assert "of 300,000 rows shown" in ax.get_title("left")


@pytest.mark.parametrize("count", [300, 30_000])
def test_seeding_shades_each_row_by_its_chance_among_all_rows(ax, count):
    rows = reference.blobs(count, 2, 3)
    shown = plot.seeding(rows, [5, 9, 1], step=3, ax=ax).collections[0]
    costs = reference.squared_distances(shown.get_offsets(), rows[[5, 9]]).min(axis=1)
    np.testing.assert_allclose(shown.get_array(), costs / reference.sse(rows, rows[[5, 9]]), rtol=1e-9)


def test_curves_hold_the_measured_values(model, choice):
    first, second, third, fourth = Figure().subplots(4)
    assert plot.convergence(model, ax=first).lines[0].get_ydata().tolist() == [s.sse for s in model.history_]
    drawn = plot.k_curves(choice, score="bic", ax=second).lines[0].get_xydata()
    np.testing.assert_array_equal(drawn, np.c_[choice.ks, choice.scores["bic"]])
    values = silhouette_samples(X, model.labels_)
    plot.silhouettes(values, model.labels_, ax=third)
    assert third.lines[0].get_xdata()[0] == pytest.approx(values.mean())
    for cluster, outline in enumerate(third.collections):
        assert set(outline.get_paths()[0].vertices[:, 0]) - {0} <= set(values[model.labels_ == cluster])
    result = kentroid.compare_inits(X, 3, runs=3)
    means = plot.comparison(result, ax=fourth).child_axes[0].collections[-1].get_offsets()[:, 0]
    np.testing.assert_allclose(means, [np.mean(runs["sse"]) for runs in result.runs.values()])


@pytest.mark.filterwarnings("error")
def test_column_names_stay_text(ax, model, tmp_path):
    names = [r"$\oops_$ k$", "收入" if canvas._chinese_font() else "income"]
    plot.save(plot.clusters(pd.DataFrame(X, columns=names), model.labels_, ax=ax), tmp_path / "new" / "a.PNG")
    assert [ax.get_xlabel(), ax.get_ylabel()] == names
    assert (tmp_path / "new" / "a.PNG").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: plot.clusters(X), "Give a fitted model"),
        (lambda: plot.clusters(X, [0, 1]), "X has 300 rows"),
        (lambda: plot.clusters(np.array([[0.0], [np.nan]]), [0, 1]), "NaN at row 1"),
        (lambda: plot.clusters(X, [0] * 300, centers=[[1, 2, 3]]), "centers has 3 columns"),
        (lambda: plot.seeding(X, [0, 1], step=3), "from 1 to 2"),
        (lambda: plot.convergence(KMeans()), "fitted model"),
        (lambda: plot.silhouettes([0.5, 0.1]), "one label for each row"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_a_failed_save_leaves_the_earlier_file(ax, tmp_path):
    (tmp_path / "a.svg").write_text("earlier")
    ax.set_title(r"$\oops$")
    with pytest.raises(ValueError, match="oops"):
        plot.save(ax, tmp_path / "a.svg")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]


def test_targets_that_would_lose_something_are_refused(tmp_path):
    (old := tmp_path / "old.png").touch()
    plot.check_target(old, force=True)
    for path, inputs, message in [
        (old, [], "already exists"),
        (old, [old], "is an input"),
        (tmp_path / "a.csv", [], "must end in"),
        (old / "a.png", [], "not a folder"),
    ]:
        with pytest.raises(ValueError, match=message):
            plot.check_target(path, inputs)
