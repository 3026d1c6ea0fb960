"""Features that are learnt from the texts themselves: a vector for each term, added up over a text."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from kentroid.jobs.common.cooccurrence import column_degrees, scale_columns, spectral_axes, unit_rows
from kentroid.jobs.texts.stop_words import STOP_WORDS
from kentroid.jobs.texts.terms import count_tokens, merge_columns, singular, tokens
from kentroid.storage.model_file import Stored
from kentroid.support.errors import InputError

MOST_TERMS = 100_000
MOST_AXES = 256
#: A coordinate is at most 2 * texts ** 0.3 * ln(texts), which stays far below this.
LARGEST = 1e9


@dataclass(frozen=True, eq=False, repr=False)
class WordVectors:
    terms: list[str]
    vectors: np.ndarray
    #: Saved with the model, so that a later release may change the list.
    stop_words: frozenset[str] = STOP_WORDS

    KIND = "word-vectors"

    @property
    def width(self) -> int:
        return self.vectors.shape[1]

    @cached_property
    def _column_of(self) -> dict[str, int]:
        return {term: column for column, term in enumerate(self.terms)}

    def encode(self, texts: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """A row for each text, and whether the text has any known term."""
        return self.encode_counts(*count_tokens(map(tokens, texts)))

    def encode_counts(self, counts: sparse.csr_array, found: list[str]) -> tuple[np.ndarray, np.ndarray]:
        frequencies = _term_frequencies(counts, found, self._column_of, self.stop_words)
        return unit_rows(frequencies @ self.vectors), np.diff(frequencies.indptr) > 0

    def to_stored(self) -> Stored:
        fields = {"terms": self.terms, "stop_words": sorted(self.stop_words)}
        return Stored(self.KIND, fields, {"vectors": self.vectors})

    @classmethod
    def from_stored(cls, stored: Stored) -> Self:
        terms = stored.value("terms", list[str])
        vectors = stored.array("vectors", len(terms), None, least=-LARGEST, most=LARGEST)
        return cls(
            terms, vectors.astype(np.float32, copy=False), frozenset(stored.value("stop_words", list[str]))
        )


def learn_word_vectors(
    counts: sparse.csr_array,
    found: list[str],
    copies: np.ndarray,
    k: int | None,
    stop_words: frozenset[str],
    rng: np.random.Generator,
    threads: int,
) -> WordVectors:
    """`counts` has a row for each distinct text: its `copies` would only make its words look related."""
    terms = list(dict.fromkeys(singular(token) for token in found if token not in stop_words))
    column_of = {term: column for column, term in enumerate(terms)}
    frequencies = _term_frequencies(counts, found, column_of, stop_words)
    spread = np.bincount(frequencies.indices, minlength=len(terms))
    with_copies = np.bincount(frequencies.indices, np.repeat(copies, np.diff(frequencies.indptr)), len(terms))
    by_spread = np.argsort(-spread, kind="stable")
    kept = by_spread[with_copies[by_spread] > 1][:MOST_TERMS]
    if not len(kept):
        raise InputError(
            "No two texts have a word in common, so nothing groups them. "
            "Give more texts, or use a sentence model (embedding)."
        )
    rarity = (1 + np.log((1 + counts.shape[0]) / (1 + spread[kept]))).astype(np.float32)
    rows = scale_columns(frequencies[:, kept], rarity)
    rows = rows[np.diff(rows.indptr) > 0]
    places = unit_rows(rows @ spectral_axes(rows, rng, threads, at_least=min(3 * (k or 0), MOST_AXES)))
    # A term points to where its texts lie. One that is used everywhere, in any language, cancels out.
    places -= places.mean(axis=0, dtype=np.float64)
    vectors = (rows.T @ places) * column_degrees(rows)[:, None] ** -0.7
    return WordVectors([terms[column] for column in kept], vectors * rarity[:, None], stop_words)


def _term_frequencies(
    counts: sparse.csr_array, found: list[str], column_of: dict[str, int], stop_words: frozenset[str]
) -> sparse.csr_array:
    targets = [-1 if token in stop_words else column_of.get(singular(token), -1) for token in found]
    frequencies = merge_columns(counts, targets, len(column_of))
    frequencies.data = 1 + np.log(frequencies.data)
    return frequencies
