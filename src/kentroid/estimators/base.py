"""What the estimators share: checking input, and all that can be done with fitted centres."""

import warnings
from collections.abc import Callable
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted, check_random_state, validate_data

from kentroid.engine import validation
from kentroid.engine.data.matrix import Matrix
from kentroid.engine.metrics import geometry_of
from kentroid.engine.seeding import SEEDINGS
from kentroid.engine.source import Source
from kentroid.engine.validation import on_host, require, require_amount, require_count
from kentroid.estimators.inputs import as_source, on_gpu, wants_gpu
from kentroid.kernels.jit import Array
from kentroid.kernels.team import Team
from kentroid.models.anomalies import Yardstick
from kentroid.models.model_file import PathLike, Stored, write_model
from kentroid.models.stored_estimator import restore_estimator, store_estimator

#: Of rows that are not in memory, a callable `init` sees a sample of this size.
SAMPLE_ROWS, SAMPLE_ROWS_PER_CLUSTER = 20_000, 16


def _float_type(values: Any) -> type:
    return np.float32 if getattr(values, "dtype", None) == np.float32 else np.float64


class CenterEstimator(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, BaseEstimator):
    #: The name of this kind of model in a file.
    _kind: ClassVar[str]
    #: Restarts under n_init="auto" when a start is little more than a guess.
    _guessed_starts: ClassVar[int]
    #: For an estimator that lacks these parameters.
    device: Any = None
    trim: float = 0

    @classmethod
    def from_centers(cls, centers: Any, **params: Any) -> Self:
        """A model that is ready to predict with these centres. A later `fit` starts from them."""
        centers = on_host(centers)
        values = validation.as_centers(centers, "centers", _float_type(centers))
        model = cls(len(values), init=values.copy(), **params)
        model._check_params()
        model._host_rows(centers, reset=True)
        model.cluster_centers_ = values
        return model

    def _check_params(self) -> None:
        require_count("n_init", self.n_init, "auto")
        require_count("max_iter", self.max_iter)
        require_count("n_threads", self.n_threads, None)
        require_amount("tol", self.tol)
        known = not isinstance(self.init, str) or self.init in SEEDINGS
        require(known, "init", self.init, f"one of {SEEDINGS}, an array or a callable")
        geometry_of(self.metric)

    def _rows(self, X: Any, reset: bool = False) -> Any:
        """X as an array or a CSR matrix, or else as a `Source`."""
        if not reset and "cluster_centers_" not in vars(self):
            check_is_fitted(self, "cluster_centers_")
        if type(X) is not np.ndarray and (source := as_source(X, self.device)) is not None:
            self._check_columns(source, reset)
            return source
        X = self._host_rows(X, reset)
        return on_gpu(X, self.device) if wants_gpu(self.device) else X

    def _host_rows(self, X: Any, reset: bool) -> Any:
        # validate_data takes longer than a small prediction does.
        plain = validation.is_plain(X) and "feature_names_in_" not in vars(self)
        if plain and reset:
            self.n_features_in_ = X.shape[1]
        elif not plain or X.shape[1] != getattr(self, "n_features_in_", None):
            validation.refuse_masked(X := on_host(X), "X")
            X = validation.canonical(validate_data(self, X, reset=reset, **validation.array_options(X)))
        return X

    def _check_columns(self, source: Source, reset: bool) -> None:
        """Their number is checked against the centres."""
        if reset:
            self.n_features_in_ = source.shape[1]
            self.__dict__.pop("feature_names_in_", None)
            if source.names:
                self.feature_names_in_ = np.array(source.names, object)
        elif source.names and source.names != list(
            fitted := vars(self).get("feature_names_in_", source.names)
        ):
            raise ValueError(
                "The feature names should match those that were passed during fit. "
                f"X has {source.names}, but the model has {list(fitted)}."
            )

    def _held(self, X: Any, weights: Any, k: int, team: Team) -> Any:
        """The rows if they are in memory, and otherwise a sample of them."""
        if not isinstance(X, Source):
            return X
        problem, units = X.pose(weights, k, geometry_of(self.metric), self.trim, 0, team)
        size = X.affordable(max(SAMPLE_ROWS, SAMPLE_ROWS_PER_CLUSTER * k))
        return units.outward(problem.take(problem.draw(size, np.random.default_rng(0))[0]))

    def _seed(self, X: Any) -> Any:
        return X.default_seed() if self.random_state is None and isinstance(X, Source) else self.random_state

    def _starts(self, X: Any, k: int, held: Callable[[], Any]) -> list[Any]:
        """`held` gives the rows to show to a callable `init`."""
        guessed = callable(self.init) or isinstance(self.init, str) and self.init == "random"
        count = (self._guessed_starts if guessed else 1) if self.n_init == "auto" else int(self.n_init)
        if isinstance(self.init, str):
            return [self.init] * count
        if callable(self.init):
            seed, rows = self._seed(X), held()
            state = (
                np.random.RandomState(seed.bit_generator)
                if isinstance(seed, np.random.Generator)
                else check_random_state(seed)
            )
            starts = (self.init(rows.copy(), k, random_state=state) for _ in range(count))
            return [validation.as_start(start, k, X) for start in starts]
        if count > 1:
            message = (
                f"Explicit initial center position passed: performing only one init, not n_init={count}."
            )
            warnings.warn(message, RuntimeWarning, stacklevel=3)
        return [validation.as_start(self.init, k, X)]

    def _warn_of_dead_clusters(self, live: int) -> None:
        if live < (k := len(self.cluster_centers_)):
            warnings.warn(
                f"Number of distinct clusters ({live}) found smaller than n_clusters ({k}). "
                "Possibly due to duplicate points in X.",
                ConvergenceWarning,
                stacklevel=3,
            )

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Array:
        """Fit, and return `labels_`."""
        return self.fit(X, sample_weight=sample_weight).labels_

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> Array:
        """Fit, and return the distance from each row to each centre."""
        return self.fit(X, sample_weight=sample_weight).transform(X)

    def _centers(self, X: Any) -> Array:
        """`cluster_centers_`, which users may have replaced."""
        centers = self.cluster_centers_
        if not validation.is_plain(centers):
            centers = validation.as_centers(centers, "cluster_centers_", _float_type(centers))
        if centers.shape[1] != X.shape[1]:
            raise ValueError(f"X has {X.shape[1]} features, but cluster_centers_ has {centers.shape[1]}.")
        return centers

    def predict(self, X: Any) -> Array:
        """The number of each row's nearest centre; the lowest in an exact tie."""
        X, metric = self._rows(X), geometry_of(self.metric)
        with Team(self.n_threads) as team:
            if type(X) is not np.ndarray and isinstance(X, Source):
                return X.labels(metric, self._centers(X), team)
            return metric.labels(Matrix(X, team), self._centers(X))

    def transform(self, X: Any) -> Array:
        """The distance from each row to each centre."""
        X, metric = self._rows(X), geometry_of(self.metric)
        with Team(self.n_threads) as team:
            if isinstance(X, Source):
                return X.distances(metric, self._centers(X), team)
            return metric.distances(Matrix(X, team), self._centers(X))

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the weighted sum of the rows' costs at their nearest centres."""
        X, metric = self._rows(X), geometry_of(self.metric)
        with Team(self.n_threads) as team:
            if isinstance(X, Source):
                return -X.cost(metric, self._centers(X), sample_weight, team)
            weights = validation.as_weights(sample_weight, X.shape[0], may_all_be_zero=True)
            return -metric.cost(Matrix(X, team), self._centers(X), weights)

    def anomaly_score(self, X: Any) -> Array:
        """Each row's distance to the nearest real cluster over that cluster's spread: about 1 if typical.

        A cluster of a few stray rows does not count as real, so that outliers cannot vouch for themselves.
        """
        check_is_fitted(self, "cluster_centers_")
        if "cluster_costs_" not in vars(self):
            raise ValueError("anomaly_score needs the clusters' spreads, which only a fit measures.")
        source = as_source(X, "cpu")
        X = self._host_rows(X, reset=False) if source is None else self._rows(source)
        yardstick = Yardstick.from_costs(
            self._centers(X), self.cluster_costs_, self.cluster_sizes_, self.metric
        )
        with Team(self.n_threads) as team:
            return (
                yardstick.scores(Matrix(X, team)) if source is None else source.apply(yardstick.scores, team)
            )

    def save(self, path: PathLike) -> None:
        """Write the model to a file that `kentroid.load` opens."""
        write_model(path, self.to_stored())

    def to_stored(self) -> Stored:
        check_is_fitted(self, "cluster_centers_")
        return store_estimator(self, self._kind)

    @classmethod
    def from_stored(cls, stored: Stored) -> Self:
        model = restore_estimator(cls, stored)
        model._check_params()
        return model

    @cached_property
    def members_(self) -> list[Array]:
        check_is_fitted(self, "labels_")
        labels = np.asarray(on_host(self.labels_))
        sizes = np.bincount(labels, minlength=len(self.cluster_centers_))
        return np.split(np.argsort(labels, kind="stable"), np.cumsum(sizes)[:-1])

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)

    def __sklearn_is_fitted__(self) -> bool:
        return "cluster_centers_" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
