"""Rows listed by their nearest centre, and the search for a query's nearest rows through those lists."""

from collections.abc import Callable

import numpy as np

from kentroid.engine.matrix import Matrix, read_only
from kentroid.engine.search.screen_choice import bytes_suit
from kentroid.engine.search.screens import EVERY_SLOT, ScreenedRows
from kentroid.engine.trace import new_counters
from kentroid.kernels.arrays import Array, aligned, pieces
from kentroid.kernels.jit.target import PANEL
from kentroid.kernels.neighbors import (
    Heaps,
    InvertedLists,
    Probes,
    QueryScratch,
    scan_screened,
    scan_unscreened,
)
from kentroid.kernels.rows import Centers
from kentroid.kernels.screen import Panels

#: Queries in a task. They share each list while it is cached.
QUERY_BLOCK = 128


def list_rows(labels: Array, distances: Array, k: int) -> InvertedLists:
    """From each row's nearest centre and its distance to it."""
    radii = np.zeros(k)
    np.maximum.at(radii, labels, distances)
    sizes = np.bincount(labels, minlength=k)
    spare_lanes = -sizes % PANEL
    padding = np.repeat(np.arange(k, dtype=labels.dtype), spare_lanes)
    members = np.argsort(np.concatenate([labels, padding]), kind="stable").astype(np.int32)
    members[members >= len(labels)] = -1
    return InvertedLists(members, np.concatenate([[0], np.cumsum(sizes + spare_lanes)]), radii)


class CustomScanner:
    """Measures all the probed rows with any function of some rows and one query."""

    def __init__(
        self, matrix: Matrix, lists: InvertedLists, measure: Callable[[Matrix, Array], Array]
    ) -> None:
        self._array, self._lists, self._measure = matrix.array, lists, measure

    def fill(self, queries: Matrix, probes: Probes, heaps: Heaps) -> None:
        for query, (costs, nearest) in enumerate(zip(*heaps, strict=True)):
            probed_lists = probes.center_distances[query] <= probes.cutoffs[query]
            probed = np.repeat(probed_lists, np.diff(self._lists.starts))
            rows = np.sort(self._lists.members[probed & (self._lists.members >= 0)])
            if len(rows):
                members = Matrix(self._array[rows], queries.team)
                found = self._measure(members, queries.take(np.array([query])))
                best = np.argsort(found[:, 0], kind="stable")[: len(costs)]
                costs[: len(best)], nearest[: len(best)] = found[best, 0], rows[best]


class UnscreenedScanner:
    """For sparse rows or Manhattan distance, which the panels cannot hold."""

    def __init__(self, matrix: Matrix, lists: InvertedLists, kind: type[Centers]) -> None:
        self._array, self._lists, self._kind = matrix.array, lists, kind

    def fill(self, queries: Matrix, probes: Probes, heaps: Heaps) -> None:
        matrix = Matrix(self._array, queries.team)
        power = 2 if self._kind is Centers else 1
        dense = matrix.centers(queries.take(np.arange(queries.count)), self._kind)
        cycles = _probed_rows(self._lists, probes) * matrix.row_cycles
        arguments = matrix.rows, self._lists, dense, power, probes, heaps
        queries.team.run(scan_unscreened, queries.count, cycles, *arguments)


class ScreenedScanner:
    """For squared Euclidean distances between dense rows."""

    def __init__(self, matrix: Matrix, lists: InvertedLists, centers: Array) -> None:
        self._rows, self._lists = matrix.array, lists
        self._in_bytes = bytes_suit(matrix)
        encoder = ScreenedRows(matrix, self._in_bytes, staged=1, near=centers[0])
        self._panels = encoder.new_panels(lists.members)
        members = matrix.centers(matrix.rows)
        self._origins = np.zeros((len(centers), len(encoder.origin)))
        limit = np.finfo(matrix.dtype).max
        self._origins[:, : matrix.width] = np.clip(centers, -limit, limit).astype(matrix.dtype)
        for j in np.flatnonzero(np.diff(lists.starts)):
            encoder.origin[:] = self._origins[j]
            encoder.encode(members, _panels_between(self._panels, lists.starts[j], lists.starts[j + 1]))

    def fill(self, queries: Matrix, probes: Probes, heaps: Heaps) -> None:
        team = queries.team
        size = min(QUERY_BLOCK, pieces(queries.count, team.size))
        staged = ScreenedRows(queries, self._in_bytes, staged=team.size * size, near=queries.rows[0])
        scratch = QueryScratch(
            staged.target,
            scores=aligned((team.size, size + 1, PANEL), np.float32),
            queries=np.empty((team.size, size), np.int32),
            kth_distances=np.empty((team.size, size), np.float32),
        )
        # Queries that are near each other probe the same lists.
        order = np.argsort(probes.nearest_lists, kind="stable")
        counters = new_counters(team.size)
        index = read_only(self._rows), self._lists, self._panels, self._origins
        block = queries.rows, order, staged.screen, scratch, EVERY_SLOT, probes, heaps, counters
        scoring = _probed_rows(self._lists, probes) * staged.score_cycles
        measuring = heaps.rows.size * 10 * queries.row_cycles
        team.run(scan_screened, pieces(queries.count, size), scoring + measuring, *index, *block)


def _panels_between(panels: Panels, first_lane: int, end_lane: int) -> Panels:
    """A view of some whole panels."""
    by_lane, by_panel = slice(first_lane, end_lane), slice(first_lane // PANEL, end_lane // PANEL)
    return Panels(*(array[by_lane if array.ndim == 1 else by_panel] for array in panels))


def _probed_rows(lists: InvertedLists, probes: Probes) -> float:
    """Roughly, for all the queries together."""
    probed_share = float(np.mean(probes.center_distances[0] <= probes.cutoffs[0]))
    return len(probes.cutoffs) * len(lists.members) * probed_share
