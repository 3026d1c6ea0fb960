"""Principal components."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from kentroid.support.blas import one_blas_thread
from kentroid.support.decomposition import exact_svd
from kentroid.support.errors import InputError


@dataclass(frozen=True)
class Projection:
    mean: np.ndarray
    #: A column for each component.
    axes: np.ndarray

    @classmethod
    @one_blas_thread()
    def learn(cls, rows: np.ndarray, wanted: float) -> tuple[Self, float]:
        """`wanted` is a number of components or a share of the variance. Also gives the share kept."""
        if wanted > min(rows.shape):
            raise InputError(
                f"{wanted} principal components were asked for, "
                f"but there are only {rows.shape[0]} row(s) of {rows.shape[1]} feature(s)."
            )
        # A gross outlier would get an axis to itself.
        distances = np.linalg.norm(rows - np.median(rows, axis=0), axis=1)
        limit = 4 * np.quantile(distances, 0.95)
        core = rows[distances <= limit] if limit else rows
        mean = core.mean(axis=0)
        variances, axes = exact_svd(core - mean, wanted)
        count = axes.shape[1]
        kept = np.cumsum(variances) / variances.sum()
        # An axis's sign is arbitrary; this makes it rise with its main column.
        signs = np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(count)])
        return cls(mean, axes * signs), float(kept[count - 1])

    @one_blas_thread()
    def apply(self, rows: np.ndarray) -> np.ndarray:
        return (rows - self.mean) @ self.axes
