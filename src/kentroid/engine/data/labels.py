"""Label rows once, with no state kept and no copy of them made."""

import numpy as np

from kentroid.engine.data.matrix import Matrix
from kentroid.engine.data.screens import EVERY_SLOT, TRIAL_BLOCKS, ScreenedRows, block_size, bytes_pay
from kentroid.engine.data.strips import StripSearch, is_short
from kentroid.engine.data.work import count_work, new_counters
from kentroid.kernels import labels as label_kernels
from kentroid.kernels.jit import Array, aligned, pieces
from kentroid.kernels.labels import LabelScratch
from kentroid.kernels.target import PANEL

#: Up to this many rows, or this many cycles, no preparation earns its cost back.
FEW_ROWS, FEW_CYCLES = 4, 200_000


def label_few(matrix: Matrix, centers: Array) -> Array | None:
    """The labels, if there are few enough rows and their distances are safely in range. Any types may mix."""
    if (
        matrix.count > FEW_ROWS
        and matrix.count * len(centers) * matrix.row_cycles > FEW_CYCLES + 4 * centers.size
    ):
        return None
    labels = np.empty(matrix.count, np.int32)
    return labels if label_kernels.label_few(matrix.rows, matrix.centers(centers), labels) else None


def label_all(matrix: Matrix, centers: Array) -> Array:
    """Each row's nearest centre, or -1 if it is not finite or too far from them for float64."""
    labels, work = np.empty(matrix.count, np.int32), new_counters(matrix.team.size)
    if is_short(matrix) and not bytes_pay(matrix, len(centers)):
        StripSearch(matrix, labels, centers, False, work).assign(centers)
        return labels
    team, k, size, exact = matrix.team, len(centers), block_size(len(centers)), matrix.centers(centers)
    scores = aligned((team.size, pieces(k, PANEL), size + 1, PANEL), np.float32)
    limits, blocks, done, rows = aligned((team.size, size), np.float32), pieces(matrix.count, size), 0, None
    # Bytes get a few blocks before they are trusted with all.
    in_bytes = bytes_pay(matrix, k)
    for end in (min(blocks, TRIAL_BLOCKS), blocks) if in_bytes else (blocks,):
        if rows is None or rows.bytes_lose(*count_work(work)):
            in_bytes &= rows is None
            rows = ScreenedRows(
                matrix, in_bytes, staged=team.size * size, near=None if in_bytes else centers[0]
            )
            panels = rows.panels_of(exact)
        staging = LabelScratch(rows.origin, rows.target, rows.needs_encoding, scores, limits)
        arguments = (
            matrix.rows,
            exact,
            rows.screen,
            panels,
            panels.radii.max(),
            staging,
            EVERY_SLOT,
            labels,
            work,
        )
        cycles = (end - done) * size * (matrix.row_cycles + k * rows.score_cycles)
        team.run(label_kernels.label_blocks, end, cycles, *arguments, start=done)
        done = end
    return labels
