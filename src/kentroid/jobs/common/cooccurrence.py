"""Dense coordinates for sparse rows, such as texts of words or users of items, from what occurs together."""

import numpy as np
from scipy import sparse

from kentroid.support.decomposition import randomized_svd

#: More rows than this hardly move the leading singular vectors.
MOST_ROWS = 100_000
USUAL_AXES = 64


def unit_rows(rows: np.ndarray) -> np.ndarray:
    """Scale each row to length 1, in place. A row of zeros stays so."""
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows))[:, None]
    return np.divide(rows, lengths, out=rows, where=lengths > 0)


def scale_columns(rows: sparse.csr_array, factors: np.ndarray) -> sparse.csr_array:
    """The rows with each column multiplied by its factor, and then scaled to length 1."""
    scaled = rows.copy()
    scaled.data *= factors[scaled.indices]
    squares = sparse.csr_array(
        (np.square(scaled.data, dtype=np.float64), rows.indices, rows.indptr), rows.shape
    )
    lengths = np.sqrt(squares.sum(axis=1))
    scaled.data /= np.repeat(np.where(lengths > 0, lengths, 1), np.diff(rows.indptr))
    return scaled


def column_degrees(rows: sparse.csr_array) -> np.ndarray:
    """Each column's total plus a third of the mean, lest rare columns look the most telling."""
    totals = rows.sum(axis=0, dtype=np.float64)
    return (totals + totals.mean() / 3).astype(np.float32)


def spectral_axes(
    rows: sparse.csr_array, rng: np.random.Generator, threads: int, at_least: int = 0
) -> np.ndarray:
    """A matrix with a row for each column of `rows`, such that `unit_rows(rows @ axes)` clusters well.

    These are the leading singular vectors of the graph that links rows by their shared columns, with heavy
    rows and columns scaled down as in regularised spectral clustering. Each counts by how far it stands above
    the last, so axes of mere noise fade out, and the number of axes need not match the number of clusters.
    """
    count = max(at_least, min(max(rows.shape[0] // 4, 8), USUAL_AXES))
    if rows.shape[0] > MOST_ROWS:
        rows = rows[np.sort(rng.choice(rows.shape[0], MOST_ROWS, replace=False))]
    # At the usual power of -0.5 a topic that one frequent word defines is lost; near 0, such words are all.
    damping = column_degrees(rows) ** -0.25
    graph = scale_columns(rows, damping)
    degrees = graph @ graph.sum(axis=0)
    graph.data /= np.repeat(np.sqrt(degrees + 0.1 * degrees.mean()), np.diff(graph.indptr))
    squares, vectors = randomized_svd(graph, count, rng, threads)
    # A little under the last value, so that something is left where all of them tie.
    floor = 0.98 * squares[-1] if len(squares) == count else 0
    vectors *= np.sqrt(1 - floor / squares)
    vectors *= damping[:, None]
    return vectors
