"""The ways that a number is written: 1,234.50, 1.234,5, 12%, ($5), 3-, 1.2e-3, 0:50:00."""

import re
from dataclasses import dataclass

import numpy as np

from kentroid.tables.digits import Digits
from kentroid.tables.scanning import WORD_DIGITS

OTHER_MARK = {".": ",", ",": "."}
_CURRENCY = (
    r"(?:[A-Z]{0,2}[$¢£¥\u20a0-\u20bf฿]|USD|EUR|GBP|CNY|RMB|JPY|CHF|CAD|AUD|HKD|INR|BRL|SEK|NOK|DKK|PLN|"
    r"Rs\.?|kr\.?|zł|Kč|[美欧日港]?元|円)"
)
# One Latin letter alone is a unit only after a space: 5g may be a network, and 3s a phone.
_MEASURE = (
    r"(?:(?i:[km]g|lbs?|oz|[kcm]m|ml|kwh|kw|sq\.?\ ?ft|ft|miles?|hrs?|hours?|mins?|minutes?|secs?|"
    r"seconds?|ms|days?|weeks?|months?|yrs?|years?|[kmgt]b|kcal|°[cf])|(?<=\ )[gmlLhs]|℃|㎡|m²|"
    r"岁|次|天|个月|年|件|个|人|笔|单|分钟?|小时|秒|[千毫]?克|公?斤|吨|[厘毫千]?米|公里|平方?米|毫?升)"
)
_NUMBER = re.compile(
    rf"""(?P<bound>[<>≤≥]=?\ ?)?(?P<before>[-+(]?\ ?(?P<prefix>{_CURRENCY})?\ ?[-+(]?)
    (?P<body>[.,]?0(?:[0.,'\ ]*0)?\.?)
    (?:[eE](?P<exponent>[-+]?0{{1,3}}))?
    (?P<after>\)?\ ?(?P<scale>[%‰万亿kKMB]|bn)?\ ?(?P<suffix>{_CURRENCY})?\ ?[-)]?)
    (?P<measure>{_MEASURE})?""",
    re.VERBOSE,
)
_CLOCK = re.compile(r"(?P<sign>-)?0{1,6}(?P<sixtieths>(?::00){1,2})(?:[.,](?P<fraction>0{1,9}))?")
_SIGNS = {"": False, "+": False, "-": True, "()": True}
_POWERS = {"%": -2, "‰": -3, "万": 4, "亿": 8, "k": 3, "K": 3, "M": 6, "B": 9, "bn": 9}
_PLAIN = re.compile(r"0*(?:(?P<mark>[.,])(?P<fraction>0*))?")
_GROUPED = re.compile(
    r"(?:0{1,3}|0{1,2}(?:,00)+)(?P<group>[.,' ])000(?:(?P=group)000)*"
    r"(?:(?!(?P=group))(?P<mark>[.,])(?P<fraction>0+))?"
)


@dataclass(frozen=True)
class NumberSpelling:
    negative: bool
    digits: int
    """Not counting those of the exponent."""
    decimals: int
    power: int
    exponent_sign: int
    """Zero without an exponent."""
    mark: str
    """The decimal mark that the spelling shows or implies, if any."""
    doubtful: bool
    """Whether `mark` might instead separate thousands, as in 1.234."""
    grouped: bool
    unit: str
    measure: str
    """The unit, if it is one such as kg or days, in one spelling."""
    zero_padded: bool
    bound: bool
    """Whether it is like <1000, where the limit is the best value there is."""
    colons: int = 0
    """Of a duration or a time of day, which is counted in the unit of its last field."""

    def power_of_ten(self, decimal: str) -> int:
        """What the digits are scaled by where `decimal` is the decimal mark."""
        return self.power - (0 if self.doubtful and self.mark != decimal else self.decimals)

    def read(self, cells: Digits, decimal: str) -> np.ndarray:
        if self.colons:
            return self._read_clock(cells)
        head = min(self.digits, WORD_DIGITS)
        values = cells.field(0, head).astype(np.longdouble)
        if self.digits > head:
            values = values * 10 ** (self.digits - head) + cells.field(head, self.digits)
        powers = np.full(len(values), self.power_of_ten(decimal))
        if self.exponent_sign:
            powers += self.exponent_sign * cells.field(self.digits, cells.count)
        with np.errstate(all="ignore"):
            scales = (np.longdouble(10) ** np.arange(np.abs(powers).max(initial=0) + 1))[np.abs(powers)]
            values = np.where(powers < 0, values / scales, values * scales).astype(np.float64)
        values[np.isinf(values)] = np.nan
        return -values if self.negative else values

    def _read_clock(self, cells: Digits) -> np.ndarray:
        end = self.digits - self.decimals
        first = end - 2 * self.colons
        values = cells.field(0, first).astype(np.float64)
        for start in range(first, end, 2):
            sixtieths = cells.field(start, start + 2)
            values = np.where(sixtieths < 60, 60 * values + sixtieths, np.nan)
        if self.decimals:
            values += cells.field(end, self.digits) / 10**self.decimals
        return -values if self.negative else values


def number_spelling(shape: str, leading_zero: bool) -> NumberSpelling | None:
    """How cells of this shape, in which 0 stands for any digit, spell a number."""
    if clock := _CLOCK.fullmatch(shape):
        colons = clock["sixtieths"].count(":")
        return NumberSpelling(
            negative=bool(clock["sign"]),
            digits=shape.count("0"),
            decimals=len(clock["fraction"] or ""),
            power=0,
            exponent_sign=0,
            mark="",
            doubtful=False,
            grouped=False,
            unit="s" if colons == 2 else "",
            measure=":",
            bound=False,
            zero_padded=False,
            colons=colons,
        )
    if not (match := _NUMBER.fullmatch(shape)):
        return None
    body, scale, exponent = match["body"], match["scale"] or "", match["exponent"]
    currency = match["prefix"] or match["suffix"] or ""
    signs = re.sub(r"[^-+()]", "", match["before"] + match["after"])
    # Without a currency, 5M or 3B is as likely a size or a seat.
    if signs not in _SIGNS or (scale.isascii() and scale.isalpha() and not currency):
        return None
    if (measure := match["measure"]) and (currency or scale not in ("", "万", "亿")):
        return None
    plain = _PLAIN.fullmatch(body)
    grouped = None if leading_zero or exponent else _GROUPED.fullmatch(body)
    if not (parts := plain or grouped):
        return None
    implied = OTHER_MARK.get(grouped["group"], "") if grouped else ""
    return NumberSpelling(
        negative=_SIGNS[signs],
        digits=body.count("0"),
        decimals=len(parts["fraction"] or ""),
        power=_POWERS.get(scale, 0),
        exponent_sign=0 if not exponent else -1 if exponent[0] == "-" else 1,
        mark=parts["mark"] or implied,
        doubtful=bool(plain and grouped),
        grouped=not plain,
        unit=scale if scale in ("%", "‰") else measure or currency,
        measure=(measure or "").lower().removesuffix("s"),
        bound=bool(match["bound"]),
        zero_padded=leading_zero and len(body) > 1 and body.isdigit(),
    )
