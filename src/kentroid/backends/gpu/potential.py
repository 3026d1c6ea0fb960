"""The state of a seeding: each row's exact squared distance D² to the nearest seed so far."""

import numpy as np
import torch
from torch import Tensor

from kentroid.backends.gpu import pool
from kentroid.backends.gpu.codes import encode
from kentroid.backends.gpu.device import download, upload
from kentroid.backends.gpu.exact import Points, all_distances
from kentroid.backends.gpu.partition import DevicePartition
from kentroid.backends.gpu.rows import DeviceRows
from kentroid.backends.gpu.search import NearestCenterSearch
from kentroid.engine.candidates import Candidates
from kentroid.engine.data.potential import seed_from_pools
from kentroid.kernels.arrays import Array
from kentroid.support.errors import InputError

#: A pool may add this share to the seeds, so that the savings measured before it stay telling.
GROWTH = 0.5


class _ClosestDistances:
    """Each row's D², which is 1 until there is a seed so that the first is drawn by weight alone."""

    def __init__(self, rows: DeviceRows, weights: Tensor | None, rng: np.random.Generator) -> None:
        self._rows, self._weights, self._rng = rows, weights, rng
        self._nearest = rows.new(torch.float64).fill_(1)
        self._seeds = np.empty(0, np.int64)

    def masses(self) -> Tensor:
        return self._nearest if self._weights is None else self._nearest * self._weights

    def draw(self, count: int) -> Array:
        """Independent rows with chances weight * D²; none if no row has a chance."""
        masses = self.masses()
        # Unlike those of floats, a GPU's running sums of integers are the same on every run.
        running = ((masses / masses.sum()).nan_to_num_(0) * 2.0**62).long().cumsum(0)
        targets = (upload(self._rng.random(count), running.device) * running[-1]).long()
        rows = download(
            torch.searchsorted(running, targets.minimum(running[-1] - 1).clamp(min=0), right=True)
        )
        return rows[rows < self._rows.count]

    def add(self, rows: Array) -> None:
        if not len(self._seeds):
            self._nearest.fill_(np.inf)
        search = NearestCenterSearch(self._rows.take(rows), self._rows.quantizer)
        self._seeds = np.r_[self._seeds, rows]
        self._nearest.index_fill_(0, upload(rows, self._rows.device), 0)
        for span, points, codes in self._rows.blocks():
            search.lower_distances(points, codes, self._nearest[span])


class DevicePotential(_ClosestDistances):
    """k-means++, in two passes for each pool: one for the candidates' savings, and one for the seeds' D²."""

    def __init__(
        self, rows: DeviceRows, weights: Tensor | None, rng: np.random.Generator, trials: int
    ) -> None:
        if trials > pool.LARGEST_POOL:
            raise InputError(f"On a GPU, n_local_trials can be at most {pool.LARGEST_POOL}, not {trials}.")
        super().__init__(rows, weights, rng)
        self._trials = trials
        first = self.draw(1)
        self.first = int(first[0])
        self.add(first)

    def add_seeds(self, count: int) -> Array:
        return seed_from_pools(self, self._rng, count, self._trials, pool.LARGEST_POOL)

    def costs_of(self, rows: Array) -> Array:
        return download(self._nearest[upload(rows, self._rows.device)])

    def savings(self, candidates: Tensor) -> Tensor:
        """About how much each candidate would lower the weighted sum of D², in the quantizer's units."""
        total = candidates.new_zeros(len(candidates))
        quantizer = self._rows.quantizer
        if self._trials > 1:
            copies = encode(Points(candidates), quantizer)
            for span, _, codes in self._rows.blocks():
                weights = None if self._weights is None else self._weights[span]
                total += pool.savings(
                    copies, len(total), codes, self._nearest[span] * quantizer.scale**2, weights
                )
        return total

    def use_pool(self, candidates: Array, thresholds: Array, seeds: Array) -> tuple[int, Array]:
        """Fill `seeds` until the pool ends. Returns how many, and the rows accepted for the next seed."""
        if self._trials > 1:
            candidates = candidates[: int(max(2, GROWTH * len(self._seeds)) * self._trials)]
        device = self._rows.device
        points = self._rows.take(candidates)
        costs = self._nearest[upload(candidates, device)]
        limits = upload(thresholds[: len(candidates)], device)
        gains = self.savings(points)
        between = all_distances(Points(points), points)
        outcomes = download(pool.choose(costs, limits, gains, between, self._trials, len(seeds)))
        chosen = candidates[outcomes == pool.SEED]
        seeds[: len(chosen)] = chosen
        if len(chosen):
            self.add(chosen)
        return len(chosen), candidates[outcomes == pool.PENDING]


class DeviceCandidates(Candidates):
    """k-means||."""

    def __init__(self, rows: DeviceRows, weights: Tensor | None, rng: np.random.Generator) -> None:
        self._rows, self._weights, self._rng = rows, weights, rng
        self._nearest = _ClosestDistances(rows, weights, rng)
        super().__init__(self._nearest.draw(1))

    def _measure(self, rows: Array) -> float:
        self._nearest.add(rows)
        return float(self._nearest.masses().sum())

    def _draw(self, quantum: float) -> Array:
        uniforms = upload(self._rng.random(self._rows.count), self._rows.device)
        return download((uniforms * quantum < self._nearest.masses()).nonzero()[:, 0])

    def weights(self) -> Array:
        return DevicePartition(self._rows, self._weights).assign(download(self._rows.take(self.rows))).weights
