"""Fast, exact k-means++ with scikit-learn's interface."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from kentroid.kernels.sources import watch_package as _watch_package

if TYPE_CHECKING:
    from kentroid import plot as plot
    from kentroid.engine.metrics.custom import Metric as Metric
    from kentroid.estimators import KMeans as KMeans
    from kentroid.estimators import MiniBatchKMeans as MiniBatchKMeans
    from kentroid.estimators import k_means as k_means
    from kentroid.images.palette import quantize as quantize
    from kentroid.loading import load as load
    from kentroid.neighbor_index import neighbors as neighbors
    from kentroid.recommendations import recommend as recommend
    from kentroid.seeds import density_seeds as density_seeds
    from kentroid.seeds import hierarchical_centers as hierarchical_centers
    from kentroid.seeds import kmeans_parallel as kmeans_parallel
    from kentroid.seeds import kmeans_plusplus as kmeans_plusplus
    from kentroid.seeds import subsample_centers as subsample_centers
    from kentroid.segments.segmenter import Segmenter as Segmenter
    from kentroid.selection.choose import choose_k as choose_k
    from kentroid.selection.compare import compare_inits as compare_inits
    from kentroid.selection.silhouette import silhouette_estimate as silhouette_estimate
    from kentroid.selection.silhouette import silhouette_samples as silhouette_samples
    from kentroid.selection.silhouette import silhouette_score as silhouette_score
    from kentroid.selection.stability import stability as stability
    from kentroid.sources.files import open as open
    from kentroid.texts.clustering import cluster_texts as cluster_texts

__version__ = "0.1.0"
_HOMES = {
    "KMeans": "estimators",
    "k_means": "estimators",
    "Metric": "engine.metrics.custom",
    "density_seeds": "seeds",
    "hierarchical_centers": "seeds",
    "kmeans_parallel": "seeds",
    "kmeans_plusplus": "seeds",
    "subsample_centers": "seeds",
    "MiniBatchKMeans": "estimators",
    "Segmenter": "segments.segmenter",
    "load": "loading",
    "open": "sources.files",
    "choose_k": "selection.choose",
    "compare_inits": "selection.compare",
    "silhouette_samples": "selection.silhouette",
    "silhouette_score": "selection.silhouette",
    "silhouette_estimate": "selection.silhouette",
    "stability": "selection.stability",
    "quantize": "images.palette",
    "neighbors": "neighbor_index",
    "cluster_texts": "texts.clustering",
    "recommend": "recommendations",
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
