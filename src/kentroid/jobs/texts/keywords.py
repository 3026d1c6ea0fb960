"""The words that set each cluster of texts apart."""

from collections.abc import Sequence

import numpy as np
import regex

from kentroid.jobs.texts.terms import UNSPACED, WORD, count_tokens, folded, merge_columns, singular

KEYWORDS = 10
#: Words are counted in at most this many texts of each cluster.
MOST_TEXTS = 2000
#: How jieba's tags begin for conjunctions, adverbs, numerals, pronouns, particles and the like.
FUNCTION_TAGS = tuple("cdfmpqruy")

# Hiragana is left out, because it mostly spells endings and particles.
_pieces = regex.compile(
    rf"(\p{{Han}}+)|({WORD}|[[{UNSPACED}]--[\p{{Han}}\p{{Hiragana}}]]{{2,}})", regex.V1
).findall


def find_keywords(
    clusters: Sequence[Sequence[str]], stop_words: frozenset[str], rng: np.random.Generator
) -> list[list[str]]:
    """For each cluster's distinct texts, the words that many of them have and few others do, best first."""
    samples = [[texts[i] for i in rng.permutation(len(texts))[:MOST_TEXTS]] for texts in clusters]
    counts, found = count_tokens(_readable_words(text) for texts in samples for text in texts)
    # A term is shown in its most frequent spelling.
    column_of: dict[str, int] = {}
    spellings: list[str] = []
    targets = [-1] * len(found)
    for index in np.argsort(-counts.sum(axis=0), kind="stable"):
        if (word := found[index]) not in stop_words and not word.isdigit():
            targets[index] = column_of.setdefault(singular(word), len(spellings))
            if targets[index] == len(spellings):
                spellings.append(word)
    counts = merge_columns(counts, targets, len(spellings))

    ends = counts.indptr[np.cumsum([len(texts) for texts in samples])]
    tallies = [np.unique(part, return_counts=True) for part in np.split(counts.indices, ends[:-1])]
    overall, total = np.zeros(len(spellings)), sum(map(len, clusters))
    for (columns, holders), sample, texts in zip(tallies, samples, clusters, strict=True):
        overall[columns] += holders / len(sample) * len(texts)
    keywords = []
    for (columns, holders), sample, texts in zip(tallies, samples, clusters, strict=True):
        inside = holders / len(sample)
        outside = (overall[columns] - inside * len(texts) + 0.5) / (total - len(texts) + 1)
        scores = inside * np.log(inside / outside) if len(clusters) > 1 else inside
        telling = (scores > 0) & (holders >= min(2, holders.max(initial=0)))
        best = columns[telling][np.argsort(-scores[telling], kind="stable")[:KEYWORDS]]
        keywords.append([spellings[column] for column in best])
    return keywords


def _readable_words(text: str) -> list[str]:
    words: list[str] = []
    for han, word in _pieces(folded(text)):
        words += _chinese_words(han) if han else [word]
    return words


def _chinese_words(run: str) -> list[str]:
    import rjieba

    return [word for word, tag in rjieba.tag(run) if len(word) > 1 and not tag.startswith(FUNCTION_TAGS)]
