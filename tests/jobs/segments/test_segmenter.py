"""`Segmenter`: what it does with each kind of column, and what it finds."""

import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from customers import customers
from sklearn.decomposition import PCA
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import minmax_scale, robust_scale, scale

from kentroid import KMeans, Segmenter

FRAME, TRUTH = customers(0)
N = len(FRAME)
#: A column's name, its values as rng -> values, and the role that it should get.
COLUMNS = [
    ("n", lambda r: np.arange(N) + 7001, "ignored"),
    ("ref", lambda r: r.permutation(4 * N)[:N], "ignored"),
    ("CustNo", lambda r: r.choice(10**7, N, replace=False), "ignored"),
    ("ID#", lambda r: r.integers(10**7, size=N), "ignored"),
    ("客户编号", lambda r: r.integers(10**7, size=N), "ignored"),
    ("contact", lambda r: r.integers(13 * 10**9, 19 * 10**9, N), "ignored"),
    ("Zip Code", lambda r: r.integers(10_000, 99_999, N), "ignored"),
    ("branch", lambda r: [f"{n:05d}" for n in r.integers(9999, size=N)], "ignored"),
    (
        "comment",
        lambda r: [f"The parcel came {n} days late, and no one told me why" for n in r.integers(60, size=N)],
        "ignored",
    ),
    ("town", lambda r: [f"town {n}" for n in r.integers(200, size=N)], "ignored"),
    ("blank", lambda r: np.full(N, np.nan), "ignored"),
    ("rare", lambda r: np.where(r.random(N) < 0.03, r.random(N), np.nan), "ignored"),
    ("same", lambda r: r.choice([5, -999], N), "ignored"),
    ("store_id", lambda r: r.integers(100, 106, N), "category"),
    ("member", lambda r: r.choice([0, 1, -999], N), "category"),
    ("active", lambda r: r.random(N) < 0.5, "category"),
    ("amount_paid", lambda r: r.integers(10**7, size=N), "number"),
    ("lines_of_code", lambda r: r.integers(5000, size=N), "number"),
    ("visit number", lambda r: r.poisson(8, N), "number"),
    ("phone", lambda r: r.poisson(40, N), "number"),
    ("sales rank", lambda r: r.permutation(N) + 1, "number"),
    ("children", lambda r: r.integers(3, size=N), "number"),
    ("price", lambda r: [f"${n:,.2f}" for n in r.lognormal(7, 1, N)], "number"),
    ("days", lambda r: [str(n) if n > 120 else "never" for n in r.integers(300, size=N)], "number"),
    ("seen", lambda r: (np.datetime64("2023-01-01") + r.integers(900, size=N)).astype(str), "date"),
]


@pytest.fixture(scope="module")
def model():
    return Segmenter().fit(FRAME)


def warnings_of(call, *arguments):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        call(*arguments)
    return " ".join(str(each.message) for each in caught)


def test_the_segments_are_found_and_described(model):
    assert model.n_clusters_ == 3 and adjusted_rand_score(TRUTH, model.labels_) > 0.98
    assert list(model.columns_.values()) == [
        "ignored",
        "number",
        "number",
        "number",
        "category",
        "date",
        "ignored",
    ]
    assert "-999" in model.reasons_["age"] and "log scale" in model.reasons_["spend"]
    assert "region=NA" in model.get_feature_names_out()
    np.testing.assert_allclose(model.clusters_["age"], [25, 62, 44], atol=1)
    np.testing.assert_array_equal(model.kmeans_.predict(model.transform(FRAME)), model.labels_)


def test_polars_gives_what_pandas_does(model):
    frame = pl.from_pandas(FRAME)
    other = Segmenter().fit(frame)
    assert isinstance(other.clusters_, pl.DataFrame)
    np.testing.assert_array_equal(other.label(frame)["cluster"], model.labels_)
    np.testing.assert_allclose(other.anomaly_score(frame), model.anomaly_score(FRAME))


