"""scikit-learn's interface to the engine."""

from kentroid.estimators.kmeans import KMeans, k_means
from kentroid.estimators.minibatch import MiniBatchKMeans

__all__ = ["KMeans", "MiniBatchKMeans", "k_means"]
