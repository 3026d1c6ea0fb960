"""Cluster a file without loading it."""

import os
import weakref
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from shutil import rmtree
from tempfile import mkdtemp
from typing import Any, Self

import numpy as np

from kentroid.backends.blocks import passes
from kentroid.backends.blocks.budget import Budget
from kentroid.backends.blocks.per_block import SPAN, PerBlock
from kentroid.backends.blocks.source import BlockSource
from kentroid.backends.blocks.streaming import FileBlocks, per_row_array, weights_array
from kentroid.engine.matrix import Matrix
from kentroid.engine.memory.source import MemorySource
from kentroid.engine.problem import Problem
from kentroid.engine.source import Goal
from kentroid.engine.units import Units
from kentroid.engine.validation import FLOATS, require, working_type
from kentroid.kernels.arrays import Array
from kentroid.kernels.jit.team import Team
from kentroid.storage.npy import NpyFile, PathLike, block_spans
from kentroid.support.errors import InputError


class StreamedFile(BlockSource):
    """The rows of a file, for `fit`, `predict`, `transform`, `score` and `anomaly_score`."""

    def __init__(
        self,
        file: NpyFile,
        name: str,
        budget: Budget,
        dtype: Any = None,
        scratch: PathLike | None = None,
        checkpoint: PathLike | None = None,
    ) -> None:
        if file.ndim != 2 or 0 in file.shape or file.dtype.kind not in "biuf":
            raise InputError(
                f"{name} holds {file.dtype} values in the shape {file.shape}, not a matrix of real numbers."
            )
        self.dtype = working_type(file.dtype) if dtype is None else np.dtype(dtype)
        self.file, self.name = file, name
        self.shape = file.shape[0], file.shape[1]
        self.budget, self.scratch, self.checkpoint = budget, scratch, checkpoint
        self._remove_copy: Callable[[], object] = lambda: None

    def new_array(self, shape: tuple[int, ...], dtype: Any) -> Any:
        return per_row_array(shape, dtype, self.budget.per_row_bytes, self.scratch)

    def _streamed(self, team: Team) -> FileBlocks:
        threads = self.budget.streaming_threads(team.size)
        return FileBlocks(self.file, self.dtype, threads, self.new_array, self.watch)

    def blocks(self, team: Team) -> Any:
        return self._streamed(team)

    def prepare(self, weights: Any, goal: Goal, team: Team) -> tuple[Problem, Units]:
        checked = super().prepare(weights, goal, team)
        if len(block_spans(len(self), self.shape[1] * self.dtype.itemsize)) > 1:
            return checked
        # One block would be in memory for every pass anyway.
        if weights is not None:
            weights = passes.as_floats(weights_array(weights, len(self))[:], np.float64)
        return MemorySource(passes.as_floats(self.file[:], self.dtype)).prepare(weights, goal, team)

    def apply(
        self, function: Callable[[Matrix], Array], team: Team, dtype: Any = np.float64, columns: int = 0
    ) -> Any:
        blocks = self._streamed(team)
        if columns > self.shape[1]:  # the result is the larger
            blocks.spans = block_spans(self.shape[0], columns * np.dtype(dtype).itemsize)
        return blocks.collect(
            PerBlock(passes.on_rows, function, blocks.rows, SPAN, self.name), dtype, columns
        )

    def take(self, rows: Any) -> Array:
        """Some rows, in the order given."""
        return passes.as_floats(self.file.take(rows), self.dtype)

    def batches(self) -> Iterator[tuple[int, Array]]:
        """Runs of rows in order, each with the number of its first."""
        return ((first, passes.as_floats(rows, self.dtype)) for first, rows in self.file.batches())

    def close(self) -> None:
        """Delete the parsed copy of a table now, rather than when this object goes."""
        self._remove_copy()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __len__(self) -> int:
        return self.shape[0]

    def __repr__(self) -> str:
        return f"<{self.shape[0]:,} x {self.shape[1]:,} {self.dtype} rows streamed from {self.name}>"


def open(
    path: PathLike,
    *,
    memory: int | str | None = None,
    columns: Sequence[str] | None = None,
    dtype: Any = None,
    checkpoint: PathLike | None = None,
    scratch: PathLike | None = None,
    **reading: Any,
) -> StreamedFile:
    """Open a file of numbers, of any size, as input for `KMeans` or `MiniBatchKMeans`.

    Parameters
    ----------
    path : a .npy file, or a table: CSV, JSON Lines, or a Parquet file or folder
        A .npy file is read in place. A table is parsed once, now, into a scratch file.
    memory : bytes, or a size such as "1GB"
        For the whole process, apart from what your own program holds. By default, half of what the machine or
        container has. An amount that cannot be kept to is refused, with the amount that can.
    columns : the names of a table's columns to use, by default all that have one
    dtype : float32 or float64
        To compute in. By default as in memory: float32 for a .npy or Parquet file of float32, else float64.
    checkpoint : a folder
        Each pass of a fit is recorded there. The same fit, run again, continues where the first one stopped.
    scratch : a folder for temporary files, by default the system's
    reading : how a table is written, where that cannot be guessed: `delimiter`, `decimal`, `header` and so on
    """
    budget, name = Budget(memory, 'memory="{}"'), os.fspath(path)
    require(dtype is None or np.dtype(dtype) in FLOATS, "dtype", dtype, "float32, float64 or None")
    if Path(path).suffix.lower() == ".npy":
        if columns is not None or reading:
            raise InputError(f"{[*reading, 'columns'][0]}= is for tables, and {name} is an array.")
        rows = StreamedFile(NpyFile(path), name, budget, dtype, scratch, checkpoint)
        budget.admit(name, features=rows.shape[1])
        return rows
    is_list = columns is None or (not isinstance(columns, str) and len(columns) > 0)
    require(is_list, "columns", columns, "a list of one or more names")
    from kentroid.backends.blocks.table_numbers import copy_numbers

    folder = mkdtemp(prefix="kentroid-", dir=scratch)
    try:
        copy = Path(folder, "rows.npy")
        names = copy_numbers(Path(path), copy, columns, dtype, budget, reading)
        budget.plan_use(0, 0)  # the table is closed
        rows = StreamedFile(NpyFile(copy), name, budget, dtype, scratch, checkpoint)
    except BaseException:
        rmtree(folder)
        raise
    rows.names = names
    rows._remove_copy = weakref.finalize(rows, rmtree, folder, ignore_errors=True)
    return rows
