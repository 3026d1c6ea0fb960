"""Rows in a Dask array or data frame. Blocks stay on the workers, and each task takes one thread."""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, reduce
from typing import Any
from weakref import WeakKeyDictionary

import dask
import dask.array as da
import numpy as np
from dask.highlevelgraph import HighLevelGraph

from kentroid.data.matrix import Matrix
from kentroid.errors import InputError
from kentroid.kernels.jit import Array
from kentroid.kernels.team import Team
from kentroid.sources import passes
from kentroid.sources.block_source import BlockSource
from kentroid.sources.blocks import SPAN, Blocks, Combine, PerBlock, Result
from kentroid.sources.memory import as_bytes
from kentroid.sources.streaming import weights_array

#: Results are combined on the workers, this many at a time, so that the client gets just one.
FAN_IN = 8


def _has_client() -> bool:
    with suppress(ImportError, ValueError):
        from distributed import get_client

        return get_client() is not None
    return False


def _task(function: Callable[..., Any], *arguments: Any) -> Any:
    return dask.delayed(function, pure=False, traverse=False)(*arguments)


def _fold(combine: Combine, *results: Result) -> Result:
    return reduce(combine, results)


def _apply(
    rows: Array, function: Callable[[Matrix], Array], like: Array, starts: Array, block_id: Any = None
) -> Array:
    if not len(rows):
        return like
    start = starts[block_id[0]]
    first, name = (0, f"Chunk {block_id[0]} of X") if np.isnan(start) else (int(start), "X")
    return passes.on_rows(function, rows, slice(first, None), name)


def _as_array(X: Any) -> Any:
    """Whole rows of float32 or float64 in each chunk."""
    if not isinstance(X, da.Array):
        if X.ndim == 2 and (
            others := [str(name) for name, kind in X.dtypes.items() if kind.kind not in "biuf"]
        ):
            raise InputError(f"X has columns that are not numbers: {', '.join(others)}.")
        narrow = X.ndim == 2 and all(str(kind).lower() == "float32" for kind in X.dtypes)
        X = X.astype(np.float32 if narrow else np.float64).to_dask_array()
    if X.ndim != 2 or X.dtype.kind not in "biuf" or not X.shape[1] > 0 or not isinstance(X._meta, np.ndarray):
        raise InputError(
            f"X must be a matrix of real numbers in NumPy chunks, with a known number of columns. It has "
            f"{X.dtype} values in the shape {X.shape}, in chunks of the type {type(X._meta).__name__}."
        )
    dtype = np.float32 if X.dtype.kind == "f" and X.dtype.itemsize <= 4 else np.float64
    return X.rechunk({1: -1}).map_blocks(passes.as_floats, dtype, meta=np.empty((0, 0), dtype))


