"""Columns that say nothing must not hide the segments, and features are what their method says."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2_contingency
from sklearn.decomposition import PCA
from sklearn.metrics import adjusted_rand_score

from kentroid import Segmenter
from kentroid.jobs.segments.preparation.association import _independence_p_values, depend_on_others
from kentroid.jobs.segments.preparation.projection import Projection
from kentroid.support.errors import InputError

N = 600
RNG = np.random.default_rng(0)
TRUTH = RNG.integers(4, size=N)
# Each has two groups, and says nothing about the other.
SIGNAL = pd.DataFrame({"a": TRUTH % 2 * 7 + RNG.normal(size=N), "b": TRUTH // 2 * 7 + RNG.normal(size=N)})
HEIGHT, SEX = RNG.normal(170, 9, N).round(), RNG.choice(["F", "M"], N)
IDLE = {
    "height": HEIGHT,
    "inches": HEIGHT / 2.54,
    "stars": RNG.integers(1, 6, N),
    "refunds": np.where(RNG.random(N) < 0.6, 0, RNG.lognormal(4, 0.6, N)),
    "joined": np.datetime64("2020-01-01") + RNG.integers(1500, size=N),
}


def weights(model):
    return {column.name: column.weight for column in model.segments.recipe.used}


def assert_finds(frame, truth):
    model = Segmenter().fit(frame)
    assert model.n_clusters_ == truth.max() + 1 and adjusted_rand_score(truth, model.labels_) > 0.95
    return model


def test_idle_numbers_are_weighed_down_and_still_show_anomalies():
    frame = SIGNAL.assign(**IDLE)
    model = assert_finds(frame, TRUTH)
    assert weights(model) == {"a": 1, "b": 1} | dict.fromkeys(IDLE, 0.1)
    assert "goes with no other column" in model.reasons_["stars"]
    assert model.anomaly_score(frame[:1].assign(height=240))[0] > model.anomaly_threshold_


@pytest.mark.parametrize(
    "options", [{"scale": "standard"}, {"columns": ["a", "b", "stars"]}, {"weight": {"stars": 1}}]
)
def test_a_number_that_is_asked_for_counts_in_full(options):
    assert weights(Segmenter(4, **options).fit(SIGNAL.assign(**IDLE)))["stars"] == 1


def test_without_clear_clusters_every_number_counts_in_full():
    x, y = np.random.default_rng(1).normal(size=(2, N))
    assert set(weights(Segmenter(3).fit(pd.DataFrame({"x": x, "y": x + y, **IDLE}))).values()) == {1}


def test_two_categories_that_define_each_other_split_nothing():
    title = np.where(np.arange(N) % 6, np.where(SEX == "F", "Ms", "Mr"), "Dr")
    assert_finds(SIGNAL.assign(sex=SEX, title=title), TRUTH)


def test_flags_made_from_one_idle_category_split_nothing():
    assert_finds(
        SIGNAL.join(pd.get_dummies(np.random.default_rng(1).choice(list("wxyz"), N), dtype=int)), TRUTH
    )


def test_segments_of_categories_show_through_idle_numbers():
    rng = np.random.default_rng(1)
    answers = np.where(rng.random((N, 6)) < 0.85, TRUTH[:, None], rng.integers(4, size=(N, 6)))
    assert_finds(pd.DataFrame(np.array(list("abcd"))[answers]).add_prefix("q").assign(**IDLE), TRUTH)


def test_a_segment_that_lacks_a_column_stays_whole():
    rating = np.where(TRUTH == 0, np.nan, TRUTH + np.random.default_rng(1).normal(size=N) / 4)
    assert_finds(SIGNAL.assign(rating=rating), TRUTH)


def test_ratings_of_one_trait_are_no_clusters():
    rng = np.random.default_rng(1)
    ratings = (3 + 0.9 * rng.normal(size=(2000, 1)) + 0.3 * rng.normal(size=(2000, 6))).round().clip(1, 5)
    assert Segmenter().fit(ratings).choice_.weak


def test_partners_are_found_in_curves_and_categories_and_seldom_by_chance():
    rng = np.random.default_rng(0)
    x, noise, *others = rng.normal(size=(102, N))
    found = depend_on_others([x, np.abs(x) + noise / 2, TRUTH + 3 * others.pop(), *others], [TRUTH])
    assert found[:3].all() and found[3:].sum() <= 5


def test_independence_is_tested_as_scipy_does():
    levels = np.random.default_rng(0).integers(-1, 3, (2, N))
    table = pd.crosstab(*levels).loc[0:, 0:]
    assert _independence_p_values(levels, 4)[0, 1] == pytest.approx(chi2_contingency(table).pvalue, 1e-4)


def test_a_new_category_is_not_also_called_drift():
    frame = SIGNAL.assign(sex=SEX)
    with pytest.warns(UserWarning, match="'X'") as caught:
        Segmenter(4).fit(frame).predict(frame.replace("F", "X"))
    assert len(caught) == 1


def test_components_of_a_wide_table_equal_scikit_learns():
    X = np.random.default_rng(0).normal(size=(30, 80))
    projection, kept = Projection.learn(X, 4)
    peer = PCA(4).fit(X)
    np.testing.assert_allclose(projection.apply(X), peer.transform(X), atol=1e-9)
    assert kept == pytest.approx(peer.explained_variance_ratio_.sum())


def test_too_many_features_are_refused():
    levels = np.char.add("level ", (np.arange(400) % 200).astype(str))
    frame = pd.DataFrame({f"x{shift}": np.roll(levels, shift) for shift in range(251)})
    with pytest.raises(InputError, match="50,200 features, and the limit is 50,000"):
        Segmenter(2, categorical=list(frame)).fit(frame)


def test_consecutive_identifiers_too_long_for_a_float_are_left_out():
    frame = SIGNAL.assign(holder=[str(110101199000000000 + row) for row in range(N)])
    assert Segmenter(4).fit(frame).columns_["holder"] == "ignored"
