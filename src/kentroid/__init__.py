"""Fast, exact k-means++ with scikit-learn's interface."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from kentroid.kernels.jit.sources import watch_package as _watch_package

if TYPE_CHECKING:
    from kentroid import plot as plot
    from kentroid.backends.blocks.files import open as open
    from kentroid.engine.metrics.custom import Metric as Metric
    from kentroid.estimators.kmeans import KMeans as KMeans
    from kentroid.estimators.kmeans import k_means as k_means
    from kentroid.estimators.minibatch import MiniBatchKMeans as MiniBatchKMeans
    from kentroid.estimators.seeding import density_seeds as density_seeds
    from kentroid.estimators.seeding import hierarchical_centers as hierarchical_centers
    from kentroid.estimators.seeding import kmeans_parallel as kmeans_parallel
    from kentroid.estimators.seeding import kmeans_plusplus as kmeans_plusplus
    from kentroid.estimators.seeding import subsample_centers as subsample_centers
    from kentroid.jobs.images.palette import quantize as quantize
    from kentroid.jobs.neighbors.index import neighbors as neighbors
    from kentroid.jobs.recommendations.suggestions import recommend as recommend
    from kentroid.jobs.segments.segmenter import Segmenter as Segmenter
    from kentroid.jobs.texts.clustering import cluster_texts as cluster_texts
    from kentroid.loading import load as load
    from kentroid.selection.choose import choose_k as choose_k
    from kentroid.selection.compare import compare_inits as compare_inits
    from kentroid.selection.silhouette import silhouette_estimate as silhouette_estimate
    from kentroid.selection.silhouette import silhouette_samples as silhouette_samples
    from kentroid.selection.silhouette import silhouette_score as silhouette_score
    from kentroid.selection.stability import stability as stability

__version__ = "0.1.0"
_HOMES = {
    "KMeans": "estimators.kmeans",
    "k_means": "estimators.kmeans",
    "Metric": "engine.metrics.custom",
    "density_seeds": "estimators.seeding",
    "hierarchical_centers": "estimators.seeding",
    "kmeans_parallel": "estimators.seeding",
    "kmeans_plusplus": "estimators.seeding",
    "subsample_centers": "estimators.seeding",
    "MiniBatchKMeans": "estimators.minibatch",
    "Segmenter": "jobs.segments.segmenter",
    "load": "loading",
    "open": "backends.blocks.files",
    "choose_k": "selection.choose",
    "compare_inits": "selection.compare",
    "silhouette_samples": "selection.silhouette",
    "silhouette_score": "selection.silhouette",
    "silhouette_estimate": "selection.silhouette",
    "stability": "selection.stability",
    "quantize": "jobs.images.palette",
    "neighbors": "jobs.neighbors.index",
    "cluster_texts": "jobs.texts.clustering",
    "recommend": "jobs.recommendations.suggestions",
}
# `from kentroid import *` must not hide the built-in `open`.
__all__ = [name for name in _HOMES if name != "open"]

_watch_package()


def __getattr__(name: str) -> Any:
    # Importing scikit-learn and Numba takes over a second, which `kentroid --help` must not pay.
    if name == "plot":
        return import_module("kentroid.plot")
    if name not in _HOMES:
        raise AttributeError(f"module 'kentroid' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"kentroid.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES, "plot"})
