"""Rows in a Dask array or data frame. Blocks stay on the workers, and each task takes one thread."""

from collections.abc import Callable, Sequence
from functools import cached_property, reduce
from typing import Any
from uuid import uuid4
from weakref import WeakKeyDictionary

import dask
import dask.array as da
import numpy as np
from dask.core import flatten
from dask.task_spec import DataNode, Task, TaskRef

from kentroid.backends.blocks import passes
from kentroid.backends.blocks.budget import Budget
from kentroid.backends.blocks.cluster_watch import ClusterWatch
from kentroid.backends.blocks.per_block import SPAN, Blocks, Combine, PerBlock, Result
from kentroid.backends.blocks.source import BlockSource
from kentroid.backends.blocks.streaming import weights_array
from kentroid.engine.matrix import Matrix
from kentroid.engine.trace import note_pass
from kentroid.engine.validation import working_type
from kentroid.kernels.arrays import Array
from kentroid.kernels.jit.team import Team
from kentroid.support.errors import InputError

#: Results are combined on the workers, this many at a time, so that the client gets just one.
FAN_IN = 8
#: A fit in the library has no checkpoint, so it gives a cluster long to replace its workers.
SECONDS_WITHOUT_WORKERS = 600


def _current_cluster() -> ClusterWatch | None:
    try:
        from distributed import get_client

        client = get_client()
    except (ImportError, ValueError):
        return None
    # An adaptive cluster may queue for hours before its first worker starts.
    return ClusterWatch(client, SECONDS_WITHOUT_WORKERS, is_first_worker_awaited=True)


def _fold(combine: Combine, *results: Result) -> Result:
    return reduce(combine, results)


def _apply(
    rows: Array, function: Callable[[Matrix], Array], like: Array, starts: Array, block_id: Any = None
) -> Array:
    if not len(rows):
        return like
    start = starts[block_id[0]]
    if np.isnan(start):  # the sizes of earlier chunks are unknown
        return passes.on_rows(function, rows, slice(0, None), f"Chunk {block_id[0]} of X")
    return passes.on_rows(function, rows, slice(int(start), None), "X")


def _frame_as_array(X: Any) -> Any:
    if X.ndim != 2:
        return X.astype(np.float64).to_dask_array()
    others = [str(name) for name, kind in X.dtypes.items() if kind.kind not in "biuf"]
    if others:
        raise InputError(f"X has columns that are not numbers: {', '.join(others)}.")
    return X.astype(working_type(*X.dtypes)).to_dask_array()


def _as_array(X: Any) -> Any:
    """Whole rows of float32 or float64 in each chunk."""
    if not isinstance(X, da.Array):
        X = _frame_as_array(X)
    if X.ndim != 2 or X.dtype.kind not in "biuf" or not X.shape[1] > 0 or not isinstance(X._meta, np.ndarray):
        raise InputError(
            f"X must be a matrix of real numbers in NumPy chunks, with a known number of columns. It has "
            f"{X.dtype} values in the shape {X.shape}, in chunks of the type {type(X._meta).__name__}."
        )
    dtype = working_type(X.dtype)
    return X.rechunk({1: -1}).map_blocks(passes.as_floats, dtype, meta=np.empty((0, 0), dtype))


class _Graph:
    """Tasks to run together. A plain graph is quicker to build than one from `dask.delayed`."""

    def __init__(self, base: dict[Any, Any]) -> None:
        self.tasks, self._token = dict(base), uuid4().hex

    def _key(self, name: str) -> tuple[str, int]:
        return f"{name}-{self._token}", len(self.tasks)

    def call(self, function: Callable[..., Any], *arguments: Any) -> TaskRef:
        key = self._key(function.__name__)
        self.tasks[key] = Task(key, function, *arguments)
        return TaskRef(key)

    def hold(self, value: Any) -> TaskRef:
        key = self._key("array")
        self.tasks[key] = DataNode(key, value)
        return TaskRef(key)


