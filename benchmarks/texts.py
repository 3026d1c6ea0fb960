"""`cluster_texts` against TF-IDF, SVD and scikit-learn's k-means: python -m benchmarks.texts [TEXTS]"""

import sys
import time

import numpy as np
from sklearn.cluster import KMeans
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import normalized_mutual_info_score
from sklearn.preprocessing import normalize

from kentroid import cluster_texts

TOPICS, WORDS, LENGTH = 20, 50_000, 20


def generated(count: int) -> tuple[list[str], np.ndarray]:
    """Words follow Zipf's law, and a quarter of them in an order that is the topic's own."""
    rng = np.random.default_rng(0)
    topics, chances = rng.integers(TOPICS, size=count), 1 / np.arange(10, WORDS + 10)
    ranks = rng.choice(WORDS, (count, LENGTH), p=chances / chances.sum())
    orders = np.array([rng.permutation(WORDS) for _ in range(TOPICS)])
    words = np.where(rng.random(ranks.shape) < 0.25, orders[topics[:, None], ranks], ranks)
    spellings = np.array([f"w{word}" for word in range(WORDS)], object)
    return [" ".join(row) for row in spellings[words]], topics


def usual(texts: list[str]) -> np.ndarray:
    weights = TfidfVectorizer(min_df=2, sublinear_tf=True, stop_words="english").fit_transform(texts)
    rows = normalize(TruncatedSVD(100, random_state=0).fit_transform(weights))
    return KMeans(TOPICS, random_state=0).fit_predict(rows)


def ours(texts: list[str]) -> np.ndarray:
    return cluster_texts(texts, TOPICS).labels


def main(count: int = 300_000) -> None:
    texts, topics = generated(count)
    for name, way in (("kentroid", ours), ("scikit-learn", usual)):
        way(texts[:2000])
        began = time.perf_counter()
        labels = way(texts)
        seconds = time.perf_counter() - began
        print(f"{name:13} {seconds:5.1f} s  NMI {normalized_mutual_info_score(topics, labels):.2f}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
