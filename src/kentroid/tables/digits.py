"""The digits of many cells that have one shape."""

from dataclasses import dataclass

import numpy as np

from kentroid.tables.scanning import WORD_DIGITS


@dataclass(frozen=True)
class Digits:
    high: np.ndarray
    low: np.ndarray
    count: int

    def field(self, start: int, stop: int) -> np.ndarray:
        """The integer that each cell spells from one of its digits up to another, at most a word on."""
        if start >= WORD_DIGITS:
            return _cut(self.low, self.count - stop, stop - start)
        if stop <= WORD_DIGITS:
            return _cut(self.high, min(self.count, WORD_DIGITS) - stop, stop - start)
        return self.field(start, WORD_DIGITS) * 10 ** (stop - WORD_DIGITS) + self.field(WORD_DIGITS, stop)


def _cut(word: np.ndarray, after: int, length: int) -> np.ndarray:
    shifted = word.astype(np.int64) // 10**after
    return shifted - shifted // 10**length * 10**length  # NumPy divides faster than it takes remainders.
