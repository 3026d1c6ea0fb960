"""Cluster the wine data that scikit-learn ships, and compare the clusters with the true cultivars."""

import numpy as np
from sklearn.datasets import load_wine

from kentroid.estimators.kmeans import KMeans


def cultivar_counts() -> np.ndarray:
    """How many wines of each cultivar (columns) each cluster (rows) holds."""
    wine = load_wine()
    k = len(wine.target_names)
    # Unscaled, proline's hundreds would drown every other measurement.
    scaled = (wine.data - wine.data.mean(axis=0)) / wine.data.std(axis=0)
    counts = np.zeros((k, k), dtype=int)
    np.add.at(counts, (KMeans(k, n_init=10, random_state=0).fit_predict(scaled), wine.target), 1)
    return counts
