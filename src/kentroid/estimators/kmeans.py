"""The k-means estimator."""

from collections.abc import Callable
from typing import Any, Self

from sklearn.exceptions import ConvergenceWarning

from kentroid.engine.fit import fit
from kentroid.engine.options import KMeansOptions
from kentroid.engine.result import Progress
from kentroid.engine.source import Source
from kentroid.engine.validation import Seed, require, require_count
from kentroid.estimators.base import CenterEstimator


class KMeans(CenterEstimator):
    """k-means clustering, as a drop-in for `sklearn.cluster.KMeans`.

    Every label is the nearest returned centre by direct float64 arithmetic, and one seed gives the same
    bits on any number of threads.

    Parameters
    ----------
    n_clusters : int or "auto", default=8
        "auto" takes the advice of `kentroid.choose_k`.
    init : str, array or callable, default="k-means++"
        How to start: "k-means++", "random", "k-means||", "density" (avoids outliers), "subsample" or
        "hierarchical" (for hundreds of clusters or more). A callable gets `(X, n_clusters, random_state)`
        and returns centres. Clusters keep the order of a start that you give; otherwise they are numbered
        by falling total weight, and equal ones by their centres.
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
        Called after each step with a `kentroid.engine.result.Progress`. A true result ends the fit.
    n_threads : int or None, default=None
        By default the cores that this process may use, capped by OMP_NUM_THREADS.
    device : str, torch.device or None, default=None
        "cuda" or "cuda:1" computes on that GPU. By default the work is done where X is.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
    labels_ : ndarray of shape (n_samples,)
    inertia_ : float
        The weighted sum of all rows' costs, trimmed ones included. Under the default metric, the SSE.
    n_iter_ : int
        Lloyd steps before any refinement.
    history_ : list of `kentroid.engine.result.Step`
        The phase, the SSE and the rows moved at each step of the restart that was kept.
    initial_centers_ : ndarray of shape (n_clusters, n_features)
        Where each cluster started.
    cluster_sizes_ : ndarray of shape (n_clusters,)
        Rows in each cluster, whatever their weights.
    cluster_costs_ : ndarray of shape (n_clusters,)
        The weighted mean cost of each cluster's rows.
    n_clusters_ : int
    k_choice_ : what `kentroid.choose_k` returned
        Only with n_clusters="auto".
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

    _kind, _options_type = "kmeans", KMeansOptions

    def __init__(
        self,
        n_clusters: int | str = 8,
        *,
        init: Any = KMeansOptions.init,
        n_init: int | str = KMeansOptions.n_init,
        max_iter: int = KMeansOptions.max_iter,
        tol: float = KMeansOptions.tol,
        verbose: int = KMeansOptions.verbose,
        random_state: Seed = KMeansOptions.random_state,
        copy_x: bool = KMeansOptions.copy_x,
        algorithm: str = KMeansOptions.algorithm,
        n_local_trials: int | None = KMeansOptions.n_local_trials,
        refine: str | bool | float = KMeansOptions.refine,
        metric: Any = KMeansOptions.metric,
        trim: float = KMeansOptions.trim,
        callback: Callable[[Progress], object] | None = KMeansOptions.callback,
        n_threads: int | None = KMeansOptions.n_threads,
        device: Any = KMeansOptions.device,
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
        self.device = device

    def _checked_options(self) -> KMeansOptions:
        require_count("n_clusters", self.n_clusters, "auto")
        open_ended = isinstance(self.init, str) or callable(self.init)
        require(open_ended or self.n_clusters != "auto", "n_clusters", "auto", "a number if init is an array")
        return super()._checked_options()

    def _choose_k(self, source: Source, weights: Any) -> int:
        self.__dict__.pop("k_choice_", None)
        if self.n_clusters != "auto":
            return int(self.n_clusters)
        from kentroid.selection.choose import choose_k

        shared = {name: getattr(self, name) for name in ("metric", "trim", "n_threads")}
        seed = source.seed(self.random_state)
        self.k_choice_ = choose_k(source, sample_weight=weights, random_state=seed, **shared)
        return self.k_choice_.k

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows of X. `y` is ignored.

        X is an array, a list, a data frame, a SciPy sparse matrix, a tensor, a Dask array or data frame, or
        a file from `kentroid.open`.
        """
        options = self._checked_options()
        source = self._source(X, reset=True)
        k = self._choose_k(source, sample_weight)
        result = fit(source, k, sample_weight, options, warn_as=ConvergenceWarning)
        self.__dict__.pop("members_", None)
        self.cluster_centers_, self.labels_, self.inertia_ = result.centers, result.labels, result.sse
        self.initial_centers_, self.n_clusters_ = result.initial_centers, k
        self.cluster_sizes_, self.cluster_costs_ = result.sizes, result.mean_costs
        self.history_, self.n_iter_ = list(result.history), result.lloyd_steps
        return self


def k_means(
    X: Any, n_clusters: int, *, sample_weight: Any = None, return_n_iter: bool = False, **params: Any
) -> tuple[Any, ...]:
    """Fit a `KMeans` with these parameters; return centres, labels and inertia, and `n_iter_` if asked."""
    model = KMeans(n_clusters, **params).fit(X, sample_weight=sample_weight)
    result = model.cluster_centers_, model.labels_, model.inertia_
    return (*result, model.n_iter_) if return_n_iter else result
