"""Lloyd's algorithm."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from kentroid.data.partition import Partition, Tally
from kentroid.kernels.jit import Array


class State(NamedTuple):
    """Centres, and the tally of the partition in which each row is with its nearest."""

    centers: Array
    tally: Tally


def lloyd_steps(
    partition: Partition, state: State, tol: float, variance: Callable[[], float]
) -> Iterator[State]:
    """Yield the state after each step, until one changes no label or both of `tol`'s tests pass.

    The tests: the SSE fell by no more than `tol` of itself, and the centres' squared shifts add up to no
    more than `tol` times the data's `variance`.
    """
    centers, tally = state
    while True:
        before, settled = tally.sse, tally.moved == 0
        if not tally.weights.all():
            filled = partition.fill_empty(centers, np.flatnonzero(tally.weights == 0))
            tally, settled = filled or tally, settled and not filled
        if settled:  # scikit-learn, too, counts the step that finds nothing to do
            yield State(centers, tally)
            return
        centers, shift, live = tally.means, tally.shifts.sum(), np.count_nonzero(tally.weights)
        tally = partition.assign(centers, tally.shifts)
        yield State(centers, tally)
        emptied = np.count_nonzero(tally.weights) < live
        if (
            before - tally.sse <= tol * before
            and not emptied
            and (shift == 0 or (tol and shift <= tol * variance()))
        ):
            return
