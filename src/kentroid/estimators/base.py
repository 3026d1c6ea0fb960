"""What the estimators share: checking input, and all that can be done with fitted centres."""

from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from kentroid.backends import inputs
from kentroid.engine import validation
from kentroid.engine.anomalies import AnomalyScorer
from kentroid.engine.memory.source import MemorySource
from kentroid.engine.metrics import geometry_of
from kentroid.engine.options import FitOptions
from kentroid.engine.source import Source
from kentroid.engine.validation import on_host
from kentroid.kernels.arrays import Array
from kentroid.kernels.jit.team import Team
from kentroid.storage.model_file import PathLike, Stored, write_model
from kentroid.storage.stored_estimator import restore_estimator, store_estimator


def _float_type(values: Any) -> np.dtype:
    return validation.working_type(getattr(values, "dtype", None))


class CenterEstimator(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, BaseEstimator):
    #: The name of this kind of model in a file.
    _kind: ClassVar[str]
    _options_type: ClassVar[type[FitOptions]]
    #: For an estimator that lacks this parameter.
    device: Any = None

    @classmethod
    def from_centers(cls, centers: Any, **params: Any) -> Self:
        """A model that is ready to predict with these centres. A later `fit` starts from them."""
        centers = on_host(centers)
        values = validation.as_centers(centers, "centers", _float_type(centers))
        model = cls(len(values), init=values.copy(), **params)
        model._checked_options()
        model._host_rows(centers, reset=True)
        model.cluster_centers_ = values
        return model

    def _checked_options(self) -> Any:
        """The parameters as the engine takes them. `get_params` would take longer than a small fit."""
        return self._options_type(**{name: getattr(self, name) for name in self._options_type.names()})

    def _source(self, X: Any, reset: bool = False) -> Source:
        if not reset and "cluster_centers_" not in vars(self):
            check_is_fitted(self, "cluster_centers_")
        source = inputs.elsewhere(X, self.device)
        if source is None:
            return inputs.matrix_source(self._host_rows(X, reset), self.device)
        self._check_columns(source, reset)
        return source

    def _host_rows(self, X: Any, reset: bool) -> Any:
        # validate_data takes longer than a small prediction does.
        plain = validation.is_plain(X) and "feature_names_in_" not in vars(self)
        if plain and reset:
            self.n_features_in_ = X.shape[1]
        elif not plain or X.shape[1] != getattr(self, "n_features_in_", None):
            validation.refuse_masked(X := on_host(X), "X")
            X = validation.canonical(validate_data(self, X, reset=reset, **inputs.array_options(X)))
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

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Array:
        """Fit, and return `labels_`."""
        return self.fit(X, sample_weight=sample_weight).labels_

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> Array:
        """Fit, and return the distance from each row to each centre."""
        return self.fit(X, sample_weight=sample_weight).transform(X)

    def _centers(self, X: Source) -> Array:
        """`cluster_centers_`, which users may have replaced."""
        centers = self.cluster_centers_
        if not validation.is_plain(centers):
            centers = validation.as_centers(centers, "cluster_centers_", _float_type(centers))
        if centers.shape[1] != X.shape[1]:
            raise ValueError(f"X has {X.shape[1]} features, but cluster_centers_ has {centers.shape[1]}.")
        return centers

    def predict(self, X: Any) -> Array:
        """The number of each row's nearest centre; the lowest in an exact tie."""
        source = self._source(X)
        with Team(self.n_threads) as team:
            return source.labels(geometry_of(self.metric), self._centers(source), team)

    def transform(self, X: Any) -> Array:
        """The distance from each row to each centre."""
        source = self._source(X)
        with Team(self.n_threads) as team:
            return source.distances(geometry_of(self.metric), self._centers(source), team)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the weighted sum of the rows' costs at their nearest centres."""
        source = self._source(X)
        with Team(self.n_threads) as team:
            return -source.cost(geometry_of(self.metric), self._centers(source), sample_weight, team)

    def anomaly_score(self, X: Any) -> Array:
        """Each row's distance to the nearest real cluster over that cluster's spread: about 1 if typical.

        A cluster of a few stray rows does not count as real, so that outliers cannot vouch for themselves.
        """
        check_is_fitted(self, "cluster_centers_")
        if "cluster_costs_" not in vars(self):
            raise ValueError("anomaly_score needs the clusters' spreads, which only a fit measures.")
        source = inputs.in_blocks(X)
        if source is None:
            source = MemorySource(self._host_rows(X, reset=False))
        else:
            self._check_columns(source, reset=False)
        centers = self._centers(source)
        scorer = AnomalyScorer.from_costs(centers, self.cluster_costs_, self.cluster_sizes_, self.metric)
        with Team(self.n_threads) as team:
            return source.apply(scorer.scores, team)

    def save(self, path: PathLike) -> None:
        """Write the model to a file that `kentroid.load` opens."""
        write_model(path, self.to_stored())

    def to_stored(self) -> Stored:
        check_is_fitted(self, "cluster_centers_")
        return store_estimator(self, self._kind)

    @classmethod
    def from_stored(cls, stored: Stored) -> Self:
        model = restore_estimator(cls, stored)
        model._checked_options()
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
