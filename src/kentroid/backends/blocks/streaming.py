"""Passes over a file: each thread reads a block and works on it while it is in the cache."""

import os
from collections.abc import Callable, Iterator
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from kentroid.backends.blocks.passes import as_floats
from kentroid.backends.blocks.per_block import SPAN, Blocks, Combine, PerBlock, Result
from kentroid.engine.trace import note_pass
from kentroid.engine.validation import on_host
from kentroid.kernels.arrays import Array
from kentroid.storage.npy import NpyFile, PathLike, ScratchFile, block_spans
from kentroid.support.ahead import map_ahead
from kentroid.support.errors import InputError


def _read(array: Any, span: slice, dtype: Any) -> Array:
    return as_floats(array[span], dtype)


def weights_array(given: Any, count: int) -> Any:
    """Weights that can be sliced: an array, or a .npy file."""
    if isinstance(given, str | os.PathLike):
        given = NpyFile(given)
    elif np.isscalar(given):
        given = np.broadcast_to(given, count)
    elif not isinstance(given, NpyFile):
        given = np.asanyarray(on_host(given))
    if given.shape != (count,) or given.dtype.kind not in "biuf":
        raise InputError(
            f"sample_weight has the shape {given.shape} and the type {given.dtype}, but X has {count} rows: "
            f"expected ({count},) real numbers."
        )
    return given


def per_row_array(shape: tuple[int, ...], dtype: Any, room: int, scratch: PathLike | None) -> Any:
    """An array to fill: in memory if it takes no more than `room` bytes, and otherwise on disk."""
    small = np.prod(shape) * np.dtype(dtype).itemsize <= room
    return np.empty(shape, dtype) if small else ScratchFile(scratch, shape, dtype)


class FileBlocks(Blocks):
    def __init__(
        self,
        file: NpyFile,
        dtype: np.dtype,
        threads: int,
        new_array: Callable[[tuple[int, ...], Any], Any],
        watch: Callable[[str, float], None],
    ) -> None:
        self._file, self._dtype, self._threads = file, dtype, threads
        self._new_array, self._watch = new_array, watch
        self.spans = block_spans(len(file), file.shape[1] * dtype.itemsize)
        self.rows = PerBlock(_read, file, SPAN, dtype)
        self._kept = WeakKeyDictionary[PerBlock, Any]()

    def weights(self, given: Any) -> PerBlock:
        return PerBlock(_read, weights_array(given, len(self._file)), SPAN, np.float64)

    def take(self, rows: Array) -> Array:
        return as_floats(self._file.take(rows), self._dtype)

    def _evaluate(self, value: Any, known: dict[PerBlock, Any]) -> Any:
        """Only what is needed is read, and nothing twice."""
        if not isinstance(value, PerBlock):
            return value
        if value not in known:
            if value in self._kept:
                known[value] = self._kept[value][known[SPAN]]
            else:
                known[value] = value.function(*(self._evaluate(each, known) for each in value.arguments))
        return known[value]

    def _results(self, value: PerBlock, title: str) -> Iterator[tuple[slice, Any]]:
        """Each block's value, in order."""
        keeping = {
            each: self._new_array((len(self._file),), each.kept)
            for each in value.arguments
            if isinstance(each, PerBlock) and each.kept is not None and each not in self._kept
        }

        def work(span: slice) -> tuple[slice, Any]:
            known = {SPAN: span}
            result = self._evaluate(value, known)
            for each, array in keeping.items():
                array[span] = known[each]
            return span, result

        self._watch(title, 0)
        threads = self._threads if len(self.spans) > 1 else 0
        for done, result in enumerate(map_ahead(work, self.spans, threads)):
            self._watch(title, done / len(self.spans))
            yield result
        self._kept.update(keeping)
        self._watch(title, 1)

    def reduce(self, value: PerBlock, combine: Combine, title: str) -> Result:
        # Results are combined in pairs, pairs of pairs and so on, so that a growing sample is seldom copied.
        stack: list[Result] = []
        for number, (_, result) in enumerate(self._results(value, title), 1):
            while number % 2 == 0:
                result = combine(stack.pop(), result)
                number //= 2
            stack.append(result)
        while len(stack) > 1:
            last = stack.pop()
            stack[-1] = combine(stack[-1], last)
        note_pass(title)
        return stack[0]

    def collect(self, value: PerBlock, dtype: Any, columns: int = 0) -> Any:
        out = self._new_array((len(self._file), columns) if columns else (len(self._file),), dtype)
        for span, values in self._results(value, "labelling"):
            out[span] = values
        return out
