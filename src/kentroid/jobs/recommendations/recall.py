"""A trial on held-back events: how widely to blend the clusters, and how well they then do."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from kentroid.jobs.recommendations.blend import Blend, BlendSetting
from kentroid.jobs.recommendations.tastes import cluster_users

HELD_BACK = 0.2
MOST_JUDGED_USERS = 10_000
#: The usual one; those for sharp tastes, short histories and faint tastes; and popularity alone.
SETTINGS = (
    BlendSetting(4, 0.03),
    BlendSetting(1, 0.1),
    BlendSetting(1.5, 1),
    BlendSetting(16, 0.1),
    BlendSetting(np.inf, 1),
)


@dataclass(frozen=True)
class Recall:
    """The share of held-back events whose item was among the user's suggestions."""

    clusters: float
    #: The same when each user is offered the most popular unseen items.
    popular: float
    #: How many held-back events were judged.
    events: int


def run_trial(
    liking: sparse.csr_array, top: int, k: int | None, rng: np.random.Generator, threads: int
) -> tuple[BlendSetting, Recall | None]:
    """The best setting, and the recall unless there are too few events to hold any back."""
    lengths = np.diff(liking.indptr)
    owners = np.repeat(np.arange(len(lengths)), lengths)
    hidden = rng.random(liking.nnz) < HELD_BACK
    # Everyone keeps an event.
    hidden[liking.indptr[:-1] + rng.integers(lengths)] = False
    # To suggest an item that the user rated low is no success.
    wanted = hidden & (liking.data > 0) & (liking.data >= np.median(liking.data))
    users = np.sort(rng.permutation(np.unique(owners[wanted]))[:MOST_JUDGED_USERS])
    if not len(users):
        return SETTINGS[0], None
    wanted &= np.isin(owners, users)
    answers = owners[wanted] * liking.shape[1] + liking.indices[wanted]
    known = sparse.csr_array((liking.data[~hidden], (owners[~hidden], liking.indices[~hidden])), liking.shape)
    items, _ = Blend(known, cluster_users(known, k, rng, threads), threads).best_items(users, top, SETTINGS)
    hits = np.array(
        [np.isin(answers, (users[:, None] * liking.shape[1] + each)[each >= 0]) for each in items]
    )
    # Each half of the users is judged under the setting that the other half chose, lest the choice flatter.
    odd = np.searchsorted(users, owners[wanted]) % 2 == 1
    fair_hits = np.where(odd, hits[_best(hits[:, ~odd])], hits[_best(hits[:, odd])])
    return SETTINGS[_best(hits)], Recall(float(fair_hits.mean()), float(hits[-1].mean()), len(answers))


def _best(hits: np.ndarray) -> int:
    """The row with the most hits, but the first unless another beats it by more than a standard error."""
    gains = hits.sum(axis=1) - hits[0].sum()
    return int(np.argmax(np.where(gains > np.sqrt((hits != hits[0]).sum(axis=1)), gains, 0)))
