"""`cluster_texts` against the usual recipes, on generated texts or on CSV files of text and label.

python -m benchmarks.texts [FILE.csv ...]
"""

import csv
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.cluster import KMeans
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import normalized_mutual_info_score
from sklearn.preprocessing import normalize

from kentroid import cluster_texts
from kentroid.jobs.texts.terms import is_unspaced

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


def usual(texts: list[str], k: int, seed: int, svd: bool) -> np.ndarray:
    terms = (
        {"analyzer": "char", "ngram_range": (1, 2)} if is_unspaced(texts[0]) else {"stop_words": "english"}
    )
    rows = TfidfVectorizer(min_df=2, sublinear_tf=True, **terms).fit_transform(texts)
    if svd:
        rows = normalize(TruncatedSVD(100, random_state=seed).fit_transform(rows))
    return KMeans(k, random_state=seed).fit_predict(rows)


WAYS = {
    "kentroid": lambda texts, k, seed: cluster_texts(texts, k, random_state=seed).labels,
    "TF-IDF": partial(usual, svd=False),
    "TF-IDF, SVD": partial(usual, svd=True),
}


def compare(title: str, texts: list[str], topics: np.ndarray, seeds: int) -> None:
    print(f"{title}: {len(texts):,} texts")
    for name, way in WAYS.items():
        way(texts[:2000], 2, 0)
        began = time.perf_counter()
        runs = [way(texts, len(set(topics)), seed) for seed in range(seeds)]
        seconds = (time.perf_counter() - began) / seeds
        score = np.mean([normalized_mutual_info_score(topics, labels) for labels in runs])
        print(f"  {name:12} {seconds:5.1f} s  NMI {score:.2f}")


if __name__ == "__main__":
    for path in map(Path, sys.argv[1:]):
        with path.open(encoding="utf-8", newline="") as file:
            rows = list(csv.DictReader(file))
        compare(path.name, [row["text"] for row in rows], np.array([row["label"] for row in rows]), seeds=3)
    if not sys.argv[1:]:
        compare("generated", *generated(100_000), seeds=1)
