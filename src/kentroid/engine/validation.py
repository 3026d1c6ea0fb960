"""Turn what users pass into what the engine takes, or say what is wrong with it and where."""

import math
import sys
from numbers import Integral, Real
from typing import Any

import numpy as np

from kentroid.engine.matrix import Matrix, sparse_rows
from kentroid.kernels.arrays import Array
from kentroid.kernels.scans import check_entries

FLOATS = (np.dtype(np.float64), np.dtype(np.float32))
SINGLE_PRECISION = {"float32", "torch.float32", "torch.float16", "torch.bfloat16"}
NARROWER = {"float16", "int8", "uint8", "int16", "uint16", "bool", "boolean"}
Seed = int | np.random.RandomState | np.random.Generator | None
#: Rows and columns are counted in 32 bits.
MOST_ROWS = 2**31 - 1


def working_type(*types: Any) -> np.dtype:
    """The type of the centres, and of the arithmetic, for columns of these NumPy, frame or tensor types.

    It is float32 if a column is and that holds the others exactly, and otherwise float64, as in scikit-learn.
    Tensors of half precision count as float32.
    """
    names = {str(getattr(each, "name", each)).lower() for each in types}
    is_single = names & SINGLE_PRECISION and names <= SINGLE_PRECISION | NARROWER
    return np.dtype(np.float32 if is_single else np.float64)


def is_plain(X: Any) -> bool:
    """Whether X is a matrix that the engine takes as it is."""
    if type(X) is not np.ndarray or X.ndim != 2 or X.dtype not in FLOATS:
        return False
    return X.size > 0 and X.flags.c_contiguous and X.flags.aligned and max(X.shape) <= MOST_ROWS


def is_tensor(value: Any) -> bool:
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor)


def _is_sparse(value: Any) -> bool:
    # Importing SciPy would take longer than a small fit.
    return "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(value)


def on_host(value: Any) -> Any:
    """A tensor as an array, and anything else as it is."""
    if not is_tensor(value):
        return value
    # NumPy has no bfloat16.
    return (value.float() if working_type(value.dtype) == np.float32 else value).numpy(force=True)


def _place(index: Any) -> str:
    return ", ".join(f"{axis} {at}" for axis, at in zip(("row", "column"), index, strict=False))


def refuse_masked(values: Any, name: str) -> None:
    if isinstance(values, np.ma.MaskedArray) and np.ma.is_masked(values):
        place = _place(np.unravel_index(np.argmax(values.mask), values.shape))
        raise ValueError(f"{name} has a masked value at {place}. Fill it in or drop the row.")


def not_finite(name: str, value: float, index: Any) -> ValueError:
    what = "NaN" if math.isnan(value) else "infinity"
    return ValueError(
        f"{name} contains {what} at {_place(index)} (counted from 0). Fill it in or drop the row."
    )


def finite_max_abs(matrix: Matrix, name: str = "X") -> float:
    """The largest absolute value of a matrix, all of which must be finite."""
    if math.isnan(max_abs := matrix.max_abs()):
        raise first_not_finite(matrix, name)
    return max_abs


def _index_of(matrix: Matrix, at: int) -> Any:
    """The row and column of one of the stored values."""
    if matrix.is_sparse:
        return np.searchsorted(matrix.rows.starts, at, "right") - 1, matrix.rows.columns[at]
    return divmod(at, matrix.width)


def first_not_finite(matrix: Matrix, name: str = "X") -> ValueError:
    at = int(np.argmin(np.isfinite(matrix.values)))
    return not_finite(name, matrix.values[at], _index_of(matrix, at))


def describe_largest(matrix: Matrix) -> str:
    at = int(np.argmax(np.abs(matrix.values)))
    return f"X has {matrix.values[at]:g} at {_place(_index_of(matrix, at))} (counted from 0)"


def canonical(X: Any) -> Any:
    """Finish what scikit-learn's checks return. The input is never changed."""
    if max(X.shape) > MOST_ROWS:
        raise ValueError(f"X has the shape {X.shape}; the limit is {MOST_ROWS:,} rows or columns.")
    if not _is_sparse(X):
        return np.require(X, requirements=["C", "A", "E"])
    verdict = check_entries(sparse_rows(X), np.zeros(X.shape[1], np.uint32))
    if verdict < 0 or len(X.indptr) != X.shape[0] + 1:
        raise ValueError("X is a damaged sparse matrix: it has indices outside its shape.")
    if verdict or X.nnz != len(X.data):
        from scipy.sparse import csr_array

        X = csr_array((X.data, X.indices, X.indptr), X.shape, copy=True)
        X.sum_duplicates()
    return X