def test_labels_follow_the_frames_index_and_leave_it_alone(model):
    shuffled = FRAME.sample(frac=1, random_state=0)
    assert model.label(shuffled)["cluster"].sort_index().tolist() == model.labels_.tolist()
    assert list(shuffled) == list(FRAME)


@pytest.mark.parametrize("seed", range(3))
def test_each_column_gets_its_role(seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({name: make(rng) for name, make, _ in COLUMNS})
    assert Segmenter(2).fit(frame).columns_ == {name: role for name, _, role in COLUMNS}


def test_roles_can_be_overridden():
    frame = FRAME.assign(n=np.arange(N), stars=TRUTH + 1)
    roles = Segmenter(3, columns=["n", "stars", "AGE"], categorical="stars").fit(frame).columns_
    assert {name: role for name, role in roles.items() if role != "ignored"} == {
        "age": "number",
        "n": "number",
        "stars": "category",
    }
    assert Segmenter(3, keep_codes=True).fit(frame).label(frame)["is_anomaly"][::40].all()


def test_earlier_results_are_not_clustered_again(model):
    np.testing.assert_array_equal(Segmenter(3).fit_predict(model.label(FRAME)), model.labels_)


@pytest.mark.parametrize(
    ("options", "peer"),
    [
        ({}, scale),
        ({"scale": "robust"}, robust_scale),
        ({"scale": "minmax"}, minmax_scale),
        ({"scale": "none"}, lambda X: X),
        ({"weight": {"b": 3}}, lambda X: scale(X) * [1, 3, 1]),
        ({"pca": 2}, lambda X: PCA(2).fit_transform(scale(X))),
    ],
)
def test_scales_equal_scikit_learns(options, peer):
    X = np.random.default_rng(0).normal(size=(200, 3)) @ [[1, 50, 0], [0, 20, 0.1], [2, 0, 0.3]] + 500
    frame = pd.DataFrame(X, columns=list("abc"))
    np.testing.assert_allclose(Segmenter(2, **options).fit(frame).transform(frame), peer(X), atol=1e-8)


def test_the_usual_fit_is_that_of_kmeans():
    X = np.random.default_rng(0).random((500, 3))
    found = Segmenter(7, scale="none").fit(X).kmeans_
    np.testing.assert_array_equal(
        found.cluster_centers_, KMeans(7, n_init=3, random_state=0).fit(X).cluster_centers_
    )


def test_units_and_spellings_change_nothing(model):
    spelled = [(name.lower(), f" {name} ", name)[at % 3] for at, name in enumerate(FRAME["region"])]
    other = FRAME.assign(spend=FRAME["spend"] * 1e6, region=spelled)
    np.testing.assert_allclose(
        Segmenter(3).fit(other).anomaly_score(other), model.anomaly_score(FRAME), rtol=0.02
    )


def test_idle_categories_split_nothing_and_telling_ones_count():
    rng = np.random.default_rng(0)
    city = rng.integers(8, size=N)
    plan = np.where(rng.random(N) < 0.8, TRUTH, rng.integers(3, size=N))
    frame = FRAME.assign(city_code=city, state_code=city // 4, plan_code=plan, upset=rng.random(N) < 0.02)
    model = Segmenter().fit(frame)
    assert model.n_clusters_ == 3 and adjusted_rand_score(TRUTH, model.labels_) > 0.98
    assert [name for name, why in model.reasons_.items() if "unrelated" in why] == [
        "region",
        "city_code",
        "state_code",
        "upset",
    ]


def test_categories_alone_give_segments():
    rng = np.random.default_rng(0)
    answers = np.where(rng.random((N, 8)) < 0.8, TRUTH[:, None], rng.integers(3, size=(N, 8)))
    assert (
        adjusted_rand_score(TRUTH, Segmenter().fit_predict(pd.DataFrame(np.array(list("abc"))[answers])))
        > 0.95
    )


def test_counts_and_ratings_are_not_taken_for_clusters():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"stars": rng.integers(1, 5, N), "kids": rng.poisson(1, N), "sex": rng.choice(["F", "M"], N)}
    )
    assert Segmenter().fit(frame).n_clusters_ == 1


