"""Clustering texts from Python."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

import corpora
import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.metrics import adjusted_rand_score as agreement

import kentroid
from kentroid import cluster_texts
from kentroid.jobs.common import cooccurrence
from kentroid.jobs.texts.terms import count_tokens, merge_columns, singular, tokens
from kentroid.storage.model_file import write_model
from kentroid.support.errors import InputError


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("C++ and C# in a .NET app", ["c++", "and", "c#", "in", "net", "app"]),
        ("ＡＢＣ Cafe\u0301 c++", ["abc", "café", "c++"]),
        ("买iPhone手机，好", ["iphone", "买", "手", "机", "手机", "好"]),
        ("हिन्दी भाषा", ["हिन्दी", "भाषा"]),
        ("see HTTPS://a.org/page?id=12，好", ["see", "好"]),
        ('<p class="post">late</p>parcel<br/>', ["late", "parcel"]),
        ("center a <div>", ["center", "div"]),
        ("❤️👍", ["❤", "👍"]),
        (" ...\n\ud800", []),
    ],
)
def test_tokens(text, expected):
    assert tokens(text) == expected


def test_scrambled_texts_get_the_labels_that_predict_gives():
    rng, pieces = (
        np.random.default_rng(0),
        [*"快递é😀ก<>/ \n\0\ud800+#", "</", "<br>", "http://", "late ", "s", "ｃ"],
    )
    texts = [
        "".join(rng.permutation(np.array(pieces * 2, object))[:size]) for size in rng.integers(30, size=400)
    ]
    found = cluster_texts(texts, 5)
    assert found.predict(texts).tolist() == found.labels.tolist()


def test_plurals_share_a_term():
    assert list(map(singular, ["files", "class", "status", "gas"])) == ["file", "class", "status", "gas"]


def test_counts_equal_brute_force():
    lists = [tokens(text) for text in [*corpora.texts(20)[0], "", *corpora.texts(20, chinese=True)[0]]]
    counts, found = count_tokens(lists)
    table = merge_columns(counts, range(len(found)), len(found)).toarray()
    assert table.tolist() == [[Counter(row)[token] for token in found] for row in lists]


@pytest.mark.parametrize("chinese", [False, True])
@pytest.mark.parametrize(("n", "length"), [(36, 5), (600, 5), (60, 200)])
def test_topics_and_keywords_are_found_without_k(chinese, n, length):
    texts, truth = corpora.texts(n, chinese, length=length)
    found = cluster_texts(texts)
    assert agreement(truth, found.labels) == 1
    for cluster, keywords in enumerate(found.keywords):
        theme = (corpora.CHINESE if chinese else corpora.ENGLISH)[truth[found.labels == cluster][0]]
        assert len(keywords) >= 5 and set(keywords[:5]) <= set(theme.split())


def test_mixed_languages_are_divided_by_topic():
    (english, first), (chinese, second) = corpora.texts(150), corpora.texts(150, chinese=True)
    assert agreement(np.r_[first, second + 3], cluster_texts(english + chinese).labels) == 1


def test_noise_is_not_called_clear():
    words = np.random.default_rng(0).integers(300, size=(500, 15))
    assert cluster_texts([" ".join(f"w{word}" for word in row) for row in words]).evidence != "strong"


def test_axes_from_a_sample_serve_every_text():
    texts, truth = corpora.texts(cooccurrence.MOST_ROWS + 1000)
    assert agreement(truth, cluster_texts(texts, 3).labels) == 1


def test_empty_and_unrelated_texts_get_minus_one():
    texts, truth = corpora.texts(60)
    found = cluster_texts(["", " \n", None, np.nan, pd.NA, "?!", "the and", "zebra", *texts], 3)
    assert (found.labels[:8] == -1).all() and np.isnan(found.distances[:8]).all()
    assert agreement(truth, found.labels[8:]) == 1 and found.sizes.tolist() == [20, 20, 20]
    assert found.predict(["", "xylophone"]).tolist() == [-1, -1] and len(found.predict([])) == 0


def test_copies_do_not_distort_the_topics():
    texts, truth = corpora.texts(90)
    found = cluster_texts(["Sent from my phone"] * 500 + texts + texts[:1] * 50, 4)
    assert agreement(np.r_[[3] * 500, truth, [truth[0]] * 50], found.labels) == 1
    assert found.sizes.tolist() == [500, 80, 30, 30] and found.typical[0] == [0]


def test_canned_answers_get_a_topic_each():
    answers = ["price", "quality", "speed", "support", "design"]
    assert sorted(words[0] for words in cluster_texts(answers * 20).keywords) == sorted(answers)
    assert cluster_texts(["same words"] * 5).labels.tolist() == [0] * 5


@pytest.mark.parametrize("seed", range(30))
def test_tiny_corpora_get_labels_that_predict_repeats(seed):
    rng = np.random.default_rng(seed)
    words = ["aa", "bb", "cc", "dd", "the", "好", "手机"]
    texts = ["aa", "aa bb", *(" ".join(rng.choice(words, rng.integers(4))) for _ in range(rng.integers(12)))]
    found = cluster_texts(texts)
    assert (found.predict(texts) == found.labels).all()
    assert np.bincount(found.labels[found.labels >= 0]).tolist() == found.sizes.tolist()


def test_typical_texts_are_the_nearest_different_ones():
    texts = corpora.texts(60)[0] * 2
    found = cluster_texts(texts, 3)
    rows, _ = found.model.features(texts)
    distances = np.linalg.norm(rows[:, None] - found.model.kmeans.cluster_centers_, axis=2)
    assert (distances.argmin(axis=1) == found.labels).all()
    np.testing.assert_allclose(found.distances, distances.min(axis=1), rtol=1e-5)
    for cluster, typical in enumerate(found.typical):
        np.testing.assert_allclose(distances[typical, cluster], np.sort(distances[:60, cluster])[:5])


def test_stop_words_leave_features_and_keywords():
    found = cluster_texts(corpora.texts(60)[0], 3, stop_words=["Parcel"])
    assert "parcel" not in sum(found.keywords, []) and found.predict(["parcel"]) == [-1]


@pytest.mark.parametrize("container", [pd.Series, pl.Series, np.array, iter, tuple])
def test_containers_agree(container):
    texts = corpora.texts(30)[0]
    assert (cluster_texts(container(texts), 3).distances == cluster_texts(texts, 3).distances).all()


def test_a_saved_model_gives_each_text_the_same_features_in_any_company(tmp_path):
    texts = corpora.texts(60)[0] + corpora.texts(60, chinese=True)[0] + [""]
    found = cluster_texts(texts, 8)
    found.save(tmp_path / "model.npz")
    model = kentroid.load(tmp_path / "model.npz")
    assert (model.predict(texts[::-1])[::-1] == found.labels).all() and model.keywords == found.keywords
    alone = np.concatenate([model.features([text])[0] for text in texts])
    assert (alone == found.model.features(texts)[0]).all()


def test_a_version_1_model_still_labels_texts():
    model = kentroid.load(Path(__file__).parents[2] / "models" / "text-v1.npz")
    labels = model.predict(["My PARCELS are late", "refund the fee", "手机电池不好", "zebra"])
    words = ["courier", "refund", "电池"]
    assert all(word in model.keywords[label] for word, label in zip(words, labels, strict=False))
    assert labels[-1] == -1


def test_a_damaged_model_is_named(tmp_path):
    stored = cluster_texts(corpora.texts(30)[0], 3).model.to_stored()
    encoder = stored.parts["encoder"]
    stored.parts["encoder"] = replace(encoder, arrays={"vectors": encoder.arrays["vectors"][:, :-1]})
    write_model(tmp_path / "model.npz", stored)
    with pytest.raises(InputError, match="damaged.*centres do not match"):
        kentroid.load(tmp_path / "model.npz")


@pytest.mark.parametrize(
    ("texts", "k", "message"),
    [
        ("one text", 2, "not a str"),
        (pd.DataFrame({"text": ["aa"]}), 2, "not a DataFrame"),
        (["aa", b"bb"], 2, r"texts\[1\] is a bytes"),
        ([], 2, "nothing to cluster"),
        (["", None], 2, "nothing to cluster"),
        (["aa", "bb", "?"], 2, "No two texts have a word in common"),
        (["?", "!"], 2, "No two texts have a word in common"),
        (["aa", "AA", "bb", "bb!"], 3, "k is 3, but only 2"),
        (["aa", "aa"], 5, "k is 5, but only 1"),
        (["aa", "aa"], 0, "'k' parameter"),
    ],
)
def test_errors(texts, k, message):
    with pytest.raises(ValueError, match=message):
        cluster_texts(texts, k)
