"""Counts, rounded values and one-hot columns have gaps whether or not the rows cluster. This fills them."""

import numpy as np
from scipy.special import ndtr

from kentroid.kernels.arrays import Array
from kentroid.support.blas import one_blas_thread

#: A column is looked at only if this many of its values have a tie.
PROBE = 200
#: In steps: the least noise that leaves a mixture of one-hot rows with a single peak, near enough.
ONE_HOT_NOISE = 0.6
#: A column of 3 to this many values is taken for a rating.
MOST_GRADES = 12


def _stepped_columns(rows: Array) -> dict[int, tuple[Array, Array]]:
    """For each column that repeats a few values: those, and each row's place among them."""
    probe = np.sort(rows[:: 1 + len(rows) // PROBE], axis=0)
    tied = np.flatnonzero((probe[1:] == probe[:-1]).any(axis=0)).tolist()
    found = ((j, np.unique(rows[:, j], return_inverse=True)) for j in tied)
    return {j: (values, places) for j, (values, places) in found if 1 < len(values) <= len(rows) / 2}


@one_blas_thread()
def correlated_shares(columns: Array, rng: np.random.Generator) -> Array:
    """Uniform from 0 to 1, and correlated as the columns are."""
    probe = columns[rng.integers(len(columns), size=PROBE)] - columns.mean(axis=0)
    return ndtr(rng.normal(size=(len(columns), PROBE)) @ (probe / np.linalg.norm(probe, axis=0).clip(1e-300)))


def smoothed(rows: Array, rng: np.random.Generator) -> Array:
    """Each stepped value is spread over its step. The same array comes back if there is none."""
    stepped = _stepped_columns(rows)
    if not stepped:
        return rows
    rows = rows.astype(np.float64, order="F")
    raised = {j: places == 1 for j, (values, places) in stepped.items() if len(values) == 2}
    # Ratings that rise together fill cells that touch only at the corners, so they are spread together.
    rated = [j for j, (values, _) in stepped.items() if 2 < len(values) <= MOST_GRADES]
    shares = dict(zip(rated, correlated_shares(rows[:, rated], rng).T, strict=True)) if rated else {}
    for j, (values, places) in stepped.items():
        steps = np.diff(values)
        below, above = np.append(steps[0], steps), np.append(steps, steps[-1])
        # A step much longer than the next is a real gap.
        below, above = np.minimum(below, 3 * above)[places], np.minimum(above, 3 * below)[places]
        rows[:, j] += ((shares[j] if j in shares else rng.random(len(rows))) * (below + above) - below) / 2
        if j in raised and any(i in raised and not (raised[i] & raised[j]).any() for i in (j - 1, j + 1)):
            rows[:, j] += rng.normal(0, ONE_HOT_NOISE * steps[0], len(rows))
    return np.ascontiguousarray(rows)


def observations(rows: Array, weights: Array) -> tuple[Array, float]:
    """The weight of the independent observation that each row is, and how many cells of a grid they fill.

    Copies of a row are one observation, except on a grid.
    """
    # Adding zero turns -0.0 into 0.0.
    keys = np.add(rows, 0, order="C").view(f"V{rows.shape[1] * rows.itemsize}").ravel()
    _, firsts, copies = np.unique(keys, return_index=True, return_inverse=True)
    if len(firsts) == len(rows) or rows.shape[1] == 1:
        return weights, np.inf
    if all(len(np.unique(column)) <= len(firsts) / 2 for column in rows[firsts].T):
        return weights, len(firsts)
    return np.bincount(copies, weights)[copies], np.inf
