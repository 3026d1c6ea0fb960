"""Rows divided among centres, with their labels on the GPU."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from kentroid.backends.gpu.device import download, download_often, upload
from kentroid.backends.gpu.exact import own_distances
from kentroid.backends.gpu.rows import DeviceRows
from kentroid.backends.gpu.sums import ClusterSums
from kentroid.engine.data.running_sums import ClusterStats
from kentroid.engine.partition import Labelling, ResidentPartition, refills
from kentroid.engine.sampling import Importance
from kentroid.engine.units import Units
from kentroid.kernels.arrays import Array

#: Directions with a squared distance under this are one direction in float32.
SAME_DIRECTION = 1e-13


class DevicePartition(ResidentPartition):
    """A step waits for the GPU only at its end, to fetch the clusters' stats."""

    def __init__(
        self, rows: DeviceRows, weights: Tensor | None, deliver: Callable[[Tensor], Any] = download
    ) -> None:
        """`deliver` puts the final labels where the user's rows are."""
        self._rows, self._weights, self._deliver = rows, weights, deliver
        #: Replaced at each change, never written to.
        self.labels = rows.new(torch.int32).fill_(-1)
        #: The last means, on the host and here.
        self._means: tuple[Array, Tensor] | None = None

    def _upload(self, centers: Array) -> Tensor:
        if self._means and centers is self._means[0]:
            return self._means[1]
        return upload(centers, self._rows.device)

    def assign(self, centers: Array, shifts: Array | None = None, ranks: Array | None = None) -> ClusterStats:
        rows = self._rows
        given = self._upload(centers)
        labels = torch.empty_like(self.labels)
        exact = rows.as_centers(given)
        order = None if ranks is None else upload(np.argsort(ranks), rows.device)
        sums = ClusterSums(exact, rows.low, rows.high)
        for span, points in rows.label(exact if order is None else exact[order], labels):
            if order is not None:
                labels[span] = order[labels[span]]
            sums.add(points, labels[span], None if self._weights is None else self._weights[span])
        return self._stats(given, labels, sums)

    def _stats(self, centers: Tensor, labels: Tensor, sums: ClusterSums) -> ClusterStats:
        moved = (labels != self.labels).sum()
        self.labels = labels
        means = sums.means
        usable = sums.weights[:, None] > 0
        if self._rows.unit:
            lengths = torch.linalg.vector_norm(means, dim=1, keepdim=True)
            means = means / lengths
            usable = lengths > 1e-12  # rows that cancel out have no direction
        means = means.to(centers.dtype)
        if self._means:  # other anchors could change the last bit, and Lloyd would never settle
            means = torch.where(moved == 0, self._means[1], means)
        means = torch.where(usable, means, centers)
        shifts = (means.double() - centers).square().sum(dim=1)
        summary = download(torch.cat([sums.weights, sums.costs, shifts, moved[None]]))
        self._means = download_often(means), means
        weights, costs, shifted = summary[:-1].reshape(3, -1)
        return ClusterStats(self._means[0], weights, costs, float(costs.sum()), shifted, int(summary[-1]))

    def _eligible(self) -> Tensor:
        """The labels, with -1 for rows of no weight."""
        return self.labels if self._weights is None else torch.where(self._weights > 0, self.labels, -1)

    def _copies_among(self, rows: Array) -> Array:
        first = self._rows.take(rows[:1])
        runs = np.array_split(rows, 1 + len(rows) * self._rows.width // 2**24)
        limit = SAME_DIRECTION if self._rows.unit else 0
        same = [(self._rows.take(run) - first).square().sum(dim=1) <= limit for run in runs]
        return rows[download(torch.cat(same))]

    def _own_costs(self, exact: Tensor) -> Tensor:
        runs = self._rows.points()
        return torch.cat([own_distances(points, exact, self.labels[span]) for span, points in runs])

    def draw(self, centers: Array, importance: Importance, rng: np.random.Generator) -> tuple[Array, Array]:
        costs = download(self._own_costs(self._rows.as_centers(self._upload(centers))))
        weights = np.ones(len(costs)) if self._weights is None else download(self._weights)
        rows, weights = importance.draw(weights, download(self.labels), costs, rng)
        return download(self._rows.take(rows)).astype(centers.dtype), weights

    def fill_empty(self, centers: Array, empty: Array) -> ClusterStats | None:
        rows = self._rows
        given = self._upload(centers)
        exact = rows.as_centers(given)
        labels, eligible = download(self.labels), download(self._eligible())
        costs = download(self._own_costs(exact))
        may_move = (eligible >= 0) & (costs > (SAME_DIRECTION if rows.unit else 0))
        costs = np.where(may_move, costs, 0)
        sizes = np.bincount(eligible[eligible >= 0], minlength=len(centers))
        moves = list(refills(costs, labels, sizes, empty, np.asarray, self._copies_among))
        if not moves:
            return None
        for copies, j in moves:
            labels[copies] = j
        changed = upload(labels, rows.device)
        sums = ClusterSums(exact, rows.low, rows.high)
        for span, points in rows.points():
            sums.add(points, changed[span], None if self._weights is None else self._weights[span])
        return self._stats(given, changed, sums)

    def draw_members(
        self, wanted: Array, count: int, rng: np.random.Generator
    ) -> Iterator[tuple[int, Array]]:
        device = self._rows.device
        keys, order = self._eligible().sort(stable=True)
        starts = download(
            torch.searchsorted(keys, torch.arange(len(wanted) + 1, dtype=keys.dtype, device=device))
        )
        clusters = np.flatnonzero(wanted & (np.diff(starts) > 0))
        places = rng.integers(starts[clusters, None], starts[clusters + 1, None], (len(clusters), count))
        members = download(self._rows.take(download(order[upload(places.ravel(), device)])))
        return zip(clusters.tolist(), members.reshape(len(clusters), count, self._rows.width), strict=True)

    def copy_labels(self) -> Array:
        return download(self.labels)

    def moved_since(self, labels: Array) -> int:
        return int((self.labels != upload(labels, self._rows.device)).sum())

    def finish(self, centers: Array, stats: ClusterStats, order: Array, units: Units) -> Labelling:
        rows = self._rows
        labels = upload(np.argsort(order).astype(np.int32), rows.device)[self.labels]
        if rows.row_scales is not None:
            labels.masked_fill_(rows.row_scales == 0, 0)
        sizes = download(torch.bincount(labels, minlength=len(order)))
        nonempty = np.count_nonzero(stats.weights)
        return Labelling(self._deliver(labels), sizes, int(nonempty), units.cost(stats.sse))
