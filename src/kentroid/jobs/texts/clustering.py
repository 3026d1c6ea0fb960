"""Group texts by topic."""

import os
import warnings
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import compress

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from kentroid.engine.data.groups import rows_by_cluster
from kentroid.engine.validation import Seed, as_generator, require_count
from kentroid.estimators.kmeans import KMeans
from kentroid.jobs.texts.inputs import distinct_texts
from kentroid.jobs.texts.keywords import find_keywords
from kentroid.jobs.texts.model import TextModel
from kentroid.jobs.texts.sentence_model import SentenceModel
from kentroid.jobs.texts.stop_words import STOP_WORDS
from kentroid.jobs.texts.terms import count_tokens, folded, tokens
from kentroid.jobs.texts.topic_count import count_topics
from kentroid.jobs.texts.word_vectors import WordVectors, learn_word_vectors
from kentroid.kernels.jit.team import Team
from kentroid.storage.model_file import PathLike
from kentroid.support.errors import InputError

TYPICAL_TEXTS = 5


@dataclass(frozen=True, eq=False)
class TextClusters:
    """Clusters are numbered by falling size."""

    #: Each text's cluster. -1 is for a text that is empty or shares no word with any other.
    labels: np.ndarray
    #: From each text to its cluster's centre; NaN for -1.
    distances: np.ndarray = field(repr=False)
    #: For each cluster, the indices of the different texts that lie nearest to its centre, nearest first.
    typical: list[list[int]]
    model: TextModel = field(repr=False)
    #: For a chosen k, how clearly the clusters are separate: "strong", "weak" or "none". Otherwise "given".
    evidence: str

    @property
    def k(self) -> int:
        return len(self.typical)

    @property
    def sizes(self) -> np.ndarray:
        return self.model.kmeans.cluster_sizes_

    @property
    def keywords(self) -> list[list[str]]:
        """For each cluster, the words that set it apart, best first."""
        return self.model.keywords

    def predict(self, texts: Iterable[object]) -> np.ndarray:
        """The cluster of each new text, or -1 if it has no known word."""
        return self.model.predict(texts)

    def save(self, path: PathLike) -> None:
        """Write the model, for `kentroid.load` and `kentroid predict`."""
        self.model.save(path)


def cluster_texts(
    texts: Iterable[object],
    k: int | None = None,
    *,
    embedding: str | os.PathLike[str] | None = None,
    stop_words: Iterable[str] = (),
    random_state: Seed = 0,
    n_threads: int | None = None,
) -> TextClusters:
    """Group texts in English, Chinese or other languages by topic.

    Parameters
    ----------
    texts : list, array or column of str
        None and NaN count as empty.
    k : int or None, default=None
        The number of clusters. By default it is chosen.
    embedding : str, path or None, default=None
        A sentence model in ONNX form, as a name on the Hugging Face hub or a folder. By default the features
        are learnt from the texts themselves, offline.
    stop_words : list of str, default=()
        More words to leave out of the keywords and of learnt features.
    random_state : int, RandomState, Generator or None, default=0
    n_threads : int or None, default=None
        The result is the same for any number.

    Examples
    --------
    >>> texts = ["late parcel", "parcel lost", "late, lost parcel", "", "card refused", "refused card"]
    >>> topics = cluster_texts(texts, 2)
    >>> topics.labels.tolist(), topics.keywords[1]
    ([0, 0, 0, -1, 1, 1], ['card', 'refused'])
    """
    require_count("k", k, None)
    rng, threads = as_generator(random_state), Team(n_threads).size
    distinct, places = distinct_texts(texts)
    if not any(map(str.strip, distinct)):
        raise InputError("There is nothing to cluster: no text, or only empty ones.")
    if isinstance(stop_words, str):
        raise InputError("stop_words must be a list of words, not a str.")
    ignored = STOP_WORDS.union(*(folded(word).split() for word in stop_words))

    copies = np.bincount(places)
    encoder: WordVectors | SentenceModel
    if embedding is None:
        counts, found = count_tokens(map(tokens, distinct))
        encoder = learn_word_vectors(counts, found, copies, k, ignored, rng, threads)
        rows, usable = encoder.encode_counts(counts, found)
        del counts, found
    else:
        encoder = SentenceModel.open(embedding, n_threads)
        rows, usable = encoder.encode(distinct)

    evidence = "given"
    if k is None:
        worded = list(compress(distinct, usable)) if embedding is None else None
        k, evidence = count_topics(rows[usable], worded, copies[usable], rng, n_threads)
    used = usable[places]
    kmeans = _fit(rows[places[used]], k, rng, n_threads)
    labels = np.full(len(distinct), -1, np.int32)
    labels[places[used]] = kmeans.labels_
    rows -= kmeans.cluster_centers_[labels]
    distances = np.where(usable, np.sqrt(np.einsum("ij,ij->i", rows, rows)), np.nan)

    members = rows_by_cluster(labels, k, distances)
    first_copy = np.unique(places, return_index=True)[1]
    typical = [first_copy[cluster[:TYPICAL_TEXTS]].tolist() for cluster in members]
    keywords = find_keywords([[distinct[i] for i in cluster] for cluster in members], ignored, rng)
    model = TextModel(encoder, kmeans, keywords)
    return TextClusters(labels[places], distances[places], typical, model, evidence)


def _fit(rows: np.ndarray, k: int, rng: np.random.Generator, n_threads: int | None) -> KMeans:
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        kmeans = KMeans(min(k, len(rows)), random_state=rng, n_threads=n_threads).fit(rows)
    if (found := np.count_nonzero(kmeans.cluster_sizes_)) < k:
        raise InputError(f"k is {k}, but only {found} of the texts can be told apart. Choose a smaller k.")
    return kmeans