def test_a_pattern_without_gaps_is_divided_but_called_weak():
    x = np.random.default_rng(0).normal(size=(600, 3))
    model = Segmenter().fit(np.c_[x[:, 0], np.abs(x[:, 0]) + x[:, 1] / 3, np.abs(x[:, 0]) + x[:, 2] / 3])
    assert model.n_clusters_ > 1 and model.choice_.weak


def test_rows_with_gaps_form_no_segment_of_their_own():
    rng = np.random.default_rng(0)
    truth = rng.integers(2, size=N)
    X = rng.normal(size=(N, 2)) + truth[:, None] * [30, 8]
    X[rng.random(N) < 0.3, 0] = np.nan
    assert adjusted_rand_score(truth, Segmenter().fit_predict(X)) == 1


@pytest.mark.parametrize("k", [3, "auto"])
def test_outliers_are_anomalies_and_not_segments(k):
    frame = FRAME.copy()
    frame.loc[1:3, "age"] = [4000, 4100, 1e300]
    frame.loc[4, "spend"] = 1e15
    model = Segmenter(k).fit(frame)
    assert adjusted_rand_score(TRUTH[5:], model.labels_[5:]) > 0.98
    assert np.flatnonzero(model.label(frame)["is_anomaly"])[:4].tolist() == [1, 2, 3, 4]
    assert model.clusters_["age"].max() < 65


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("odd", "k"), [(10, 4), (25, 5)])
def test_a_few_odd_rows_do_not_add_to_k_but_a_small_segment_does(seed, odd, k):
    rng = np.random.default_rng(seed)
    truth = np.r_[rng.choice(4, 500 - odd, p=[0.45, 0.3, 0.17, 0.08]), [4] * odd]
    profiles = [[24, 3, 2, 200], [38, 5, 9, 60], [63, 4.2, 4, 20], [47, 7.5, 30, 8], [63, 7.5, 2, 200]]
    age, spend, orders, days = np.array(profiles)[truth].T
    frame = pd.DataFrame({"age": rng.normal(age, 3.5), "spend": rng.lognormal(spend, 0.35)})
    frame = frame.assign(orders=rng.poisson(orders), days=days * rng.lognormal(0, 0.3, 500))
    model = Segmenter().fit(frame)
    assert model.n_clusters_ == model.choice_.k == k
    assert adjusted_rand_score(truth[truth < k], model.labels_[truth < k]) > 0.95
    assert model.label(frame)["is_anomaly"][-odd:].all() == (k == 4)


def test_a_heavy_row_may_be_a_segment():
    frame = pd.DataFrame({"x": [*np.linspace(0, 1, 199), 50], "people": [1] * 199 + [500]})
    assert Segmenter(2, weight="people").fit(frame).clusters_["weight"].tolist() == [500, 199]


def test_common_values_in_a_rare_mixture_are_an_anomaly(model):
    frame = customers(1, 2000)[0]
    frame.loc[7, ["age", "spend", "orders"]] = [62, 1100, 2]
    scores = model.anomaly_score(frame)
    assert scores.argmax() == 7 and 0.8 < np.median(scores) < 1.1
    assert 1 <= (scores > model.anomaly_threshold_).sum() <= 10


def test_new_data_is_matched_by_name_without_false_alarms(model):
    for seed, rows in enumerate([1, 8, 40, 2000], 1):
        frame, truth = customers(seed, rows)
        frame = frame.drop(columns="currency").assign(extra=1).iloc[:, ::-1]
        assert warnings_of(model.predict, frame) == ""
        assert np.mean(model.predict(frame) == truth) > 0.98
    with pytest.raises(ValueError, match="no rows"):
        model.predict(FRAME[:0])
    with pytest.raises(ValueError, match="lacks the columns 'age', 'orders'"):
        model.predict(FRAME.drop(columns=["age", "orders"]))


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"spend": FRAME["spend"] * 100}, "'spend' is about 100 times"),
        ({"spend": FRAME["spend"] / 1000}, "'spend' is about 1/1000"),
        ({"age": FRAME["age"].clip(20) + 12}, "'age' has drifted"),
        ({"region": "EU"}, "'EU' makes up 100%"),
        ({"region": FRAME["region"].replace("EU", "LATAM")}, "has not seen, 'LATAM'"),
        ({"orders": np.nan}, "'orders' is missing in 100%"),
        ({"orders": "lots"}, "such as 'lots'"),
        ({"orders": FRAME["orders"].to_numpy()[::-1]}, "fit no segment"),
    ],
)
def test_changes_in_new_data_are_named(model, change, words):
    assert words in warnings_of(model.predict, FRAME.assign(**change))


