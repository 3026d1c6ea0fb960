"""Decide whether a table's first row is column names or data."""

from collections.abc import Sequence
from itertools import pairwise

MISSING_MARKS = {"", "-", "?", "na", "n/a", "#n/a", "none", "null"}
YEARS = range(1900, 2101)


def as_number(cell: str) -> float | None:
    try:
        return float(cell)
    except ValueError:
        return None


def guess_header(first: Sequence[str], second: Sequence[str]) -> bool | None:
    """Judge by the first two rows. None means that the first could be either."""
    named = any(as_number(cell) is None and cell.strip().lower() not in MISSING_MARKS for cell in first)
    numbers = _numbers(first)
    if named:
        return None if numbers else True
    if _could_be_names(numbers) and not _could_be_names(_numbers(second)):
        return None
    return False


def _numbers(row: Sequence[str]) -> list[float]:
    return [number for number in map(as_number, row) if number is not None]


def _could_be_names(numbers: list[float]) -> bool:
    """Columns are often named 0, 1, 2 (as pandas does), by year, or by even steps such as wavelengths."""
    if not numbers or len(set(numbers)) < len(numbers):
        return False
    steps = {round(after - before, 9) for before, after in pairwise(numbers)}
    return (
        numbers == list(range(len(numbers)))
        or all(number in YEARS for number in numbers)
        or (len(numbers) > 2 and len(steps) == 1)
    )
