"""Principal components of dense or sparse rows."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kentroid.support.blas import one_blas_thread

#: With more columns than this, the axes are found by subspace iteration, with some to spare.
MOST_COLUMNS_TO_SOLVE, SPARE_AXES = 256, 16


class Components(NamedTuple):
    mean: NDArray[np.float64]
    #: A column for each axis, the widest first, and the centred rows along them.
    axes: NDArray[np.float64]
    points: NDArray[np.float64]


@one_blas_thread()
def principal_components(
    rows: Any, weights: NDArray[Any], most: int, rng: np.random.Generator, iterations: int = 4
) -> Components:
    shares, width, basis = weights / weights.sum(), rows.shape[1], None
    if isinstance(rows, np.ndarray) or width <= MOST_COLUMNS_TO_SOLVE:
        rows = (rows if isinstance(rows, np.ndarray) else rows.toarray()).astype(np.float64)
        rows -= (mean := np.einsum("i,ij->j", shares, rows))
    else:
        mean = shares @ rows
    if width > MOST_COLUMNS_TO_SOLVE:
        basis = rng.normal(size=(width, most + SPARE_AXES))
        for _ in range(iterations):
            along = rows @ basis
            basis = np.linalg.qr(rows.T @ ((along - shares @ along) * shares[:, None]))[0]
        rows = rows @ basis
        rows -= shares @ rows
    turns = np.linalg.eigh((rows.T * shares) @ rows)[1][:, ::-1][:, :most]
    return Components(mean, turns if basis is None else basis @ turns, rows @ turns)