def test_a_code_that_is_new_is_missing_too(model):
    coded, blank = (
        FRAME.assign(orders=FRAME["orders"].where(FRAME.index % 20 > 0, gap)) for gap in (-9999, np.nan)
    )
    np.testing.assert_array_equal(model.anomaly_score(coded), model.anomaly_score(blank))


def test_a_refit_keeps_the_numbers_and_names_a_segment_that_is_gone():
    frame, truth = customers(1, shares=(0.15, 0.25, 0.6))
    model = Segmenter(3).fit(FRAME)
    warnings_of(model.refit, frame)
    assert np.mean(model.labels_ == truth) > 0.98
    assert "Segment 2 keeps its number" in warnings_of(model.refit, customers(2, shares=(0.5, 0.5, 0))[0])


def test_a_report_is_written(model, tmp_path):
    model.report(FRAME, tmp_path / "report.html")
    assert "3 clear segments" in (tmp_path / "report.html").read_text("utf-8")


def test_mistakes_are_named():
    with pytest.raises(ValueError, match="not fitted"):
        Segmenter().predict(FRAME)
    with pytest.raises(ValueError, match="n_clusters"):
        Segmenter(0)
    with pytest.raises(ValueError, match="no rows"):
        Segmenter().fit(FRAME[:0])


@pytest.mark.parametrize("pca", [None, 4])
@pytest.mark.parametrize(("column", "factor"), [("spend", 100), ("age", 12), ("spend", 0.001)])
def test_a_refit_adopts_new_categories_and_units(column, factor, pca):
    model, (frame, truth) = Segmenter(3, pca=pca).fit(FRAME), customers(1, 2000)
    frame[column] = frame[column].replace(-999, np.nan) * factor
    frame["region"] = frame["region"].replace("EU", "LATAM")
    said = warnings_of(model.refit, frame)
    assert "units changed" in said and "keeps its number" not in said and "not seen" not in said
    assert np.mean(model.labels_ == truth) > 0.99 and np.mean(model.label(frame)["is_anomaly"]) < 0.01
    assert pca or "region=LATAM" in model.get_feature_names_out()
    assert warnings_of(model.predict, frame) == ""


@pytest.mark.parametrize("shares", [(0.05, 0.5, 0.45), (0.02, 0.08, 0.9), (0.9, 0.05, 0.05)])
def test_a_refit_does_not_take_a_new_mix_for_new_units(shares):
    model, (frame, truth) = Segmenter(3).fit(FRAME), customers(1, 2000, shares)
    assert "new size" not in warnings_of(model.refit, frame)
    assert np.mean(model.labels_ == truth) > 0.99


def test_a_flag_is_profiled_by_its_share():
    frame = FRAME.assign(member=(np.arange(N) % (3 + TRUTH) == 0).astype(int))
    model = Segmenter(3).fit(frame)
    np.testing.assert_allclose(model.clusters_["member"], frame.groupby(model.labels_)["member"].mean())


@pytest.mark.parametrize(("apart", "words"), [(3.2, "blurred borders"), (7, "2 clear segments")])
def test_segments_that_touch_are_not_called_clear(tmp_path, apart, words):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(apart * rng.integers(2, size=20_000))})
    Segmenter().fit(frame).report(frame, tmp_path / "report.html")
    assert words in (tmp_path / "report.html").read_text("utf-8")


def test_an_unknown_option_is_refused_at_once():
    with pytest.raises(TypeError, match="Segmenter.*'max_iterations'"):
        Segmenter(3, max_iterations=2)
