"""CSV with commas, in UTF-8, that is safe to open in a spreadsheet."""

import codecs
from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import IO, Any

import numpy as np

from kentroid.kernels.jit.team import default_threads
from kentroid.support.ahead import map_ahead
from kentroid.support.allowance import Allowance
from kentroid.tables.grid import Grid
from kentroid.tables.output_batch import Batch
from kentroid.tables.printing import NUMBER_BYTES, join_rows, print_numbers
from kentroid.tables.scanning import LANES

SIGNIFICANT_DIGITS = 12
_MAX_THREADS = 4
_MOVE_BYTES = 8 << 20

Spans = tuple[np.ndarray, np.ndarray, np.ndarray]
"""Text, and where each cell begins and ends in it."""


def write_csv(path: Path, names: list[str], batches: Iterable[Batch], allowance: Allowance) -> None:
    threads = allowance.helpers(min(default_threads(), _MAX_THREADS))
    header = Batch([], Grid.of(names, len(names)), list(range(len(names))))
    marked = False
    with path.open("w+b") as file:
        for lines in map_ahead(_lines, chain([header], batches), threads):
            # Excel needs the mark to read UTF-8. Other programs trip on it, so plain ASCII goes without.
            if not marked and lines.max(initial=0) > 127:
                _prepend(file, codecs.BOM_UTF8)
                marked = True
            file.write(lines.data)


def _prepend(file: IO[bytes], prefix: bytes) -> None:
    size = file.tell()
    for start in reversed(range(0, size, _MOVE_BYTES)):
        file.seek(start)
        piece = file.read(min(_MOVE_BYTES, size - start))
        file.seek(start + len(prefix))
        file.write(piece)
    file.seek(0)
    file.write(prefix)
    file.seek(size + len(prefix))


def _lines(batch: Batch) -> np.ndarray:
    parts = [_spans(batch.grid, batch.positions)] if batch.grid is not None else []
    parts += map(_printed, batch.added)
    shifts = np.cumsum([0, *(len(text) for text, _, _ in parts)], dtype=np.uint32)
    text = np.concatenate([*(text for text, _, _ in parts), np.zeros(LANES, np.uint8)])
    begins, ends = (
        np.hstack([part[side] + shift for part, shift in zip(parts, shifts, strict=False)]) for side in (1, 2)
    )
    out = np.empty(2 * len(text) + 4 * begins.size, np.uint8)
    return out[: join_rows(text, np.ascontiguousarray(begins), np.ascontiguousarray(ends), out)]


def _spans(grid: Grid, positions: list[int]) -> Spans:
    columns = slice(positions[0], positions[-1] + 1)
    begins, ends = (
        offsets.reshape(-1, grid.width)[:, columns] for offsets in (grid.offsets[:-1], grid.offsets[1:])
    )
    return grid.text[:], begins, ends


def _printed(values: Any) -> Spans:
    if isinstance(values, np.ndarray):
        if values.dtype.kind == "b":
            begins = np.where(values, 5, 0).astype(np.uint32)[:, None]
            return np.frombuffer(b"falsetrue", np.uint8), begins, np.minimum(begins + 5, 9)
        if values.dtype.kind in "iuf" and (spans := _printed_numbers(values)):
            return spans
    return _spans(Grid.of([_as_text(value) for value in values], 1), [0])


def _printed_numbers(values: np.ndarray) -> Spans | None:
    """None if some are too large or small to go without an exponent."""
    blank, sizes = np.isnan(values), np.abs(np.nan_to_num(values.astype(np.float64)))
    if sizes.max() >= 1e15 or sizes[sizes > 0].min(initial=1) < 1e-8:
        return None
    decimals = np.zeros(len(values), np.int64)
    if values.dtype.kind == "f":
        leading = np.floor(np.log10(np.where(sizes > 0, sizes, 1))).astype(np.int64)
        decimals = np.maximum(_precision(values.dtype) - 1 - leading, 0)
    digits = np.copysign(np.rint(sizes * (10.0 ** np.arange(20))[decimals]), values).astype(np.int64)
    text, begins = np.empty(len(values) * NUMBER_BYTES, np.uint8), np.empty(len(values), np.uint32)
    print_numbers(digits, decimals, text, begins)
    ends = np.arange(1, len(values) + 1, dtype=np.uint32) * NUMBER_BYTES
    return text, np.where(blank, ends, begins)[:, None], ends[:, None]


def _precision(dtype: np.dtype) -> int:
    return SIGNIFICANT_DIGITS if dtype.itemsize >= 8 else 7


def _as_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, float | np.floating):
        return "" if np.isnan(value) else f"{value:.{_precision(np.asarray(value).dtype)}g}"
    return "" if value is None else str(value)
