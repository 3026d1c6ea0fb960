"""Recommendations from Python."""

import tracemalloc

import corpora
import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.linear_model import Ridge

from kentroid import recommend
from kentroid.jobs.recommendations import blend
from kentroid.jobs.recommendations.events import read_histories
from kentroid.jobs.recommendations.ranking import best_rows
from kentroid.jobs.recommendations.tastes import cluster_users


def test_suggestions_are_unseen_ranked_and_to_the_users_taste():
    events = pd.DataFrame(corpora.events()).rename(columns={"user": "who", "item": "score"})
    result = recommend(events, "who", "score", top=5)
    table = pd.DataFrame(result.table)
    assert list(table) == ["who", "score", "rank", "score_2"]
    assert table["rank"].tolist() == [1, 2, 3, 4, 5] * 240 and not table.duplicated(["who", "score"]).any()
    assert table.merge(events).empty and (table["who"] % 6 == table["score"] // 40).all()
    assert (np.diff(table["score_2"].to_numpy().reshape(-1, 5)) <= 0).all()
    assert result.for_user(1) == list(zip(table["score"][5:10], table["score_2"][5:10], strict=True))


@pytest.mark.parametrize(("tastes", "is_dense"), [(1, True), (40, False)])
def test_scores_equal_scikit_learns_ridge_regression(tastes, is_dense, resize):
    """With one taste, items are in most clusters and are multiplied as dense blocks."""
    k = 48
    resize(product_rows=7)
    events = pd.DataFrame(corpora.events(tastes=tastes, items=30))
    hits = pd.DataFrame({"user": np.arange(240), "item": np.random.default_rng(0).integers(-3, 0, 240)})
    liking = read_histories(pd.concat([events, hits]), "user", "item", None).liking
    labels = cluster_users(liking, k, np.random.default_rng(0), None)
    has_item = np.array([liking[labels == j].sum(axis=0) > 0 for j in range(k)])
    assert has_item.sum(axis=0).min() <= blend.WIDESPREAD < has_item.sum(axis=0).max()
    assert (has_item.mean() > blend.DENSE_SHARE) == is_dense
    (items,), (scores,) = blend.Blend(liking, labels).best_items(
        np.arange(240), 7, [blend.BlendSetting(3, 0.2)]
    )
    dense = liking.toarray().astype(float)
    offers = np.array([dense[labels == j].mean(axis=0) * (labels == j).sum() ** 0.5 for j in range(k)]).T
    ridge = Ridge(3 * np.square(offers).sum() / k, fit_intercept=False).fit(offers, dense.T)
    expected = (ridge.predict(offers).T + 0.2 * dense.mean(axis=0)) * (dense == 0)
    np.testing.assert_allclose(scores, -np.sort(-expected)[:, :7], rtol=1e-5)
    np.testing.assert_allclose(scores, np.take_along_axis(expected, items, axis=1), rtol=1e-5)


@pytest.mark.parametrize("count", [1, 2, 7, 60])
def test_the_best_rows_are_those_of_a_stable_sort(count):
    table = np.random.default_rng(0).integers(-5, 5, (60, 9)).astype(np.float32)
    rows, scores = best_rows(table, count)
    assert (rows == np.argsort(-table.T, kind="stable")[:, :count]).all()
    assert (scores == -np.sort(-table.T)[:, :count]).all()


def test_inverting_by_halves_equals_numpy():
    rows = np.random.default_rng(0).random((301, 400))
    matrix = rows @ rows.T + 100 * np.eye(301)
    np.testing.assert_allclose(blend._inverted(matrix.astype(np.float32)), np.linalg.inv(matrix), atol=1e-6)


def test_scoring_only_candidates_changes_few_suggestions(resize):
    events = corpora.events(users=900, tastes=30)
    everything = pd.DataFrame(recommend(events, top=5).table)[["user", "item"]]
    resize(spare_items=400)
    assert len(everything.merge(pd.DataFrame(recommend(events, top=5).table))) > 0.9 * len(everything)


def test_the_reported_recall_matches_one_measured_outside():
    events = pd.DataFrame(corpora.events(users=900, history=15))
    hidden = events.sample(frac=0.2, random_state=0)
    known = events.drop(hidden.index)
    ours = pd.DataFrame(recommend(known).table).merge(hidden)
    ranking = known["item"].value_counts().index
    unseen = known.groupby("user")["item"].agg(set).map(lambda own: [i for i in ranking if i not in own][:10])
    popular = unseen.explode().reset_index().merge(hidden)
    recall = recommend(events).recall
    assert recall.clusters == pytest.approx(len(ours) / len(hidden), abs=0.04)
    assert recall.popular == pytest.approx(len(popular) / len(hidden), abs=0.03)
    assert recall.clusters > 2 * recall.popular


def test_without_tastes_the_recall_is_that_of_popularity():
    recall = recommend(corpora.events(users=2000, tastes=1, items=500, history=4)).recall
    assert recall.clusters == pytest.approx(recall.popular, abs=0.02)


@pytest.mark.parametrize(("low", "high"), [(1, 5), (0, 1), (-1, 1), (3, 40_000)])
def test_a_liked_item_beats_a_more_common_disliked_one(low, high):
    rows = [(user, "base", high) for user in range(21)]
    rows += [(user, "bad", low) for user in range(20)] + [(user, "good", high) for user in range(14)]
    events = pd.DataFrame(rows, columns=["user", "item", "stars"])
    assert recommend(events).for_user(20)[0][0] == "bad"
    rated = recommend(events, rating="stars")
    assert rated.for_user(20)[0][0] == "good" and rated.for_user(0) == []


def test_repeats_count_once_and_blank_ratings_are_middling():
    events = {"user": list("aaabb"), "item": list("xxyxy"), "stars": [1, 5, None, 2, 4]}
    liking = read_histories(events, "user", "item", "stars").liking.toarray()
    np.testing.assert_allclose(liking, [[1 / 2, 1 / 2], [1 / 6, 5 / 6]])


def test_a_user_like_no_other_gets_the_most_popular():
    events = pd.DataFrame(corpora.events())
    result = recommend(pd.concat([events, pd.DataFrame({"user": [999], "item": [999]})]), top=3)
    assert result.labels[-1] == -1
    shares = [score for _, score in result.for_user(999)]
    assert shares == pytest.approx((events["item"].value_counts()[:3] / 241).tolist(), abs=1e-6)


def test_with_no_shared_item_everyone_gets_the_most_popular():
    with pytest.warns(UserWarning, match="No two users"):
        result = recommend({"user": ["a", "b"], "item": ["x", "y"]})
    assert result.for_user("a") == [("y", 0.5)] and result.recall is None


def test_a_long_history_still_gets_a_full_list(resize):
    resize(spare_items=3)
    events = pd.DataFrame(corpora.events())
    ranking = events["item"].value_counts().index
    result = recommend(pd.concat([events, pd.DataFrame({"user": 999, "item": ranking[:-10]})]))
    assert {item for item, _ in result.for_user(999)} == set(ranking[-10:])


@pytest.mark.filterwarnings("ignore:No two users")
@pytest.mark.parametrize("seed", range(25))
def test_tiny_tables_offer_exactly_the_unseen_items(seed):
    rng = np.random.default_rng(seed)
    user, item = rng.integers(rng.integers(1, 7, (2, 1)), size=(2, rng.integers(1, 20))).tolist()
    table = recommend({"user": user, "item": item}).table
    unseen = {(u, i) for u in user for i in item} - set(zip(user, item, strict=True))
    assert sorted(zip(table["user"], table["item"], strict=True)) == sorted(unseen)


@pytest.mark.parametrize("frame", [dict, pd.DataFrame, pl.DataFrame])
def test_frames_agree_and_events_without_ids_are_left_out(frame):
    events = {name: [f"{value:04}" for value in column] for name, column in corpora.events(60).items()}
    gappy = {"user": [None, "new", *events["user"]], "item": ["new", None, *events["item"]]}
    with pytest.warns(UserWarning, match="Left out 2 event"):
        table = recommend(frame(gappy)).table
    assert pd.DataFrame(table).equals(pd.DataFrame(recommend(events).table))


def test_memory_follows_the_events():
    events = corpora.events(users=6000, tastes=300, items=100, history=6)
    recommend(corpora.events())
    tracemalloc.start()
    recommend(events, k=30)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    # A float32 table of users by items would take 400 MB.
    assert peak < 50e6


@pytest.mark.parametrize(
    ("events", "options", "message"),
    [
        ([1, 2], {}, "must be a data frame"),
        ({"who": [1], "item": [1]}, {}, "no column 'user'. It has 'who', 'item'"),
        ({"user": [1], "item": [1, 2]}, {}, "differ in length"),
        ({"user": [], "item": []}, {}, "No event has both"),
        ({"user": [1]}, {"item": "user"}, "different columns"),
        ({"user": [1], "item": [1], "r": ["good"]}, {"rating": "r"}, "'good' in row 0"),
        ({"user": [1], "item": [1], "r": [0]}, {"rating": "r"}, "No rating is above 0"),
        ({"user": [1], "item": [1]}, {"k": 2}, "only 1 user"),
        ({"user": range(5000), "item": range(5000)}, {"k": 5000}, "limit is 4,096"),
        ({"user": [1], "item": [1]}, {"top": 0}, "'top' parameter"),
        ({"user": range(20_000), "item": range(20_000)}, {"top": 20_000}, "exceed the limit"),
    ],
)
def test_errors(events, options, message):
    with pytest.raises(ValueError, match=message):
        recommend(events, **options)


def test_a_user_is_one_as_a_number_and_as_text():
    users = [7, "7.0", np.float32(7), 2**53 + 1, float(2**53), "Zoe\u0308", np.inf]
    result = recommend({"user": users, "item": list("abcaaaa")}, top=3)
    assert result.users.tolist() == [7, 2**53 + 1, 2**53, "Zoe\u0308", np.inf]
    assert result.for_user("7") == result.for_user(7.0) == []
    for user in ("Zo\u00eb", str(2**53 + 1)):
        assert {item for item, _ in result.for_user(user)} == {"b", "c"}
    with pytest.raises(ValueError, match="'007' has no events"):
        result.for_user("007")


@pytest.mark.parametrize("kind", ["f4", "datetime64[ns]", "timedelta64[D]"])
def test_a_user_is_found_by_a_value_of_its_column(kind):
    users = np.array([1, 2, 1, 3, 2]).astype(kind) if kind != "f4" else np.float32([0.1, 0.2, 0.1, 0.3, 0.2])
    assert recommend({"user": users, "item": list("abcab")}).for_user(users[3])
