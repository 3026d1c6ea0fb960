"""How much of the machine's peak a fit uses."""

import numpy as np

from benchmarks.contenders import STEPS, common_start
from benchmarks.timing import repeat
from kentroid.engine.lloyd import descend
from kentroid.engine.matrix import Matrix
from kentroid.engine.memory.source import MemorySource
from kentroid.engine.metrics import geometry_of
from kentroid.engine.search.screens import ScreenedRows
from kentroid.engine.source import Goal
from kentroid.kernels.arrays import aligned
from kentroid.kernels.jit.decorators import kernel
from kentroid.kernels.jit.target import BYTE_PRODUCT, PANEL
from kentroid.kernels.jit.team import Team, default_threads
from kentroid.kernels.screen import RowSelection, score


@kernel
def _score_again(screen, panels, slots, out, times):
    for _ in range(times):
        score(screen, panels, 0, RowSelection(0, slots, len(slots), False), out)


def max_abs_values():
    """Multiply-adds a second in float32 (BLAS) and in bytes (the tile on cached rows), and bytes read."""
    rng, times = np.random.default_rng(0), 2000
    square, large = rng.random((2048, 2048), np.float32), np.ones((1 << 17, 1024), np.float32)
    with Team() as team:
        found = {"memory": large.nbytes / repeat(lambda _: Matrix(large, team).max_abs())[0]}
        if BYTE_PRODUCT:
            rows = ScreenedRows(Matrix(np.ascontiguousarray(square[:160, :768]), team), in_bytes=True)
            panels = rows.panels_of(rows.matrix.centers(rows.matrix.array[:PANEL]))
            work = rows.screen, panels, np.arange(160, dtype=np.int32), aligned((160, PANEL), np.float32)
            _score_again(*work, 1)
            seconds = repeat(lambda _: _score_again(*work, times))[0]
            found["bytes"] = default_threads() * times * 160 * 768 * PANEL / seconds
    return found | {"floats": 2048**3 / repeat(lambda _: square @ square)[0]}


def shares(X, k, seconds, max_abs):
    """For 20 Lloyd steps: the screen, distances computed over brute force's, and shares of the two peaks."""
    with Team() as team:
        problem = MemorySource(X).prepare(None, Goal(geometry_of("euclidean"), k, many_passes=True), team)[0]
        descend(problem, common_start(X, k), STEPS, 0)
        screened, exact = problem.dataset.work
        kind = (
            "boxes" if not screened else "bytes" if problem.dataset.screen.for_work(0).in_bytes else "floats"
        )
    values = problem.dataset.given.values
    arithmetic = (
        (screened + exact) * len(values) / X.shape[0] / seconds / max_abs.get(kind, max_abs["floats"])
    )
    reading = (STEPS + 1) * values.nbytes / seconds / max_abs["memory"]
    return kind, (screened + exact) / (X.shape[0] * k * (STEPS + 1)), arithmetic, reading
