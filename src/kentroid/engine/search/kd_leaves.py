"""Rows of a few columns: their KD-tree order, its boxes, and the searches that use them."""

import numpy as np

from kentroid.engine.matrix import Matrix
from kentroid.engine.search.repeats import RowMapping
from kentroid.engine.trace import note_path
from kentroid.kernels import kd_leaves, ordering
from kentroid.kernels.arrays import Array, aligned, pieces
from kentroid.kernels.kd_leaves import BRANCH, LEAF, MOST_COLUMNS, Boxes

FEWEST_ROWS_TO_ORDER = 2048
DEEPEST = 15


def is_narrow(matrix: Matrix) -> bool:
    return not matrix.is_sparse and matrix.width <= MOST_COLUMNS


def order_along_leaves(matrix: Matrix) -> RowMapping:
    note_path("ordered")
    depth = min(DEEPEST, (matrix.count // LEAF).bit_length())
    cells = 1 << depth
    sample = matrix.subset(np.linspace(0, matrix.count - 1, min(matrix.count, 4 * cells), dtype=np.int32))
    stats = np.empty((cells, matrix.width, 3))
    stats[:] = np.inf, -np.inf, 0
    axes, cuts = np.zeros(cells, np.uint8), np.zeros(cells, matrix.dtype)
    ordering.grow_tree(sample.rows, np.ones(sample.count, np.int32), stats, np.zeros(cells), axes, cuts)
    nodes, representatives = np.ones(matrix.count, np.int32), np.empty(matrix.count, np.int32)
    cycles = 3 * depth * matrix.count
    matrix.team.run(ordering.route, matrix.blocks, cycles, matrix.rows, axes, cuts, depth, nodes)
    ordering.sort_by_node(nodes, np.zeros(2 * cells + 1, np.int32), representatives)
    return RowMapping(matrix.subset(representatives), representatives, nodes, None)


def measure_boxes(matrix: Matrix) -> Boxes:
    boxes = Boxes(
        leaves=np.empty((pieces(matrix.count, LEAF), 2, MOST_COLUMNS)),
        branches=np.empty((pieces(matrix.count, LEAF * BRANCH), 2, MOST_COLUMNS)),
    )
    matrix.team.run(kd_leaves.measure_boxes, len(boxes.branches), 3 * matrix.count, matrix.rows, boxes)
    return boxes


def _column_scratch(matrix: Matrix) -> Array:
    scratch = aligned((matrix.team.size, matrix.width, LEAF), np.float64)
    scratch[:] = 0  # lanes past the last row are computed on too, and must stay finite
    return scratch


class LeafSearch:
    """Finds each row's nearest centre, box by box (Kanungo et al.'s filtering algorithm)."""

    def __init__(self, matrix: Matrix, boxes: Boxes, labels: Array, k: int, counters: Array) -> None:
        self._matrix, self._boxes, self._counters = matrix, boxes, counters
        self._labels = labels
        self._lists = np.empty((matrix.team.size, 2, k + 16), np.int32)
        self._scratch = _column_scratch(matrix)
        self._in_order = np.arange(k, dtype=np.int32)
        self._points = np.zeros((k, MOST_COLUMNS))

    def assign(self, centers: Array, shifts: Array | None, ranks: Array | None) -> None:
        self._points[:, : centers.shape[1]] = centers
        matrix = self._matrix
        by_rank = self._in_order if ranks is None else np.argsort(ranks).astype(np.int32)
        matrix.team.run(
            kd_leaves.assign_leaves,
            len(self._boxes.branches),
            matrix.count * (4 + len(centers) / 2),
            matrix.rows,
            self._boxes,
            self._points,
            by_rank,
            self._lists,
            self._scratch,
            self._labels,
            self._counters,
        )

    def near_ties(self, margin: float) -> Array:
        return np.ones(len(self._labels), bool)

    def reset_bounds(self, rows: Array) -> None:
        """Nothing is remembered between calls."""
