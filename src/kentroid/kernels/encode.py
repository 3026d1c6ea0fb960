"""Make the rounded copies that a screen works on, and measure what the rounding lost."""

from typing import Any

import numpy as np

from kentroid.kernels.arrays import Array
from kentroid.kernels.jit.decorators import inline
from kentroid.kernels.jit.target import BYTE_PRODUCT, PANEL
from kentroid.kernels.jit.task_queue import parallel
from kentroid.kernels.jit.vector import (
    absolute,
    convert,
    fma,
    largest,
    load,
    load_some,
    load_word,
    maximum,
    rint,
    splat,
    store,
    store_some,
    swap,
    total,
    transpose,
)
from kentroid.kernels.rows import BLOCK, Centers, Rows
from kentroid.kernels.screen import MAX_SQUARED_NORM, ROUNDOFF, TINY, Panels, Screen, by_form
from kentroid.kernels.tile import RUN

NARROW_SUMS = BYTE_PRODUCT == "pairs"
#: x86 multiplies unsigned by signed bytes.
ROW_SHIFT = 0 if BYTE_PRODUCT == "sdot" else 128
# With 16-bit sums, one instruction's two products must not saturate (2 * 255 * 64 < 2**15), and by
# Cauchy-Schwarz a run's total fits if the norms of the bytes that go into it multiply to under 2**15.
# Rounding adds at most sqrt(2 * RUN) / 2 to each norm.
ROW_PEAK = 127
CENTER_PEAK = 64 if NARROW_SUMS else 127
ROW_RUN_NORM, CENTER_RUN_NORM = (196.0, 161.0) if NARROW_SUMS else (np.inf, np.inf)


@inline
def _centered(values: Array, i: int, origin: Array, column: int) -> Any:
    """Eight float32 values of a row, less the origin, and zero past the row's end."""
    return convert(
        load_some(values, (i, column), 8, values.shape[1] - column) - load(origin, column, 8), np.float32
    )


@inline
def _quantize(
    values: Array, i: int, origin: Array, peak: float, run_norm: float, shift: float, out: Array
) -> tuple[float, float, float, float]:
    """Round a row to bytes. Returns their step, its squared norm after and before, and its radius."""
    width = values.shape[1]
    zero = splat(np.float32(0), 8)
    peaks = run_squares = zero
    for start in range(0, width, 4 * RUN):
        squares = zero
        for column in range(start, min(width, start + 4 * RUN), 8):
            chunk = _centered(values, i, origin, column)
            peaks = maximum(absolute(chunk), peaks)
            squares = fma(chunk, chunk, squares)
        squares += swap(squares, 4)  # bytes 0 and 1 of each word share a sum, as do bytes 2 and 3
        run_squares = maximum(squares + swap(squares, 1), run_squares)
    row_peak = np.float64(largest(peaks))
    scale = np.float32(max(row_peak / peak, np.sqrt(np.float64(largest(run_squares))) / run_norm, 1e-17))
    if not row_peak * row_peak * width < MAX_SQUARED_NORM:
        return 0.0, 0.0, 0.0, np.inf
    inverse = 1 / scale
    errors = squares = unrounded = zero
    for column in range(0, width, 8):
        steps = _centered(values, i, origin, column) * inverse
        rounded = rint(steps)
        unrounded = fma(steps, steps, unrounded)
        errors = fma(steps - rounded, steps - rounded, errors)
        squares = fma(rounded, rounded, squares)
        store(out, column, convert(rounded + shift, np.int32))
    step = np.float64(scale)
    error = step * np.sqrt(np.float64(total(errors)))
    norm = step * step * total(squares)
    radius = error * (1 + (width + 64) * ROUNDOFF) + 8 * ROUNDOFF * np.sqrt(norm) + 1e-30
    return step, norm, step * step * total(unrounded), radius


def _float_row(screen: Screen, rows: Array, i: int, origin: Array, target: Array, at: int) -> None:
    squares = splat(np.float32(0), 8)
    for column in range(0, rows.shape[1], 8):
        chunk = _centered(rows, i, origin, column)
        store_some(target, (at, column), chunk, rows.shape[1] - column)
        squares = fma(chunk, chunk, squares)
    norm = total(squares)
    # This radius also covers the centre, which is no longer than the row plus their distance.
    screen.radii[at] = (
        np.float32(3 * ROUNDOFF) * np.sqrt(norm + np.float32(TINY)) if norm < MAX_SQUARED_NORM else np.inf
    )
    screen.slacks[at] = TINY


