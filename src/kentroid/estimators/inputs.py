"""Recognise input that is not an array in memory, without importing the library that it comes from."""

from typing import Any

from kentroid.engine.source import Source
from kentroid.engine.validation import is_tensor


def wants_gpu(device: Any) -> bool:
    return device is not None and str(device) != "cpu"


def on_gpu(X: Any, device: Any) -> Source:
    from kentroid.gpu.source import on_device

    return on_device(X, device)


def as_source(X: Any, device: Any) -> Source | None:
    """The rows where they are, unless that is this process's memory."""
    if is_tensor(X) and X.device.type != "cpu" and str(device) != "cpu":
        return on_gpu(X, device)
    if type(X).__module__.startswith("dask."):
        from kentroid.sources.dask_rows import DaskRows

        X = DaskRows(X)
    if isinstance(X, Source) and wants_gpu(device):
        raise ValueError(f"device={device!r} takes an array or a tensor, not a streamed file or Dask rows.")
    return X if isinstance(X, Source) else None
