"""Singular vectors and principal components, exact or randomised, with the same bits on any thread count.

Both kinds end in the eigenvectors of a small Gram matrix. The randomised kind first narrows the columns to a
few directions by subspace iteration (Halko, Martinsson and Tropp, 2011). The sign of an axis is arbitrary.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kentroid.support.blas import gram, one_blas_thread, product

#: Principal components of more columns than this are randomised.
MOST_COLUMNS_TO_SOLVE = 256
#: The subspace has this many more directions than are wanted, so that the last of those converge too.
PCA_OVERSAMPLES, SVD_OVERSAMPLES = 16, 10
SVD_ITERATIONS = 6
#: Below this share of the largest eigenvalue, float32 leaves only rounding.
FLOAT32_NOISE = 1e-6


class Spectrum(NamedTuple):
    #: The squared singular values, largest first.
    squares: np.ndarray
    #: A column for each right singular vector, in the same order.
    axes: np.ndarray


class Components(NamedTuple):
    mean: NDArray[np.float64]
    #: A column for each axis, the widest first, and the centred rows along them.
    axes: NDArray[np.float64]
    points: NDArray[np.float64]


@one_blas_thread()
def gram_spectrum(gram_matrix: np.ndarray) -> Spectrum:
    """That of `rows`, given `rows.T @ rows`. Rounding may leave a square slightly below 0."""
    squares, axes = np.linalg.eigh(gram_matrix)
    return Spectrum(squares[::-1], axes[:, ::-1])


@one_blas_thread()
def exact_svd(rows: np.ndarray, wanted: float) -> Spectrum:
    """All the squares, and `wanted` leading axes or, if that is below 1, enough for that share of the sum."""
    # The rows' products have the same eigenvalues as the columns', so the smaller square is used.
    is_wide = rows.shape[1] > len(rows) >= wanted
    squares, vectors = gram_spectrum(rows @ rows.T if is_wide else rows.T @ rows)
    if wanted >= 1:
        count = int(wanted)
    else:
        count = int(np.searchsorted(np.cumsum(squares) / squares.sum(), wanted)) + 1
    leading = vectors[:, :count]
    return Spectrum(squares, np.linalg.qr(rows.T @ leading)[0] if is_wide else leading)


@one_blas_thread()
def randomized_svd(rows: Any, count: int, rng: np.random.Generator, threads: int = 1) -> Spectrum:
    """The leading `count` of dense or sparse float32 rows, less any that are negligible."""
    basis = _subspace_iteration(
        rows, count + SVD_OVERSAMPLES, np.float32, SVD_ITERATIONS, rng, threads=threads
    )
    squares, rotation = _spectrum_above_noise(rows @ basis, threads)
    return Spectrum(squares[:count], product(basis, rotation[:, :count], threads))


@one_blas_thread()
def principal_components(
    rows: Any, weights: NDArray[Any], most: int, rng: np.random.Generator, iterations: int = 4
) -> Components:
    """Of dense or sparse weighted rows, in float64."""
    shares = weights / weights.sum()
    is_dense, is_narrow = isinstance(rows, np.ndarray), rows.shape[1] <= MOST_COLUMNS_TO_SOLVE
    if is_dense or is_narrow:
        rows = (rows if is_dense else rows.toarray()).astype(np.float64)
        mean = np.einsum("i,ij->j", shares, rows)
        rows -= mean
    else:
        mean = shares @ rows
    basis = None
    if not is_narrow:
        basis = _subspace_iteration(rows, most + PCA_OVERSAMPLES, np.float64, iterations, rng, shares)
        rows = rows @ basis
        rows -= shares @ rows
    rotation = gram_spectrum((rows.T * shares) @ rows).axes[:, :most]
    return Components(mean, rotation if basis is None else basis @ rotation, rows @ rotation)


def _subspace_iteration(
    rows: Any,
    size: int,
    dtype: Any,
    iterations: int,
    rng: np.random.Generator,
    shares: np.ndarray | None = None,
    threads: int = 1,
) -> np.ndarray:
    """A basis near the `size` leading axes of the rows or, given their `shares`, of their covariance."""

    def times_gram(vectors: np.ndarray) -> np.ndarray:
        along = rows @ vectors
        if shares is not None:
            # Centring the product leaves sparse rows sparse.
            along = (along - shares @ along) * shares[:, None]
        return rows.T @ along

    basis = rng.standard_normal((rows.shape[1], size), dtype)
    for _ in range(iterations):
        basis = times_gram(basis)
        basis = _orthonormal(basis, threads)
    return basis


def _orthonormal(tall: np.ndarray, threads: int) -> np.ndarray:
    if tall.dtype == np.float64:
        # QR keeps faint directions, such as those beside one column in much larger units.
        return np.linalg.qr(tall)[0]
    # Factorising would take most of the time for a vocabulary or a catalogue. This only multiplies.
    squares, rotation = _spectrum_above_noise(tall, threads)
    return product(tall, rotation / np.sqrt(squares), threads)


def _spectrum_above_noise(tall: np.ndarray, threads: int) -> Spectrum:
    squares, axes = gram_spectrum(gram(tall, threads).astype(tall.dtype))
    kept = np.flatnonzero(squares > FLOAT32_NOISE * squares[0])
    return Spectrum(squares[kept], axes[:, kept])
