"""Order rows along the leaves of a KD-tree that is grown on a sample."""

import numpy as np

from kentroid.kernels.arrays import Array
from kentroid.kernels.jit.decorators import inline, kernel
from kentroid.kernels.jit.task_queue import parallel
from kentroid.kernels.rows import BLOCK

# The last axis of the statistics of each node and column.
MIN, MAX, SUM = range(3)


@inline
def _descend(rows: Array, first: int, end: int, axes: Array, cuts: Array, nodes: Array) -> None:
    """Move rows one level down. Node 1 is the root, and node i has the children 2i and 2i + 1."""
    for i in range(np.uint64(first), np.uint64(end)):
        node = np.uint32(nodes[i])
        nodes[i] = 2 * node + (rows[i, axes[node]] > cuts[node])


@kernel
def grow_tree(sample: Array, nodes: Array, stats: Array, sizes: Array, axes: Array, cuts: Array) -> None:
    """Cut each node's widest column at its mean. `stats` starts as (inf, -inf, 0) for each of them."""
    width = np.uint64(sample.shape[1])
    level = 1  # its first node, and how many it has
    while level < len(cuts):
        for i in range(np.uint64(len(sample))):
            node = np.uint32(nodes[i])
            sizes[node] += 1
            for column in range(width):
                value, low, high = sample[i, column], stats[node, column, MIN], stats[node, column, MAX]
                stats[node, column, MIN] = value if value < low else low
                stats[node, column, MAX] = value if value > high else high
                stats[node, column, SUM] += value
        for parent in range(level, 2 * level):
            widest = -1.0
            for column in range(width):
                extent = stats[parent, column, MAX] - stats[parent, column, MIN]
                if extent > widest:
                    widest = extent
                    axes[parent] = column
                    cuts[parent] = stats[parent, column, SUM] / sizes[parent]
        _descend(sample, 0, len(sample), axes, cuts, nodes)
        level *= 2


@parallel
def route(task: int, thread: int, rows: Array, axes: Array, cuts: Array, depth: int, nodes: Array) -> None:
    for _ in range(depth):
        _descend(rows, task * BLOCK, min(len(rows), (task + 1) * BLOCK), axes, cuts, nodes)


@kernel
def sort_by_node(nodes: Array, starts: Array, order: Array) -> None:
    """A stable counting sort. Each entry of `nodes` becomes that row's place in `order`."""
    for i in range(np.uint64(len(nodes))):
        starts[np.uint32(nodes[i] + 1)] += 1
    for node in range(1, len(starts)):
        starts[node] += starts[node - 1]
    for i in range(np.uint64(len(nodes))):
        node = np.uint32(nodes[i])
        place = np.uint32(starts[node])
        starts[node] = place + 1
        order[place] = i
        nodes[i] = place
