"""The matrix of Euclidean distances from rows to centres."""

from typing import Any

import numpy as np

from kentroid.engine.matrix import Matrix
from kentroid.engine.search.screens import EVERY_SLOT, ScreenedRows
from kentroid.kernels import transform
from kentroid.kernels.arrays import Array, aligned
from kentroid.kernels.jit.target import PANEL
from kentroid.kernels.rows import BLOCK


def all_distances(matrix: Matrix, centers: Array, dtype: Any) -> Array:
    # A sparse score is a difference of large terms. In float64 its error is 2**-29 slacks, so this floor
    # keeps 11 digits. A dense score need only be clear of underflow.
    precision, floor = (np.float64, 256.0) if matrix.is_sparse else (dtype, 1e4)
    if precision == np.float64 and not matrix.is_sparse:
        matrix, centers = matrix.widened(), centers.astype(np.float64, copy=False)
    rows = ScreenedRows(matrix, precision=precision)
    exact, team = matrix.centers(centers), matrix.team
    out = np.empty((matrix.count, len(centers)), dtype)
    scratch = EVERY_SLOT, aligned((team.size, BLOCK, PANEL), precision)
    arguments = matrix.rows, exact, rows.screen, rows.panels_of(exact), floor, *scratch, out.reshape(-1)
    team.run(transform.all_distances, matrix.blocks, out.size * (2 + 2 * rows.score_cycles), *arguments)
    return out