class DaskBlocks(Blocks):
    def __init__(self, array: Any, watch: Callable[[str, float], None]) -> None:
        self._watch, self._dtype = watch, array.dtype
        # Without a cluster, persisting would load all rows into this process.
        chunks = list((array.persist() if _has_client() else array).to_delayed().ravel())
        self._sizes = array.chunks[0]
        if np.isnan(array.shape[0]):
            self._sizes = dask.compute(*(_task(len, chunk) for chunk in chunks))
        self.count, ends = sum(self._sizes), np.cumsum(self._sizes).tolist()
        self._spans = [slice(end - size, end) for size, end in zip(self._sizes, ends, strict=True) if size]
        #: Each block's task or value, for the leaves and for what has been persisted.
        self._known = WeakKeyDictionary[PerBlock, list[Any]]({SPAN: self._spans})
        self.rows = self._leaf([chunk for chunk, size in zip(chunks, self._sizes, strict=True) if size])

    def _leaf(self, chunks: list[Any]) -> PerBlock:
        self._known[leaf := PerBlock(list)] = chunks
        return leaf

    def weights(self, given: Any) -> PerBlock:
        if not dask.is_dask_collection(given):
            given = weights_array(given, self.count)
            chunks = [dask.delayed(given[span], traverse=False) for span in self._spans]
        else:
            given = given if isinstance(given, da.Array) else given.astype(np.float64).to_dask_array()
            given = given.copy().compute_chunk_sizes() if np.isnan(given.size) else given
            weights_array(np.broadcast_to(np.zeros((), given.dtype), given.shape), self.count)
            chunks = given.rechunk((tuple(size for size in self._sizes if size),)).to_delayed()
        return self._leaf(list(dask.persist(*(_task(passes.as_floats, each, np.float64) for each in chunks))))

    def _tasks(self, value: Any, made: dict[PerBlock, list[Any]]) -> list[Any]:
        if not isinstance(value, PerBlock):  # an array goes into the graph once, for all blocks
            return [dask.delayed(value, traverse=False) if isinstance(value, np.ndarray) else value] * len(
                self._spans
            )
        if value not in self._known and value not in made:
            arguments = [self._tasks(each, made) for each in value.arguments]
            made[value] = [_task(value.function, *each) for each in zip(*arguments, strict=True)]
        return self._known.get(value) or made[value]

    def reduce(self, value: PerBlock, combine: Combine, title: str) -> Result:
        self._watch(title, 0)
        results = self._tasks(value, made := dict[PerBlock, list[Any]]())
        while len(results) > 1:
            results = [
                _task(_fold, combine, *results[at : at + FAN_IN]) for at in range(0, len(results), FAN_IN)
            ]
        kept = [each for each in made if each.kept is not None]
        if kept:
            *arrays, results = dask.persist(*(made[each] for each in kept), results, optimize_graph=False)
            self._known.update(zip(kept, arrays, strict=True))
        result = results[0].compute(optimize_graph=False)
        self._watch(title, 1)
        return result

    def collect(self, value: PerBlock, dtype: Any) -> Any:
        """With the same chunks as X, empty ones included."""
        values, empty = iter(self._tasks(value, {})), np.empty(0, dtype)
        chunks = [next(values) if size else dask.delayed(empty) for size in self._sizes]
        name = f"labels-{dask.base.tokenize([chunk.key for chunk in chunks])}"
        layer = {(name, number): chunk.key for number, chunk in enumerate(chunks)}
        graph = HighLevelGraph.from_collections(name, layer, chunks)
        return da.Array(graph, name, (tuple(self._sizes),), meta=empty)

    def take(self, rows: Array) -> Array:
        wanted, places = np.unique(rows, return_inverse=True)
        return self.reduce(PerBlock(passes.pick, self.rows, SPAN, wanted), passes.join, "fetching")[0][places]


class DaskRows(BlockSource):
    def __init__(self, X: Any) -> None:
        self._array = _as_array(X)
        self.shape, self.dtype, self.memory = self._array.shape, self._array.dtype, as_bytes(None)
        names = list(getattr(X, "columns", ()))
        self.names = names if names and all(isinstance(name, str) for name in names) else None

    @cached_property
    def _blocks(self) -> DaskBlocks:
        return DaskBlocks(self._array, self.watch)

    def blocks(self, team: Team, k: int) -> DaskBlocks:
        if not self._blocks.count:
            raise InputError("X has no rows.")
        self.shape = self._blocks.count, self.shape[1]
        return self._blocks

    def apply(
        self, function: Callable[[Matrix], Array], team: Team, dtype: Any = np.float64, columns: int = 0
    ) -> Any:
        """Nothing is computed until the result is."""
        sizes, like = self._array.chunks[0], np.empty((0, columns) if columns else 0, dtype)
        shape = {"chunks": (sizes, (columns,))} if columns else {"drop_axis": 1}
        each = {"function": function, "like": like, "starts": np.cumsum((0, *sizes))}
        return self._array.map_blocks(_apply, meta=like, **each, **shape)