def _byte_row(screen: Screen, rows: Array, i: int, origin: Array, target: Array, at: int) -> None:
    scale, norm, true_norm, radius = _quantize(rows, i, origin, ROW_PEAK, ROW_RUN_NORM, ROW_SHIFT, target[at])
    screen.true_norms[at] = true_norm
    screen.scales[at], screen.norms[at], screen.radii[at] = scale, norm, radius
    screen.slacks[at] = (rows.shape[1] + 128) * ROUNDOFF * norm + TINY


def _sparse_row(screen: Screen, rows: Rows, i: int, origin: Array, target: Array, at: int) -> None:
    norm = 0.0
    for entry in range(rows.starts[i], rows.starts[i + 1]):
        norm += np.float64(rows.values[entry]) * rows.values[entry]
    screen.norms[at] = norm
    screen.radii[at] = 0 if norm < MAX_SQUARED_NORM else np.inf
    screen.slacks[at] = (3 * (rows.starts[i + 1] - rows.starts[i]) + 40) * ROUNDOFF * min(
        norm, MAX_SQUARED_NORM
    ) + TINY


#: Fill in entry `at` of a screen from row i. `target` is a writable view of the screen's rows.
encode_row = by_form(_float_row, _byte_row, _sparse_row)


@parallel
def encode_rows(
    task: int, thread: int, screen: Screen, rows: Rows, count: int, origin: Array, target: Array
) -> None:
    for i in range(task * BLOCK, min(count, (task + 1) * BLOCK)):
        encode_row(screen, rows, i, origin, target, i)


@inline
def _transpose_panel(panels: Panels, panel: int, values: Array, origin: Array, transposing: Array) -> None:
    width = values.shape[1]
    for column in range(0, width, 8):
        for corner in range(0, PANEL, 8):
            for lane in range(8):
                j = max(panels.order[panel * PANEL + corner + lane], 0)
                chunk = load_some(values, (j, column), 8, width - column)
                store(transposing, (lane, 0), chunk - load(origin, column, 8))
            transpose(transposing, (0, 0), panels.values, (panel, column, corner))


def _float_panel(
    screen: Screen, panels: Panels, panel: int, centers: Centers, origin: Array, scratch: Array
) -> None:
    _transpose_panel(panels, panel, centers.values, origin, scratch)
    for lane in range(PANEL):
        if panels.order[panel * PANEL + lane] < 0:
            panels.values[panel, 0, lane] = np.inf


def _sparse_panel(
    screen: Screen, panels: Panels, panel: int, centers: Centers, origin: Array, scratch: Array
) -> None:
    _transpose_panel(panels, panel, centers.values, origin, scratch)
    for position in range(panel * PANEL, (panel + 1) * PANEL):
        j = panels.order[position]
        panels.norms[position] = centers.norms[j, 0] if j >= 0 else np.inf


def _byte_panel(
    screen: Screen, panels: Panels, panel: int, centers: Centers, origin: Array, scratch: Array
) -> None:
    line = scratch[0]
    depth = panels.values.shape[1]
    run_length = RUN if NARROW_SUMS else depth
    for lane in range(PANEL):
        position = panel * PANEL + lane
        j = panels.order[position]
        if j < 0:
            panels.scales[position], panels.norms[position], panels.radii[position] = 0, np.inf, 0
            continue
        scale, norm, _, radius = _quantize(centers.values, j, origin, CENTER_PEAK, CENTER_RUN_NORM, 0, line)
        panels.scales[position], panels.norms[position], panels.radii[position] = scale, norm, radius
        for start in range(0, depth, run_length):
            low = high = 0
            for word in range(np.uint64(start), np.uint64(min(depth, start + run_length))):
                four_bytes = load_word(line, word * np.uint64(4))
                panels.values[panel, word, lane] = four_bytes
                low -= ROW_SHIFT * (np.int8(four_bytes) + np.int8(four_bytes >> 8))
                high -= ROW_SHIFT * (np.int8(four_bytes >> 16) + np.int8(four_bytes >> 24))
            offset = (low & 0xFFFF) | (high << 16) if NARROW_SUMS else low + high
            panels.offsets[panel, start // run_length, lane] = offset


encode_panel = by_form(_float_panel, _byte_panel, _sparse_panel)


@parallel
def encode_panels(
    panel: int, thread: int, screen: Screen, panels: Panels, centers: Centers, origin: Array, scratch: Array
) -> None:
    encode_panel(screen, panels, panel, centers, origin, scratch[thread])
