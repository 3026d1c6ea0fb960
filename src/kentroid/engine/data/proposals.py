"""Ask a screen where each row might do better. The answers are guesses, for heuristics to start from."""

import numpy as np

from kentroid.engine.data.dataset import Dataset
from kentroid.engine.search.screens import ScreenedRows, block_size
from kentroid.kernels import proposals
from kentroid.kernels.arrays import Array, aligned, pieces
from kentroid.kernels.counters import SCREENED
from kentroid.kernels.jit.target import PANEL
from kentroid.kernels.proposals import Proposals


class MoveProposer:
    """Clusters come in consecutive families, and each family has its own rows, which stay within it."""

    def __init__(self, data: Dataset, rows: ScreenedRows, families: list[int]) -> None:
        """`families` has the number of clusters in each."""
        self._data, self._rows = data, rows
        self._panel_counts = np.array([pieces(size, PANEL) for size in families])
        self._first_panels = np.cumsum(self._panel_counts) - self._panel_counts
        starts = zip(self._first_panels * PANEL, families, strict=True)
        self._positions = np.concatenate([start + np.arange(size) for start, size in starts])
        order = np.full(self._panel_counts.sum() * PANEL, -1)
        order[self._positions] = np.arange(len(self._positions))
        self._panels = rows.new_panels(order)
        self._size = block_size(max(families))
        self._row_weight = float(self._data.weights.sum() / np.count_nonzero(self._data.weights))
        self._scratch = aligned(
            (data.team.size, int(self._panel_counts.max()), self._size + 1, PANEL), np.float32
        )
        self._out = Proposals(np.empty(data.matrix.count, np.int32), np.empty(data.matrix.count, np.float32))

    def choose_rows(self, members: list[Array]) -> None:
        """Name each family's rows."""
        self.listed = np.concatenate(members).astype(np.int32, copy=False)
        ends = np.cumsum([len(rows) for rows in members]).tolist()
        spans = []
        for family, (first, end) in enumerate(zip([0, *ends], ends, strict=False)):
            starts = np.arange(first, end, self._size)
            panels = self._first_panels[family], self._panel_counts[family]
            sizes = np.minimum(self._size, end - starts)
            spans.append(np.stack(np.broadcast_arrays(starts, sizes, *panels), 1))
        self._spans = np.concatenate(spans)

    def move_rows(self, centers: Array, cluster_weights: Array, labels: Array) -> None:
        """Make all the moves that seem to pay, at once. A row labelled -1 joins a cluster."""
        self.propose(centers, cluster_weights, labels, apply=True)

    def propose(
        self, centers: Array, cluster_weights: Array, labels: Array, apply: bool = False
    ) -> Proposals:
        """Valid for the listed rows, until the next call."""
        data, rows, panels = self._data, self._rows, self._panels
        rows.encode(data.matrix.centers(centers), panels)
        floor = np.maximum(cluster_weights, self._row_weight)
        joining_factors = np.ones(len(panels.order), np.float32)
        joining_factors[self._positions] = floor / (floor + self._row_weight)
        scores = int((self._spans[:, 1] * self._spans[:, 3]).sum()) * PANEL
        data.team.run(
            proposals.propose,
            len(self._spans),
            scores * (0.5 + rows.score_cycles),
            rows.screen,
            panels,
            self._spans,
            self.listed,
            data.weights,
            labels,
            self._positions,
            np.ascontiguousarray(cluster_weights),
            joining_factors,
            self._scratch,
            apply,
            self._out,
        )
        data.counters[0, SCREENED] += scores
        return self._out
