"""Rows listed by their nearest centre, and the search for a query's nearest rows through those lists."""

from collections.abc import Callable

import numpy as np

from kentroid.engine.data.matrix import Matrix, frozen
from kentroid.engine.data.screens import BYTE_COLUMNS, EVERY_SLOT, ScreenedRows
from kentroid.engine.data.work import count_work, new_counters
from kentroid.kernels.jit import Array, aligned, pieces
from kentroid.kernels.neighbors import Desk, Heaps, Lists, Probes, search_plainly, search_screened
from kentroid.kernels.rows import Centers
from kentroid.kernels.screen import Panels
from kentroid.kernels.target import BYTE_PRODUCT, PANEL

#: Queries in a task. They share each list while it is cached.
QUERY_BLOCK = 128


def list_rows(labels: Array, distances: Array, k: int) -> Lists:
    """From each row's nearest centre and its distance to it."""
    sizes, reaches = np.bincount(labels, minlength=k), np.zeros(k)
    np.maximum.at(reaches, labels, distances)
    padding = np.repeat(np.arange(k, dtype=labels.dtype), -sizes % PANEL)
    members = np.argsort(np.concatenate([labels, padding]), kind="stable").astype(np.int32)
    members[members >= len(labels)] = -1
    return Lists(members, np.concatenate([[0], np.cumsum(sizes + -sizes % PANEL)]), reaches)


class CustomSearch:
    """Measures all the probed rows with any function of some rows and one query."""

    def __init__(self, matrix: Matrix, lists: Lists, measure: Callable[[Matrix, Array], Array]) -> None:
        self._array, self._lists, self._measure = matrix.array, lists, measure

    def fill(self, queries: Matrix, probes: Probes, heaps: Heaps) -> None:
        for query, (costs, nearest) in enumerate(zip(*heaps, strict=True)):
            probed = np.repeat(probes.gaps[query] <= probes.cutoffs[query], np.diff(self._lists.starts))
            rows = np.sort(self._lists.members[probed & (self._lists.members >= 0)])
            if len(rows):
                found = self._measure(
                    Matrix(self._array[rows], queries.team), queries.take(np.array([query]))
                )
                best = np.argsort(found[:, 0], kind="stable")[: len(costs)]
                costs[: len(best)], nearest[: len(best)] = found[best, 0], rows[best]


class PlainSearch:
    """For sparse rows or Manhattan distance, which the panels cannot hold."""

    def __init__(self, matrix: Matrix, lists: Lists, kind: type[Centers]) -> None:
        self._array, self._lists, self._kind = matrix.array, lists, kind

    def fill(self, queries: Matrix, probes: Probes, heaps: Heaps) -> None:
        matrix, power = Matrix(self._array, queries.team), 2 if self._kind is Centers else 1
        dense = matrix.centers(queries.take(np.arange(queries.count)), self._kind)
        cycles = _probed_rows(self._lists, probes) * matrix.row_cycles
        queries.team.run(
            search_plainly, queries.count, cycles, matrix.rows, self._lists, dense, power, probes, heaps
        )


class ScreenedSearch:
    """For squared Euclidean distances between dense rows."""

    def __init__(self, matrix: Matrix, lists: Lists, centers: Array) -> None:
        self._rows, self._lists, self._counters = matrix.array, lists, new_counters(1)
        self._in_bytes = BYTE_PRODUCT is not None and matrix.width in BYTE_COLUMNS
        encoder = ScreenedRows(matrix, self._in_bytes, staged=1, near=centers[0])
        self._panels, members = encoder.new_panels(lists.members), matrix.centers(matrix.rows)
        self._origins = np.zeros((len(centers), len(encoder.origin)))
        limit = np.finfo(matrix.dtype).max
        self._origins[:, : matrix.width] = np.clip(centers, -limit, limit).astype(matrix.dtype)
        for j in np.flatnonzero(np.diff(lists.starts)):
            lanes = slice(lists.starts[j], lists.starts[j + 1])
            own = slice(lanes.start // PANEL, lanes.stop // PANEL)
            encoder.origin[:] = self._origins[j]
            encoder.encode(
                members, Panels(*(each[lanes if each.ndim == 1 else own] for each in self._panels))
            )

    def fill(self, queries: Matrix, probes: Probes, heaps: Heaps) -> None:
        team, size = queries.team, min(QUERY_BLOCK, pieces(queries.count, queries.team.size))
        staged = ScreenedRows(queries, self._in_bytes, staged=team.size * size, near=queries.rows[0])
        desk = Desk(
            staged.target,
            aligned((team.size, size + 1, PANEL), np.float32),
            np.empty((team.size, size), np.int32),
            np.empty((team.size, size), np.float32),
        )
        # Queries that are near each other probe the same lists.
        order, work = np.argsort(probes.homes, kind="stable"), new_counters(team.size)
        index = frozen(self._rows), self._lists, self._panels, self._origins
        block = queries.rows, order, staged.screen, desk, EVERY_SLOT, probes, heaps, work
        cycles = (
            _probed_rows(self._lists, probes) * staged.score_cycles
            + heaps.rows.size * 10 * queries.row_cycles
        )
        team.run(search_screened, pieces(queries.count, size), cycles, *index, *block)
        self._counters += work.sum(axis=0)

    @property
    def work(self) -> tuple[int, int]:
        """The screened and the exact distances of all searches so far."""
        return count_work(self._counters)


def _probed_rows(lists: Lists, probes: Probes) -> float:
    """Roughly, for all the queries together."""
    return len(probes.gaps) * len(lists.members) * float(np.mean(probes.gaps[0] <= probes.cutoffs[0]))
