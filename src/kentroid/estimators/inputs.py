"""Recognise input that is not an array in memory, without importing the library that it comes from."""

import sys
from typing import Any

from kentroid.source import Source


def _is_tensor(value: Any) -> bool:
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor)


def on_host(value: Any) -> Any:
    """A tensor as an array, and anything else as it is."""
    if not _is_tensor(value):
        return value
    # NumPy has no bfloat16, and half precision gains nothing from float64.
    narrow = value.is_floating_point() and value.element_size() < 4
    return (value.float() if narrow else value).numpy(force=True)


def wants_gpu(device: Any) -> bool:
    return device is not None and str(device) != "cpu"


def on_gpu(X: Any, device: Any) -> Source:
    from kentroid.gpu.source import on_device

    return on_device(X, device)


def as_source(X: Any, device: Any) -> Source | None:
    """The rows where they are, unless that is this process's memory."""
    if _is_tensor(X) and X.device.type != "cpu" and str(device) != "cpu":
        return on_gpu(X, device)
    if isinstance(X, Source) and wants_gpu(device):
        raise ValueError(f"device={device!r} takes an array or a tensor, not a streamed file or Dask rows.")
    return X if isinstance(X, Source) else None
