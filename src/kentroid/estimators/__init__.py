"""scikit-learn's interface to the engine."""

from kentroid.estimators.kmeans import KMeans, k_means

__all__ = ["KMeans", "k_means"]
