"""The k best of a stream of (cost, row) pairs, in a max-heap: two arrays with the worst pair first.

Of equal costs the lower row is the better, so the result does not depend on the order of the stream.
"""

from kentroid.kernels.arrays import Array
from kentroid.kernels.jit.decorators import inline


@inline
def _is_worse(cost: float, row: int, other_cost: float, other_row: int) -> bool:
    return cost > other_cost or (cost == other_cost and row > other_row)


@inline
def replace_worst(costs: Array, rows: Array, size: int, cost: float, row: int) -> None:
    """Put a pair in the place of the worst of the first `size`, and sift it down."""
    parent, child = 0, 1
    while child < size:
        sibling = child + 1
        if sibling < size and _is_worse(costs[sibling], rows[sibling], costs[child], rows[child]):
            child = sibling
        if not _is_worse(costs[child], rows[child], cost, row):
            break
        costs[parent], rows[parent] = costs[child], rows[child]
        parent, child = child, 2 * child + 1
    costs[parent], rows[parent] = cost, row


@inline
def push_if_better(costs: Array, rows: Array, cost: float, row: int) -> None:
    if _is_worse(costs[0], rows[0], cost, row):
        replace_worst(costs, rows, len(rows), cost, row)


@inline
def sort_heap(costs: Array, rows: Array) -> None:
    """Sort in place, best first."""
    for last in range(len(rows) - 1, 0, -1):
        cost, row = costs[last], rows[last]
        costs[last], rows[last] = costs[0], rows[0]
        replace_worst(costs, rows, last, cost, row)
