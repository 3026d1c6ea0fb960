"""Choose the number of clusters."""

import math
from typing import Any, NamedTuple

import numpy as np

from kentroid.backends.inputs import as_source
from kentroid.engine import validation
from kentroid.engine.matrix import Matrix
from kentroid.engine.memory.problem import MemoryProblem, in_memory, with_rows
from kentroid.engine.metrics import geometry_of
from kentroid.engine.numbering import heaviest_first
from kentroid.engine.seeding.summary import summarize
from kentroid.engine.source import Goal, Source
from kentroid.engine.units import Units
from kentroid.engine.validation import Seed, require, require_count
from kentroid.kernels.arrays import Array
from kentroid.kernels.jit.team import Team
from kentroid.selection import scores as scoring
from kentroid.selection.choice import KChoice
from kentroid.selection.gap import gap_statistic
from kentroid.selection.scores import METHODS, ranking
from kentroid.selection.sweep import Solution, solve, sweep
from kentroid.selection.valleys import Landscape
from kentroid.selection.verdict import Verdict, is_final, judge, verdicts

#: The default range ends at the first, and doubles up to the second while the best k is at its edge.
USUAL_K, WIDEST_K = 20, 160
#: The limits on k_max, and on the values in the centres of all its solutions.
MOST_K, MOST_VALUES = 1000, 1 << 28
#: A sweep takes this many rows for each cluster, and no fewer than for USUAL_K.
ROWS_PER_CLUSTER = 500
MOST_ROWS = 100_000
#: Rows that are not in memory are fetched once: this many values, within these limits on the rows.
FETCHED_VALUES, FETCHED_ROWS = 4_000_000, (2000, 50_000)
#: Repeated rows of no more kinds than this are a cluster for each kind.
FEW_KINDS = 10


class _Sweep(NamedTuple):
    """A sample, its weights and solutions, and the ks to choose among. One more is solved at each end."""

    problem: MemoryProblem
    weights: Array
    solutions: dict[int, Solution]
    ks: range
    landscape: Landscape
    #: As in `Units`.
    columns: Array | None


class _Pick(NamedTuple):
    verdict: Verdict
    basis: str
    #: From the best. It may repeat, and hold the chosen k or one out of range.
    others: list[int]
    hint: int | None = None


