"""Build a matrix's screen, and the panels of centres that go with it."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from kentroid.engine.matrix import Matrix, read_only
from kentroid.engine.trace import note_path
from kentroid.kernels import amx, encode
from kentroid.kernels.arrays import Array, aligned, pieces
from kentroid.kernels.jit.target import AMX, PANEL
from kentroid.kernels.rows import BLOCK, Centers
from kentroid.kernels.screen import ROUNDOFF, TINY, Panels, Screen
from kentroid.kernels.tile import RUN

#: Roughly how many columns of one score a cycle computes.
FLOATS_PER_CYCLE, BYTES_PER_CYCLE = 14, 50
EVERY_SLOT = np.arange(BLOCK, dtype=np.int32)


def block_size(k: int) -> int:
    """How many rows' scores against k centres stay in a core's second-level cache."""
    size = BLOCK
    while size > 32 and size * k > 1 << 17:
        size //= 2
    return size


def _middle(matrix: Matrix) -> Array:
    """A point amid the rows, whatever their outliers: the mean of the more central part of a sample."""
    sample = matrix.rows[:: pieces(matrix.count, 128)].astype(np.float64)
    diffs = sample - sample.mean(axis=0)
    central = np.argsort(np.einsum("ij,ij->i", diffs, diffs))[: pieces(3 * len(sample), 4)]
    return sample[central].mean(axis=0)


def _arithmetic_cycles(matrix: Matrix, in_bytes: bool) -> float:
    if matrix.is_sparse:
        return matrix.row_cycles / 24
    return matrix.width / (BYTES_PER_CYCLE if in_bytes else FLOATS_PER_CYCLE)


class ScreenedRows:
    """A matrix with its screen."""

    def __init__(
        self,
        matrix: Matrix,
        in_bytes: bool = False,
        precision: Any = np.float32,
        staged: int = 0,
        near: Array | None = None,
    ) -> None:
        """float64 `precision` serves scores that stand for distances.

        With `staged`, a rounded copy has room for only that many rows, and the caller encodes them as it
        goes. `near` is a point amid the rows, if the caller has one.
        """
        self.matrix, self.in_bytes, self.precision = matrix, in_bytes, precision
        step = 4 * amx.SIDE if in_bytes and AMX else 8
        self._depth = step * pieces(matrix.width, step)
        self.origin = np.zeros(self._depth, matrix.dtype)
        terms = int(np.diff(matrix.rows.starts).max()) if matrix.is_sparse else matrix.width
        #: Rough cycles of one score.
        self.score_cycles = 0.25 + _arithmetic_cycles(matrix, in_bytes)
        copied = in_bytes or (not matrix.is_sparse and matrix.dtype != precision)
        n_copied = (staged or matrix.count) if copied else 0
        #: A writable view of the rounded copy, which is empty if the rows are scored in place.
        self.target: Array
        if in_bytes:
            note_path("bytes")
            self.target = aligned((n_copied, self._depth), np.int8)
            rows = read_only(self.target.view(np.int32))
            self._depth //= 4  # from here on, in words of four bytes
        else:
            float_path = "floats copied" if copied else "floats in place"
            note_path("sparse" if matrix.is_sparse else float_path)
            self.target = aligned((n_copied, matrix.width), np.float32)
            rows = read_only(self.target) if copied else matrix.rows
        padded = BLOCK * pieces(n_copied or matrix.count, BLOCK)
        self.screen = Screen(
            rows,
            radii=np.zeros(padded, np.float32),
            slacks=np.full(padded, TINY, np.float32),
            norms=np.zeros(padded if in_bytes or matrix.is_sparse else 0, precision),
            scales=np.zeros(padded if in_bytes else 0, np.float32),
            true_norms=np.zeros(padded if in_bytes else 0, np.float32),
            growth=np.float32(math.exp(min((terms + 64) * ROUNDOFF, 40))),
        )
        if copied:
            with np.errstate(all="ignore"):  # the rows may be unchecked, and any finite origin is right
                middle = _middle(matrix) if near is None else near
            self.origin[: matrix.width] = middle if np.isfinite(middle).all() else 0
        self.needs_encoding = copied or matrix.is_sparse
        if self.needs_encoding and not staged:
            arguments = self.screen, matrix.rows, matrix.count, self.origin, self.target
            matrix.team.run(encode.encode_rows, matrix.blocks, matrix.count * matrix.row_cycles, *arguments)
        line = (1, 4 * self._depth + 64) if in_bytes else (8, 8)
        self._scratch = np.zeros((matrix.team.size, *line), np.int8 if in_bytes else precision)

    def new_panels(self, order: Array) -> Panels:
        """Room for the centres that `order` lists."""
        count = pieces(len(order), PANEL)
        lanes = np.full(count * PANEL, -1, np.int32)
        lanes[: len(order)] = order
        runs = pieces(self._depth, RUN) if self.in_bytes else 0
        return Panels(
            values=aligned((count, self._depth, PANEL), np.int32 if self.in_bytes else self.precision),
            offsets=np.zeros((count, runs, PANEL), np.int32),
            radii=np.zeros(len(lanes), np.float32),
            norms=np.zeros(len(lanes), self.precision),
            scales=np.zeros(len(lanes), np.float32),
            order=lanes,
        )

    def encode(self, centers: Centers, panels: Panels) -> None:
        arguments = self.screen, panels, centers, self.origin, self._scratch
        self.matrix.team.run(encode.encode_panels, len(panels.values), 2 * centers.values.size, *arguments)

    @cached_property
    def _unrounded(self) -> tuple[float, Screen]:
        """The rows' mean squared norm, and their screen with no radius for the rounding to bytes."""
        norms = self.screen.true_norms
        screen = self.screen._replace(norms=norms, radii=np.sqrt(norms) * np.float32(8 * ROUNDOFF))
        return float(norms.sum(dtype=np.float64)) / self.matrix.count, screen

    def tightest(self, panels: Panels, k: int) -> Screen:
        """The screen with the narrower bounds for these k centres.

        Given the row's true norm, rounding it changes a score by at most 2 * radius * |c|. That beats the
        triangle inequality where centres lie much nearer the origin than rows do, as in noisy data.
        """
        if not self.in_bytes:
            return self.screen
        mean_row_norm, unrounded = self._unrounded
        max_center_norm = float(panels.norms[:k].max())
        if not max_center_norm < mean_row_norm / 2:
            return self.screen
        slacks = self.screen.radii * np.float32(2.01 * max_center_norm**0.5 + 1e-30) + 2 * self.screen.slacks
        return unrounded._replace(slacks=slacks)

    def panels_of(self, centers: Centers) -> Panels:
        panels = self.new_panels(np.arange(len(centers.values)))
        self.encode(centers, panels)
        return panels
