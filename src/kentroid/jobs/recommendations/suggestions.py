"""The library call, and its result."""

import warnings
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from kentroid.engine.validation import Seed, as_generator, require_count
from kentroid.jobs.recommendations.blend import Blend
from kentroid.jobs.recommendations.events import Histories, read_histories
from kentroid.jobs.recommendations.recall import Recall, run_trial
from kentroid.jobs.recommendations.tastes import cluster_users
from kentroid.kernels.jit.team import Team
from kentroid.support.errors import InputError
from kentroid.support.identifiers import id_key
from kentroid.tables import unused_name

MOST_SUGGESTIONS = 200_000_000
#: The blend inverts a matrix of this many rows.
MOST_CLUSTERS = 4096


@dataclass(frozen=True, eq=False)
class Recommendations:
    #: The user and item columns under their own names, then "rank" and "score". Users come in order of
    #: appearance, each with the best item first. `pandas.DataFrame(result.table)` makes a frame of it.
    table: dict[str, np.ndarray] = field(repr=False)
    #: Each user once, and the user's cluster: -1 if no one else likes any of the user's items.
    users: np.ndarray = field(repr=False)
    labels: np.ndarray = field(repr=False)
    k: int
    #: None if there are too few events to hold any back.
    recall: Recall | None

    def for_user(self, user: Any) -> list[tuple[Any, float]]:
        """The items suggested to one user, with their scores, best first."""
        if (key := id_key(user)) not in self._places:
            raise InputError(f"The user {user!r} has no events.")
        users, items, _, scores = self.table.values()
        own = users == self.users[self._places[key], None]
        return list(zip(items[own].tolist(), scores[own].tolist(), strict=True))

    @cached_property
    def _places(self) -> dict[Any, int]:
        return {id_key(user): at for at, user in enumerate(self.users)}


def recommend(
    events: Any,
    user: str = "user",
    item: str = "item",
    rating: str | None = None,
    *,
    top: int = 10,
    k: int | None = None,
    random_state: Seed = 0,
    n_threads: int | None = None,
) -> Recommendations:
    """Cluster users by their histories, and suggest to each the unseen items that nearby clusters like.

    Parameters
    ----------
    events : data frame or dict of columns
        A row for each purchase, play, view or rating.
    user, item : str
        The names of the columns of ids.
    rating : str or None, default=None
        A column of stars, plays or amounts. More is better, and 0 or less is seen but not liked.
    top : int, default=10
        Suggestions for each user.
    k : int or None, default=None
        Clusters of users. By default half the number of users, up to 1,024; at most 4,096.
    random_state : int, RandomState, Generator or None, default=0
    n_threads : int or None, default=None
        The result is the same for any number.

    Examples
    --------
    >>> events = {"user": "ann ann bo cy cy di".split(), "item": "tea pot tea ink pen ink".split()}
    >>> [item for item, score in recommend(events, top=1).for_user("bo")]
    ['pot']
    """
    require_count("top", top)
    require_count("k", k, None)
    histories = read_histories(events, user, item, rating)
    return suggest(histories, top, k, as_generator(random_state), n_threads)


def suggest(
    histories: Histories,
    top: int,
    k: int | None,
    rng: np.random.Generator,
    n_threads: int | None,
) -> Recommendations:
    users, items = histories.liking.shape
    if k and k > users:
        raise InputError(f"k is {k}, but there are only {users:,} user(s).")
    if k and k > MOST_CLUSTERS:
        raise InputError(f"k is {k:,}, but the limit is {MOST_CLUSTERS:,} clusters of users.")
    if users * min(top, items) > MOST_SUGGESTIONS:
        raise InputError(
            f"{top:,} suggestions each for {users:,} users exceed the limit of {MOST_SUGGESTIONS:,} in all."
        )
    threads = Team(n_threads).size
    setting, recall = run_trial(histories.liking, top, k, rng, threads)
    labels = cluster_users(histories.liking, k, rng, threads)
    if labels.max() < 0:
        warnings.warn(
            "No two users like the same item, so everyone gets the most popular ones.", stacklevel=3
        )
    (best,), (scores,) = Blend(histories.liking, labels, threads).best_items(np.arange(users), top, [setting])
    rows, ranks = np.nonzero(best >= 0)
    table = {histories.user: histories.users[rows], histories.item: histories.items[best[rows, ranks]]}
    for name, values in (("rank", ranks + 1), ("score", scores[rows, ranks].astype(np.float64).round(7))):
        table[unused_name(name, list(table))] = values
    return Recommendations(table, histories.users, labels, int(labels.max()) + 1, recall)
