"""Label rows once, with no state kept and no copy of them made."""

import numpy as np

from kentroid.engine.matrix import Matrix
from kentroid.engine.search.screen_choice import bytes_pay, screens_for_one_pass
from kentroid.engine.search.screens import EVERY_SLOT, block_size
from kentroid.engine.search.strips import StripSearch, is_short
from kentroid.engine.trace import new_counters
from kentroid.kernels import labels as label_kernels
from kentroid.kernels.arrays import Array, aligned, pieces
from kentroid.kernels.jit.target import PANEL
from kentroid.kernels.labels import LabelScratch

#: Up to this many rows, or this many cycles, no preparation earns its cost back.
FEW_ROWS, FEW_CYCLES = 4, 200_000


def label_few(matrix: Matrix, centers: Array) -> Array | None:
    """The labels, if there are few enough rows and their distances are safely in range. Any types may mix."""
    cycles = matrix.count * len(centers) * matrix.row_cycles
    if matrix.count > FEW_ROWS and cycles > FEW_CYCLES + 4 * centers.size:
        return None
    labels = np.empty(matrix.count, np.int32)
    return labels if label_kernels.label_few(matrix.rows, matrix.centers(centers), labels) else None


def label_all(matrix: Matrix, centers: Array) -> Array:
    """Each row's nearest centre, or -1 if it is not finite or too far from them for float64."""
    team, k = matrix.team, len(centers)
    labels = np.empty(matrix.count, np.int32)
    counters = new_counters(team.size)
    if is_short(matrix) and not bytes_pay(matrix, k):
        StripSearch(matrix, labels, centers, False, counters).assign(centers)
        return labels
    size = block_size(k)
    exact = matrix.centers(centers)
    scores = aligned((team.size, pieces(k, PANEL), size + 1, PANEL), np.float32)
    limits = aligned((team.size, size), np.float32)
    last_rows = None
    for rows, blocks in screens_for_one_pass(matrix, centers, size, counters):
        if rows is not last_rows:
            panels = rows.panels_of(exact)
            last_rows = rows
        scratch = LabelScratch(rows.origin, rows.target, rows.needs_encoding, scores, limits)
        inputs = matrix.rows, exact, rows.screen, panels, panels.radii.max()
        arguments = *inputs, scratch, EVERY_SLOT, labels, counters
        cycles = len(blocks) * size * (matrix.row_cycles + k * rows.score_cycles)
        team.run(label_kernels.label_blocks, blocks.stop, cycles, *arguments, start=blocks.start)
    return labels
