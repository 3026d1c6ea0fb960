"""The mini-batch k-means estimator."""

import warnings
from contextlib import ExitStack
from typing import Any, Self

import numpy as np

from kentroid.engine import validation
from kentroid.engine.data.matrix import Matrix
from kentroid.engine.fit import Plan, mean_costs
from kentroid.engine.metrics import geometry_of
from kentroid.engine.metrics.base import weighted_sum
from kentroid.engine.minibatch import (
    IMPROVEMENT,
    Schedule,
    first_centers,
    fit_in_batches,
    learn,
    weight_exponent,
)
from kentroid.engine.problem import pose
from kentroid.engine.source import Source
from kentroid.engine.validation import Seed, require, require_amount, require_count
from kentroid.estimators.base import CenterEstimator
from kentroid.kernels.jit import Array, pieces
from kentroid.kernels.team import Team
from kentroid.models.model_file import Stored

#: The fit on the first sample: its rows for each cluster, its most steps and its `tol`.
INIT_ROWS_PER_CLUSTER, INIT_STEPS, INIT_TOL = 10, 4, 1e-3


class MiniBatchKMeans(CenterEstimator):
    """k-means from random batches or from a stream, as a drop-in for `sklearn.cluster.MiniBatchKMeans`.

    A fit has `n_clusters` clusters with rows whenever there are that many distinct rows, and `partial_fit`
    never renumbers them.

    Parameters
    ----------
    n_clusters : int, default=8
    init : str, array or callable, default="k-means++"
        As for `KMeans`. A named method is followed by a few Lloyd steps on the same sample.
    max_iter : int, default=100
        The most rows that `fit` draws, as a multiple of all rows.
    batch_size : int, default=1024
        Rows in a batch. As the centres settle, `fit` labels several batches at once, and where those
        would be a large share of X, it steps on all rows.
    verbose : int, default=0
        Show a progress bar on stderr.
    compute_labels : bool, default=True
        Without it there is no `labels_`, and `partial_fit` gives no `inertia_`.
    random_state : int, RandomState, Generator or None, default=None
    tol : float, default=0
        Stop once the centres' squared shifts add up to no more than this share of the columns' mean variance.
    max_no_improvement : int or None, default=10
        Stop after this many batches in a row that do not lower the mean cost.
    init_size : int or None, default=None
        Rows in the sample for `init`: by default three batches, and at least 10 for each cluster.
    n_init : int or "auto", default="auto"
        Starts, of which the best on the sample is kept. "auto" is 3 for "random" or a callable, else 1.
    reassignment_ratio : float, default=0.01
        A centre with under this share of the largest cluster's weight, and no row in a batch, moves to the
        batch's farthest row if that lowers the cost. `fit` ends with a pass over all rows, which moves
        centres to far groups that the batches missed. 0 turns that off.
    metric : {"euclidean", "cosine"}, default="euclidean"
    n_threads : int or None, default=None

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
    labels_ : ndarray of shape (n_samples,)
    inertia_ : float
        After `partial_fit`, these two are about its batch.
    n_steps_ : int
        Batches so far.
    n_iter_ : int
        The rows that `fit` drew, as a multiple of all rows, rounded up.
    cluster_sizes_, cluster_costs_ : ndarray of shape (n_clusters,)
        Each cluster's rows and their weighted mean cost. `partial_fit` adds each batch as it finds it.
    members_, n_features_in_, feature_names_in_
        As for `KMeans`.

    Examples
    --------
    >>> from kentroid import MiniBatchKMeans
    >>> model = MiniBatchKMeans(2, init=[[0], [9]])
    >>> model.partial_fit([[1], [10]]).partial_fit([[3], [12]]).cluster_centers_.tolist()
    [[2.0], [11.0]]
    """

    _kind, _guessed_starts = "minibatch-kmeans", 3

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "k-means++",
        max_iter: int = 100,
        batch_size: int = 1024,
        verbose: int = 0,
        compute_labels: bool = True,
        random_state: Seed = None,
        tol: float = 0.0,
        max_no_improvement: int | None = 10,
        init_size: int | None = None,
        n_init: int | str = "auto",
        reassignment_ratio: float = 0.01,
        metric: str = "euclidean",
        n_threads: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.max_iter = max_iter
        self.batch_size = batch_size
        self.verbose = verbose
        self.compute_labels = compute_labels
        self.random_state = random_state
        self.tol = tol
        self.max_no_improvement = max_no_improvement
        self.init_size = init_size
        self.n_init = n_init
        self.reassignment_ratio = reassignment_ratio
        self.metric = metric
        self.n_threads = n_threads

    def _check_params(self) -> None:
        require(self.metric in ("euclidean", "cosine"), "metric", self.metric, "'euclidean' or 'cosine'")
        super()._check_params()
        require_count("n_clusters", self.n_clusters)
        require_count("batch_size", self.batch_size)
        require_count("init_size", self.init_size, None)
        require_amount("reassignment_ratio", self.reassignment_ratio)
        require(
            isinstance(self.compute_labels, bool | np.bool_), "compute_labels", self.compute_labels, "a bool"
        )
        if self.max_no_improvement != 0:
            require_count("max_no_improvement", self.max_no_improvement, None)

    def _init_size(self) -> int:
        if self.init_size is None:
            return max(3 * int(self.batch_size), INIT_ROWS_PER_CLUSTER * int(self.n_clusters))
        if self.init_size >= self.n_clusters:
            return int(self.init_size)
        message = f"init_size={self.init_size} should be larger than n_clusters={self.n_clusters}."
        warnings.warn(f"{message} Using three rows for each cluster.", RuntimeWarning, stacklevel=3)
        return 3 * int(self.n_clusters)

    def _plan(self, starts: list[Any]) -> Plan:
        steps, metric = min(INIT_STEPS, int(self.max_iter)), geometry_of(self.metric)
        return Plan(int(self.n_clusters), starts, steps, INIT_TOL, metric)

    def _forget_rows(self) -> None:
        for name in ("labels_", "members_", "inertia_"):
            self.__dict__.pop(name, None)

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows of X, which is anything that `KMeans.fit` takes. `y` is ignored."""
        self._check_params()
        X, k, metric = self._rows(X, reset=True), int(self.n_clusters), geometry_of(self.metric)
        validation.require_enough_rows(X.shape[0], k)
        elsewhere = isinstance(X, Source)
        weights = sample_weight if elsewhere else validation.as_weights(sample_weight, X.shape[0])
        with Team(self.n_threads) as team, ExitStack() as display:
            plan = self._plan(self._starts(X, k, lambda: self._held(X, weights, k, team)))
            problem, units = (
                X.pose(weights, k, metric, 0, plan.reach(team), team)
                if elsewhere
                else pose(Matrix(X, team), weights, 0, metric, 0, plan.reach(team))
            )
            size, callback = min(int(self.batch_size), problem.count), None
            steps = int(self.max_iter) * problem.count // size
            if self.verbose:
                from kentroid.estimators.progress import progress_bar

                callback = display.enter_context(progress_bar(1, steps, IMPROVEMENT, None))
            schedule = Schedule(
                size,
                steps,
                self.max_no_improvement,
                float(self.tol),
                self._init_size(),
                float(self.reassignment_ratio),
                callback,
            )
            fitted = fit_in_batches(problem, units, plan, schedule, validation.as_generator(self._seed(X)))
        self._forget_rows()
        self.cluster_centers_, self._counts, self.cluster_costs_, self.n_steps_, outcome = fitted
        self.n_iter_ = pieces(self.n_steps_ * size, problem.count)
        self.cluster_sizes_, self.inertia_ = outcome.sizes, outcome.sse
        if self.compute_labels:
            self.labels_ = outcome.labels
        self._warn_of_dead_clusters(outcome.live)
        return self

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Array:
        """Fit, and return each row's cluster."""
        self.fit(X, sample_weight=sample_weight)
        return self.labels_ if self.compute_labels else self.predict(X)

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn from one batch in memory. The first needs at least `n_clusters` rows."""
        if isinstance(X, Source) or type(X).__module__.startswith("dask."):
            raise ValueError(
                "partial_fit takes one batch in memory. Give a file or Dask rows to fit instead."
            )
        self._check_params()
        first, metric = "cluster_centers_" not in vars(self), geometry_of(self.metric)
        X = self._host_rows(X, reset=first)
        weights = validation.as_weights(sample_weight, X.shape[0])
        if first:
            validation.require_enough_rows(X.shape[0], int(self.n_clusters))
        plan = self._plan(self._starts(X, int(self.n_clusters), lambda: X) if first else [self._centers(X)])
        with Team(self.n_threads) as team:
            matrix = Matrix(X, team)
            batch, units = pose(matrix, weights, 0, metric, 0, plan.reach(team))
            if first:
                rng = validation.as_generator(self.random_state)
                centers = first_centers(batch, units, plan, self._init_size(), rng)
            else:
                centers = metric.project(units.inward(plan.given[0]))
            if first or len(getattr(self, "_counts", ())) != len(centers):
                self._counts, self.cluster_costs_ = np.zeros((2, len(centers)))
                self.cluster_sizes_, self.n_steps_ = np.zeros(len(centers), np.int64), 0
            exponent = weight_exponent(batch, units)
            learned = learn(batch, centers, np.ldexp(self._counts, exponent), float(self.reassignment_ratio))
            self.cluster_centers_ = units.outward(learned.centers)
            self._counts, self.n_steps_ = np.ldexp(learned.counts, -exponent), self.n_steps_ + 1
            self._count_in(
                np.bincount(learned.labels, minlength=len(centers)),
                mean_costs(learned.moments, metric, units),
            )
            self._forget_rows()
            if self.compute_labels:
                self.labels_, costs = metric.nearest(matrix, self.cluster_centers_)
                self.inertia_ = weighted_sum(costs, weights)
        return self

    def _count_in(self, sizes: Array, costs: Array) -> None:
        self.cluster_sizes_ = self.cluster_sizes_ + sizes
        share = sizes / np.maximum(self.cluster_sizes_, 1)
        self.cluster_costs_ = (1 - share) * self.cluster_costs_ + share * costs

    def to_stored(self) -> Stored:
        stored = super().to_stored()
        if hasattr(self, "_counts"):
            stored.arrays["counts"], stored.fields["n_steps"] = np.nan_to_num(self._counts), self.n_steps_
        return stored

    @classmethod
    def from_stored(cls, stored: Stored) -> Self:
        model = super().from_stored(stored)
        if "counts" in stored.arrays:
            model._counts = stored.array("counts", len(model.cluster_centers_)).astype(np.float64)
            model.n_steps_ = int(stored.fields["n_steps"])
        return model
