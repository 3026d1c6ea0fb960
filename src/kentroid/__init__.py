"""Fast, exact k-means++ with scikit-learn's interface."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from kentroid.estimators import KMeans, k_means, kmeans_plusplus

__version__ = "0.1.0"
__all__ = ["KMeans", "k_means", "kmeans_plusplus"]


def __getattr__(name: str) -> Any:
    # Importing scikit-learn and Numba takes over a second, which `kentroid --help` must not pay.
    if name in __all__:
        globals()[name] = getattr(import_module("kentroid.estimators"), name)
        return globals()[name]
    raise AttributeError(f"module 'kentroid' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
