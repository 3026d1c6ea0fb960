"""Cluster the wine data that scikit-learn ships, and compare the clusters with the true cultivars."""

from dataclasses import dataclass

import numpy as np
from sklearn.datasets import load_wine

import kentroid

SHOWN_COLUMNS = ("alcohol", "flavanoids", "color_intensity", "proline")


@dataclass(frozen=True)
class WineDemo:
    n_measurements: int
    names: list[str]
    means: np.ndarray
    """Each cluster's mean of the columns `names`, in their original units."""
    cultivar_counts: np.ndarray
    """How many wines of each cultivar (columns) each cluster (rows) holds."""


def cluster_wines() -> WineDemo:
    wine = load_wine()
    k = len(wine.target_names)
    # Unscaled, proline's hundreds would drown every other measurement.
    center, scale = wine.data.mean(axis=0), wine.data.std(axis=0)
    model = kentroid.KMeans(k, n_init=10, random_state=0).fit((wine.data - center) / scale)
    counts = np.zeros((k, k), dtype=int)
    np.add.at(counts, (model.labels_, wine.target), 1)
    shown = [wine.feature_names.index(name) for name in SHOWN_COLUMNS]
    means = (model.cluster_centers_ * scale + center)[:, shown]
    return WineDemo(wine.data.shape[1], list(SHOWN_COLUMNS), means, counts)