def _most_k(matrix: Matrix) -> int:
    """The largest k_max whose sweep is not too large to hold."""
    width = np.count_nonzero(np.bincount(matrix.rows.columns)) if matrix.is_sparse else matrix.width
    return min(MOST_K, max(2, math.isqrt(2 * MOST_VALUES // max(1, int(width))) - 1))


def _held(
    source: Source, weights: Any, metric: Any, trim: float, team: Team, rng: np.random.Generator
) -> tuple[MemoryProblem, Units]:
    """The problem on all rows if they are in memory, and otherwise on a summary."""
    validation.require_share("trim", trim)
    problem, units = source.prepare(weights, Goal(geometry_of(metric), trim=float(trim)), team)
    if problem.dataset:
        return in_memory(problem, rng), units
    size = source.affordable(int(np.clip(FETCHED_VALUES // problem.width, *FETCHED_ROWS)))
    return summarize(problem, size, rng), units


def _run_sweep(whole: MemoryProblem, k_min: int, k_max: int, rng: np.random.Generator) -> _Sweep:
    sample = summarize(whole, min(MOST_ROWS, ROWS_PER_CLUSTER * max(k_max, USUAL_K)), rng).dataset
    rows, columns = whole.metric.narrowed(sample.given)
    problem, count = with_rows(whole, rows, sample.given_weights, k_max), rows.count
    solutions = sweep(problem, max(1, min(k_min - 1, count)), min(k_max + 1, count), rng)
    if max(solutions) < k_min or not solutions[k_min].weights.all():
        raise ValueError(f"X has fewer than k_min={k_min} distinct rows of positive weight.")
    ks = range(k_min, min(k_max, max(solutions)) + 1)
    return _Sweep(problem, sample.weights, solutions, ks, Landscape(rows, sample.weights, rng), columns)


def _pick(swept: _Sweep) -> _Pick:
    """By the "auto" rule."""
    _, weights, solutions, ks, landscape, _ = swept
    last = max(solutions)
    if solutions[last].cost == 0 and last in ks and last <= min(FEW_KINDS, max(1, len(weights) / 2)):
        verdict = Verdict(last, (math.inf,) * (last - 1), found=last > 1)
        return _Pick(verdict, "distinct_rows", list(ks[::-1]))
    judged = verdicts(landscape, solutions, ks)
    best = judged[0] if judged else Verdict(1)
    if last > ks[-1] > ks[0]:
        wider = judge(landscape, solutions, last)
        if wider.found and wider.groups > best.groups and (wider.certain or wider.merit > best.merit):
            best = judge(landscape, solutions, ks[-1])._replace(found=True)
    if best.found:
        others = [each.k for each in judged if each.k < best.k or each.groups > best.groups]
        return _Pick(
            best, "separated" if best.separated else "overlapping", [*others, best.k + 1, best.k - 1]
        )
    hint = best.k if best.likely else None
    bends = scoring.elbow(np.array([each.cost for each in solutions.values()]))
    cut = max(ks, key=lambda k: bends[k - min(solutions)])
    others = [hint or cut, cut, *(each.k for each in judged if each.k <= 2 * cut), cut + 1, cut - 1]
    return _Pick(Verdict(1 if 1 in ks else hint or cut), "no_structure", others, hint)


def _search(
    whole: MemoryProblem, k_min: int, k_max: int | None, may_widen: bool, rng: np.random.Generator
) -> tuple[_Sweep, _Pick]:
    """Sweep the range. Without a `k_max` it may widen, for as long as the best k is at its end."""
    count, most = int(np.count_nonzero(whole.dataset.weights)), _most_k(whole.dataset.given)
    limit = f"at most {most} for rows this wide" if most < MOST_K else f"at most {most}"
    require(k_min <= most, "k_min", k_min, limit)
    require(k_max is None or k_max <= most, "k_max", k_max, limit)
    if k_max is None:
        # With a centre for nearly every row, each score sees a perfect fit.
        sensible = max(k_min, min(count - 1, max(3, count // 4), most))
        high = min(sensible, max(USUAL_K, k_min + 10))
        widest = min(sensible, WIDEST_K) if may_widen else high
    else:
        high = widest = min(int(k_max), max(k_min, count - 1))
    swept = _run_sweep(whole, k_min, high, rng)
    pick = _pick(swept)
    while pick.verdict.k == high < widest:
        high = min(2 * high, widest)
        swept = _run_sweep(whole, k_min, high, rng)
        pick = _pick(swept)
    return swept, pick


def _better_below(swept: _Sweep, best: Verdict, rng: np.random.Generator) -> int | None:
    """A k under the range that beats the best in it. Too many centres cut up clusters, and so hide them."""
    if swept.ks[0] <= 2 or best.found and best.separated:
        return None
    groups = judge(swept.landscape, swept.solutions, swept.ks[0]).groups
    ks = range(1, min(swept.ks[0], max(USUAL_K, 2 * groups)))
    solutions = sweep(swept.problem, 1, ks.stop, rng) | swept.solutions
    lower = verdicts(swept.landscape, solutions, ks)[0]
    return lower.k if lower.found and (not best.found or lower.merit > best.merit) else None


def _score(
    swept: _Sweep, whole: MemoryProblem, units: Units, method: str, rng: np.random.Generator
) -> dict[str, Array]:
    """The method that decides gets more runs and rows than those that are only shown."""
    problem, weights, ks = swept.problem, swept.weights, np.array(swept.ks)
    solutions, count, team = [swept.solutions[k] for k in swept.ks], len(weights), problem.dataset.team
    costs = np.array([each.cost for each in solutions])
    total = swept.solutions[1].cost if 1 in swept.solutions else solve(problem, 1, rng).stats.sse
    all_costs = np.array([each.cost for each in swept.solutions.values()])
    few = max(700, 5 * swept.ks[-1])
    boxes, rows = (10, count) if method == "gap" else (2, min(count, few))
    gap, gap_error = gap_statistic(swept.landscape.components, weights, solutions, boxes, rows, team, rng)
    # BIC's costs are for a row of unit weight, in the user's units.
    power = problem.metric.inner.power
    bic = [scoring.bic(each, count, whole.width, power) for each in solutions]
    rescaling = 2 * count * whole.width * units.values * math.log(2)
    return {
        "sse": np.array([units.cost(cost) for cost in costs * (whole.dataset.weights.sum() / weights.sum())]),
        "elbow": scoring.elbow(all_costs)[ks - min(swept.solutions)],
        "seeding": scoring.seeding_rate(problem, weights, ks, 9 if method == "seeding" else 1, rng),
        "silhouette": scoring.silhouettes(
            problem, weights, solutions, max(few, 3000) if method == "silhouette" else few, rng
        ),
        "calinski_harabasz": scoring.calinski_harabasz(costs, ks, total, count),
        "davies_bouldin": np.array([scoring.davies_bouldin(problem, weights, each) for each in solutions]),
        "bic": np.array(bic) - rescaling,
        "gap": gap,
        "gap_error": gap_error,
    }


@np.errstate(all="ignore")  # a perfect fit has infinite scores, and one cluster has none
def choose_k(
    X: Any,
    k_min: int = 1,
    k_max: int | None = None,
    method: str = "auto",
    *,
    sample_weight: Any = None,
    metric: Any = "euclidean",
    trim: float = 0,
    random_state: Seed = None,
    n_threads: int | None = None,
) -> KChoice:
    """Find how many clusters X has, from `k_min` to `k_max`, and say why.

    "auto" takes the k whose clusters have the clearest gaps in between and whose cost curve bends, and 1 if
    none beats noise. The other methods are "elbow", "seeding", "silhouette", "calinski_harabasz",
    "davies_bouldin", "bic" and "gap"; the result has all their scores, whichever decides.

    By default `k_max` is 20, or less for a few rows; "auto" widens it up to 160 while more clusters show.
    Large inputs are sampled, in a way that keeps rare far groups. The other parameters are those of `KMeans`.

    >>> import numpy as np
    >>> from kentroid import choose_k
    >>> noise = np.random.default_rng(0).normal(size=(600, 2))
    >>> choose_k(noise, random_state=0).k
    1
    >>> choose_k(noise + np.repeat([[0, 0], [8, 0], [0, 8]], 200, axis=0), random_state=0).k
    3
    """
    require_count("k_min", k_min)
    require_count("k_max", k_max, None)
    require(k_max is None or k_max >= k_min, "k_max", k_max, f"at least k_min={k_min}")
    require(method == "auto" or method in METHODS, "method", method, f"one of {('auto', *METHODS)}")
    rng, k_min = validation.as_generator(random_state), int(k_min)
    source = as_source(X, "cpu")
    with Team(n_threads) as team:
        whole, units = _held(source, sample_weight, metric, trim, team, rng)
        swept, pick = _search(whole, k_min, k_max, method == "auto", rng)
        ks, scores = np.array(swept.ks), _score(swept, whole, units, method, rng)
        rankings = {name: ranking(name, ks, scores) or [k_min] for name in METHODS}
        picks = {"auto": pick.verdict.k} | {name: ranked[0] for name, ranked in rankings.items()}
        below = _better_below(swept, pick.verdict, rng)
        if method != "auto":
            pick = _Pick(judge(swept.landscape, swept.solutions, picks[method]), "score", rankings[method])
        elif below:
            verdict = judge(swept.landscape, swept.solutions, k_min)
            pick, picks["auto"] = _Pick(verdict, "below_range", [k_min + 1]), k_min
        verdict, basis, others, hint = pick
        k = verdict.k
        at_top = ks[0] < k == ks[-1] < max(swept.solutions) and basis not in ("no_structure", "distinct_rows")
        at_top = at_top and not is_final(swept.landscape, swept.solutions, verdict)
    # A score is not known under the range. The "auto" rule has looked there.
    at_bottom = method != "auto" and 2 < k == ks[0] < ks[-1]
    solution = swept.solutions[k]
    order = heaviest_first(solution.weights, solution.centers)
    return KChoice(
        k=k,
        runners_up=tuple(other for other in dict.fromkeys(others) if other != k and other in swept.ks)[:3],
        method=method,
        evidence=verdict.evidence,
        basis=basis,
        groups=verdict.groups,
        strays=verdict.strays,
        hint=hint,
        at_edge=bool(below or at_top or at_bottom),
        k_below=below,
        centers=units._replace(columns=swept.columns).restore(solution.centers[order]),
        rows=source.shape[0],
        rows_used=len(swept.weights),
        ks=ks,
        scores=scores,
        picks=picks,
    )
