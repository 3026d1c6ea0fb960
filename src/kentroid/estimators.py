"""scikit-learn's interface to the engine."""

import warnings
from collections.abc import Callable
from contextlib import ExitStack
from functools import cached_property
from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted, check_random_state, validate_data

from kentroid import validation
from kentroid.data.matrix import Matrix
from kentroid.fit import Plan, fit
from kentroid.kernels.jit import Array
from kentroid.kernels.team import Team
from kentroid.metrics import geometry_of
from kentroid.result import Progress
from kentroid.seeding import SEEDINGS
from kentroid.validation import Seed, require, require_amount, require_count

#: Restarts under n_init="auto" when a start is little more than a guess.
GUESSED_STARTS = 10
#: With fewer steps than this the user wants a quick fit, which refine="auto" respects.
FEWEST_STEPS_TO_REFINE = 20


def _float_type(values: Any) -> type:
    return np.float32 if getattr(values, "dtype", None) == np.float32 else np.float64


class KMeans(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, BaseEstimator):
    """k-means clustering, as a drop-in for `sklearn.cluster.KMeans`.

    Every label is the nearest returned centre by direct float64 arithmetic, and one seed gives the same
    bits on any number of threads.

    Parameters
    ----------
    n_clusters : int, default=8
    init : str, array or callable, default="k-means++"
        How to start: "k-means++", "random", "k-means||", "density" (avoids outliers), "subsample" or
        "hierarchical" (for hundreds of clusters or more). A callable gets `(X, n_clusters, random_state)`
        and returns centres. Clusters keep the order of a start that you give; otherwise they are numbered
        by falling total weight.
    n_init : int or "auto", default="auto"
        Restarts, of which the one of lowest SSE is kept. "auto" is 10 for "random" or a callable, else 1.
    max_iter : int, default=300
        The most Lloyd steps in one restart.
    tol : float, default=1e-4
        Stop once a step lowers the SSE by no more than this share, and the centres' squared shifts add up
        to no more than this share of the columns' mean variance.
    verbose : int, default=0
        Show a progress bar on stderr.
    random_state : int, RandomState, Generator or None, default=None
    copy_x : bool, default=True
        Has no effect: the input is never changed.
    algorithm : {"lloyd", "elkan"}, default="lloyd"
        Has no effect: the engine picks its own exact path.
    n_local_trials : int or None, default=None
        Candidates for each k-means++ seed, by default 2 + ln(n_clusters). 1 is the original algorithm.
    refine : "auto", bool or float, default="auto"
        After Lloyd, move centres from where they are least useful to where the error is, and single rows
        between clusters. "auto" does so with init="k-means++", max_iter >= 20 and a built-in metric. A
        number scales the effort; True is 1.
    metric : {"euclidean", "cosine", "manhattan"} or `kentroid.Metric`, default="euclidean"
        A row's cost is its squared Euclidean distance, or else its distance.
    trim : float, default=0
        This share of the rows (with weights, of their total), the farthest, is labelled but counts neither
        in seeding nor in the centres.
    callback : callable or None, default=None
        Called after each step with a `kentroid.result.Progress`. A true result ends the fit.
    n_threads : int or None, default=None
        By default the cores that this process may use, capped by OMP_NUM_THREADS.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
    labels_ : ndarray of shape (n_samples,)
    inertia_ : float
        The weighted sum of all rows' costs, trimmed ones included. Under the default metric, the SSE.
    n_iter_ : int
        Lloyd steps before any refinement.
    history_ : list of `kentroid.result.Step`
        The phase, the SSE and the rows moved at each step of the restart that was kept.
    initial_centers_ : ndarray of shape (n_clusters, n_features)
        Where each cluster started.
    cluster_sizes_ : ndarray of shape (n_clusters,)
        Rows in each cluster, whatever their weights.
    members_ : list of ndarray
        The rows of each cluster, in rising order.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)
        Only if X has column names.

    Examples
    --------
    >>> from kentroid import KMeans
    >>> model = KMeans(2, random_state=0).fit([[0, 0], [0, 1], [0, 2], [9, 0], [9, 2]])
    >>> model.cluster_centers_.tolist(), model.inertia_
    ([[0.0, 1.0], [9.0, 1.0]], 4.0)
    >>> model.predict([[8, 8]]).tolist()
    [1]
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float = 1e-4,
        verbose: int = 0,
        random_state: Seed = None,
        copy_x: bool = True,
        algorithm: str = "lloyd",
        n_local_trials: int | None = None,
        refine: str | bool | float = "auto",
        metric: Any = "euclidean",
        trim: float = 0.0,
        callback: Callable[[Progress], object] | None = None,
        n_threads: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.verbose = verbose
        self.random_state = random_state
        self.copy_x = copy_x
        self.algorithm = algorithm
        self.n_local_trials = n_local_trials
        self.refine = refine
        self.metric = metric
        self.trim = trim
        self.callback = callback
        self.n_threads = n_threads

    @classmethod
    def from_centers(cls, centers: Any, **params: Any) -> Self:
        """A model that is ready to predict with these centres. A later `fit` starts from them."""
        values = validation.as_centers(centers, "centers", _float_type(centers))
        model = cls(len(values), init=values.copy(), **params)
        model._check_params()
        model._rows(centers, reset=True)
        model.cluster_centers_ = values
        return model

    def _check_params(self) -> None:
        require_count("n_clusters", self.n_clusters)
        require_count("n_init", self.n_init, "auto")
        require_count("max_iter", self.max_iter)
        require_count("n_local_trials", self.n_local_trials, None)
        require_count("n_threads", self.n_threads, None)
        require_amount("tol", self.tol)
        known = not isinstance(self.init, str) or self.init in SEEDINGS
        require(known, "init", self.init, f"one of {SEEDINGS}, an array or a callable")
        require(self.algorithm in ("lloyd", "elkan"), "algorithm", self.algorithm, "'lloyd' or 'elkan'")
        validation.require_share("trim", self.trim)
        geometry_of(self.metric)
        if not (isinstance(self.refine, str) and self.refine == "auto"):
            is_amount = isinstance(self.refine, Real | np.bool_) and 0 <= float(self.refine) <= 1e6
            require(is_amount, "refine", self.refine, "'auto', True, False or a number from 0 to 1e6")
            require(
                isinstance(self.metric, str) or not self.refine,
                "refine",
                self.refine,
                "off with a custom metric",
            )
        require(
            self.callback is None or callable(self.callback), "callback", self.callback, "a callable or None"
        )

    def _effort(self) -> float:
        if not isinstance(self.refine, str):
            return float(self.refine)
        default_start = isinstance(self.init, str) and self.init == "k-means++"
        return float(
            default_start and self.max_iter >= FEWEST_STEPS_TO_REFINE and isinstance(self.metric, str)
        )

    def _rows(self, X: Any, reset: bool = False) -> Any:
        if not reset and "cluster_centers_" not in vars(self):
            check_is_fitted(self, "cluster_centers_")
        # validate_data takes longer than a small prediction does.
        plain = validation.is_plain(X) and "feature_names_in_" not in vars(self)
        if plain and reset:
            self.n_features_in_ = X.shape[1]
        elif not plain or X.shape[1] != getattr(self, "n_features_in_", None):
            validation.refuse_masked(X, "X")
            X = validation.canonical(validate_data(self, X, reset=reset, **validation.array_options(X)))
        return X

    def _starts(self, X: Any) -> list[Any]:
        guessed = callable(self.init) or isinstance(self.init, str) and self.init == "random"
        count = (GUESSED_STARTS if guessed else 1) if self.n_init == "auto" else int(self.n_init)
        if isinstance(self.init, str):
            return [self.init] * count
        if callable(self.init):
            seed = self.random_state
            state = (
                np.random.RandomState(seed.bit_generator)
                if isinstance(seed, np.random.Generator)
                else check_random_state(seed)
            )
            starts = (self.init(X.copy(), self.n_clusters, random_state=state) for _ in range(count))
            return [validation.as_start(start, self.n_clusters, X) for start in starts]
        if count > 1:
            message = (
                f"Explicit initial center position passed: performing only one init, not n_init={count}."
            )
            warnings.warn(message, RuntimeWarning, stacklevel=3)
        return [validation.as_start(self.init, self.n_clusters, X)]

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows of X: an array, a list, a data frame or a SciPy sparse matrix. `y` is ignored."""
        self._check_params()
        X, k = self._rows(X, reset=True), int(self.n_clusters)
        validation.require_enough_rows(X.shape[0], k)
        weights, starts = validation.as_weights(sample_weight, X.shape[0]), self._starts(X)
        with Team(self.n_threads) as team, ExitStack() as display:
            callback = self.callback
            if self.verbose:
                from kentroid.progress import progress_bar

                callback = display.enter_context(progress_bar(len(starts), self.max_iter, callback))
            plan = Plan(
                k,
                starts,
                int(self.max_iter),
                float(self.tol),
                geometry_of(self.metric),
                float(self.trim),
                self._effort(),
                self.n_local_trials,
                callback,
            )
            result = fit(Matrix(X, team), weights, plan, validation.as_generator(self.random_state))
        self.__dict__.pop("members_", None)
        self.cluster_centers_, self.labels_, self.inertia_ = result.centers, result.labels, result.sse
        self.initial_centers_, self.cluster_sizes_ = result.initial_centers, result.sizes
        self.history_, self.n_iter_ = (
            list(result.history),
            sum(step.phase == "lloyd" for step in result.history),
        )
        if result.live < k:
            warnings.warn(
                f"Number of distinct clusters ({result.live}) found smaller than n_clusters ({k}). "
                "Possibly due to duplicate points in X.",
                ConvergenceWarning,
                stacklevel=2,
            )
        return self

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
        X = self._rows(X)
        with Team(self.n_threads) as team:
            return geometry_of(self.metric).labels(Matrix(X, team), self._centers(X))

    def transform(self, X: Any) -> Array:
        """The distance from each row to each centre."""
        X = self._rows(X)
        with Team(self.n_threads) as team:
            return geometry_of(self.metric).distances(Matrix(X, team), self._centers(X))

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the weighted sum of the rows' costs at their nearest centres."""
        X = self._rows(X)
        weights = validation.as_weights(sample_weight, X.shape[0], may_all_be_zero=True)
        with Team(self.n_threads) as team:
            return -geometry_of(self.metric).cost(Matrix(X, team), self._centers(X), weights)

    @cached_property
    def members_(self) -> list[Array]:
        check_is_fitted(self, "labels_")
        return np.split(np.argsort(self.labels_, kind="stable"), np.cumsum(self.cluster_sizes_)[:-1])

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


def k_means(
    X: Any, n_clusters: int, *, sample_weight: Any = None, return_n_iter: bool = False, **params: Any
) -> tuple[Any, ...]:
    """Fit a `KMeans` with these parameters; return centres, labels and inertia, and `n_iter_` if asked."""
    model = KMeans(n_clusters, **params).fit(X, sample_weight=sample_weight)
    result = model.cluster_centers_, model.labels_, model.inertia_
    return (*result, model.n_iter_) if return_n_iter else result