def _finite_array(values: Any, name: str, dtype: Any) -> Array:
    refuse_masked(values := on_host(values), name)
    if _is_sparse(values):
        values = values.toarray()
    try:
        with np.errstate(over="ignore"):
            array = np.asarray(values)
            array = array.astype(dtype, order="C", casting="safe" if np.iscomplexobj(array) else "unsafe")
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be an array of real numbers: {error}") from error
    if not (finite := np.isfinite(array)).all():
        index = np.unravel_index(np.argmin(finite), array.shape) or (0,)
        raise not_finite(name, np.atleast_1d(array)[index], index)
    return array


def as_weights(sample_weight: Any, rows: int, may_all_be_zero: bool = False) -> Array | None:
    if sample_weight is None:
        return None
    weights = _finite_array(sample_weight, "sample_weight", np.float64)
    if weights.ndim == 0:
        weights = np.full(rows, weights)
    if weights.shape != (rows,):
        raise ValueError(
            f"sample_weight has the shape {weights.shape}, but X has {rows} rows: expected ({rows},)."
        )
    if weights.min() < 0:
        at = np.argmax(weights < 0)
        raise ValueError(f"Negative values in sample_weight: row {at} (counted from 0) has {weights[at]:g}.")
    if not may_all_be_zero and not weights.any():
        raise ValueError("sample_weight is zero for every row; at least one weight must be non-zero.")
    return weights


def as_centers(centers: Any, name: str, dtype: Any) -> Array:
    """A new array, so the caller's is never shared."""
    array = _finite_array(centers, name, dtype)
    if array.ndim != 2 or not array.size:
        raise ValueError(f"{name} must be a matrix with a row for each centre, not of shape {array.shape}.")
    return array


def as_start(centers: Any, k: int, X: Any) -> Array:
    start = as_centers(centers, "init", X.dtype)
    for what, found, expected in zip(
        ("clusters", "features of the data"), start.shape, (k, X.shape[1]), strict=True
    ):
        if found != expected:
            raise ValueError(
                f"The shape of the initial centers {start.shape} does not match "
                f"the number of {what} {expected}."
            )
    return start


def require(holds: object, name: str, value: Any, expected: str) -> None:
    if not holds:
        raise ValueError(f"The {name!r} parameter must be {expected}. Got {value!r} instead.")


def require_count(name: str, value: Any, *alternatives: str | None) -> None:
    """A whole number from 1 up, or one of the alternatives."""
    if (
        isinstance(value, Integral)
        and int(value) >= 1
        or isinstance(value, str | None)
        and value in alternatives
    ):
        return
    require(False, name, value, " or ".join(["an integer of at least 1", *map(repr, alternatives)]))


def require_amount(name: str, value: Any) -> None:
    require(
        isinstance(value, Real) and 0 <= float(value) < math.inf, name, value, "a finite number of at least 0"
    )


def require_share(name: str, value: Any) -> None:
    require(isinstance(value, Real) and 0 <= float(value) < 1, name, value, "at least 0 and less than 1")


def as_generator(seed: Any) -> np.random.Generator:
    if isinstance(seed, np.random.Generator):
        return seed
    if isinstance(seed, Integral) and int(seed) >= 0:
        return np.random.default_rng(int(seed))
    known = seed is None or seed is np.random or isinstance(seed, np.random.RandomState)
    require(known, "random_state", seed, "an integer of at least 0, a RandomState, a Generator or None")
    # As in scikit-learn, None follows numpy.random.seed.
    return np.random.default_rng((seed or np.random).randint(2**32, size=4, dtype=np.uint32))


def as_random_state(seed: Any) -> np.random.RandomState:
    """What a callable `init` is handed, as in scikit-learn."""
    if isinstance(seed, np.random.RandomState):
        return seed
    if seed is None or seed is np.random:
        return np.random.mtrand._rand
    generator = as_generator(seed)  # refuses what is no seed
    return np.random.RandomState(generator.bit_generator if generator is seed else seed)


def require_enough_rows(rows: int, k: int) -> None:
    if rows < k:
        raise ValueError(f"n_samples={rows} should be >= n_clusters={k}: there are more clusters than rows.")
