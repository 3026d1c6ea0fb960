"""How many topics to look for."""

from collections.abc import Sequence
from math import isqrt

import numpy as np

from kentroid.jobs.common.cooccurrence import unit_rows
from kentroid.jobs.texts.terms import is_unspaced
from kentroid.selection.choose import choose_k
from kentroid.support.blas import one_blas_thread
from kentroid.support.decomposition import gram_spectrum

MOST_TOPICS = 30
SAMPLED_TEXTS = 20_000
#: Texts that repeat no more kinds than this, such as canned answers, have a topic for each kind.
FEW_KINDS = 10
#: A script is treated apart from this share of the texts on, and from this number.
LEAST_SHARE, LEAST_TEXTS = 0.1, 10


def count_topics(
    rows: np.ndarray,
    texts: Sequence[str] | None,
    copies: np.ndarray,
    rng: np.random.Generator,
    n_threads: int | None,
) -> tuple[int, str]:
    """A k for the rows of distinct texts, and the evidence for it: "strong", "weak" or "none".

    With words as features, the clearest division of English and Chinese texts is by language, which nobody
    needs to be told. Given the `texts`, each script therefore gets its own count of topics.
    """
    groups = [sample := rng.permutation(len(rows))[:SAMPLED_TEXTS]]
    if texts is not None:
        unspaced = np.array([is_unspaced(texts[index]) for index in sample])
        if min(unspaced.sum(), (~unspaced).sum()) >= max(LEAST_SHARE * len(sample), LEAST_TEXTS):
            groups = [sample[unspaced], sample[~unspaced]]
    counts = [_count(rows[group], copies[group].sum(), rng, n_threads) for group in groups]
    weakest = min((evidence for _, evidence in counts), key=("none", "weak", "strong").index)
    return min(sum(k for k, _ in counts), len(np.unique(rows[sample], axis=0))), weakest


def _count(rows: np.ndarray, texts: int, rng: np.random.Generator, n_threads: int | None) -> tuple[int, str]:
    kinds = np.unique(rows, axis=0)
    if len(kinds) <= min(FEW_KINDS, texts / 2):
        return len(kinds), "strong"
    if len(kinds) <= 2:
        return len(kinds), "none"
    # A few dozen texts cannot show many topics.
    most = min(MOST_TOPICS, isqrt(len(kinds)) + 1)
    choice = choose_k(_main_axes_stressed(kinds), 2, most, random_state=rng, n_threads=n_threads)
    return choice.k, choice.evidence


@one_blas_thread()
def _main_axes_stressed(rows: np.ndarray) -> np.ndarray:
    """The faint axes help to place a text, but by them each further subtopic looks worth a cluster."""
    rows = rows - rows.mean(axis=0)
    variances, axes = gram_spectrum(rows.T @ rows)
    # Faintest first. `choose_k` draws by column, so the order is part of what a seed gives.
    variances, axes = variances[::-1], axes[:, ::-1]
    return unit_rows(rows @ (axes * variances.clip(0) ** 0.2))
