"""Find the numbers that stand for "not known", such as -999."""

import re
from statistics import median

import numpy as np

#: Codes that are missing in later data too, wherever they lie far from a column's values.
CLASSIC = [sign * (10.0**digits - 1) for sign in (-1, 1) for digits in range(3, 11)] + [-99.0]
#: The ends of integer types, which programs use in the same way.
TYPE_LIMITS = (-32768, 32767, 65535, -(2**31), 2**31 - 1, 2**32 - 1)
#: As days since 1970: the first day of 1900 and Excel's two before it, 0001-01-01, 1753-01-01, and the
#: last days of 2099, 2999 and 9999, with 9999-01-01.
DATE_CODES = (-25567, -25568, -25569, -719162, -79257, 47481, 376199, 2932896, 2932532)
MOST_CODES = 4


def find_codes(values: np.ndarray) -> list[float]:
    """The evident codes among a column's known values. They are sought at its two ends only."""
    distinct, counts = np.unique(values, return_counts=True)
    codes: list[float] = []
    for step in (1, -1):
        ends, repeats = distinct[::step], counts[::step]
        # Several codes, such as -999 and -998, hide each other, so the longest run is tried first.
        for run in range(min(MOST_CODES, len(ends) - 2), 0, -1):
            rest = ends[run:], repeats[run:]
            if all(_is_code(float(ends[at]), int(repeats[at]), *rest) for at in range(run)):
                codes += ends[:run].tolist()
                distinct, counts = rest[0][::step], rest[1][::step]
                break
    if len(distinct) == 2:  # with one real value, there is no range to judge by
        codes += [value for value in distinct.tolist() if value in CLASSIC and value < 0]
    return sorted(codes)


def implausible_codes(low: float, high: float, found: list[float]) -> list[float]:
    """Which classic codes, and which of those `found` in other columns, cannot be values of this one."""
    margin = 3 * (high - low)

    def is_implausible(code: float) -> bool:
        is_far_above = code > high + margin and code in CLASSIC
        is_far_below = code < low - margin
        has_wrong_sign = code <= -99 and low >= 0
        return is_far_above or is_far_below or has_wrong_sign

    return [code for code in sorted({*CLASSIC, *found}) if is_implausible(code)]


def find_date_codes(days: np.ndarray) -> list[float]:
    """Placeholder dates that lie well clear of the real ones."""
    candidates = [*DATE_CODES, 0]
    real = days[~np.isin(days, candidates)]
    if not len(real):
        return []
    margin = max(10 * 365.0, 0.2 * float(np.ptp(real)))
    return [float(day) for day in candidates if not real.min() - margin <= day <= real.max() + margin]


def _is_code(value: float, count: int, rest: np.ndarray, counts: np.ndarray) -> bool:
    """`rest` are the other distinct values, nearest first."""
    # 999, 9998, 999.9, 888 and the like.
    nines = value in TYPE_LIMITS or bool(re.fullmatch(r"9+[6-9](\.9+)?|8{2,}|7{2,}", f"{abs(value):.15g}"))
    if not (nines or (value < 0 and value.is_integer())):
        return False
    gap = abs(value - float(rest[0]))
    span = abs(float(rest[-1]) - float(rest[0]))
    spacing = median(np.abs(np.diff(rest[:11])).tolist())
    piles_up = count >= 5 and count >= 4 * counts[:10].max()
    stands_apart = gap > 2 * spacing
    if value > 0:
        # Prices end in 9 too.
        if value < rest[0] or (len(rest) > 2 and np.mean(rest % 10 >= 9) > 0.5):
            return False
        return gap > 3 * span or (count >= 3 and gap > 0.5 * span) or (piles_up and stands_apart)
    if value > rest[0]:
        return False
    only_negative = rest[0] >= 0
    if nines:
        return only_negative or gap > span or (piles_up and stands_apart)
    if value % 100 == 0:
        return count >= 2 and (gap > 3 * span or (only_negative and stands_apart and len(rest) >= 10))
    # In -1, 0, 1 or a count that dips below zero, -1 is a value like the others.
    if value in (-1, -7, -8, -9) and only_negative and count >= 2:
        return gap > 2.5 * spacing or (piles_up and len(rest) >= 10)
    return False