class DaskBlocks(Blocks):
    """A block's value is a future on a cluster, and otherwise itself or a reference into `_base`."""

    def __init__(self, array: Any, watch: Callable[[str, float], None], cluster: ClusterWatch | None) -> None:
        self._watch, self._cluster = watch, cluster
        self._base: dict[Any, Any] = {}
        self._client: Any = cluster and cluster.client
        chunks = self._chunks_of(array)
        self._sizes = array.chunks[0]
        if np.isnan(array.shape[0]):
            graph = _Graph(self._base)
            self._sizes = self._fetch(self._start(graph, [graph.call(len, chunk) for chunk in chunks]))
        self.count = sum(self._sizes)
        ends = np.cumsum(self._sizes).tolist()
        self._spans = [slice(end - size, end) for size, end in zip(self._sizes, ends, strict=True) if size]
        self._known = WeakKeyDictionary[PerBlock, list[Any]]({SPAN: self._spans})
        self.rows = self._leaf([chunk for chunk, size in zip(chunks, self._sizes, strict=True) if size])

    def _chunks_of(self, array: Any) -> list[Any]:
        if self._client is None:  # persisting would load all rows into this process
            self._base |= dict(dask.optimize(array)[0].dask)
            return [TaskRef(key) for key in flatten(array.__dask_keys__())]
        from distributed import futures_of

        array = self._client.persist(array)
        futures = {future.key: future for future in futures_of(array)}
        return [futures[key] for key in flatten(array.__dask_keys__())]

    def _start(self, graph: _Graph, wanted: Sequence[TaskRef]) -> Sequence[Any]:
        keys = [each.key for each in wanted]
        if self._client is None:
            return dask.base.get_scheduler(cls=da.Array)(graph.tasks, keys)
        return self._client.get(graph.tasks, keys, sync=False)

    def _fetch(self, started: Sequence[Any]) -> Sequence[Any]:
        return self._wait_for(self._client.gather, started) if self._client else started

    def _wait_for(self, call: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        if self._cluster is None:
            return call(*arguments, **options)
        return self._cluster.result(call, *arguments, **options)

    def _leaf(self, chunks: list[Any]) -> PerBlock:
        leaf = PerBlock(list)  # never called, since its value is known
        self._known[leaf] = chunks
        return leaf

    def weights(self, given: Any) -> PerBlock:
        if dask.is_dask_collection(given):
            given = given if isinstance(given, da.Array) else given.astype(np.float64).to_dask_array()
            given = self._wait_for(given.copy().compute_chunk_sizes) if np.isnan(given.size) else given
            weights_array(np.broadcast_to(np.zeros((), given.dtype), given.shape), self.count)
        else:
            given = da.from_array(weights_array(given, self.count)[:], self._lengths, name=False)
        given = given.rechunk(self._lengths).map_blocks(passes.as_floats, np.float64, meta=np.empty(0))
        return self._leaf(self._chunks_of(given))

    @property
    def _lengths(self) -> tuple[tuple[int, ...]]:
        return (tuple(size for size in self._sizes if size),)

    def _describe(self, value: Any, graph: _Graph, made: dict[PerBlock, list[TaskRef]]) -> list[Any]:
        """What stands for the value in each block's task."""
        if not isinstance(value, PerBlock):  # an array goes into the graph once, for all blocks
            return [graph.hold(value) if isinstance(value, np.ndarray) else value] * len(self._spans)
        if value not in self._known and value not in made:
            arguments = [self._describe(each, graph, made) for each in value.arguments]
            made[value] = [graph.call(value.function, *each) for each in zip(*arguments, strict=True)]
        return self._known.get(value) or made[value]

    def reduce(self, value: PerBlock, combine: Combine, title: str) -> Result:
        self._watch(title, 0)
        graph = _Graph(self._base)
        made: dict[PerBlock, list[TaskRef]] = {}
        results = self._describe(value, graph, made)
        while len(results) > 1:
            groups = (results[at : at + FAN_IN] for at in range(0, len(results), FAN_IN))
            results = [graph.call(_fold, combine, *group) for group in groups]
        kept = [each for each in made if each.kept is not None]
        kept_tasks = [task for each in kept for task in made[each]]
        *arrays, total = self._start(graph, [*kept_tasks, *results])
        count = len(self._spans)
        for at, each in enumerate(kept):
            self._known[each] = arrays[at * count : (at + 1) * count]
        (result,) = self._fetch([total])
        self._watch(title, 1)
        note_pass(title)
        return result

    def collect(self, value: PerBlock, dtype: Any) -> Any:
        """With the same chunks as X, empty ones included."""
        graph = _Graph(self._base)
        empty = np.empty(0, dtype)
        name = f"labels-{uuid4().hex}"
        values = iter(self._describe(value, graph, {}))
        for number, size in enumerate(self._sizes):
            graph.tasks[name, number] = Task((name, number), np.asarray, next(values) if size else empty)
        return da.Array(graph.tasks, name, (tuple(self._sizes),), meta=empty)

    def take(self, rows: Array) -> Array:
        wanted, places = np.unique(rows, return_inverse=True)
        (found,) = self.reduce(PerBlock(passes.pick, self.rows, SPAN, wanted), passes.join, "fetching")
        return found[places]


class DaskRows(BlockSource):
    def __init__(self, X: Any) -> None:
        self._array = _as_array(X)
        self.shape, self.dtype = self._array.shape, self._array.dtype
        self.budget = Budget()
        names = list(getattr(X, "columns", ()))
        self.names = names if names and all(isinstance(name, str) for name in names) else None

    @cached_property
    def _blocks(self) -> DaskBlocks:
        return DaskBlocks(self._array, self.watch, _current_cluster())

    def blocks(self, team: Team) -> DaskBlocks:
        if not self._blocks.count:
            raise InputError("X has no rows.")
        self.shape = self._blocks.count, self.shape[1]
        return self._blocks

    def apply(
        self, function: Callable[[Matrix], Array], team: Team, dtype: Any = np.float64, columns: int = 0
    ) -> Any:
        """Nothing is computed until the result is."""
        sizes = self._array.chunks[0]
        like = np.empty((0, columns) if columns else 0, dtype)
        shape = {"chunks": (sizes, (columns,))} if columns else {"drop_axis": 1}
        each = {"function": function, "like": like, "starts": np.cumsum((0, *sizes))}
        return self._array.map_blocks(_apply, meta=like, **each, **shape)
