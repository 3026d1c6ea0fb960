"""Cut texts into terms and count them.

A saved model holds terms, so what `tokens` and `singular` return is part of the model format.
"""

import re
import unicodedata
from array import array
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import count

import numpy as np
import regex
from scipy import sparse

#: Scripts in which spaces do not set off the words, or in Korean not their stems.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_LETTER = rf"[[\p{{L}}\p{{M}}\p{{N}}]--[{UNSPACED}\p{{Variation_Selector}}]]"
#: Two letters or more, or a name such as c++ or c#.
WORD = rf"{_LETTER}{{2,}}|[a-z](?:\+\+|#)"

_URL = re.compile(r"https?://[!-~]+")
_TAG = re.compile(r"</?[a-z][^<>]*>")
_ascii_words = re.compile(r"[a-z0-9]{2,}|[a-z](?:\+\+|#)").findall
_words = regex.compile(rf"{WORD}|\p{{Extended_Pictographic}}", regex.V1).findall
_unspaced_runs = regex.compile(rf"[{UNSPACED}]+").findall


def folded(text: str) -> str:
    """In lower case, with one spelling for each accented or full-width letter, and no links or markup."""
    text = unicodedata.normalize("NFKC", text).lower()
    if "</" in text or "/>" in text or "<br>" in text:  # a lone <div> or List<int> may be the subject
        text = _TAG.sub(" ", text)
    return _URL.sub(" ", text) if "://" in text else text


def tokens(text: str) -> list[str]:
    """Words and emoji; and in unspaced scripts each character and pair, which needs no dictionary."""
    if (text := folded(text)).isascii():
        return _ascii_words(text)
    found = _words(text)
    for run in _unspaced_runs(text):
        found += run
        found += map(str.__add__, run, run[1:])
    return found


def is_unspaced(text: str) -> bool:
    """Whether a text is mostly in Chinese or another such script."""
    return sum(map(len, _unspaced_runs(text))) > len(_words(text))


def singular(token: str) -> str:
    """The term under which a token is counted."""
    return token[:-1] if len(token) > 3 and token[-1] == "s" and token[-2] not in "su" else token


def count_tokens(token_lists: Iterable[list[str]]) -> tuple[sparse.csr_array, list[str]]:
    """A row for each list with an entry for each occurrence, and the token of each column."""
    column_of: defaultdict[str, int] = defaultdict(count().__next__)
    columns, ends = array("i"), [0]
    for found in token_lists:
        columns.extend(map(column_of.__getitem__, found))
        ends.append(len(columns))
    ones = np.ones(len(columns), np.float32)
    return sparse.csr_array((ones, columns, ends), (len(ends) - 1, len(column_of))), list(column_of)


def merge_columns(counts: sparse.csr_array, targets: Sequence[int], width: int) -> sparse.csr_array:
    """Add each column to the one that `targets` names, or drop it for -1."""
    target = np.asarray(targets, np.int32)
    kept = np.flatnonzero(target >= 0)
    merging = sparse.csr_array((np.ones(len(kept), np.float32), (kept, target[kept])), (len(target), width))
    merged = counts @ merging
    # Sums over a row then have one order, whatever texts came with it.
    merged.sort_indices()
    return merged
