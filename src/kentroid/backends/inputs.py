"""Check the rows that a user passes, and find their back end without importing the libraries of others."""

from typing import Any

import numpy as np

from kentroid.engine import validation
from kentroid.engine.memory.source import MemorySource
from kentroid.engine.source import HostSource, Source


def array_options(X: Any) -> dict[str, Any]:
    """What scikit-learn's checks are asked to return. The engine finds NaN as it reads, and says where."""
    # A frame's `dtype`, if it has one, is a column of that name.
    has_one_type = hasattr(X, "dtype") and not hasattr(X, "columns")
    types = [X.dtype] if has_one_type else getattr(X, "dtypes", ())
    return {
        "accept_sparse": "csr",
        "dtype": validation.working_type(*types) if len(types) else validation.FLOATS,
        "order": "C",
        "ensure_all_finite": False,
    }


def as_matrix(X: Any) -> Any:
    """A checked array or CSR matrix, for callers that have no estimator to record the columns' names in."""
    if validation.is_plain(X):
        return X
    from sklearn.utils import check_array

    X = validation.on_host(X)
    validation.refuse_masked(X, "X")
    return validation.canonical(check_array(X, input_name="X", **array_options(X)))


def _wants_gpu(device: Any) -> bool:
    return device is not None and str(device) != "cpu"


def _on_gpu(X: Any, device: Any) -> Source:
    from kentroid.backends.gpu.source import on_device

    return on_device(X, device)


def in_blocks(X: Any) -> HostSource | None:
    """The source of a streamed file or of Dask rows, if X is either."""
    if type(X).__module__.startswith("dask."):
        from kentroid.backends.blocks.dask_rows import DaskRows

        return DaskRows(X)
    return X if isinstance(X, HostSource) else None


def elsewhere(X: Any, device: Any = None) -> Source | None:
    """The rows where they are, unless that is this process's memory."""
    if type(X) is np.ndarray:
        return None
    if validation.is_tensor(X) and X.device.type != "cpu" and str(device) != "cpu":
        return _on_gpu(X, device)
    source = in_blocks(X)
    if source is not None and _wants_gpu(device):
        raise ValueError(f"device={device!r} takes an array or a tensor, not a streamed file or Dask rows.")
    return source


def matrix_source(X: Any, device: Any = None) -> Source:
    """For a checked array or CSR matrix, which is to be worked on by this device."""
    return _on_gpu(X, device) if _wants_gpu(device) else MemorySource(X)


def as_source(X: Any, device: Any = None) -> Source:
    """For anything that `KMeans.fit` takes, and for a source that was made earlier."""
    if isinstance(X, Source) and not _wants_gpu(device):
        return X
    source = elsewhere(X, device)
    return matrix_source(as_matrix(X), device) if source is None else source
